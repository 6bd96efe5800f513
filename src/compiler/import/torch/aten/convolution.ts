/** Convolutions, and the patches that they work on. */

import type { Node } from '../../../graph/node.js';
import { convolve, kernelOf, spansOf } from '../../../graph/ops/convolve.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { overlap } from '../../../graph/ops/overlap.js';
import { pad } from '../../../graph/ops/pad.js';
import { dropAxes, insertAxes, reshape } from '../../../graph/ops/reshape.js';
import { moveAxis, transpose } from '../../../graph/ops/transpose.js';
import { patchesOf, positionCount } from '../../../graph/ops/windows.js';
import { onChannelsFirst } from '../../../layers/axes.js';
import { halves } from '../../../layers/pooling.js';
import { fixed, product, quotient, range, repeated, withLength } from '../../../vocabulary/shapes.js';
import { add, subtract } from '../../../vocabulary/size.js';
import { spanOf, type Window } from '../../../vocabulary/types.js';
import { type Args, inEachRank, type Table } from './arguments.js';

/** Applies `layer` to `[batch, channels, space…]`, where the batch axis may be absent. */
export function withBatch(x: Node, spatialRank: number, layer: (batch: Node) => readonly Node[]): Node[] {
  if (x.shape.length === spatialRank + 2) return [...layer(x)];
  withLength(x.shape, spatialRank + 1, 'axes');
  return layer(insertAxes(x, [0])).map((y) => dropAxes(y, [0]));
}

export function windowOf(args: Args, rank: number, strides = args.perAxis('stride', rank, 1)): Window {
  const before = typeof args.get('padding') === 'string' ? repeated(0, rank) : args.perAxis('padding', rank, 0);
  return { strides, dilations: args.perAxis('dilation', rank, 1), before, after: before };
}

/** From `[inputs, outputs / groups, taps…]` to `[outputs, inputs / groups, taps…]`. */
function turnedRound(weight: Node, groups: number): Node {
  const [inputs, outputs, ...taps] = weight.shape.map(fixed);
  if (groups === 1) return moveAxis(weight, 0, 1);
  const grouped = reshape(weight, [groups, inputs / groups, outputs, ...taps]);
  return reshape(moveAxis(grouped, 1, 2), [groups * outputs, inputs / groups, ...taps]);
}

function convolution(args: Args): Node {
  const [weight, bias, groups] = [args.tensor('weight'), args.optional('bias'), args.number('groups', 1)];
  const rank = weight.shape.length - 2;
  const isTransposed = args.name.includes('transpose') || args.flag('transposed');
  const filters = transpose(isTransposed ? turnedRound(weight, groups) : weight, [...range(2, rank + 2), 1, 0]);
  const plain = windowOf(args, rank);
  const extra = isTransposed ? args.perAxis('output_padding', rank, 0) : repeated(0, rank);
  const sides =
    args.get('padding') === 'same'
      ? halves(kernelOf(filters).map((taps, axis) => spanOf(taps, plain.dilations[axis]) - 1))
      : { after: plain.after.map((width, axis) => subtract(width, extra[axis])) };
  const layer = (x: Node): Node => {
    const y = convolve(x, filters, { ...plain, ...sides }, groups, isTransposed);
    return bias ? compute('add', y, bias) : y;
  };
  return withBatch(args.x, rank, (x) => [onChannelsFirst(x, layer)])[0];
}

/** `[batch, channels, space…]` becomes `[batch, channels, positions…, taps…]`. */
export function slidingPatches(x: Node, kernel: readonly number[], window: Window, fill: number): Node {
  const last = moveAxis(x, 1, -1);
  spansOf(last, { kernel, ...window });
  const padded = pad(last, [0, ...window.before, 0], [0, ...window.after, 0], fill);
  return moveAxis(patchesOf(padded, kernel, window), kernel.length + 1, 1);
}

function toColumns(x: Node, args: Args): Node {
  const patches = transpose(
    slidingPatches(x, args.perAxis('kernel_size', 2), windowOf(args, 2), 0),
    [0, 1, 4, 5, 2, 3],
  );
  return reshape(patches, [x.shape[0], product(patches.shape.slice(1, 4)), product(patches.shape.slice(4))]);
}

function fromColumns(x: Node, args: Args): Node {
  const [kernel, { strides, dilations, before }] = [args.perAxis('kernel_size', 2), windowOf(args, 2)];
  const extents = withLength(args.sizes('output_size'), 2, 'extents').map((own, at) =>
    add(own, before[at], before[at]),
  );
  const positions = extents.map((own, at) => positionCount(own, kernel[at], strides[at], dilations[at]));
  const patches = transpose(
    reshape(x, [x.shape[0], quotient([x.shape[1]], kernel), ...kernel, ...positions]),
    [0, 1, 4, 5, 2, 3],
  );
  const sums = [1, 0].reduce(
    (y, at) =>
      overlap(y, { axis: at + 2, taps: kernel[at], stride: strides[at], dilation: dilations[at] }, extents[at]),
    patches,
  );
  const crop = [0, 0, ...before.map((width) => subtract(0, width))];
  return pad(sums, crop, crop, 0);
}

export const CONVOLUTION: Table = {
  [inEachRank('conv#d', 'conv_transpose#d')]: convolution,
  'convolution _convolution _convolution_mode': convolution,
  im2col: (args) => withBatch(args.x, 2, (x) => [toColumns(x, args)])[0],
  col2im: (args) => withBatch(args.x, 1, (x) => [fromColumns(x, args)])[0],
};
