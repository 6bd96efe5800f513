// The results as Markdown, and their places in the manual.
import { threeFigures } from '../../dist/bench/figures.js';
import { TensorbridgeError } from '../../dist/errors.js';
import type { Machine } from './columns.js';
import type { Row } from './measure.js';
import type { Suite } from './suites.js';

export interface Table {
  readonly text: string;
  /** The line under the table, if there is one. */
  readonly summary?: string;
  /** For each target, whether it is met. */
  readonly verdicts: readonly boolean[];
}

function markdown(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const widths = header.map((name, i) => Math.max(name.length, ...rows.map((row) => row[i].length)));
  const rule = widths.map((width, i) => (i ? ':'.padStart(width, '-') : '-'.repeat(width)));
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell, i) => (i ? cell.padStart(widths[i]) : cell.padEnd(widths[i]))).join(' | ')} |`;
  return [header, rule, ...rows].map(line).join('\n');
}

export function tableOf({ columns, mean }: Suite, rows: readonly Row[], machine: Machine): Table {
  const cells = rows.map((row) => columns.map(({ cell }) => cell(row, machine)));
  const verdicts = cells.flat().flatMap(({ met }) => met ?? []);
  const text = markdown(
    ['Net', 'Batch', ...columns.map(({ title }) => title)],
    rows.map(({ net, batch }, i) => [net, `${batch}`, ...cells[i].map((cell) => cell.text)]),
  );
  const ratios = rows.flatMap((row) => mean?.column.cell(row, machine).ratio ?? []);
  if (!mean || ratios.length < 2) return { text, verdicts };
  const found = Math.exp(ratios.reduce((sum, value) => sum + Math.log(value), 0) / ratios.length);
  const summary = `The geometric mean of the ${ratios.length} ratios against the faster peer is **${found.toFixed(2)}**; its target is ${mean.target}. The least is ${Math.min(...ratios).toFixed(2)}.`;
  return { text: `${text}\n\n${summary}`, summary, verdicts: [...verdicts, found >= mean.target] };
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
  const [opening, closing] = [`<!-- make bench: ${name} -->`, '<!-- end -->'];
  const start = page.indexOf(opening);
  const end = page.indexOf(closing, start);
  if (start < 0 || end < 0)
    throw new TensorbridgeError(`the page has no place for a table. Add ${opening} and ${closing}.`);
  return `${page.slice(0, start)}${opening}\n\n${text}\n\n${page.slice(end)}`;
}
