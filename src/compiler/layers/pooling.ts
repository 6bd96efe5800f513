/** Pooling and padding rules, on `[batch, space…, channels]`. */

import { assumeAtLeast } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { spaceOf, spansOf } from '../graph/ops/convolve.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { iota } from '../graph/ops/iota.js';
import { overlap } from '../graph/ops/overlap.js';
import { pad } from '../graph/ops/pad.js';
import { identityOf, isExtreme, reduce } from '../graph/ops/reduce.js';
import { dropAxes, reshape } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { patchesOf, positionCount } from '../graph/ops/windows.js';
import { refuse } from '../refusal.js';
import { countOf, product, quotient, range, type Shape, withLength } from '../vocabulary/shapes.js';
import { add, ceilDivide, floorDivide, max, multiply, type Size, subtract } from '../vocabulary/size.js';
import { isFloat, type Padding, type Window } from '../vocabulary/types.js';
import { divideBySize } from './arithmetic.js';

/** Shares out each total; the odd one goes to the end unless `oddFirst`. */
export function halves(totals: Shape, oddFirst = false): Pick<Window, 'before' | 'after'> {
  const small = totals.map((total) => floorDivide(total, 2));
  const large = totals.map((total, axis) => subtract(total, small[axis]));
  return oddFirst ? { before: large, after: small } : { before: small, after: large };
}

/** The padding that gives `ceil(extent / stride)` positions. */
export function samePadding(space: Shape, spans: readonly number[], strides: readonly number[]): Size[] {
  return space.map((extent, axis) => {
    const lastStart = multiply(subtract(ceilDivide(extent, strides[axis]), 1), strides[axis]);
    return max(subtract(add(lastStart, spans[axis]), extent), 0);
  });
}

function padSpace(x: Node, { before, after }: Pick<Window, 'before' | 'after'>, fill: Padding): Node {
  return pad(x, [0, ...before, 0], [0, ...after, 0], fill);
}

/** `[batch, space…, channels]` becomes `[batch, positions…, channels, taps…]`. */
export function paddedPatches(x: Node, kernel: readonly number[], window: Window, fill: number): Node {
  spansOf(x, { kernel, ...window });
  for (const width of [...window.before, ...window.after]) assumeAtLeast(width, 0);
  return patchesOf(padSpace(x, window, fill), kernel, window);
}

/** Adds up the patches `[batch, channels * taps, positions]`, which gives `[batch, channels, space…]`. */
export function sumOfPatches(x: Node, space: Shape, kernel: readonly number[], window: Window): Node {
  const [[batch, depth], { strides, dilations, before, after }] = [withLength(x.shape, 3, 'axes'), window];
  const padded = space.map((extent, axis) => add(before[axis], extent, after[axis]));
  const positions = padded.map((extent, axis) => positionCount(extent, kernel[axis], strides[axis], dilations[axis]));
  const patches = reshape(moveAxis(x, 2, 1), [batch, ...positions, quotient([depth], kernel), ...kernel]);
  const summed = kernel.reduceRight((y, taps, at) => {
    const whole = overlap(y, { axis: at + 1, taps, stride: strides[at], dilation: dilations[at] }, padded[at]);
    return slice(whole, at + 1, before[at], space[at]);
  }, patches);
  return moveAxis(summed, -1, 1);
}

/**
 * Where, in its flattened plane, each window's first maximum or last NaN lies. `x` has its channels last, and `patches`
 * gives the taps as further axes.
 */
export function placesOfMaxima(x: Node, patches: (x: Node, fill: number) => Node): Node {
  const count = product(spaceOf(x));
  const values = patches(x, identityOf('max', x.dtype));
  const places = patches(reshape(iota(count), [1, ...spaceOf(x), 1]), Number.MAX_SAFE_INTEGER);
  const taps = range(x.shape.length, values.shape.length);
  const isMaximum = isExtreme(values, reduce('max', values, taps));
  const signed = select(compute('isNan', values), compute('negate', places), places);
  return dropAxes(compute('abs', reduce('min', select(isMaximum, signed, Number.MAX_SAFE_INTEGER), taps)), taps);
}

/** Padding never wins a `max`, and adds 0 to a `sum`. */
export function pool(reduction: 'max' | 'sum', x: Node, kernel: readonly number[], window: Window): Node {
  const patches = paddedPatches(x, kernel, window, identityOf(reduction, x.dtype));
  const taps = range(x.shape.length, patches.shape.length);
  return dropAxes(reduce(reduction, patches, taps, 'first'), taps);
}

/** Each window is divided by its number of entries that lie in `x`, or in the part of the padding that is `counted`. */
export function averagePool(x: Node, kernel: readonly number[], window: Window, counted?: Window): Node {
  if (!isFloat(x.dtype)) refuse(`an operand of type ${x.dtype}`);
  const sums = pool('sum', x, kernel, window);
  const hasPadding = [...window.before, ...window.after].some((width) => width !== 0);
  if (!hasPadding || counted === window) return divideBySize(sums, countOf(kernel));
  const ones = filled(x.dtype, [1, ...spaceOf(x), 1], 1);
  if (!counted) return compute('divide', sums, pool('sum', ones, kernel, window));
  const rest = {
    ...window,
    before: kernel.map(() => 0),
    after: window.after.map((w, at) => subtract(w, counted.after[at])),
  };
  return compute('divide', sums, pool('sum', padSpace(ones, counted, 1), kernel, rest));
}
