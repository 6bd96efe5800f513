/** Layers that are made of the graph's own operations, for the importers to share. */

import type { Padding } from '../plan/operations.js';
import { isFloat } from '../plan/program.js';
import { floorDivide, multiply, subtract } from '../plan/size.js';
import type { Window } from '../plan/windows.js';
import { refuse } from '../refusal.js';
import { cast, compute, divideBySize, map, mean, reduce, select, test } from './arithmetic.js';
import { countTo } from './counting.js';
import { call, smallPower, TESTS, UNARY, X } from './formulas.js';
import { broadcast, dropAxes, insertAxes, moveAxis, pad, reshape, transpose } from './movement.js';
import { scalar } from './nodes.js';
import { pool, spaceOf } from './products.js';
import { axisIn, countOf, fixed, product, repeated, withLength } from './shapes.js';
import type { Node } from './types.js';

/** Applies a channels-last operation to a tensor whose channels are axis 1. */
export function onChannelsFirst(x: Node, operation: (channelsLast: Node) => Node): Node {
  return moveAxis(operation(moveAxis(x, 1, -1)), -1, 1);
}

/** Shapes a list of values so that it broadcasts along one axis of `x`. */
export function alongAxis(values: Node, x: Node, axis: number): Node {
  return reshape(values, [-1, ...repeated(1, x.shape.length - 1 - axisIn(x.shape.length, axis))]);
}

/** `exponent` is the value of `y`, if that is one known number. */
export function power(x: Node, y: Node, exponent: number | undefined): Node {
  const floatPowers = new Map([
    [0.5, call('sqrt', X)],
    [-0.5, UNARY.rsqrt],
    [-1, UNARY.reciprocal],
  ]);
  const formula = exponent && (smallPower(exponent) ?? (isFloat(x.dtype) ? floatPowers.get(exponent) : undefined));
  if (formula && y.shape.length <= x.shape.length) return map(formula, [x]);
  return compute('power', x, cast(y, x.dtype));
}

function shiftedByLargest(x: Node, axes: readonly number[]): Node {
  return compute('subtract', x, reduce('max', x, axes));
}

export function softmax(x: Node, axes: readonly number[]): Node {
  const powers = compute('exp', shiftedByLargest(x, axes));
  return compute('divide', powers, reduce('sum', powers, axes));
}

export function logSoftmax(x: Node, axes: readonly number[]): Node {
  const shifted = shiftedByLargest(x, axes);
  return compute('subtract', shifted, compute('log', reduce('sum', compute('exp', shifted), axes)));
}

export function logSumExp(x: Node, axes: readonly number[]): Node {
  const largest = reduce('max', x, axes);
  const shift = map(call('select', TESTS.isFinite, X, 0), [largest]);
  const total = reduce('sum', compute('exp', compute('subtract', x, shift)), axes);
  return compute('add', compute('log', total), shift);
}

export function sumOfSquares(x: Node, axes: readonly number[]): Node {
  return reduce('sum', map(UNARY.square, [x]), axes);
}

export function inverseDeviation(variance: Node, epsilon: number): Node {
  return map(UNARY.rsqrt, [compute('add', variance, epsilon)]);
}

/** Takes away the mean over `axes`, and divides by the standard deviation. */
export function standardise(
  x: Node,
  axes: readonly number[],
  epsilon: number,
): Record<'y' | 'centre' | 'factor', Node> {
  const centre = mean(x, axes);
  const centred = compute('subtract', x, centre);
  const factor = inverseDeviation(mean(map(UNARY.square, [centred]), axes), epsilon);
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
  const squares = reshape(map(UNARY.square, [x]), [-1, ...x.shape.slice(-1), 1]);
  const window = { strides: [1], dilations: [1], before: [reach[0]], after: [reach[1]] };
  const sums = reshape(pool('sum', squares, [reach[0] + reach[1] + 1], window), x.shape);
  return compute('multiply', x, compute('power', compute('add', compute('multiply', sums, alpha), bias), -beta));
}

function padSpace(x: Node, { before, after }: Pick<Window, 'before' | 'after'>, fill: Padding): Node {
  return pad(x, [0, ...before, 0], [0, ...after, 0], fill);
}

/** Each window is divided by its number of entries that lie in `x`, or in the part of the padding that is `counted`. */
export function averagePool(x: Node, kernel: readonly number[], window: Window, counted?: Window): Node {
  if (!isFloat(x.dtype)) refuse(`an operand of type ${x.dtype}`);
  const sums = pool('sum', x, kernel, window);
  const hasPadding = [...window.before, ...window.after].some((width) => width !== 0);
  if (!hasPadding || counted === window) return divideBySize(sums, countOf(kernel));
  const ones = broadcast(scalar(x.dtype, 1), [1, ...spaceOf(x), 1]);
  if (!counted) return compute('divide', sums, pool('sum', ones, kernel, window));
  const rest = {
    ...window,
    before: kernel.map(() => 0),
    after: window.after.map((w, at) => subtract(w, counted.after[at])),
  };
  return compute('divide', sums, pool('sum', padSpace(ones, counted, 1), kernel, rest));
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

export function spaceToDepth(x: Node, block: number): Node {
  const [batch, height, width, channels] = withLength(x.shape, 4, 'axes');
  if (!(block >= 1)) refuse(`a block of ${block}`);
  const [rows, columns] = [floorDivide(height, block), floorDivide(width, block)];
  const blocks = transpose(reshape(x, [batch, rows, block, columns, block, channels]), [0, 1, 3, 2, 4, 5]);
  return reshape(blocks, [batch, rows, columns, multiply(channels, block * block)]);
}

/** `0, 1, 2, …` along one axis of `x`. */
function placesAlong(x: Node, axis: number): Node {
  return alongAxis(countTo(x.shape[axis]), x, axis);
}

/** Of each matrix, what lies on or above a diagonal, or else on or below it. The rest is 0. */
export function triangle(x: Node, diagonal: number, upper: boolean): Node {
  const [row, column] = [-2, -1].map((axis) => placesAlong(x, axisIn(x.shape.length, axis)));
  const isKept = test(upper ? TESTS.lessOrEqual : TESTS.greaterOrEqual, [compute('add', row, diagonal), column]);
  return select(isKept, x, scalar(x.dtype, 0));
}

/** The first or last place of the extreme along an axis, which stays. A NaN is the extreme, as in NumPy. */
export function placeOfExtreme(extreme: 'min' | 'max', x: Node, axis: number, last: boolean): Node {
  const isExtreme = test(call('max', TESTS.equal, TESTS.isNan), [x, reduce(extreme, x, [axis])]);
  const elsewhere = scalar('int64', last ? 0 : x.shape[axis]);
  return reduce(last ? 'max' : 'min', select(isExtreme, placesAlong(x, axis), elsewhere), [axis]);
}

/** Running sums along an axis, as windows that reach back to its start or, if `backwards`, on to its end. */
export function runningSum(x: Node, axis: number, exclusive: boolean, backwards: boolean): Node {
  const count = fixed(x.shape[axis]);
  const lines = reshape(x, [product(x.shape.slice(0, axis)), count, product(x.shape.slice(axis + 1))]);
  const [near, far] = exclusive ? [1, -1] : [0, 0];
  const [before, after] = backwards ? [[far], [near + count - 1]] : [[near + count - 1], [far]];
  const window = { strides: [1], dilations: [1], before: [0], after: [0] };
  return reshape(pool('sum', padSpace(lines, { before, after }, 0), [count], window), x.shape);
}

export function oneHot(indices: Node, depth: number, axis: number, on: Node, off: Node): Node {
  const place = axisIn(indices.shape.length + 1, axis);
  const spread = insertAxes(cast(indices, 'int64'), [place]);
  const places = placesAlong(broadcast(spread, spread.shape.with(place, depth)), place);
  return select(test(TESTS.equal, [spread, places]), on, off);
}

/** Drops the reduced axes, unless they are to be kept. */
export function keeping(keep: boolean, reduced: Node, axes: readonly number[]): Node {
  return keep ? reduced : dropAxes(reduced, axes);
}
