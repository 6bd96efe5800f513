/** Pooling, with fixed or adaptive windows. */

import type { Node } from '../../../graph/node.js';
import { filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { take } from '../../../graph/ops/gather.js';
import { iota, placesAlong } from '../../../graph/ops/iota.js';
import { padAxis } from '../../../graph/ops/pad.js';
import { identityOf, reduce } from '../../../graph/ops/reduce.js';
import { dropAxes, reshape } from '../../../graph/ops/reshape.js';
import { scatter } from '../../../graph/ops/scatter.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { divideBySize } from '../../../layers/arithmetic.js';
import { alongAxis } from '../../../layers/axes.js';
import { averagePool, paddedPatches, placesOfMaxima, pool } from '../../../layers/pooling.js';
import { type Formula, over, plus, times, X } from '../../../vocabulary/formula.js';
import { axisIn, exactQuotient, product, range, repeated, type Shape, withLength } from '../../../vocabulary/shapes.js';
import { add, ceilDivide, min, type Size, subtract } from '../../../vocabulary/size.js';
import { spanOf, type Window } from '../../../vocabulary/types.js';
import { type Args, inEachRank, type Table } from './arguments.js';
import { windowOf, withChannelsLast } from './convolution.js';

/** The kernel, the window, and the window without the padding that `ceil_mode` adds. */
function windowsOf(args: Args): [kernel: readonly number[], window: Window, stated: Window] {
  const rank = args.spatialRank;
  const kernel = args.perAxis('kernel_size', rank);
  const stated = windowOf(args, rank, args.list('stride').length > 0 ? args.perAxis('stride', rank) : kernel);
  // One more window may start, but not in the padding.
  const after = stated.after.map((width, at) =>
    min(add(width, stated.strides[at] - 1), spanOf(kernel[at], stated.dilations[at]) - 1),
  );
  return [kernel, args.flag('ceil_mode') ? { ...stated, after } : stated, stated];
}

/** The maxima, and their places. `patches` gives the taps as the last axes. */
function maxima(args: Args, patches: (x: Node, fill: number) => Node): Node[] {
  const taps = range(-args.spatialRank, 0);
  const values = (x: Node): Node =>
    dropAxes(reduce('max', patches(x, identityOf('max', x.dtype)), taps, 'first'), taps);
  return [values, (x: Node) => placesOfMaxima(x, patches)].map((layer) => withChannelsLast(args.x, taps.length, layer));
}

function maxPool(args: Args): Node[] {
  const [kernel, window] = windowsOf(args);
  return maxima(args, (x, fill) => paddedPatches(x, kernel, window, fill));
}

function meanPool(args: Args): Node {
  const [kernel, window, stated] = windowsOf(args);
  return withChannelsLast(args.x, args.spatialRank, (x) =>
    args.has('divisor_override')
      ? divideBySize(pool('sum', x, kernel, window), args.size('divisor_override'))
      : averagePool(x, kernel, window, args.flag('count_include_pad', true) ? stated : undefined),
  );
}

/** The first place of each of `count` adaptive windows, and the place after its last, as columns. */
function binEdges(extent: Size, count: Size): Node[] {
  const scaled = (shift: number, extra: Size): Formula =>
    over(plus(times(plus(X, shift), { size: extent }), { size: extra }), { size: count });
  return [scaled(0, 0), scaled(1, subtract(count, 1))].map((edge) => map(edge, [placesAlong([count, 1], 0)]));
}

/** The axis becomes `count` windows, whose taps are a new last axis. Those that a short window lacks are `fill`. */
function adaptiveWindows(x: Node, axis: number, count: Size, fill: number): Node {
  const extent = x.shape[axis];
  const width = exactQuotient(extent, count);
  if (width !== undefined) return moveAxis(reshape(x, x.shape.toSpliced(axis, 1, count, width)), axis + 1, -1);
  const [starts, ends] = binEdges(extent, count);
  const places = compute('add', starts, iota(add(ceilDivide(extent, count), 1)));
  const inside = select(compute('less', places, ends), places, scalar('int64', extent));
  return moveAxis(take(padAxis(x, axis, 0, 1, fill), inside, axis, 'lenient'), axis + 1, -1);
}

function outputSizeOf(args: Args): Shape {
  const given = args.sizes('output_size');
  return given.length === 1 ? repeated(given[0], args.spatialRank) : withLength(given, args.spatialRank, 'extents');
}

function adaptiveMean(args: Args): Node {
  return outputSizeOf(args).reduce<Node>((x, count, at) => {
    const axis = axisIn(args.rank, at - args.spatialRank);
    const sumsOf = (y: Node): Node => dropAxes(reduce('sum', adaptiveWindows(y, axis, count, 0), [-1]), [-1]);
    const width = exactQuotient(x.shape[axis], count);
    if (width !== undefined) return divideBySize(sumsOf(x), width);
    const widths = compute('subtract', ...binEdges(x.shape[axis], count).reverse());
    return compute('divide', sumsOf(x), alongAxis(cast(widths, x.dtype), x, axis));
  }, args.x);
}

function adaptiveMax(args: Args): Node[] {
  const counts = outputSizeOf(args);
  return maxima(args, (x, fill) => counts.reduce<Node>((y, count, at) => adaptiveWindows(y, at + 1, count, fill), x));
}

function unpool(args: Args): Node {
  const [outer, space] = [args.x.shape.slice(0, -args.spatialRank), outputSizeOf(args)];
  const [values, places] = [args.x, args.tensor('indices')].map((own) =>
    reshape(own, [...outer, product(own.shape.slice(outer.length))]),
  );
  const planes = scatter('replace', filled(values.dtype, [...outer, product(space)], 0), places, values, -1, 'strict');
  return reshape(planes, [...outer, ...space]);
}

export const POOLING: Table = {
  [inEachRank('max_pool#d')]: (args) => maxPool(args)[0],
  [inEachRank('max_pool#d_with_indices')]: maxPool,
  [inEachRank('avg_pool#d')]: meanPool,
  [`${inEachRank('adaptive_avg_pool#d')} _adaptive_avg_pool2d _adaptive_avg_pool3d`]: adaptiveMean,
  [inEachRank('adaptive_max_pool#d')]: adaptiveMax,
  'max_unpool2d max_unpool3d': unpool,
};
