/** Operators that give their operand's elements in another shape or order. */

import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { dropAxes, insertAxes, reshape, withRank } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { transpose } from '../../../graph/ops/transpose.js';
import { windows } from '../../../graph/ops/windows.js';
import { split } from '../../../layers/axes.js';
import { diagonalOf } from '../../../layers/matrices.js';
import { entryAt, sliceAsPython } from '../../../layers/python-slice.js';
import { LIMITS } from '../../../limits.js';
import { refuse } from '../../../refusal.js';
import {
  axisIn,
  exactQuotient,
  fixed,
  product,
  quotient,
  range,
  repeated,
  type Shape,
  withLeadingOnes,
} from '../../../vocabulary/shapes.js';
import { add, ceilDivide, floorDivide, isFixed, max, multiply, type Size, subtract } from '../../../vocabulary/size.js';
import { isFloat } from '../../../vocabulary/types.js';
import { type Args, inEachRank, type Table } from './arguments.js';
import { strided } from './strides.js';

function swap(x: Node, first: number, second: number): Node {
  if (x.shape.length === 0) return x;
  const [a, b] = [first, second].map((axis) => axisIn(x.shape.length, axis));
  return transpose(x, range(0, x.shape.length).with(a, b).with(b, a));
}

function moveAxes(args: Args): Node {
  const [sources, targets] = ['source', 'destination'].map((key) =>
    args.numbers(key).map((axis) => axisIn(args.rank, axis)),
  );
  const others = range(0, args.rank).filter((axis) => !sources.includes(axis));
  return transpose(
    args.x,
    range(0, args.rank).map((axis) => sources[targets.indexOf(axis)] ?? others.shift()),
  );
}

function flatten(args: Args): Node {
  const [{ shape }, first, last] = [args.x, args.axis('start_dim', 0), args.axis('end_dim', -1)];
  return reshape(args.x, shape.toSpliced(first, last - first + 1, product(shape.slice(first, last + 1))));
}

function unflatten(args: Args): Node {
  const [{ x }, axis, sizes] = [args, args.axis(), args.sizes('sizes')];
  const rest = (): Size =>
    quotient(
      [x.shape[axis]],
      sizes.filter((size) => size !== -1),
    );
  return reshape(x, x.shape.toSpliced(axis, 1, ...sizes.map((size) => (size === -1 ? rest() : size))));
}

function expand(x: Node, wanted: Shape): Node {
  const own = withLeadingOnes(x.shape, wanted.length);
  return broadcast(
    x,
    wanted.map((extent, axis) => (extent === -1 ? own[axis] : extent)),
  );
}

export function sliced(x: Node, args: Args): Node {
  const [start, end] = ['start', 'end'].map((key) => args.sizes(key)[0]);
  return sliceAsPython(x, args.axis('dim', 0), start, end, args.number('step', 1));
}

/** Parts of `size` entries, the last of which may have fewer. `most` is their number where the extent is free. */
function partsOfSize(x: Node, axis: number, size: Size, most?: number): Node[] {
  const extent = x.shape[axis];
  const needed = size === 0 ? (most ?? 1) : max(quotient([add(extent, size, -1)], [size]), 1);
  const count = exactQuotient(extent, size) ?? needed;
  const whole = limited(isFixed(count) || most === undefined ? Math.max(fixed(count), 1) : most) - 1;
  return split(x, axis, [...repeated(size, whole), subtract(extent, multiply(size, whole))]);
}

function limited(parts: number): number {
  return parts >= 0 && parts <= LIMITS.tensors ? parts : refuse(`${parts} parts; the limit is ${LIMITS.tensors}`);
}

/** NumPy's `array_split`. */
function sections(args: Args, axis: number): Node[] {
  const { x } = args;
  if (args.has('sections')) {
    const count = limited(args.number('sections'));
    return split(
      x,
      axis,
      range(0, count).map((at) => floorDivide(add(x.shape[axis], count - 1 - at), count)),
    );
  }
  const cuts = args.has('tensor_indices_or_sections') ? refuse('a tensor of places') : args.sizes('indices');
  return [0, ...cuts].map((start, at) => sliceAsPython(x, axis, start, cuts[at], 1));
}

export function atLeastRank(x: Node, rank: number): Node {
  if (x.shape.length >= rank) return x;
  return rank === 3 ? insertAxes(withRank(x, 2), [2]) : withRank(x, rank);
}

export const VIEWS: Table = {
  'alias lift_fresh positive resolve_conj resolve_neg conj _conj conj_physical real contiguous': ({ x }) => x,
  _neg_view: ({ x }) => compute('negate', x),
  'detach data': ({ x }) => (isFloat(x.dtype) ? compute('stopGradient', x) : x),
  'view reshape _unsafe_view _reshape_alias'(args) {
    if (args.has('dtype')) return args.dtype('bool') === args.x.dtype ? args.x : refuse('bits read as another type');
    return reshape(args.x, args.sizes('size shape'));
  },
  as_strided: strided,
  'view_as reshape_as': (args) => reshape(args.x, args.tensor('other').shape),
  'flatten ravel': flatten,
  unflatten,
  unsqueeze: (args) => insertAxes(args.x, [args.number('dim')]),
  squeeze(args) {
    const axes = args.hasEmptyDim ? [] : args.axes();
    return dropAxes(
      args.x,
      axes.filter((axis) => args.x.shape[axis] === 1),
    );
  },
  [inEachRank('atleast_#d')]: (args) =>
    args.has('tensors')
      ? args.tensors('tensors').map((x) => atLeastRank(x, args.spatialRank))
      : atLeastRank(args.x, args.spatialRank),
  'expand broadcast_to': (args) => expand(args.x, args.sizes('size')),
  expand_as: (args) => broadcast(args.x, args.tensor('other').shape),
  permute: (args) => transpose(args.x, args.numbers('dims')),
  'transpose swapaxes swapdims': (args) => swap(args.x, args.number('dim0 axis0'), args.number('dim1 axis1')),
  't T numpy_T H matrix_H': ({ x, rank }) => transpose(x, range(0, rank).reverse()),
  'mT mH adjoint': ({ x }) => swap(x, -1, -2),
  'movedim moveaxis': moveAxes,
  slice: (args) => sliced(args.x, args),
  select: (args) => entryAt(args.x, args.axis(), args.size('index')),
  narrow(args) {
    const [axis, start] = [args.axis(), args.size('start')];
    const first = isFixed(start) && start < 0 ? add(start, args.x.shape[axis]) : start;
    return slice(args.x, axis, first, args.size('length'));
  },
  'split unsafe_split split_with_sizes unsafe_split_with_sizes'(args) {
    const [axis, key] = [args.axis('dim', 0), 'split_size split_sizes'];
    if (Array.isArray(args.get(key))) return split(args.x, axis, args.sizes(key));
    return partsOfSize(args.x, axis, args.size(key), args.numbers('parts')[0]);
  },
  'chunk unsafe_chunk'(args) {
    const [axis, chunks] = [args.axis('dim', 0), args.number('chunks')];
    return partsOfSize(args.x, axis, ceilDivide(args.x.shape[axis], chunks), chunks);
  },
  tensor_split: (args) => sections(args, args.axis('dim', 0)),
  vsplit: (args) => sections(args, 0),
  hsplit: (args) => sections(args, Math.min(args.rank - 1, 1)),
  dsplit: (args) => sections(args, axisIn(args.rank, 2)),
  unbind(args) {
    const axis = args.axis('dim', 0);
    return range(0, limited(fixed(args.x.shape[axis]))).map((at) => entryAt(args.x, axis, at));
  },
  diagonal: (args) => diagonalOf(args.x, args.number('offset', 0), args.number('dim1', 0), args.number('dim2', 1)),
  linalg_diagonal: (args) =>
    diagonalOf(args.x, args.number('offset', 0), args.number('dim1', -2), args.number('dim2', -1)),
  unfold(args) {
    const [taps, stride] = [args.number('size'), args.number('step')];
    if (!(taps >= 1 && stride >= 1)) refuse(`windows of ${taps} that are ${stride} apart`);
    return windows(args.x, { axis: args.axis('dimension'), taps, stride, dilation: 1 });
  },
};
