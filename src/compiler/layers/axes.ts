/** Rearrangements that are made of several operations. */

import type { Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { concat } from '../graph/ops/concat.js';
import { dropAxes, insertAxes, reshape } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { moveAxis, transpose } from '../graph/ops/transpose.js';
import { LIMITS } from '../limits.js';
import { refuse } from '../refusal.js';
import { axisIn, range, repeated, type Shape, withLength } from '../vocabulary/shapes.js';
import { add, floorDivide, isFixed, multiply, provablyAtLeast, type Size, subtract } from '../vocabulary/size.js';

/** Applies a channels-last operation to a tensor whose channels are axis 1. */
export function onChannelsFirst(x: Node, operation: (channelsLast: Node) => Node): Node {
  return moveAxis(operation(moveAxis(x, 1, -1)), -1, 1);
}

/** Weights as `convolve` takes them, from `[outputs, inputs / groups, taps…]` or, if transposed, `[inputs, outputs / groups, taps…]`. */
export function filtersOf(stored: Node, groups: number, isTransposed: boolean): Node {
  const [first, second, ...taps] = stored.shape;
  if (taps.length === 0 || groups < 1) refuse(`weights of rank ${stored.shape.length} in ${groups} groups`);
  if (!isTransposed) return transpose(stored, [...range(2, stored.shape.length), 1, 0]);
  const grouped = reshape(stored, [groups, floorDivide(first, groups), second, ...taps]);
  const moved = transpose(grouped, [...range(3, grouped.shape.length), 1, 0, 2]);
  return reshape(moved, [...taps, grouped.shape[1], multiply(groups, second)]);
}

/** Shapes a list of values so that it broadcasts along one axis of `x`. */
export function alongAxis(values: Node, x: Node, axis: number): Node {
  return reshape(values, [-1, ...repeated(1, x.shape.length - 1 - axisIn(x.shape.length, axis))]);
}

/** Drops the reduced axes, unless they are to be kept. */
export function keeping(keep: boolean, reduced: Node, axes: readonly number[]): Node {
  return keep ? reduced : dropAxes(reduced, axes);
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

/** Entries that leave at one end come back at the other. A shift along a free extent must be no longer than it. */
export function rolled(x: Node, axis: number, shift: Size): Node {
  const extent = x.shape[axis];
  if (extent === 0 || shift === 0) return x;
  const signed = isFixed(extent) && isFixed(shift) ? shift % extent : shift;
  const cut = provablyAtLeast(0, signed) ? subtract(0, signed) : subtract(extent, signed);
  return reshape(concat(split(x, axis, [cut, subtract(extent, cut)]).reverse(), axis), x.shape);
}

/** Joins the parts along a new axis. */
export function stack(parts: readonly Node[], axis: number): Node {
  return concat(
    parts.map((part) => insertAxes(part, [axis])),
    axis,
  );
}

/** On `[batch, height, width, channels]`. A block's places are the slow part of the channel, unless `channelsSlow`. */
export function depthToSpace(x: Node, block: number, channelsSlow: boolean): Node {
  const [batch, height, width, depth] = withLength(x.shape, 4, 'axes');
  if (!(block >= 1)) refuse(`a block of ${block}`);
  const channels = floorDivide(depth, block * block);
  const blocks = reshape(x, [
    batch,
    height,
    width,
    ...(channelsSlow ? [channels, block, block] : [block, block, channels]),
  ]);
  const spread = transpose(blocks, channelsSlow ? [0, 1, 4, 2, 5, 3] : [0, 1, 3, 2, 4, 5]);
  return reshape(spread, [batch, multiply(height, block), multiply(width, block), channels]);
}

export function spaceToDepth(x: Node, block: number, channelsSlow = false): Node {
  const [batch, height, width, channels] = withLength(x.shape, 4, 'axes');
  if (!(block >= 1)) refuse(`a block of ${block}`);
  const [rows, columns] = [floorDivide(height, block), floorDivide(width, block)];
  const order = channelsSlow ? [0, 1, 3, 5, 2, 4] : [0, 1, 3, 2, 4, 5];
  const blocks = transpose(reshape(x, [batch, rows, block, columns, block, channels]), order);
  return reshape(blocks, [batch, rows, columns, multiply(channels, block * block)]);
}
