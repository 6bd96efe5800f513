import type { Node } from '../graph/node.js';
import { vector } from '../graph/ops/constant.js';
import { compute } from '../graph/ops/elementwise.js';
import { take } from '../graph/ops/gather.js';
import { padAxis } from '../graph/ops/pad.js';
import { reshape } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { LIMITS } from '../limits.js';
import { refuse } from '../refusal.js';
import { exactQuotient, fixed, range } from '../vocabulary/shapes.js';
import { isFixed, multiply, type Size } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import { alongAxis, repeat, stack } from './axes.js';

export interface Tap {
  readonly place: number;
  readonly weight: number;
}

/** The entries that make entry `at`, when an axis of `from` entries becomes one of `to`. They are clamped later. */
export type Sampler = (at: number, from: number, to: number) => readonly Tap[];

export function nearestTap(place: number): Tap[] {
  return [{ place, weight: 1 }];
}

export function linearTaps(position: number): Tap[] {
  const below = Math.floor(position);
  return [
    { place: below, weight: 1 - (position - below) },
    { place: Math.ceil(position), weight: position - below },
  ];
}

/** Keys's cubic convolution, whose slope at distance 1 is `a`. */
export function cubicTaps(position: number, a: number): Tap[] {
  return range(Math.floor(position) - 1, Math.floor(position) + 3).map((place) => {
    const d = Math.abs(position - place);
    return { place, weight: d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4) };
  });
}

/** Drops what lies outside the axis, and makes the rest add up to 1. */
export function tapsInside(taps: readonly Tap[], from: number): Tap[] {
  const inside = taps.map(({ place, weight }) => ({ place, weight: place >= 0 && place < from ? weight : 0 }));
  const total = inside.reduce((sum, tap) => sum + tap.weight, 0);
  return inside.map(({ place, weight }) => ({ place, weight: weight / total }));
}

const clamp = (place: number, from: number): number => Math.min(Math.max(place, 0), from - 1);

function repeatsEntries(sampler: Sampler, from: number, times: number): boolean {
  return range(0, from * times).every((at) => {
    const taps = sampler(at, from, from * times).filter((tap) => tap.weight !== 0);
    return taps.length === 1 && clamp(taps[0].place, from) === Math.floor(at / times);
  });
}

/** An extent at which no sampler is regular by chance. */
const TRIAL_EXTENT = 61;
/** No tap lies further than this from the entry that it enlarges. */
const REACH = 2;

/** The taps of the entries that one entry becomes, counted from it, if they are the same for every entry. */
function phasesOf(sampler: Sampler, times: number): Tap[][] | undefined {
  const sample = (at: number): readonly Tap[] => sampler(at, TRIAL_EXTENT, TRIAL_EXTENT * times);
  const phases = range(REACH * times, (REACH + 1) * times).map((at) =>
    sample(at).map(({ place, weight }) => ({ place: place - REACH, weight })),
  );
  const onNoise = (taps: readonly Tap[], shift: number): number =>
    taps.reduce((sum, tap) => sum + tap.weight * Math.sin(clamp(tap.place + shift, TRIAL_EXTENT) ** 2), 0);
  const isRegular = range(0, TRIAL_EXTENT * times).every(
    (at) => Math.abs(onNoise(sample(at), 0) - onNoise(phases[at % times], Math.floor(at / times))) < 1e-4,
  );
  return isRegular && phases.flat().every((tap) => Math.abs(tap.place) <= REACH) ? phases : undefined;
}

/** Enlarges a free extent by a whole factor, as sums of shifted copies that are then woven together. */
function enlarge(x: Node, axis: number, phases: readonly (readonly Tap[])[]): Node {
  const padded = padAxis(x, axis, REACH, REACH, 'edge');
  const parts = phases.map((taps) =>
    taps
      .map(({ place, weight }) => compute('multiply', slice(padded, axis, REACH + place, x.shape[axis]), weight))
      .reduce((sum, term) => compute('add', sum, term)),
  );
  return reshape(stack(parts, axis + 1), x.shape.with(axis, multiply(x.shape[axis], phases.length)));
}

export function resizeAxis(x: Node, axis: number, count: Size, sampler: Sampler): Node {
  const extent = x.shape[axis];
  if (!isFixed(extent) || !isFixed(count)) {
    const times = exactQuotient(count, extent) ?? 0;
    const isMultiple = isFixed(times) && times >= 1 && times <= LIMITS.copies;
    if (isMultiple && repeatsEntries(sampler, TRIAL_EXTENT, times)) return repeat(x, axis, times, false);
    const phases = isMultiple && isFloat(x.dtype) && phasesOf(sampler, times);
    if (phases) return enlarge(x, axis, phases);
  }
  const [from, to] = [fixed(extent), fixed(count)];
  if (!(from >= 1 && to >= 1 && to <= LIMITS.listLength)) refuse(`a change from ${from} to ${to} entries`);
  if (from === to && repeatsEntries(sampler, from, 1)) return x;
  const samples = range(0, to).map((at) => sampler(at, from, to));
  if (samples.flat().some((tap) => !Number.isFinite(tap.place))) refuse('a scale that is not a positive number');
  const taken = samples[0].map((_, tap) => {
    const places = samples.map((taps) => clamp(taps[tap].place, from));
    return take(x, vector('int64', places), axis, 'lenient');
  });
  if (taken.length === 1) return taken[0];
  if (!isFloat(x.dtype)) refuse(`interpolation of ${x.dtype}`);
  const weighted = taken.map((part, tap) => {
    const weights = samples.map((taps) => taps[tap].weight);
    return compute('multiply', part, alongAxis(vector(x.dtype, weights), x, axis));
  });
  return weighted.reduce((sum, part) => compute('add', sum, part));
}
