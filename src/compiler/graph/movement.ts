/** Operations that move elements and compute nothing. Each checks its operands and works out its shape. */
import { LIMITS } from '../limits.js';
import type { Padding } from '../plan/operations.js';
import { isFloat } from '../plan/program.js';
import { add, multiply, type Size, sameSize, sameSizes, subtract } from '../plan/size.js';
import { refuse } from '../refusal.js';
import { checkShape, makeNode, sharedType } from './nodes.js';
import {
  assumeAtLeast,
  assumeEqual,
  axesIn,
  axisIn,
  isFixed,
  isRising,
  permuted,
  product,
  quotient,
  range,
  withLeadingOnes,
  withLength,
} from './shapes.js';
import type { Node, Shape } from './types.js';

/** One extent may be -1, for whatever is left. */
export function reshape(x: Node, wanted: Shape): Node {
  const known = wanted.includes(-1) ? wanted.toSpliced(wanted.indexOf(-1), 1) : wanted;
  checkShape(known);
  if (wanted.includes(-1) && known.includes(0)) refuse('a shape with both 0 and -1');
  const shape = wanted.map((extent) => (extent === -1 ? quotient(x.shape, known) : extent));
  if (sameSizes(shape, x.shape)) return x;
  return makeNode({ op: 'reshape' }, [x], x.dtype, shape, assumeEqual(product(x.shape), product(shape)));
}

export function withRank(x: Node, rank: number): Node {
  return reshape(x, withLeadingOnes(x.shape, rank));
}

/** The axes count in the result. */
export function insertAxes(x: Node, axes: readonly number[]): Node {
  if (axes.length > LIMITS.rank) refuse(`${axes.length} new axes`);
  const places = withLength(axesIn(x.shape.length + axes.length, axes), axes.length, 'distinct axes');
  return reshape(
    x,
    places.reduce((shape, axis) => shape.toSpliced(axis, 0, 1), x.shape),
  );
}

/** Without `axes`, every axis whose extent is fixed at 1. */
export function dropAxes(x: Node, axes?: readonly number[]): Node {
  const dropped = axes && axesIn(x.shape.length, axes);
  for (const axis of dropped ?? []) assumeEqual(x.shape[axis], 1);
  return reshape(
    x,
    x.shape.filter((extent, axis) => (dropped ? !dropped.includes(axis) : extent !== 1)),
  );
}

export function transpose(x: Node, axes: readonly number[]): Node {
  const rank = x.shape.length;
  withLength(axesIn(rank, withLength(axes, rank, 'axes')), rank, 'distinct axes');
  const order = axes.map((axis) => axisIn(rank, axis));
  return isRising(order) ? x : makeNode({ op: 'transpose', order }, [x], x.dtype, permuted(x.shape, order));
}

export function moveAxis(x: Node, from: number, to: number): Node {
  const [source, target] = [axisIn(x.shape.length, from), axisIn(x.shape.length, to)];
  return transpose(x, range(0, x.shape.length).toSpliced(source, 1).toSpliced(target, 0, source));
}

export function broadcast(x: Node, shape: Shape): Node {
  checkShape(shape);
  const aligned = withRank(x, shape.length);
  if (sameSizes(withLength(aligned.shape, shape.length, 'axes'), shape)) return aligned;
  const assumptions = aligned.shape.flatMap((extent, axis) => (extent === 1 ? [] : assumeEqual(extent, shape[axis])));
  return makeNode({ op: 'broadcast' }, [aligned], x.dtype, shape, assumptions);
}

/** Repeats each entry of an axis in place or, with `whole`, the axis from end to end. */
export function repeat(x: Node, axis: number, times: Size, whole: boolean): Node {
  if (times === 1) return x;
  const place = whole ? axis : axis + 1;
  const spread = broadcast(insertAxes(x, [place]), x.shape.toSpliced(place, 0, times));
  return reshape(spread, x.shape.with(axis, multiply(x.shape[axis], times)));
}

export function tile(x: Node, counts: Shape): Node {
  return withLength(counts, x.shape.length, 'counts').reduce<Node>((y, times, axis) => repeat(y, axis, times, true), x);
}

/** `count` entries from `start`, all of which must exist. */
export function slice(x: Node, axis: number, start: Size, count: Size, step = 1): Node {
  if (start === 0 && step === 1 && sameSize(count, x.shape[axis])) return x;
  const last = add(start, multiply(subtract(count, 1), step));
  const [low, high] = step > 0 ? [start, last] : [last, start];
  const bounds = count === 0 ? [] : [assumeAtLeast(low, 0), assumeAtLeast(x.shape[axis], add(high, 1))];
  const assumptions = [...assumeAtLeast(count, 0), ...bounds.flat()];
  return makeNode({ op: 'slice', axis, start, step }, [x], x.dtype, x.shape.with(axis, count), assumptions);
}

export function reverse(x: Node, axis: number): Node {
  return slice(x, axis, subtract(x.shape[axis], 1), x.shape[axis], -1);
}

export function split(x: Node, axis: number, counts: Shape): Node[] {
  if (counts.length > LIMITS.tensors) refuse(`${counts.length} parts; the limit is ${LIMITS.tensors}`);
  const whole = reshape(x, x.shape.with(axis, add(...counts)));
  let end: Size = 0;
  return counts.map((count) => {
    const start = end;
    end = add(start, count);
    return slice(whole, axis, start, count);
  });
}

export function concat(all: readonly Node[], along: number): Node {
  const dtype = sharedType(all);
  const rank = all[0].shape.length;
  const axis = axisIn(rank, along);
  const parts = all.filter((part) => withLength(part.shape, rank, 'axes')[axis] !== 0);
  if (parts.length <= 1) return parts[0] ?? all[0];
  const shape = parts[0].shape.with(axis, add(...parts.map((part) => part.shape[axis])));
  const assumptions = parts.flatMap((part) =>
    part.shape.flatMap((extent, at) => (at === axis ? [] : assumeEqual(extent, shape[at]))),
  );
  return makeNode({ op: 'concat', axis }, parts, dtype, shape, assumptions);
}

/** The axes of `indices` take the place of the gathered one. */
export function gather(x: Node, indices: Node, along: number, negativeFromEnd: boolean): Node {
  if (isFloat(indices.dtype) || indices.dtype === 'bool') refuse(`indices of type ${indices.dtype}`);
  const axis = axisIn(x.shape.length, along);
  const count = product(indices.shape);
  const operands = [x, reshape(indices, [count])];
  const taken = makeNode({ op: 'gather', axis, negativeFromEnd }, operands, x.dtype, x.shape.with(axis, count));
  return reshape(taken, x.shape.toSpliced(axis, 1, ...indices.shape));
}

/** A negative width crops. */
export function pad(x: Node, widthsBefore: Shape, widthsAfter: Shape, fill: Padding): Node {
  const sides = [widthsBefore, widthsAfter].map((widths) => withLength(widths, x.shape.length, 'pad widths'));
  const [before, after] = sides.map((widths) => widths.map((width) => (isFixed(width) ? Math.max(width, 0) : width)));
  const shape = x.shape.map((extent, axis) => add(before[axis], extent, after[axis]));
  const assumptions = [...before, ...after].flatMap((width) => assumeAtLeast(width, 0));
  const operation = { op: 'pad', before, after, fill } as const;
  const padded = sameSizes(shape, x.shape) ? x : makeNode(operation, [x], x.dtype, shape, assumptions);
  const cropped = x.shape.map((extent, axis) => add(sides[0][axis], extent, sides[1][axis]));
  if (
    fill === 'wrap' &&
    cropped.some((extent, axis) => !sameSize(shape[axis], x.shape[axis]) && !sameSize(extent, shape[axis]))
  ) {
    refuse('wrapping and cropping one axis');
  }
  return cropped.reduce<Node>(
    (y, count, axis) => slice(y, axis, subtract(before[axis], sides[0][axis]), count),
    padded,
  );
}
