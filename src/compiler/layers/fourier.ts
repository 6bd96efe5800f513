/** Discrete Fourier transforms along several axes. They skip the modes that a slice drops, and those that are 0. */

import { assumeAtLeast, broadcastShape } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { broadcast, zerosLike } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { applied, type Composite } from '../graph/ops/composite.js';
import { map } from '../graph/ops/elementwise.js';
import { fourier, partsOf } from '../graph/ops/fourier.js';
import { iota } from '../graph/ops/iota.js';
import { slice } from '../graph/ops/slice.js';
import { LIMITS } from '../limits.js';
import { refuse } from '../refusal.js';
import { call, type Formula, over, plus, times, X } from '../vocabulary/formula.js';
import { halfSpectrum, primeFactors } from '../vocabulary/fourier.js';
import { axisIn, fixed, range, type Shape } from '../vocabulary/shapes.js';
import { add, isFixed, min, type Size, subtract } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import type { Pair } from './complex.js';
import { entriesAt, usedPlaces } from './few-modes.js';

/** A longer sum would lose digits, and its table would leave the cache. */
const LONGEST_PRODUCT = 512;
const MOST_MODES = 16;

/** Whether one product beats a fast transform. That is slower for an odd length, and for a large prime factor. */
function areFew(count: number, length: number): boolean {
  const most = MOST_MODES * (1 + (length % 2)) * (Math.max(...primeFactors(length)) > 13 ? 2 : 1);
  return count > 0 && count <= Math.min(most, length / 2) && length <= LONGEST_PRODUCT;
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

/** The real parts, and any imaginary ones. */
function selected(given: readonly Node[], selection: Selection): readonly Node[] {
  const { lengths, isInverse, half, exponent, starts, counts } = selection;
  const axes = selection.axes.map((axis) => given[0].shape.length + axis);
  const last = axes.length - 1;
  const isReal = (at: number): boolean => half === 'operand' && at === last;
  let parts = given;
  // Zeros leave every axis first, so that no transform along another one meets them.
  const listed = axes.map((axis, at) => {
    const length = lengths[at];
    const count = min(parts[0].shape[axis], isReal(at) ? halfSpectrum(length) : length);
    const used = isFixed(length) && isFixed(parts[0].shape[axis]) ? usedPlaces(parts, axis, fixed(count)) : [];
    const isProduct = used.length > 0 && areFew(Math.min(used.length, fixed(counts[at])), fixed(length));
    const kept = isProduct || used.length === 0 ? used : range(0, used[used.length - 1] + 1);
    parts = parts.map((part) => (used.length > 0 ? entriesAt(part, axis, kept) : slice(part, axis, 0, count)));
    return isProduct ? used : undefined;
  });
  for (const at of half === 'operand' ? range(0, last + 1) : [last, ...range(0, last)]) {
    const [axis, length, sources, end] = [axes[at], lengths[at], listed[at], add(starts[at], counts[at])];
    const places = sources && { sources, targets: range(starts[at], fixed(end)) };
    // Slices of one fast transform had better share it. Only the lowest modes of a real signal are usually read alone.
    const isHalf = half === 'result' && at === last;
    const count = places ? counts[at] : !isHalf ? length : starts[at] === 0 ? end : halfSpectrum(length);
    const transform = { length, count, isInverse, exponent, isReal: isReal(at), places };
    parts = partsOf(fourier(parts, axis, transform), axis, transform).map((part) =>
      slice(part, axis, places ? 0 : starts[at], counts[at]),
    );
  }
  return parts;
}

/** The transform stays whole until it is known which of its bins are read. What its two parts share is merged later. */
function partOfTransform(part: number, selection: Selection): Composite {
  const { axes, starts, counts } = selection;
  const expansion = (...parts: Node[]): Node => selected(alike(parts), selection)[part];
  return {
    name: `Fourier transform, ${part}, ${JSON.stringify(selection)}`,
    shape: (...parts) => axes.reduce((shape, axis, at) => shape.with(axis, counts[at]), broadcastShape(parts)),
    expansion,
    tangent: ({ inputs }, changes) => expansion(...inputs.map((x, at) => changes[at] ?? zerosLike(x))),
    sliced(node, parts) {
      const at = axes.indexOf(node.axis - node.shape.length);
      if (at < 0 || node.step !== 1 || !isFixed(node.start) || !isFixed(node.count) || !isFixed(counts[at]))
        return undefined;
      // Two large slices had better share one fast transform.
      if (node.count === 0 || 4 * node.count > fixed(selection.lengths[at])) return undefined;
      const narrower = { starts: starts.with(at, starts[at] + node.start), counts: counts.with(at, node.count) };
      return applied(partOfTransform(part, { ...selection, ...narrower }), ...parts);
    },
  };
}

function alike(parts: readonly Node[]): Node[] {
  return parts.map((part) => broadcast(part, broadcastShape(parts)));
}

/** A result that is a plain node is real. */
export function fourierOnAxes(z: Pair, transform: Transform): Pair | Node {
  const { lengths, half } = transform;
  const parts = alike(z.im ? [z.re, z.im] : [z.re]);
  if (!isFloat(z.re.dtype)) refuse(`an operand of type ${z.re.dtype}`);
  for (const length of lengths) {
    assumeAtLeast(length, 1);
    if (isFixed(length) && length > LIMITS.listLength) refuse(`a length above ${LIMITS.listLength}`);
  }
  const rank = parts[0].shape.length;
  const axes = transform.axes.map((axis) => axisIn(rank, axis) - rank);
  const counts = lengths.map((length, at) =>
    half === 'result' && at === axes.length - 1 ? halfSpectrum(length) : length,
  );
  const selection = { ...transform, axes, counts, starts: axes.map(() => 0) };
  // This refuses, and assumes of free extents, what the later expansion would.
  selected(parts, selection);
  const [re, im] = [0, 1].map((part) => applied(partOfTransform(part, selection), ...parts));
  return half === 'operand' ? re : { re, im };
}

/** A sum of cosines in float64, as a Hann or Hamming window is. `weights` start with the constant term's. */
export function cosineWindow(count: Size, isPeriodic: boolean, weights: readonly number[]): Node {
  const period: Formula = { size: subtract(count, Number(!isPeriodic)) };
  const waves = weights.map((weight, order) => times(call('cos', over(times(X, 2 * Math.PI * order), period)), weight));
  return map(waves.reduce(plus), [cast(iota(count), 'float64')]);
}
