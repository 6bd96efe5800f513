/** Convolutions, and the patches that they work on. */

import type { Node } from '../../../graph/node.js';
import { convolve, kernelOf } from '../../../graph/ops/convolve.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { dropAxes, insertAxes, reshape } from '../../../graph/ops/reshape.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { filtersOf, onChannelsFirst } from '../../../layers/axes.js';
import { halves, paddedPatches, sumOfPatches } from '../../../layers/pooling.js';
import { product, repeated, withLength } from '../../../vocabulary/shapes.js';
import { subtract } from '../../../vocabulary/size.js';
import { spanOf, type Window } from '../../../vocabulary/types.js';
import { type Args, inEachRank, type Table } from './arguments.js';

/** Applies `layer` to `[batch, space…, channels]`, given `[batch, channels, space…]` where the batch may be absent. */
export function withChannelsLast(x: Node, spatialRank: number, layer: (last: Node) => Node): Node {
  if (x.shape.length === spatialRank + 2) return onChannelsFirst(x, layer);
  withLength(x.shape, spatialRank + 1, 'axes');
  return dropAxes(onChannelsFirst(insertAxes(x, [0]), layer), [0]);
}

export function windowOf(args: Args, rank: number, strides = args.perAxis('stride', rank, 1)): Window {
  const before = typeof args.get('padding') === 'string' ? repeated(0, rank) : args.perAxis('padding', rank, 0);
  return { strides, dilations: args.perAxis('dilation', rank, 1), before, after: before };
}

function convolution(args: Args): Node {
  const [weight, bias, groups] = [args.tensor('weight'), args.optional('bias'), args.number('groups', 1)];
  const rank = weight.shape.length - 2;
  const isTransposed = args.name.includes('transpose') || args.flag('transposed');
  const filters = filtersOf(weight, groups, isTransposed);
  const plain = windowOf(args, rank);
  const extra = isTransposed ? args.perAxis('output_padding', rank, 0) : repeated(0, rank);
  const sides =
    args.get('padding') === 'same'
      ? halves(kernelOf(filters).map((taps, axis) => spanOf(taps, plain.dilations[axis]) - 1))
      : { after: plain.after.map((width, axis) => subtract(width, extra[axis])) };
  return withChannelsLast(args.x, rank, (x) => {
    const y = convolve(x, filters, { ...plain, ...sides }, groups, isTransposed);
    return bias ? compute('add', y, bias) : y;
  });
}

function toColumns(x: Node, args: Args): Node {
  const patches = paddedPatches(x, args.perAxis('kernel_size', 2), windowOf(args, 2), 0);
  const [positions, depth] = [patches.shape.slice(1, 3), patches.shape.slice(3)].map(product);
  return reshape(patches, [x.shape[0], positions, depth]);
}

function fromColumns(x: Node, args: Args): Node {
  const space = withLength(args.sizes('output_size'), 2, 'extents');
  return moveAxis(sumOfPatches(moveAxis(x, -1, 1), space, args.perAxis('kernel_size', 2), windowOf(args, 2)), 1, -1);
}

export const CONVOLUTION: Table = {
  [inEachRank('conv#d', 'conv_transpose#d')]: convolution,
  'convolution _convolution _convolution_mode': convolution,
  im2col: (args) => withChannelsLast(args.x, 2, (x) => toColumns(x, args)),
  col2im: (args) => withChannelsLast(args.x, 1, (x) => fromColumns(x, args)),
};
