import { LIMITS } from '../limits.js';
import { isFloat } from '../plan/program.js';
import { multiply, type Size, sameSize } from '../plan/size.js';
import { refuse } from '../refusal.js';
import { compute } from './arithmetic.js';
import { alongAxis } from './layers.js';
import { gather, repeat } from './movement.js';
import { vector } from './nodes.js';
import { fixed, isFixed, quotient, range } from './shapes.js';
import type { Node } from './types.js';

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

/** An extent at which no sampler repeats entries by chance. */
const TRIAL_EXTENT = 61;

export function resizeAxis(x: Node, axis: number, count: Size, sampler: Sampler): Node {
  const extent = x.shape[axis];
  if (!isFixed(extent) || !isFixed(count)) {
    const times = quotient([count], [extent]);
    const isMultiple = isFixed(times) && times <= LIMITS.copies && sameSize(multiply(extent, times), count);
    if (isMultiple && repeatsEntries(sampler, TRIAL_EXTENT, times)) return repeat(x, axis, times, false);
  }
  const [from, to] = [fixed(extent), fixed(count)];
  if (!(from >= 1 && to >= 1 && to <= LIMITS.listLength)) refuse(`a change from ${from} to ${to} entries`);
  if (from === to && repeatsEntries(sampler, from, 1)) return x;
  const samples = range(0, to).map((at) => sampler(at, from, to));
  if (samples.flat().some((tap) => !Number.isFinite(tap.place))) refuse('a scale that is not a positive number');
  const taken = samples[0].map((_, tap) => {
    const places = samples.map((taps) => clamp(taps[tap].place, from));
    return gather(x, vector('int64', places), axis, false);
  });
  if (taken.length === 1) return taken[0];
  if (!isFloat(x.dtype)) refuse(`interpolation of ${x.dtype}`);
  const weighted = taken.map((part, tap) => {
    const weights = samples.map((taps) => taps[tap].weight);
    return compute('multiply', part, alongAxis(vector(x.dtype, weights), x, axis));
  });
  return weighted.reduce((sum, part) => compute('add', sum, part));
}
