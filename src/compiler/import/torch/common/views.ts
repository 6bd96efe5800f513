/** A view is a recipe of graph nodes. It is applied again after a write, and run backwards to write through it. */

import { type Node, remake } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { concat } from '../../../graph/ops/concat.js';
import { vector } from '../../../graph/ops/constant.js';
import { select } from '../../../graph/ops/elementwise.js';
import { input } from '../../../graph/ops/input.js';
import { reshape, withRank } from '../../../graph/ops/reshape.js';
import { reverse, slice } from '../../../graph/ops/slice.js';
import { transpose } from '../../../graph/ops/transpose.js';
import { ancestorsOf } from '../../../graph/rewrite.js';
import { alongAxis, repeat } from '../../../layers/axes.js';
import { refuse } from '../../../refusal.js';
import { fixed, inverse, permuted, product, range, type Shape } from '../../../vocabulary/shapes.js';
import { add, isFixed, multiply, type Size, sameSize, sameSizes, subtract } from '../../../vocabulary/size.js';

export interface View {
  /** Stands for the tensor that is viewed. */
  readonly source: Node;
  readonly result: Node;
}

/** `whole` with `part` in place of its entries from `start` on. */
export interface Overwrite {
  readonly whole: Node;
  readonly axis: number;
  readonly start: Size;
  readonly part: Node;
}

const overwrites = new WeakMap<Node, Overwrite>();

/** The write that made this node, if one did. */
export function overwriteIn(node: Node): Overwrite | undefined {
  return overwrites.get(node);
}

export function placeholder({ dtype, shape }: Pick<Node, 'dtype' | 'shape'>): Node {
  return input('', dtype, shape);
}

/** A slice that looks through earlier writes, so that a row of them leaves no chain of copies. */
function piecesOf(x: Node, axis: number, start: Size, count: Size): Node[] {
  if (count === 0) return [];
  const joins = x.op === 'concat' && x.axis === axis && x.inputs.every(({ shape }) => isFixed(shape[axis]));
  if (x.op === 'slice' && x.axis === axis && x.step === 1 && isFixed(x.start) && isFixed(start)) {
    return piecesOf(x.inputs[0], axis, add(x.start, start), count);
  }
  if (!joins || !isFixed(start) || !isFixed(count)) return [slice(x, axis, start, count)];
  let end = 0;
  return x.inputs.flatMap((part) => {
    const begin = end;
    end += fixed(part.shape[axis]);
    const [from, to] = [Math.max(start, begin), Math.min(start + count, end)];
    return from < to ? piecesOf(part, axis, from - begin, to - from) : [];
  });
}

function applied(step: Node, inputs: readonly Node[]): Node {
  const [x] = inputs;
  if (step.op !== 'slice' || step.step !== 1 || step.shape[step.axis] === 0) {
    return remake(step, inputs);
  }
  return concat(piecesOf(x, step.axis, step.start, step.shape[step.axis]), step.axis);
}

export function readThrough({ source, result }: View, viewed: Node): Node {
  const made = new Map([[source, viewed]]);
  for (const step of ancestorsOf([result])) {
    const inputs = step.inputs.map((node) => made.get(node) ?? node);
    if (inputs.some((node, at) => node !== step.inputs[at])) made.set(step, applied(step, inputs));
  }
  return made.get(result) ?? result;
}

function isSamePlace(write: Overwrite | undefined, other: Omit<Overwrite, 'whole'>): write is Overwrite {
  return (
    write?.axis === other.axis && sameSize(write.start, other.start) && sameSizes(write.part.shape, other.part.shape)
  );
}

function overwritten(given: Node, axis: number, start: Size, part: Node): Node {
  const earlier = overwriteIn(given);
  const whole = isSamePlace(earlier, { axis, start, part }) ? earlier.whole : given;
  const end = add(start, part.shape[axis]);
  const [before, after] = [
    piecesOf(whole, axis, 0, start),
    piecesOf(whole, axis, end, subtract(whole.shape[axis], end)),
  ];
  const result = concat([...before, part, ...after], axis);
  if (result !== part) overwrites.set(result, { whole, axis, start, part });
  return result;
}

/** One or the other. Where they differ only in a part that was written, just that is picked. */
export function either(condition: Node, whereTrue: Node, whereFalse: Node): Node {
  const write = [whereTrue, whereFalse].map(overwriteIn).find((own) => {
    const isBased = (x: Node): boolean =>
      x === own?.whole ||
      (own !== undefined && isSamePlace(overwriteIn(x), own) && overwriteIn(x)?.whole === own.whole);
    return isBased(whereTrue) && isBased(whereFalse);
  });
  if (!write) return select(condition, whereTrue, whereFalse);
  const { whole, axis, start, part } = write;
  const [a, b] = [whereTrue, whereFalse].map((x) =>
    x === whole ? slice(x, axis, start, part.shape[axis]) : (overwriteIn(x) as Overwrite).part,
  );
  return overwritten(whole, axis, start, select(condition, a, b));
}

/** Entries `step` apart are spread out, and then picked by a mask. */
export function withSliceSet(whole: Node, axis: number, start: Size, step: number, part: Node): Node {
  const count = part.shape[axis];
  if (count === 0) return whole;
  if (step === 1 || count === 1) return overwritten(whole, axis, start, part);
  const span = add(multiply(subtract(count, 1), Math.abs(step)), 1);
  if (step < 0) return withSliceSet(whole, axis, add(subtract(start, span), 1), -step, reverse(part, axis));
  const spread = (x: Node): Node => slice(x, axis, 0, span);
  const period = alongAxis(
    vector(
      'bool',
      range(0, step).map((at) => Number(at === 0)),
    ),
    whole,
    axis,
  );
  const [mask, values] = [
    repeat(withRank(period, whole.shape.length), axis, count, true),
    repeat(part, axis, step, false),
  ].map(spread);
  return overwritten(whole, axis, start, select(mask, values, slice(whole, axis, start, span)));
}

/** From the viewed tensor outwards, where the view is a chain. */
export function stepsOf({ source, result }: View): Node[] | undefined {
  const steps: Node[] = [];
  for (let step = result; step !== source; step = step.inputs[0]) {
    if (step.inputs.length !== 1) return undefined;
    steps.unshift(step);
  }
  return steps;
}

function writtenBack(step: Node, whole: Node, part: Node): Node {
  if (step.op === 'transpose') return transpose(part, inverse(step.order));
  if (step.op === 'slice') return withSliceSet(whole, step.axis, step.start, step.step, part);
  if (step.dtype === whole.dtype && (step.op === 'reshape' || sameSize(product(step.shape), product(whole.shape)))) {
    return reshape(part, whole.shape);
  }
  return refuse('a write through a view whose elements share memory');
}

/** What `viewed` becomes when `value` is written to its view. */
export function writeThrough(view: View, viewed: Node, value: Node): Node {
  const steps = stepsOf(view) ?? refuse('a write through this kind of view');
  const wholes = [viewed];
  for (const step of steps) wholes.push(applied(step, wholes.slice(-1)));
  return steps.reduceRight(
    (part, step, at) => writtenBack(step, wholes[at], part),
    broadcast(value, view.result.shape),
  );
}

/** In elements, as PyTorch has them. They decide whether `reshape` and `contiguous` copy. Nothing if not known. */
export type Strides = readonly Size[] | undefined;

export function denseStrides(shape: Shape): Size[] {
  return shape.map((_, axis) => product(shape.slice(axis + 1)));
}

function withoutUnitAxes(sizes: readonly Size[], shape: Shape): Size[] {
  return sizes.filter((_, axis) => shape[axis] !== 1);
}

export function isDense(shape: Shape, strides: readonly Size[]): boolean {
  return sameSizes(withoutUnitAxes(strides, shape), withoutUnitAxes(denseStrides(shape), shape));
}

function stridesAfter(step: Node, strides: readonly Size[]): Strides {
  const { shape } = step.inputs[0];
  if (step.op === 'transpose') return permuted(strides, step.order);
  if (step.op === 'slice') return strides.with(step.axis, multiply(strides[step.axis], step.step));
  if (step.op === 'broadcast') return strides.map((stride, axis) => (shape[axis] === 1 ? 0 : stride));
  if (isDense(shape, strides)) return denseStrides(step.shape);
  if (!sameSizes(withoutUnitAxes(shape, shape), withoutUnitAxes(step.shape, step.shape))) return undefined;
  const kept = withoutUnitAxes(strides, shape);
  return step.shape.map((extent) => (extent === 1 ? 0 : (kept.shift() as Size)));
}

export function stridesThrough(view: View, strides: Strides): Strides {
  return stepsOf(view)?.reduce((sofar, step) => sofar && stridesAfter(step, sofar), strides);
}

export function keepsOrder(view: View): boolean {
  return stepsOf(view)?.every(({ op }) => op !== 'transpose') ?? false;
}
