/** Matrix products, convolution and pooling. */
import { LIMITS } from '../limits.js';
import { isFloat } from '../plan/program.js';
import { add, ceilDivide, floorDivide, max, multiply, type Size, subtract } from '../plan/size.js';
import type { Window } from '../plan/windows.js';
import { refuse } from '../refusal.js';
import { dropAxes, insertAxes, withRank } from './movement.js';
import { makeNode, sharedType } from './nodes.js';
import { assumeAtLeast, assumeEqual, commonShape, countOf, fixed, withLength } from './shapes.js';
import type { Assumption, Node, Shape } from './types.js';

/** NumPy's `matmul`. */
export function matmul(x: Node, y: Node): Node {
  if (x.shape.length === 0 || y.shape.length === 0) refuse('a scalar operand');
  if (y.shape.length === 1) return dropAxes(matmul(x, insertAxes(y, [1])), [-1]);
  if (x.shape.length === 1) return dropAxes(matmul(insertAxes(x, [0]), y), [-2]);
  const rank = Math.max(x.shape.length, y.shape.length);
  const [left, right] = [withRank(x, rank), withRank(y, rank)];
  const { shape, assumptions } = commonShape([left.shape.slice(0, -2), right.shape.slice(0, -2)]);
  const isShared = right.shape.slice(0, -2).every((extent) => extent === 1);
  const weights = isShared ? dropAxes(y, [...y.shape.keys()].slice(0, -2)) : right;
  assumptions.push(...assumeEqual(left.shape[rank - 1], right.shape[rank - 2]));
  const result = [...shape, left.shape[rank - 2], right.shape[rank - 1]];
  return makeNode({ op: 'matmul' }, [left, weights], sharedType([x, y]), result, assumptions);
}

/** A window without its padding. */
export interface Sweep {
  readonly kernel: readonly number[];
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
}

export function spaceOf(x: Node): Shape {
  return x.shape.length >= 3 ? x.shape.slice(1, -1) : refuse(`an operand of rank ${x.shape.length}`);
}

export function kernelOf(weights: Node): number[] {
  return weights.shape.slice(0, -2).map(fixed);
}

/** How far the window reaches along each axis. */
export function spansOf(x: Node, { kernel, strides, dilations }: Sweep): number[] {
  const rank = spaceOf(x).length;
  const all = [kernel, strides, dilations].flatMap((list) => withLength(list, rank, 'window extents'));
  if (all.some((item) => !(item >= 1 && item <= LIMITS.listLength))) refuse(`a window of ${all.join(', ')}`);
  return kernel.map((taps, axis) => (taps - 1) * dilations[axis] + 1);
}

/** Shares out each total; the odd one goes to the end unless `oddFirst`. */
export function halves(totals: Shape, oddFirst = false): Pick<Window, 'before' | 'after'> {
  const small = totals.map((total) => floorDivide(total, 2));
  const large = totals.map((total, axis) => subtract(total, small[axis]));
  return oddFirst ? { before: large, after: small } : { before: small, after: large };
}

/** The padding that gives `ceil(extent / stride)` positions. */
export function samePadding(space: Shape, spans: readonly number[], strides: readonly number[]): Size[] {
  return space.map((extent, axis) => {
    const lastStart = multiply(subtract(ceilDivide(extent, strides[axis]), 1), strides[axis]);
    return max(subtract(add(lastStart, spans[axis]), extent), 0);
  });
}

function paddingsOf(x: Node, window: Window): Size[] {
  const [before, after] = [window.before, window.after].map((side) => withLength(side, spaceOf(x).length, 'pads'));
  return before.map((width, axis) => add(width, after[axis]));
}

function positionsOf(x: Node, kernel: readonly number[], window: Window): { space: Shape; assumptions: Assumption[] } {
  const spans = spansOf(x, { kernel, ...window });
  const padded = paddingsOf(x, window).map((total, axis) => add(x.shape[axis + 1], total));
  return {
    space: padded.map((extent, axis) => add(floorDivide(subtract(extent, spans[axis]), window.strides[axis]), 1)),
    assumptions: [
      ...[...window.before, ...window.after].flatMap((width) => assumeAtLeast(width, 0)),
      ...padded.flatMap((extent, axis) => assumeAtLeast(extent, spans[axis])),
    ],
  };
}

/** The extents of a transposed convolution from which nothing is cut. */
export function fullExtents(x: Node, sweep: Sweep): Size[] {
  return spansOf(x, sweep).map((span, axis) =>
    add(multiply(subtract(x.shape[axis + 1], 1), sweep.strides[axis]), span),
  );
}

function transposedPositions(x: Node, kernel: readonly number[], window: Window): ReturnType<typeof positionsOf> {
  const full = fullExtents(x, { kernel, ...window });
  if (countOf(window.strides) > LIMITS.copies) refuse(`strides of ${window.strides.join(', ')}`);
  const space = paddingsOf(x, window).map((cut, axis) => subtract(full[axis], cut));
  return { space, assumptions: space.flatMap((extent) => assumeAtLeast(extent, 1)) };
}

/** `x` is `[batch, space…, channels]`, and `weights` is `[taps…, input channels / groups, output channels]`. */
export function convolve(x: Node, weights: Node, window: Window, groups: number, transposed = false): Node {
  const dtype = sharedType([x, weights]);
  if (!isFloat(dtype)) refuse(`operands of type ${dtype}`);
  const { space, assumptions } = (transposed ? transposedPositions : positionsOf)(x, kernelOf(weights), window);
  const [inputsEach, outputs] = weights.shape.slice(-2).map(fixed);
  const isGrouping = Number.isInteger(groups) && groups >= 1 && outputs >= groups && outputs % groups === 0;
  if (!isGrouping) refuse(`${outputs} channels in ${groups} groups`);
  assumptions.push(...assumeEqual(x.shape[space.length + 1], inputsEach * groups));
  const shape = [x.shape[0], ...space, outputs];
  return makeNode({ op: 'convolve', window, groups, transposed }, [x, weights], dtype, shape, assumptions);
}

export function pool(reduction: 'max' | 'sum', x: Node, kernel: readonly number[], window: Window): Node {
  const { space, assumptions } = positionsOf(x, kernel, window);
  const shape = [x.shape[0], ...space, ...x.shape.slice(-1)];
  return makeNode({ op: 'pool', reduction, kernel, window }, [x], x.dtype, shape, assumptions);
}
