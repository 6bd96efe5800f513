// How many times as fast as a rival each back end must be.
import { median } from '../../dist/bench/race.js';
import type { ContenderId, Row } from './measure.js';

export type Backend = 'tensorflow' | 'torch' | 'onnxruntime' | 'native';

export interface Comparison {
  readonly ours: number;
  readonly rival: ContenderId;
  readonly theirs: number;
  readonly ratio: number;
  readonly target: number;
  readonly met: boolean;
}

const NATIVE_TARGETS: Readonly<Record<string, Readonly<Record<number, number>>>> = {
  tiny: { 1: 8, 128: 1.7, 8192: 1.4 },
  column: { 1: 2.3, 128: 1.05, 8192: 1.2 },
  wide: { 1: 1.1, 128: 1, 8192: 1.2 },
};

const TARGETS: Readonly<Record<Backend, (row: Row) => number>> = {
  tensorflow: ({ net, batch }) => (batch === 1 && ['tiny', 'column'].includes(net.family) ? 3 : 0.9),
  torch: () => 1,
  onnxruntime: ({ batch }) => (batch === 1 ? 0.85 : 0.97),
  native: ({ net, batch }) => NATIVE_TARGETS[net.family]?.[batch] ?? 1,
};

export const BACKENDS = Object.keys(TARGETS) as Backend[];

/** The native engine's rival is ONNX Runtime on the dense float32 networks, and the fastest runtime on the others. */
function rivalOf(backend: Backend, { net, timings }: Row): ContenderId | undefined {
  if (backend !== 'native') return `${backend}-peer`;
  if (net.family !== 'other') return 'onnxruntime-peer';
  const runtimes = Object.values(timings).filter(({ id }) => !id.startsWith('native'));
  return runtimes.toSorted((a, b) => a.microseconds - b.microseconds)[0]?.id as ContenderId | undefined;
}

/** Undefined unless both were timed. */
export function compare(backend: Backend, row: Row): Comparison | undefined {
  const rival = rivalOf(backend, row);
  const [ours, theirs] = [row.timings[backend], rival && row.timings[rival]];
  if (!rival || !ours || !theirs) return undefined;
  // A shared machine changes speed from one second to the next, which cancels within a round.
  const ratio = median(ours.rounds.map((time, round) => theirs.rounds[round] / time));
  const target = TARGETS[backend](row);
  return { ours: ours.microseconds, rival, theirs: theirs.microseconds, ratio, target, met: ratio >= target };
}
