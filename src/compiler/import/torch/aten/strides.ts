/** `as_strided`, which autograd records for the gradient of a write to a view. */

import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { transpose } from '../../../graph/ops/transpose.js';
import { refuse } from '../../../refusal.js';
import {
  exactQuotient,
  inverse,
  permuted,
  product,
  range,
  type Shape,
  withLength,
} from '../../../vocabulary/shapes.js';
import {
  add,
  evaluateSize,
  floorDivide,
  multiply,
  provablyAtLeast,
  subtract,
  TYPICAL_EXTENT,
} from '../../../vocabulary/size.js';
import { isDense } from '../common/views.js';
import type { Args } from './arguments.js';

function slowestFirst(strides: Shape): number[] {
  const steps = strides.map((stride) => evaluateSize(stride, () => TYPICAL_EXTENT));
  return range(0, steps.length).sort((a, b) => steps[b] - steps[a]);
}

/** A block of a dense tensor, with its axes in any order. Only a .pt2 file has the tensor's `own_strides`. */
export function strided(args: Args): Node {
  const [{ x }, shape, own] = [args, args.sizes('size'), args.sizes('own_strides')];
  if (!args.has('own_strides') || !isDense(x.shape, withLength(own, args.rank, 'strides'), slowestFirst(own)))
    refuse('an operand that is not known to fill its memory; use slices');
  const strides = withLength(args.sizes('stride'), shape.length, 'strides');
  const extents = shape.map((extent, axis) => (strides[axis] === 0 ? 1 : extent));
  const order = slowestFirst(strides);
  const moving = order.filter((axis) => extents[axis] !== 1);
  const [steps, counts] = [strides, extents].map((sizes) => [...permuted(sizes, moving), 1]);
  const irregular = (): never => refuse('strides that pick no block of the operand; use slices or unfold');
  const nested = steps.map((step, at) => exactQuotient(steps[at - 1] ?? product(x.shape), step) ?? irregular());
  let [block, offset] = [reshape(transpose(x, slowestFirst(own)), nested), args.sizes('storage_offset')[0] ?? 0];
  for (const [axis, step] of steps.entries()) {
    const start = floorDivide(offset, step);
    if (!provablyAtLeast(nested[axis], add(start, counts[axis]))) irregular();
    [block, offset] = [slice(block, axis, start, counts[axis]), subtract(offset, multiply(start, step))];
  }
  return broadcast(transpose(reshape(block, permuted(extents, order)), inverse(order)), shape);
}
