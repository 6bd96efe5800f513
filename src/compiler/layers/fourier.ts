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
import { refuse } from '../refusal.js';
import { call, type Formula, over, plus, times, X } from '../vocabulary/formula.js';
import { halfSpectrum } from '../vocabulary/fourier.js';
import { axisIn, range, type Shape } from '../vocabulary/shapes.js';
import { add, evaluateSize, isFixed, max, min, type Size, subtract } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import type { Pair } from './complex.js';
import { firstEntries, usedExtent } from './few-modes.js';

const LONGEST = 2 ** 26;
/** A free extent is taken to be this, to judge whether a slice drops much. */
const LARGE_EXTENT = 4096;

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
  readonly starts: Shape;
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
  for (const [at, axis] of axes.entries()) {
    const used = parts.map((part) => usedExtent(part, axis)).reduce(max);
    const count = min(used, isReal(at) ? halfSpectrum(lengths[at]) : lengths[at]);
    parts = parts.map((part) => firstEntries(part, axis, count));
  }
  for (const at of half === 'operand' ? range(0, last + 1) : [last, ...range(0, last)]) {
    const [axis, length, start] = [axes[at], lengths[at], starts[at]];
    // Slices had better share one transform. Only the lowest modes of a real signal are usually read alone.
    const count = half !== 'result' || at < last ? length : start === 0 ? counts[at] : halfSpectrum(length);
    const transform = { length, count, isInverse, exponent, isReal: isReal(at) };
    parts = partsOf(fourier(parts, axis, transform), axis, transform).map((part) =>
      slice(part, axis, start, counts[at]),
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
      const [kept, all] = [node.count, counts[at] ?? 0].map((size) => evaluateSize(size, () => LARGE_EXTENT));
      if (at < 0 || node.step !== 1 || kept <= 0 || 3 * kept > 2 * all) return undefined;
      const narrower = { starts: starts.with(at, add(starts[at], node.start)), counts: counts.with(at, node.count) };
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
    if (isFixed(length) && length > LONGEST) refuse(`a length above ${LONGEST}`);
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
