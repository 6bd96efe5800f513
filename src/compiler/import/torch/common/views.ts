/** A view is a recipe of graph nodes. It is applied again after a write, and run backwards to write through it. */

import { type Node, remake } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { concat } from '../../../graph/ops/concat.js';
import { input } from '../../../graph/ops/input.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { scatter } from '../../../graph/ops/scatter.js';
import { transpose } from '../../../graph/ops/transpose.js';
import { ancestorsOf } from '../../../graph/rewrite.js';
import { piecesOf, withSliceSet } from '../../../layers/overwrite.js';
import { refuse } from '../../../refusal.js';
import { inverse, permuted, product, range, type Shape } from '../../../vocabulary/shapes.js';
import { multiply, type Size, sameSize, sameSizes } from '../../../vocabulary/size.js';

export interface View {
  /** Stands for the tensor that is viewed. */
  readonly source: Node;
  readonly result: Node;
}

export function placeholder({ dtype, shape }: Pick<Node, 'dtype' | 'shape'>): Node {
  return input('', dtype, shape);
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

/** From the viewed tensor outwards, where the view is a chain. */
export function stepsOf({ source, result }: View): Node[] | undefined {
  const steps: Node[] = [];
  for (let step = result; step !== source; step = step.inputs[0]) {
    if (step.inputs.length !== (step.op === 'gather' ? 2 : 1)) return undefined;
    steps.unshift(step);
  }
  return steps;
}

export function negates(step: Node): boolean {
  return step.op === 'elementwise' && step.operator === 'negate';
}

function writtenBack(step: Node, whole: Node, part: Node): Node {
  if (step.op === 'transpose') return transpose(part, inverse(step.order));
  if (step.op === 'slice') return withSliceSet(whole, step.axis, step.start, step.step, part);
  // A diagonal of a free extent.
  if (step.op === 'gather') return scatter('replace', whole, step.inputs[1], part, step.axis, step.indexing);
  if (negates(step)) return remake(step, [part]);
  if (step.dtype === whole.dtype && (step.op === 'reshape' || sameSize(product(step.shape), product(whole.shape)))) {
    return reshape(part, whole.shape);
  }
  return refuse('a write through a view whose elements share memory');
}

/** What `viewed` becomes when `value` is written to its view. */
export function writeThrough(view: View, viewed: Node, value: Node): Node {
  const steps = stepsOf(view) ?? refuse('a write through this kind of view');
  const wholes = [viewed];
  for (const step of steps) wholes.push(applied(step, step.inputs.with(0, wholes[wholes.length - 1])));
  return steps.reduceRight(
    (part, step, at) => writtenBack(step, wholes[at], part),
    broadcast(value, view.result.shape),
  );
}

/** In elements, as PyTorch has them. They decide whether `reshape` and `contiguous` copy. Nothing if not known. */
export type Strides = readonly Size[] | undefined;

/** `order` has the axes from the slowest to the fastest. */
export function denseStrides(shape: Shape, order = range(0, shape.length)): Size[] {
  return inverse(order).map((place) => product(permuted(shape, order).slice(place + 1)));
}

function withoutUnitAxes(sizes: readonly Size[], shape: Shape): Size[] {
  return sizes.filter((_, axis) => shape[axis] !== 1);
}

export function isDense(shape: Shape, strides: readonly Size[], order = range(0, shape.length)): boolean {
  return sameSizes(withoutUnitAxes(strides, shape), withoutUnitAxes(denseStrides(shape, order), shape));
}

function stridesAfter(step: Node, strides: readonly Size[]): Strides {
  const { shape } = step.inputs[0];
  if (step.op === 'transpose') return permuted(strides, step.order);
  if (step.op === 'slice') return strides.with(step.axis, multiply(strides[step.axis], step.step));
  if (step.op === 'broadcast') return strides.map((stride, axis) => (shape[axis] === 1 ? 0 : stride));
  if (step.op === 'gather' || step.op === 'windows') return undefined;
  if (isDense(shape, strides)) return denseStrides(step.shape);
  if (!sameSizes(withoutUnitAxes(shape, shape), withoutUnitAxes(step.shape, step.shape))) return undefined;
  const kept = withoutUnitAxes(strides, shape);
  return step.shape.map((extent) => (extent === 1 ? 0 : (kept.shift() as Size)));
}

export function stridesThrough(view: View, strides: Strides): Strides {
  return stepsOf(view)?.reduce((sofar, step) => sofar && stridesAfter(step, sofar), strides);
}

export function keepsOrder(view: View): boolean {
  return stepsOf(view)?.every(({ op }) => op !== 'transpose' && op !== 'windows') ?? false;
}
