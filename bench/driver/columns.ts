// The kinds of column that the tables have.
import { threeFigures } from '../../dist/bench/figures.js';
import { median, type Timing } from '../../dist/bench/race.js';
import { CONTENDERS, type ContenderId } from './contenders.js';
import type { Row } from './measure.js';
import { chainNamed } from './nets.js';
import type { Peaks } from './programs.js';

export interface Machine {
  readonly peaks: Peaks;
  /** The instruction sets are held to AVX2. */
  readonly avx2?: boolean;
}

export interface Cell {
  readonly text: string;
  /** Undefined where there is no target. */
  readonly met?: boolean;
  readonly ratio?: number;
}

export interface Column {
  readonly title: string;
  /** It is printed, but left out of the manual. */
  readonly isDetail?: boolean;
  /** Who must race on this net for the column to be filled. */
  readonly needs: (net: string) => readonly ContenderId[];
  readonly cell: (row: Row, machine: Machine) => Cell;
}

export type ByRow<T> = (row: Row, machine: Machine) => T;

const NOTHING: Cell = { text: '' };
const FAILED: Cell = { text: '**failed**', met: false };

/** Times say less than ratios, so the manual has only those that are `shown`. */
export function time(id: ContenderId, applies: (net: string) => boolean = () => true): Column {
  return {
    title: `${CONTENDERS[id].title}, µs`,
    isDetail: true,
    needs: (net) => (applies(net) ? [id] : []),
    cell: ({ timings }) => (timings[id] ? { text: threeFigures(timings[id].microseconds) } : NOTHING),
  };
}

export const shown = (column: Column): Column => ({ ...column, isDetail: false });
export const detail = (column: Column): Column => ({ ...column, isDetail: true });

/** A shared machine changes speed from one second to the next, which cancels within a round. */
function ratioOf(over: Timing, under: Timing): number {
  return median(under.rounds.map((microseconds, round) => over.rounds[round] / microseconds));
}

/** How many times as fast as the fastest of its rivals. */
export function speedUp({ timings }: Row, ours: ContenderId, rivals: readonly ContenderId[]): number | undefined {
  const own = timings[ours];
  const ratios = rivals.flatMap((rival) => (own && timings[rival] ? [ratioOf(timings[rival], own)] : []));
  return ratios.length ? Math.min(...ratios) : undefined;
}

function judged(text: string, met: boolean, target: string): Cell {
  return { text: met ? text : `**${text}** (${target})`, met };
}

export function ratio(
  title: string,
  ours: ContenderId,
  rivals: readonly ContenderId[] | Column['needs'],
  target: ByRow<number | undefined>,
): Column {
  const rivalsOn = (net: string) => (typeof rivals === 'function' ? rivals(net) : rivals);
  return {
    title,
    needs: (net) => (rivalsOn(net).length ? [ours, ...rivalsOn(net)] : []),
    cell(row, machine) {
      if (rivalsOn(row.net).length === 0) return NOTHING;
      const [found, least] = [speedUp(row, ours, rivalsOn(row.net)), target(row, machine)];
      if (found === undefined) return FAILED;
      const text = found.toFixed(2);
      return { ratio: found, ...(least === undefined ? { text } : judged(text, found >= least, `${least}`)) };
    },
  };
}

/** How many times as long as another of our calls. */
export function cost(title: string, ours: ContenderId, base: ContenderId, most: number): Column {
  return {
    title,
    needs: () => [ours, base],
    cell(row) {
      const found = speedUp(row, base, [ours]);
      return found === undefined ? FAILED : judged(found.toFixed(2), found <= most, `${most}`);
    },
  };
}

/** The time that the multiply-adds need or, if that is longer, the time to read the weights once, over ours. */
export const SHARE_OF_LIMIT: Column = {
  title: 'Of the limit',
  needs: () => ['native'],
  cell({ net, batch, work, bandwidth, timings: { native } }, { peaks, avx2 }) {
    const peak = avx2 ? peaks.avx2 : Object.values(peaks)[0];
    if (!work || !bandwidth || !native || !peak) return NOTHING;
    const arithmetic = (work.operations * batch) / peak[chainNamed(net)?.dtype ?? 'float32'];
    const reading = work.weightBytes / bandwidth;
    const share = Math.max(arithmetic, reading) / 1e3 / native.microseconds;
    return { text: `${Math.round(100 * share)}%${reading > arithmetic ? '†' : ''}` };
  },
};

/** Names the fastest of the rivals. */
export function fastest(title: string, rivals: Column['needs']): Column {
  return {
    title,
    needs: rivals,
    cell(row) {
      const ranked = rivals(row.net).toSorted(
        (a, b) => (speedUp(row, 'native', [a]) ?? 1e9) - (speedUp(row, 'native', [b]) ?? 1e9),
      );
      return ranked.length ? { text: CONTENDERS[ranked[0]].title.split(',')[0] } : NOTHING;
    },
  };
}

export function footprint(id: ContenderId, most?: { milliseconds: number; megabytes: number }): Column {
  const text = (milliseconds: string | number, megabytes: string | number) => `${milliseconds} ms, ${megabytes} MB`;
  return {
    title: id === 'native' ? 'Native' : CONTENDERS[id].title,
    needs: () => [id],
    cell({ timings: { [id]: timing } }) {
      if (!timing) return NOTHING;
      const [milliseconds, megabytes] = [timing.loadMilliseconds, timing.residentBytes / 1e6];
      const found = text(threeFigures(milliseconds), threeFigures(megabytes));
      if (!most) return { text: found };
      const met = milliseconds < most.milliseconds && megabytes < most.megabytes;
      return judged(found, met, text(most.milliseconds, most.megabytes));
    },
  };
}
