/** Operators that join, repeat or rearrange tensors into a new one. */

import { broadcastShape } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { concat } from '../../../graph/ops/concat.js';
import { select } from '../../../graph/ops/elementwise.js';
import { take } from '../../../graph/ops/gather.js';
import { iota } from '../../../graph/ops/iota.js';
import { pad, padAxis } from '../../../graph/ops/pad.js';
import { insertAxes, reshape, withRank } from '../../../graph/ops/reshape.js';
import { reverse } from '../../../graph/ops/slice.js';
import { moveAxis, transpose } from '../../../graph/ops/transpose.js';
import { depthToSpace, onChannelsFirst, repeat, rolled, spaceToDepth, stack, tile } from '../../../layers/axes.js';
import { diagonalOf } from '../../../layers/matrices.js';
import { besideDiagonal, triangle } from '../../../layers/places.js';
import { entryAt } from '../../../layers/python-slice.js';
import { repeatedPlaces } from '../../../layers/selection.js';
import { refuse } from '../../../refusal.js';
import {
  axesIn,
  axisIn,
  inverse,
  product,
  range,
  repeated,
  withLeadingOnes,
  withLength,
} from '../../../vocabulary/shapes.js';
import { add, floorDivide, multiply, type Size, sameSizes } from '../../../vocabulary/size.js';
import { isFloat, type Padding } from '../../../vocabulary/types.js';
import { isNode } from '../common/operands.js';
import { placeholder, writeThrough } from '../common/views.js';
import { type Args, inEachRank, type Table, tensorOf } from './arguments.js';
import { inCommonType, nodeAs } from './types.js';
import { atLeastRank, sliced } from './views.js';

function joined(parts: readonly Node[], axis: number): Node {
  const typed = inCommonType(parts);
  // An empty vector may stand among tensors of any rank.
  const present = typed.filter(({ shape }) => !sameSizes(shape, [0]));
  return present.length > 0 ? concat(present, axis) : typed[0];
}

function joinedAtRank(rank: number, axis: number): Table[string] {
  return (args) =>
    joined(
      args.tensors('tensors').map((x) => atLeastRank(x, rank)),
      axis,
    );
}

function roll(args: Args): Node {
  const [{ x }, shifts, axes] = [args, args.sizes('shifts'), args.numbers('dims')];
  if (axes.length === 0) return reshape(rolled(reshape(x, [-1]), 0, args.size('shifts')), x.shape);
  withLength(shifts, axes.length, 'shifts');
  return axes.reduce((y, axis, at) => rolled(y, axisIn(args.rank, axis), shifts[at]), x);
}

function repeatEach(args: Args): Node {
  const counts = args.need('repeats');
  const source = args.has('self') ? args.x : iota(product(tensorOf(counts).shape));
  const [x, axis] = args.has('dim') ? [source, args.axis()] : [reshape(source, [-1]), 0];
  if (!isNode(counts) || product(counts.shape) === 1) return repeat(x, axis, args.size('repeats'), false);
  return take(x, repeatedPlaces(counts, args.sizes('output_size')[0]), axis, 'strict');
}

function meshgrid(args: Args): Node[] {
  const lines = args.tensors('tensors');
  const isSwapped = args.choice('indexing', { ij: false, xy: true }, 'ij') && lines.length > 1;
  const axes = lines.map((_, at) => (isSwapped && at < 2 ? 1 - at : at));
  const shape = axes.map((at) => product(lines[at].shape));
  return lines.map((line, at) => broadcast(reshape(line, repeated(1, shape.length).with(axes[at], -1)), shape));
}

function embedDiagonal(x: Node, offset: number, first: number, second: number): Node {
  const [line, rank] = [padAxis(x, axisIn(x.shape.length, -1), 0, Math.abs(offset), 0), x.shape.length + 1];
  const isOn = besideDiagonal([...line.shape, ...line.shape.slice(-1)], offset);
  const matrices = select(isOn, insertAxes(line, [offset < 0 ? -2 : -1]), 0);
  const plane = [first, second].map((axis) => axisIn(rank, axis));
  return transpose(matrices, inverse([...range(0, rank).filter((axis) => !plane.includes(axis)), ...plane]));
}

/** `x` with the part that `view` picks replaced by `src`. */
function writtenThrough(view: (x: Node, args: Args) => Node): Table[string] {
  return (args) => {
    const source = placeholder(args.x);
    return writeThrough({ source, result: view(source, args) }, args.x, cast(args.tensor('src'), args.x.dtype));
  };
}

/** Applies `layer` to `[batch, channels, height, width]`, with any number of batch axes. */
function onImages(x: Node, layer: (images: Node) => Node): Node {
  const outer = x.shape.slice(0, -3);
  const result = layer(reshape(x, [product(outer), ...x.shape.slice(-3)]));
  return reshape(result, [...outer, ...result.shape.slice(1)]);
}

function padded(args: Args, fill: Padding): Node {
  const widths = args.sizes('pad padding');
  if (widths.length > 2 * args.rank) refuse(`${widths.length} pad widths`);
  const side = (own: number): Size[] =>
    range(0, args.rank).map((axis) => widths[2 * (args.rank - 1 - axis) + own] ?? 0);
  return pad(args.x, side(0), side(1), fill);
}

function fillOf(args: Args): number {
  const value = args.number('value', 0);
  return isFloat(args.x.dtype) ? value : args.x.dtype === 'bool' ? Number(value !== 0) : Math.trunc(value);
}

function shiftedByHalf(args: Args): Node {
  const sign = args.name === 'fft_fftshift' ? 1 : -1;
  return args.axes().reduce((y, axis) => rolled(y, axis, multiply(sign, floorDivide(y.shape[axis], 2))), args.x);
}

export const ASSEMBLY: Table = {
  'cat concat concatenate': (args) => joined(args.tensors('tensors'), args.number('dim', 0)),
  stack: (args) => stack(inCommonType(args.tensors('tensors')), args.number('dim', 0)),
  'vstack row_stack': joinedAtRank(2, 0),
  hstack: (args) => joinedAtRank(1, (args.tensors('tensors')[0]?.shape.length ?? 0) > 1 ? 1 : 0)(args),
  dstack: joinedAtRank(3, 2),
  column_stack: (args) =>
    joined(
      args.tensors('tensors').map((x) => (x.shape.length < 2 ? reshape(x, [-1, 1]) : x)),
      1,
    ),
  'repeat tile'(args) {
    const counts = withLeadingOnes(args.sizes('repeats dims'), args.rank);
    return tile(withRank(args.x, counts.length), counts);
  },
  repeat_interleave: repeatEach,
  flip: (args) => axesIn(args.rank, args.numbers('dims')).reduce(reverse, args.x),
  flipud: ({ x, rank }) => reverse(x, axisIn(rank, 0)),
  fliplr: ({ x, rank }) => reverse(x, axisIn(rank, 1)),
  rot90(args) {
    const [a, b] = args.has('dims')
      ? withLength(args.numbers('dims'), 2, 'axes').map((own) => axisIn(args.rank, own))
      : [0, 1];
    const rotated = (x: Node): Node => transpose(reverse(x, b), range(0, args.rank).with(a, b).with(b, a));
    return range(0, ((args.number('k', 1) % 4) + 4) % 4).reduce(rotated, args.x);
  },
  roll,
  'fft_fftshift fft_ifftshift': shiftedByHalf,
  meshgrid,
  cartesian_prod(args) {
    const columns = meshgrid(args).map((x) => reshape(x, [-1]));
    return columns.length === 1 ? columns[0] : stack(columns, 1);
  },
  broadcast_tensors(args) {
    const shape = broadcastShape(args.tensors('tensors'));
    return args.tensors('tensors').map((x) => broadcast(x, shape));
  },
  'triu tril': (args) => triangle(args.x, args.number('diagonal', 0), args.name === 'triu'),
  diag_embed: (args) =>
    embedDiagonal(args.x, args.number('offset', 0), args.number('dim1', -2), args.number('dim2', -1)),
  diag: (args) => (args.rank === 1 ? embedDiagonal : diagonalOf)(args.x, args.number('diagonal', 0), 0, 1),
  diagflat: (args) => embedDiagonal(reshape(args.x, [-1]), args.number('offset', 0), 0, 1),
  block_diag(args) {
    const blocks = inCommonType(args.tensors('tensors')).map((x) => withRank(x, 2));
    const width = (some: readonly Node[]): Size => add(...some.map(({ shape }) => shape[1]));
    return concat(
      blocks.map((x, at) => padAxis(x, 1, width(blocks.slice(0, at)), width(blocks.slice(at + 1)), 0)),
      0,
    );
  },
  fill_diagonal(args) {
    if (args.rank !== 2 || args.flag('wrap')) refuse('anything but the diagonal of a matrix');
    return select(besideDiagonal(args.x.shape), nodeAs(args.need('fill_value'), args.x.dtype), args.x);
  },
  slice_scatter: writtenThrough(sliced),
  select_scatter: writtenThrough((x, args) => entryAt(x, args.axis(), args.size('index'))),
  diagonal_scatter: writtenThrough((x, args) =>
    diagonalOf(x, args.number('offset', 0), args.number('dim1', 0), args.number('dim2', 1)),
  ),
  pixel_shuffle: (args) =>
    onImages(args.x, (x) => onChannelsFirst(x, (last) => depthToSpace(last, args.number('upscale_factor'), true))),
  pixel_unshuffle: (args) =>
    onImages(args.x, (x) => onChannelsFirst(x, (last) => spaceToDepth(last, args.number('downscale_factor'), true))),
  channel_shuffle(args) {
    const [{ shape }, groups] = [args.x, args.number('groups')];
    return reshape(
      moveAxis(reshape(args.x, shape.toSpliced(1, 1, groups, floorDivide(shape[1], groups))), 1, 2),
      shape,
    );
  },
  'pad constant_pad_nd'(args) {
    const modes = { constant: fillOf(args), reflect: 'reflect', replicate: 'edge', circular: 'wrap' } as const;
    return padded(args, args.choice<Padding>('mode', modes, 'constant'));
  },
  [inEachRank('reflection_pad#d')]: (args) => padded(args, 'reflect'),
  [inEachRank('replication_pad#d')]: (args) => padded(args, 'edge'),
  _pad_circular: (args) => padded(args, 'wrap'),
};
