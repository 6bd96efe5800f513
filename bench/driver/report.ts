// The results as Markdown, and their places in the manual.
import { threeFigures } from '../../dist/bench/figures.js';
import { TensorbridgeError } from '../../dist/errors.js';
import { type Machine, speedUp } from './columns.js';
import { type ContenderId, earlierOf } from './contenders.js';
import type { Row } from './measure.js';
import type { Suite } from './suites.js';

export interface Table {
  /** Every row and column, for the terminal. */
  readonly text: string;
  /** A line for each net, for the manual. */
  readonly brief: string;
  /** For each target, whether it is met. */
  readonly verdicts: readonly boolean[];
}

function markdown([header, ...rows]: readonly (readonly string[])[], isPadded: boolean): string {
  const widths = header.map((name, i) => (isPadded ? Math.max(name.length, ...rows.map((row) => row[i].length)) : 0));
  const rule = widths.map((width, i) => (i ? '--:'.padStart(width + 2, '-') : '---'.padEnd(width + 2, '-')));
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell, i) => (i ? cell.padStart(widths[i]) : cell.padEnd(widths[i]))).join(' | ')} |`;
  return [line(header), `|${rule.join('|')}|`, ...rows.map(line)].join('\n');
}

export function geometricMean(values: readonly number[]): number {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
}

function briefTable({ columns, neighbours = [] }: Suite, rows: readonly Row[], machine: Machine): string {
  const kept = columns.filter(({ isDetail }) => !isDetail);
  const joined = (texts: readonly string[]): string => (new Set(texts).size > 1 ? texts.join(', ') : texts[0]);
  const nets = [...new Set(rows.map(({ net }) => net))].filter((net) => !neighbours.includes(net));
  const lines = nets.map((name) => {
    const own = rows.filter(({ net }) => net === name);
    const cells = kept.map(({ cell }) => joined(own.map((row) => cell(row, machine).text)));
    return [name, own.map(({ batch }) => batch).join(', '), ...cells];
  });
  const table = markdown([['Net', 'Rows', ...kept.map(({ title }) => title)], ...lines], false);
  const hidden = rows
    .flatMap((row) =>
      columns
        .filter(({ isDetail }) => isDetail || neighbours.includes(row.net))
        .map(({ title, cell }) => ({ ...row, title, ...cell(row, machine) })),
    )
    .filter(({ met }) => met !== undefined);
  if (!hidden.length) return table;
  const missed = hidden
    .filter(({ met }) => !met)
    .map(({ net, batch, title, text }) => ` ${title}, ${net} at ${batch} has ${text}.`);
  if (!missed.length && !neighbours.length) return table;
  const what = neighbours.length ? 'further targets, with neighbouring widths' : 'further targets';
  return `${table}\n\nOf ${hidden.length} ${what}, ${hidden.length - missed.length} are met.${missed.join('')}`;
}

export function tableOf(suite: Suite, rows: readonly Row[], machine: Machine): Table {
  const { columns, mean } = suite;
  const cells = rows.map((row) => columns.map(({ cell }) => cell(row, machine)));
  const verdicts = cells.flat().flatMap(({ met }) => met ?? []);
  const lines = rows.map(({ net, batch }, i) => [net, `${batch}`, ...cells[i].map((cell) => cell.text)]);
  const text = markdown([['Net', 'Rows', ...columns.map(({ title }) => title)], ...lines], true);
  const brief = briefTable(suite, rows, machine);
  const ratios = rows.flatMap((row) => mean?.column.cell(row, machine).ratio ?? []);
  if (!mean || ratios.length < 2) return { text, brief, verdicts };
  const found = geometricMean(ratios);
  const summary = `Against the faster runtime, the ${ratios.length} rows' geometric mean is ${found.toFixed(2)} (target ${mean.target}), and the least ${Math.min(...ratios).toFixed(2)}.`;
  return {
    text: `${text}\n\n${summary}`,
    brief: `${brief}\n\n${summary}`,
    verdicts: [...verdicts, found >= mean.target],
  };
}

/** Every plan that raced its twin from another tree, the slowest first. */
export function earlierTable(rows: readonly Row[]): { text: string; summary: string } {
  const raced = rows
    .flatMap((row) =>
      (Object.keys(row.timings) as ContenderId[]).flatMap((id) => {
        const ratio = speedUp(row, id, [earlierOf(id)]);
        return ratio === undefined ? [] : { ratio, cells: [row.net, `${row.batch}`, id, ratio.toFixed(2)] };
      }),
    )
    .sort((a, b) => a.ratio - b.ratio);
  const mean = geometricMean(raced.map(({ ratio }) => ratio)).toFixed(2);
  const summary = `The geometric mean of ${raced.length} ratios is ${mean}, and the least ${raced[0]?.cells[3]}.`;
  const table = markdown([['Net', 'Rows', 'Call', 'Times as fast'], ...raced.map(({ cells }) => cells)], true);
  return { text: `${table}\n\n${summary}`, summary };
}

export function machineText(processor: string, { peaks }: Machine, verdicts: readonly boolean[]): string {
  const rates = Object.entries(peaks).map(([set, { float32 }]) => `${threeFigures(float32)} GFLOP/s with ${set}`);
  return (
    `Measured on ${processor}. One core's peak of fused multiply-adds in float32 is ${rates.join(', and ')}.\n` +
    `Targets met: ${verdicts.filter(Boolean).length} of ${verdicts.length}.`
  );
}

/** The page with `text` between the two marks of that name. */
export function withBlock(page: string, name: string, text: string): string {
  const [opening, closing] = [`<!-- bench:${name} -->`, '<!-- end -->'];
  const start = page.indexOf(opening);
  const end = page.indexOf(closing, start);
  if (start < 0 || end < 0)
    throw new TensorbridgeError(`the page has no place for a table. Add ${opening} and ${closing}.`);
  return `${page.slice(0, start)}${opening}\n\n${text}\n\n${page.slice(end)}`;
}
