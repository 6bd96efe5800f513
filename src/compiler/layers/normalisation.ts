import type { Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { compute } from '../graph/ops/elementwise.js';
import { reshape } from '../graph/ops/reshape.js';
import { range, withLength } from '../vocabulary/shapes.js';
import { isFixed, sameSize } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import { mean } from './arithmetic.js';
import { alongAxis } from './axes.js';
import { pool } from './pooling.js';

export function inverseDeviation(variance: Node, epsilon: number): Node {
  return compute('rsqrt', compute('add', variance, epsilon));
}

type Standardised = Record<'y' | 'centre' | 'factor', Node>;

/** Group normalisation of `[batch, channels, space…]`. Only its statistics are reshaped, so the image keeps its layout. */
function standardiseGroups(x: Node, groups: number, epsilon: number): Standardised {
  const [batch, channels, ...space] = x.shape;
  const grouped = [batch, groups, (channels as number) / groups];
  const meanOf = (own: Node): Node => mean(reshape(mean(own, range(2, x.shape.length)), grouped), [2]);
  const spread = (own: Node): Node => reshape(broadcast(own, grouped), [batch, channels, ...space.map(() => 1)]);
  const centre = meanOf(x);
  const centred = compute('subtract', x, spread(centre));
  const factor = inverseDeviation(meanOf(compute('square', centred)), epsilon);
  return { y: compute('multiply', centred, spread(factor)), centre, factor };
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
  if (image) {
    const { y, ...statistics } = standardiseGroups(image, x.shape[1] as number, epsilon);
    return { y: reshape(y, x.shape), ...statistics };
  }
  const centre = mean(x, axes);
  const centred = compute('subtract', x, centre);
  const factor = inverseDeviation(mean(compute('square', centred), axes), epsilon);
  return { y: compute('multiply', centred, factor), centre, factor };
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
  return scaleAndShift(centred, axis, compute('multiply', scale, inverseDeviation(variance, epsilon)), offset);
}

/** Divides each channel by a power of the sum of squares of its neighbours. */
export function normaliseLocally(x: Node, reach: readonly number[], bias: number, alpha: number, beta: number): Node {
  const squares = reshape(compute('square', x), [-1, ...x.shape.slice(-1), 1]);
  const window = { strides: [1], dilations: [1], before: [reach[0]], after: [reach[1]] };
  const sums = reshape(pool('sum', squares, [reach[0] + reach[1] + 1], window), x.shape);
  return compute('multiply', x, compute('power', compute('add', compute('multiply', sums, alpha), bias), -beta));
}
