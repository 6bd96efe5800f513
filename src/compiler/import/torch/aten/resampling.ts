/** Interpolation, to another size or at given points. */

import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { compute, map } from '../../../graph/ops/elementwise.js';
import { take } from '../../../graph/ops/gather.js';
import { placesAlong } from '../../../graph/ops/iota.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { dropAxes } from '../../../graph/ops/reshape.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { repeat } from '../../../layers/axes.js';
import { resizeAxis } from '../../../layers/resize.js';
import { affineGrid, cubicWeight, type Interpolation, sampleGrid } from '../../../layers/sampling.js';
import {
  call,
  type Formula,
  less,
  minus,
  over,
  plus,
  type Term,
  times,
  where,
  X,
  Y,
} from '../../../vocabulary/formula.js';
import { exactQuotient, fixed, range, withLength } from '../../../vocabulary/shapes.js';
import {
  add,
  ceilDivide,
  floorDivide,
  isFixed,
  max,
  multiply,
  type Size,
  sameSize,
  subtract,
} from '../../../vocabulary/size.js';
import { type Args, inEachRank, type Table } from './arguments.js';

/** One axis of a resizing. */
interface Stretch {
  readonly axis: number;
  readonly count: Size;
  /** The scale factor, if the model gives one. It then sets the spacing, in place of the sizes. */
  readonly factor?: number;
}

/** `floor(extent * factor)`, where the factor of a free extent must be a simple fraction. */
function scaledExtent(extent: Size, factor: number): Size {
  if (isFixed(extent)) return Math.floor(extent * factor);
  const below = range(1, 1025).find((own) => Number.isInteger(own * factor)) ?? fixed(extent);
  return floorDivide(multiply(extent, factor * below), below);
}

function stretchesOf(args: Args): Stretch[] {
  const rank = args.spatialRank;
  const keys = rank === 1 ? ['scales'] : ['scales_d', 'scales_h', 'scales_w'].slice(-rank);
  return withLength(args.x.shape.slice(2), rank, 'spatial axes').map((extent, at) => {
    const factor = args.numbers('scale_factors')[at] ?? args.numbers(keys[at])[0];
    return { axis: at + 2, count: args.sizes('output_size')[at] ?? scaledExtent(extent, factor), factor };
  });
}

/** The distance between neighbouring results, in entries of the source. Where `ignoresFactor` holds, the sizes set it. */
function spacingOf(x: Node, { axis, count, factor }: Stretch, alignCorners: boolean, ignoresFactor: Term): Formula {
  if (alignCorners) return over({ size: subtract(x.shape[axis], 1) }, { size: max(subtract(count, 1), 1) });
  const bySizes = over({ size: x.shape[axis] }, { size: count });
  return factor ? where(ignoresFactor, bySizes, 1 / factor) : bySizes;
}

const grows = (x: Node, { axis, count }: Stretch, times: number): Formula =>
  call('equal', { size: count }, { size: multiply(x.shape[axis], times) });

function nearest(args: Args): Node {
  const [stretches, isExact] = [stretchesOf(args), args.name.includes('exact')];
  // PyTorch's kernel for small images ignores a factor that happens to keep or double an extent.
  const isSmall = less(
    { size: add(...stretches.map(({ count }) => count)) },
    stretches.length === 2 && !isExact ? 129 : 0,
  );
  return stretches.reduce((x, stretch) => {
    const { axis, count, factor } = stretch;
    const copies = exactQuotient(count, x.shape[axis]);
    if (copies !== undefined && isFixed(copies) && (factor ?? copies) === copies) return repeat(x, axis, copies, false);
    const keepsSizes = call('and', isSmall, call('or', grows(x, stretch, 1), grows(x, stretch, 2)));
    const position = times(isExact ? plus(X, 0.5) : X, spacingOf(x, stretch, false, keepsSizes));
    return resizeAxis(x, axis, count, {
      position: call('floor', position),
      dtype: 'float32',
      interpolation: 'nearest',
    });
  }, args.x);
}

function interpolated(x: Node, stretch: Stretch, interpolation: Interpolation, alignCorners: boolean): Node {
  if (interpolation === 'linear' && sameSize(stretch.count, x.shape[stretch.axis])) return x;
  const spacing = spacingOf(x, stretch, alignCorners, interpolation === 'linear' ? grows(x, stretch, 1) : 0);
  const centred = alignCorners ? times(X, spacing) : minus(times(plus(X, 0.5), spacing), 0.5);
  const position = interpolation === 'linear' ? call('relu', centred) : centred;
  return resizeAxis(x, stretch.axis, stretch.count, { position, dtype: x.dtype, interpolation, readsAll: true });
}

/** The filter widens as the axis shrinks, so that no entry is skipped. */
function antialiased(x: Node, stretch: Stretch, interpolation: Interpolation, alignCorners: boolean): Node {
  const { axis, count } = stretch;
  if (sameSize(count, x.shape[axis])) return x;
  const spacing = spacingOf(x, stretch, alignCorners, grows(x, stretch, 1));
  const radius = interpolation === 'linear' ? 1 : 2;
  const widest = max(ceilDivide(x.shape[axis], max(subtract(count, 1), 1)), Math.ceil(1 / (stretch.factor ?? 1)));
  const [centre, width] = [times(plus(X, 0.5), spacing), call('max', spacing, 1)];
  const edge = (side: number): Formula => call('floor', plus(plus(centre, times(width, side * radius)), 0.5));
  const place = plus(call('relu', edge(-1)), Y);
  const d = over(call('abs', minus(plus(place, 0.5), centre)), width);
  const cubic = where(less(d, 1), cubicWeight(d, true, -0.5), where(less(d, 2), cubicWeight(d, false, -0.5), 0));
  const isUsed = less(place, call('min', edge(1), { size: x.shape[axis] }));
  const grid = [0, 1].map((own) => cast(placesAlong([count, add(multiply(widest, 2 * radius), 1)], own), x.dtype));
  const weights = map(times(isUsed, interpolation === 'linear' ? call('relu', minus(1, d)) : cubic), grid);
  const entries = take(
    moveAxis(x, axis, -1),
    cast(map(where(isUsed, place, call('floor', centre)), grid), 'int64'),
    -1,
    'lenient',
  );
  const terms = compute('multiply', entries, compute('divide', weights, reduce('sum', weights, [1])));
  return moveAxis(dropAxes(reduce('sum', terms, [-1]), [-1]), -1, axis);
}

function resizing(layer: typeof interpolated, interpolation: Interpolation): Table[string] {
  return (args) =>
    stretchesOf(args).reduce((x, stretch) => layer(x, stretch, interpolation, args.flag('align_corners')), args.x);
}

export const RESAMPLING: Table = {
  [inEachRank('upsample_nearest#d', '_upsample_nearest_exact#d')]: nearest,
  'upsample_linear1d upsample_bilinear2d upsample_trilinear3d': resizing(interpolated, 'linear'),
  upsample_bicubic2d: resizing(interpolated, 'cubic'),
  _upsample_bilinear2d_aa: resizing(antialiased, 'linear'),
  _upsample_bicubic2d_aa: resizing(antialiased, 'cubic'),
  'grid_sampler grid_sampler_2d grid_sampler_3d': (args) =>
    sampleGrid(args.x, args.tensor('grid'), {
      interpolation: args.choice('interpolation_mode', { 0: 'linear', 1: 'nearest', 2: 'cubic' } as const),
      padding: args.choice('padding_mode', { 0: 'zeros', 1: 'border', 2: 'reflection' } as const),
      alignCorners: args.flag('align_corners'),
    }),
  affine_grid_generator: (args) => affineGrid(args.x, args.sizes('size').slice(2), args.flag('align_corners')),
};
