import type { Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { compute, map } from '../graph/ops/elementwise.js';
import { reshape } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { call, less, minus, over, plus, times, where, X, Y, Z } from '../vocabulary/formula.js';
import { axesIn, range, withLength } from '../vocabulary/shapes.js';
import { isFixed, sameSize } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import { mean } from './arithmetic.js';
import { alongAxis } from './axes.js';
import { pool } from './pooling.js';

type Standardised = Record<'y' | 'centre' | 'factor', Node>;

/** How the elements of a tensor form the sets that are normalised. `spread` lets a set's value broadcast against them. */
type Sets = Record<'first' | 'mean' | 'spread', (x: Node) => Node>;

function setsAlong(axes: readonly number[]): Sets {
  const first = (x: Node, axis: number): Node => (x.shape[axis] === 0 ? mean(x, [axis]) : slice(x, axis, 0, 1));
  return { first: (x) => axesIn(x.shape.length, axes).reduce(first, x), mean: (x) => mean(x, axes), spread: (x) => x };
}

/** The groups of `[batch, channels, space…]`. Only their statistics are reshaped, so the image keeps its layout. */
function groupsOf({ shape: [batch, channels, ...space] }: Node, groups: number): Sets {
  const grouped = [batch, groups, (channels as number) / groups];
  const [channel, group] = [setsAlong(range(2, 2 + space.length)), setsAlong([2])];
  return {
    first: (x) => group.first(reshape(channel.first(x), grouped)),
    mean: (x) => group.mean(reshape(channel.mean(x), grouped)),
    spread: (x) => reshape(broadcast(x, grouped), [batch, channels, ...space.map(() => 1)]),
  };
}

/** Squares of numbers up to `large` can be added up, and `shrink` brings those of the rest in range. */
function rangeOf({ dtype }: Node): { large: number; shrink: number } {
  return dtype === 'float32' ? { large: 2 ** 42, shrink: 2 ** -74 } : { large: 2 ** 400, shrink: 2 ** -560 };
}

/** One over the root of a mean square and `epsilon`, where the terms were multiplied by `scale` before they were squared. */
function scaledFactor(meanSquare: Node, scale: Node, epsilon: number): Node {
  // Beside terms that had to shrink, epsilon is nothing.
  return map(call('rsqrt', plus(X, where(less(Y, 1), 0, epsilon))), [meanSquare, scale]);
}

/** Differences are summed in this unit, so that the sum of many fill values is finite. */
const UNIT = 2 ** 24;

/** Differences from a set's first element are exact where its elements are close, as their mean would not be. */
function standardiseSets(x: Node, sets: Sets, epsilon: number): Standardised {
  const [{ large, shrink }, first] = [rangeOf(x), compute('detach', sets.first(x))];
  const shifted = map(times(minus(X, Y), 1 / UNIT), [x, sets.spread(first)]);
  const rest = sets.mean(shifted);
  const scale = map(where(less(large / UNIT, call('abs', X)), shrink * UNIT, UNIT), [rest]);
  const centred = map(times(minus(X, Y), Z), [shifted, sets.spread(rest), sets.spread(scale)]);
  const factor = scaledFactor(sets.mean(compute('square', centred)), scale, epsilon);
  return {
    y: compute('multiply', centred, sets.spread(factor)),
    centre: map(plus(X, times(Y, UNIT)), [first, rest]),
    factor: map(times(X, over(Y, UNIT)), [factor, scale]),
  };
}

/** Divides by the root of the mean square over `axes`. */
export function normaliseByRms(x: Node, axes: readonly number[], epsilon: number): Omit<Standardised, 'centre'> {
  const { large, shrink } = rangeOf(x);
  const scale = map(where(less(large ** 2, X), shrink, 1), [mean(compute('square', x), axes)]);
  const scaled = compute('multiply', x, scale);
  const factor = scaledFactor(mean(compute('square', scaled), axes), scale, epsilon);
  return { y: compute('multiply', scaled, factor), factor: compute('multiply', factor, scale) };
}

/** The image of which `x` is `[batch, groups, all of a group]`, if there is one. */
function imageOf(x: Node): Node | undefined {
  const [image, groups] = [x.inputs[0], x.shape[1]];
  if (x.op !== 'reshape' || x.shape.length !== 3 || image.shape.length < 3 || !isFloat(x.dtype)) return undefined;
  const [batch, channels] = image.shape;
  return sameSize(batch, x.shape[0]) && isFixed(channels) && isFixed(groups) && channels % groups === 0
    ? image
    : undefined;
}

/** Takes away the mean over `axes`, and divides by the standard deviation. */
export function standardise(x: Node, axes: readonly number[], epsilon: number): Standardised {
  const image = axes.length === 1 && axes[0] === 2 && imageOf(x);
  if (!image) return standardiseSets(x, setsAlong(axes), epsilon);
  const { y, ...statistics } = standardiseSets(image, groupsOf(image, x.shape[1] as number), epsilon);
  return { y: reshape(y, x.shape), ...statistics };
}

/** `x * scale + offset`, with one of each for every entry of `axis`. */
export function scaleAndShift(x: Node, axis: number, scale: Node, offset: Node): Node {
  const [factor, term] = [scale, offset].map((values) => alongAxis(cast(values, x.dtype), x, axis));
  return compute('add', compute('multiply', x, factor), term);
}

/** `statistics` are the scale, the offset, the mean and the variance. */
export function batchNormalise(x: Node, axis: number, statistics: readonly Node[], epsilon: number): Node {
  const [scale, offset, centre, variance] = withLength(statistics, 4, 'statistics').map((s) => cast(s, x.dtype));
  const centred = compute('subtract', x, alongAxis(centre, x, axis));
  return scaleAndShift(centred, axis, map(times(X, call('rsqrt', plus(Y, epsilon))), [scale, variance]), offset);
}

/** Divides each channel by a power of the sum of squares of its neighbours. */
export function normaliseLocally(x: Node, reach: readonly number[], bias: number, alpha: number, beta: number): Node {
  const squares = reshape(compute('square', x), [-1, ...x.shape.slice(-1), 1]);
  const window = { strides: [1], dilations: [1], before: [reach[0]], after: [reach[1]] };
  const sums = reshape(pool('sum', squares, [reach[0] + reach[1] + 1], window), x.shape);
  return compute('multiply', x, compute('power', compute('add', compute('multiply', sums, alpha), bias), -beta));
}
