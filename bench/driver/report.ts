// The results as Markdown.
import { threeFigures } from '../../dist/bench/figures.js';
import type { ContenderId, Row } from './measure.js';
import { operationsPerRow } from './nets.js';
import type { Peaks } from './programs.js';
import { BACKENDS, type Backend, compare } from './targets.js';

export interface Results {
  readonly processor: string;
  readonly peaks: Peaks;
  readonly rows: readonly Row[];
}

interface Section {
  readonly title: string;
  readonly header: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

const MISSED = '**no**';
const TITLES: Readonly<Record<Backend, string>> = {
  tensorflow: 'TensorFlow, against the plain C recipe',
  torch: 'LibTorch, against plain LibTorch',
  onnxruntime: 'ONNX Runtime, against arrays bound once',
  native: 'The native engine, against ONNX Runtime with arrays bound once, or the fastest runtime where one is named',
};

const verdict = (met: boolean): string => (met ? 'yes' : MISSED);

function speedSection(backend: Backend, rows: readonly Row[]): Section {
  return {
    title: TITLES[backend],
    header: ['Net', 'Batch', 'Peer, µs', 'Ours, µs', 'Ratio', 'Target', 'Met'],
    rows: rows.flatMap((row) => {
      const found = compare(backend, row);
      if (!found) return [];
      const named = backend === 'native' && row.net.family === 'other' ? ` (${found.rival})` : '';
      const figures = [threeFigures(found.theirs) + named, threeFigures(found.ours), found.ratio.toFixed(2)];
      return [[row.net.name, `${row.batch}`, ...figures, `${found.target}`, verdict(found.met)]];
    }),
  };
}

function peakSection({ peaks, rows }: Results): Section {
  const best = Object.keys(peaks)[0];
  const sets: [ContenderId, string][] = [['native', best]];
  if (best && rows.some(({ timings }) => timings['native-avx2'])) sets.push(['native-avx2', 'avx2']);
  const described = Object.entries(peaks).map(([set, { float32 }]) => `${threeFigures(float32)} with ${set}`);
  return {
    title: `The native engine's share of the core's FMA peak (float32 GFLOP/s: ${described.join(', ')})`,
    header: ['Net', 'Batch', ...sets.flatMap(([, set]) => [`${set}, µs`, 'GFLOP/s', 'Of peak'])],
    rows: rows
      .filter(({ timings }) => best && timings.native)
      .map(({ net, batch, timings }) => [
        net.name,
        `${batch}`,
        ...sets.flatMap(([id, set]) => {
          const microseconds = timings[id]?.microseconds ?? Number.NaN;
          // For a lone row the engine skips the weights that meet a zero, so its operations cannot be counted.
          if (batch === 1 && net.grid.length === 0) return [threeFigures(microseconds), '', ''];
          const rate = (operationsPerRow(net) * batch) / microseconds / 1e3;
          return [
            threeFigures(microseconds),
            threeFigures(rate),
            `${Math.round((100 * rate) / peaks[set][net.dtype])}%`,
          ];
        }),
      ]),
  };
}

function footprintSection(rows: readonly Row[]): Section {
  const timings = rows.find(({ net, batch }) => net.name === 'column' && batch === 1)?.timings ?? {};
  return {
    title: 'A process that runs the column net at batch 1',
    header: ['Back end', 'Load, ms', 'Resident, MB', 'Target', 'Met'],
    rows: BACKENDS.flatMap((backend) => {
      const timing = timings[backend];
      if (!timing) return [];
      const [load, megabytes] = [timing.loadMilliseconds, timing.residentBytes / 1e6];
      const target = backend === 'native' ? ['5 ms, 10 MB', verdict(load < 5 && megabytes < 10)] : ['', ''];
      return [[backend, threeFigures(load), threeFigures(megabytes), ...target]];
    }),
  };
}

function markdown({ title, header, rows }: Section): string {
  const widths = header.map((name, i) => Math.max(name.length, ...rows.map((row) => row[i].length)));
  const rule = widths.map((width, i) => (i ? ':'.padStart(width, '-') : '-'.repeat(width)));
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell, i) => (i ? cell.padStart(widths[i]) : cell.padEnd(widths[i]))).join(' | ')} |`;
  return `### ${title}\n\n${[header, rule, ...rows].map(line).join('\n')}`;
}

export function report(results: Results): string {
  const { processor, rows } = results;
  const sections = [...BACKENDS.map((name) => speedSection(name, rows)), peakSection(results), footprintSection(rows)];
  const count = (word: string): number => sections.flatMap((s) => s.rows).filter((row) => row.at(-1) === word).length;
  return [
    `Median time for a call on one core of ${processor}. A ratio is the peer's time over ours: the median of all rounds.`,
    ...sections.filter((section) => section.rows.length).map(markdown),
    `Targets met: ${count('yes')} of ${count('yes') + count(MISSED)}.`,
  ].join('\n\n');
}
