/** Discrete Fourier transforms of any length, as matrix products. */

import { assumeAtLeast, broadcastShape } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { broadcast, zerosLike } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { applied, type Composite } from '../graph/ops/composite.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, map } from '../graph/ops/elementwise.js';
import { iota, placesAlong } from '../graph/ops/iota.js';
import { matmul } from '../graph/ops/matmul.js';
import { padAxis } from '../graph/ops/pad.js';
import { reshape } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { LIMITS } from '../limits.js';
import { refuse } from '../refusal.js';
import { call, type Formula, minus, not, over, plus, times, where, X } from '../vocabulary/formula.js';
import { axisIn, fixed, product, range, type Shape } from '../vocabulary/shapes.js';
import { add, floorDivide, isFixed, max, min, type Size, subtract } from '../vocabulary/size.js';
import { isFloat, type PlanDType } from '../vocabulary/types.js';
import { divideBySize, remainder } from './arithmetic.js';
import { complexProduct, eachPart, type Pair } from './complex.js';
import { areFew, sumsOfModes, withoutZeros } from './few-modes.js';

/** Up to this length, one product beats splitting. */
const DIRECT_LENGTH = 128;
/** A longer prime length becomes a convolution of a length that splits. */
const DIRECT_PRIME = 400;

/** `exp(sign * 2πi * turns / period)`, with exact zeros, so that a real signal's mean has no phase. */
function rootsOfUnity(dtype: PlanDType, turns: Node, period: Size, sign: number): Pair {
  const reduced = cast(remainder(turns, scalar('int64', period), false), 'float64');
  const whole: Formula = { size: period };
  const angle = over(times(X, 2 * Math.PI * sign), whole);
  const [re, im] = [call('cos', angle), where(call('equal', plus(X, X), whole), 0, call('sin', angle))].map((part) =>
    cast(map(part, [reduced]), dtype),
  );
  return { re, im };
}

/** Entry `[j, k]` has `j * k` turns. */
function phaseTable(dtype: PlanDType, shape: Shape, period: Size, sign: number): Pair {
  return rootsOfUnity(dtype, compute('multiply', placesAlong(shape, 0), placesAlong(shape, 1)), period, sign);
}

/** The last axis, cut or filled with zeros. */
function resized(x: Pair, length: Size): Pair {
  return eachPart(x, (part) => {
    const last = part.shape.length - 1;
    return slice(padAxis(part, last, 0, max(subtract(length, part.shape[last]), 0), 0), last, 0, length);
  });
}

/** Cooley and Tukey's method: transforms of length `rows`, twiddle factors, and transforms of the other factor. */
function byFactors(x: Pair, length: number, rows: number, sign: number): Pair {
  const [outer, columns] = [x.re.shape.slice(0, -1), length / rows];
  const flat = product(outer);
  const swapped = (part: Node): Node => moveAxis(part, -1, -2);
  const grid = eachPart(x, (part) => swapped(reshape(part, [flat, rows, columns])));
  const turned = complexProduct(
    alongLast(grid, rows, rows, sign),
    phaseTable(x.re.dtype, [columns, rows], length, sign),
  );
  const result = alongLast(eachPart(turned, swapped), columns, columns, sign);
  return eachPart(result, (part) => reshape(swapped(part), [...outer, length]));
}

/** Bluestein's method. */
function byChirps(x: Pair, length: number, sign: number): Pair {
  const { dtype } = x.re;
  const padded = 2 ** Math.ceil(Math.log2(2 * length - 1));
  const chirp = (places: Node, own: number): Pair => rootsOfUnity(dtype, compute('square', places), 2 * length, own);
  const forwards = (y: Pair): Pair => alongLast(y, padded, padded, -1);
  const filter = forwards(chirp(map(call('min', X, minus(padded, X)), [iota(padded)]), -sign));
  const spectrum = complexProduct(
    forwards(complexProduct(x, chirp(iota(length), sign))),
    eachPart(filter, (part) => divideBySize(part, padded)),
  );
  return complexProduct(alongLast(spectrum, padded, length, 1), chirp(iota(length), sign));
}

/** The first `count` bins of a transform of `length`. The last axis may be shorter than that, and no longer. */
function alongLast(x: Pair, length: Size, count: Size, sign: number): Pair {
  if (isFixed(length) && length > DIRECT_LENGTH) {
    const rows = range(2, Math.floor(Math.sqrt(length)) + 1).findLast((factor) => length % factor === 0);
    if (rows) return resized(byFactors(resized(x, length), length, rows, sign), count);
    if (length > DIRECT_PRIME) return resized(byChirps(resized(x, length), length, sign), count);
  }
  return complexProduct(x, phaseTable(x.re.dtype, [...x.re.shape.slice(-1), count], length, sign), matmul);
}

/** Applies `layer` with the axis last, and cut to at most `kept` entries. */
function onAxis(x: Pair, axis: number, kept: Size, layer: (last: Pair) => Pair): Required<Pair> {
  if (!isFloat(x.re.dtype)) refuse(`an operand of type ${x.re.dtype}`);
  const last = eachPart(x, (part) => moveAxis(part, axis, -1));
  const result = layer(resized(last, min(kept, last.re.shape[last.re.shape.length - 1])));
  return eachPart(result, (part) => moveAxis(part, -1, axis)) as Required<Pair>;
}

function checked(length: Size): Size {
  assumeAtLeast(length, 1);
  return isFixed(length) && length > LIMITS.listLength ? refuse(`a length above ${LIMITS.listLength}`) : length;
}

/** The number of bins that a real signal's spectrum needs. */
function halfSpectrum(length: Size): Size {
  return add(floorDivide(length, 2), 1);
}

/** The first `count` bins of the transform of the axis, which is first cut, or filled with zeros, to `length`. */
function fourier(x: Pair, axis: number, length: Size, isInverse: boolean, count = length): Required<Pair> {
  return onAxis(x, axis, checked(length), (last) => alongLast(last, length, count, isInverse ? 1 : -1));
}

/** The real transform, of `length` entries, of a Hermitian axis of which `x` is the first half. */
function fourierOfHalf(x: Pair, axis: number, length: Size, isInverse = true): Node {
  return onAxis(x, axis, halfSpectrum(checked(length)), (last) => {
    // All other bins stand for their mirror images too.
    const isAlone = call('or', not(X), call('equal', plus(X, X), { size: length }));
    const copies = cast(map(where(isAlone, 1, 2), [iota(last.re.shape[last.re.shape.length - 1])]), x.re.dtype);
    return alongLast(complexProduct(last, { re: copies }), length, length, isInverse ? 1 : -1);
  }).re;
}

interface Transform {
  readonly axes: readonly number[];
  readonly lengths: Shape;
  readonly isInverse: boolean;
  /** Which side holds only half of the last axis's bins. */
  readonly half?: 'operand' | 'result';
  /** The result is divided by this power of the number of entries. */
  readonly exponent: number;
}

/** The axes count from the end. Of each, only `counts` bins from `starts` on are wanted. */
interface Selection extends Transform {
  readonly starts: readonly number[];
  readonly counts: Shape;
}

function selected(given: Pair, { axes, lengths, isInverse, half, exponent, starts, counts }: Selection): Pair {
  const [last, rank] = [axes.length - 1, given.re.shape.length];
  const isHalf = (at: number): boolean => half === 'operand' && at === last;
  let z = given;
  // Zeros leave every axis first, so that no transform along another one meets them.
  const inputs = axes.map((axis, at) => {
    const [length, extent] = [lengths[at], z.re.shape[rank + axis]];
    if (!isFixed(length) || !isFixed(extent)) return undefined;
    const count = Math.min(extent, isHalf(at) ? fixed(halfSpectrum(length)) : length);
    const few = withoutZeros(z, rank + axis, count, length);
    z = few?.[0] ?? z;
    return few?.[1] ?? (count > 0 && areFew(fixed(counts[at]), length) ? range(0, count) : undefined);
  });
  const along = (y: Pair, at: number): Pair => {
    const [axis, length, sources] = [axes[at], lengths[at], inputs[at]];
    if (sources) {
      const targets = range(starts[at], starts[at] + fixed(counts[at]));
      const sums = { sources, targets, length: fixed(length), sign: isInverse ? 1 : -1, isHalf: isHalf(at) };
      return onAxis(y, axis, sources.length, (own) => sumsOfModes(own, { ...sums, scale: fixed(length) ** -exponent }));
    }
    const whole = isHalf(at)
      ? { re: fourierOfHalf(y, axis, length, isInverse) }
      : fourier(y, axis, length, isInverse, add(starts[at], counts[at]));
    return eachPart(whole, (part) => slice(part, rank + axis, starts[at], counts[at]));
  };
  const result = (half === 'operand' ? range(0, last + 1) : [last, ...range(0, last)]).reduce(along, z);
  const unscaled = lengths.filter((_, at) => !inputs[at]);
  const factor = compute('power', scalar(z.re.dtype, product(unscaled)), -exponent);
  return exponent === 0 || unscaled.length === 0
    ? result
    : eachPart(result, (part) => compute('multiply', part, factor));
}

/** The transform stays whole until it is known which of its bins are read. What its two parts share is merged later. */
function partOfTransform(part: keyof Pair, selection: Selection): Composite {
  const { axes, starts, counts } = selection;
  const expansion = (re: Node, im?: Node): Node => selected({ re, im }, selection)[part] as Node;
  return {
    name: `Fourier transform, ${part}, ${JSON.stringify(selection)}`,
    shape: (...parts) => axes.reduce((shape, axis, at) => shape.with(axis, counts[at]), broadcastShape(parts)),
    expansion: (...parts) => expansion(...alike(parts)),
    tangent: ({ inputs }, changes) => expansion(...alike(inputs.map((x, at) => changes[at] ?? zerosLike(x)))),
    sliced(node, parts) {
      const at = axes.indexOf(node.axis - node.shape.length);
      if (at < 0 || node.step !== 1 || !isFixed(node.start) || !isFixed(node.count) || !isFixed(counts[at]))
        return undefined;
      // Two large slices had better share one fast transform.
      if (node.count === 0 || !areFew(node.count, fixed(selection.lengths[at]))) return undefined;
      const narrower = { starts: starts.with(at, starts[at] + node.start), counts: counts.with(at, node.count) };
      return applied(partOfTransform(part, { ...selection, ...narrower }), ...parts);
    },
  };
}

function alike(parts: readonly Node[]): [Node, Node?] {
  return parts.map((part) => broadcast(part, broadcastShape(parts))) as [Node, Node?];
}

/** A result that is a plain node is real. */
export function fourierOnAxes(z: Pair, transform: Transform): Pair | Node {
  const { lengths, half } = transform;
  const parts = alike(z.im ? [z.re, z.im] : [z.re]) as Node[];
  const rank = parts[0].shape.length;
  const axes = transform.axes.map((axis) => axisIn(rank, axis) - rank);
  const counts = lengths.map((length, at) =>
    half === 'result' && at === axes.length - 1 ? halfSpectrum(length) : length,
  );
  const selection = { ...transform, axes, counts, starts: axes.map(() => 0) };
  // This refuses, and assumes of free extents, what the later expansion would.
  selected({ re: parts[0], im: parts[1] }, selection);
  const [re, im] = (['re', 'im'] as const).map((part) => applied(partOfTransform(part, selection), ...parts));
  return half === 'operand' ? re : { re, im };
}

/** A sum of cosines in float64, as a Hann or Hamming window is. `weights` start with the constant term's. */
export function cosineWindow(count: Size, isPeriodic: boolean, weights: readonly number[]): Node {
  const period: Formula = { size: subtract(count, Number(!isPeriodic)) };
  const waves = weights.map((weight, order) => times(call('cos', over(times(X, 2 * Math.PI * order), period)), weight));
  return map(waves.reduce(plus), [cast(iota(count), 'float64')]);
}
