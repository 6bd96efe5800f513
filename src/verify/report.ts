// Verdicts, for people and as JSON.
import type { ModuleSpec } from '../fortran/module.js';
import { formatShape, printable } from '../signature/text.js';
import type { Worst } from './compare.js';
import type { Finding } from './probes.js';
import type { Comparison, Verdict } from './verify.js';

export interface Report {
  readonly spec: ModuleSpec;
  readonly tolerance: number;
  /** Null if the inputs were given. */
  readonly seed: number | null;
  readonly verdicts: readonly Verdict[];
}

export function hasPassed({ verdicts }: Report): boolean {
  return verdicts.every(({ passed }) => passed);
}

/** `tendency(3, 1)` */
function fortranElement({ outputs, axes }: ModuleSpec, output: string, { index }: Pick<Worst, 'index'>): string {
  const subscripts = (axes === 'reversed' ? index.toReversed() : index).map((subscript) => subscript + 1);
  const argument = outputs.find(({ name }) => name === output)?.argument;
  return `${argument}${index.length ? `(${subscripts.join(', ')})` : ''}`;
}

function comparisonLines(spec: ModuleSpec, comparison: Comparison): string[] {
  const { output, against, matches, error, worst, hint, random, warning } = comparison;
  const other = against ?? 'the expected values';
  const size = Number.isFinite(error) ? ` (error ${error ? error.toExponential(1) : 0})` : '';
  if (random && !matches) return [`'${output}' is drawn at random, so it need not match ${other}${size}`];
  const lines = [`'${output}' ${matches ? 'matches' : 'DIFFERS from'} ${other}${size}`];
  const place = (element: Pick<Worst, 'index'>): string =>
    `${formatShape(element.index)}, in Fortran ${fortranElement(spec, output, element)}`;
  if (!matches && worst) lines.push(`  worst element: ${place(worst)}: got ${worst.got}, expected ${worst.expected}`);
  if (warning) {
    const [off, spread] = [warning.error, warning.spread].map((value) => value.toExponential(1));
    lines.push(
      `  warning: ${place(warning)}, is off by ${off}, and that feature's spread over the batch is only ${spread}`,
    );
  }
  return hint ? [...lines, `  ${hint}`] : lines;
}

function findingLine(subject: string, { holds, detail }: Finding): string {
  return `${subject}: ${holds === null ? 'not checked' : holds ? 'yes' : 'no'} (${detail})`;
}

function verdictLines(spec: ModuleSpec, verdict: Verdict): string[] {
  const { failure, inBlocks, stochastic, seedRepeats, comparisons, repeatable, independentRows } = verdict;
  return [
    ...(failure ? `FAILED: ${failure}`.split('\n') : []),
    ...(inBlocks ? ['its batch is fixed: it takes this one when loaded with independent_rows'] : []),
    ...(stochastic ? ['it is stochastic: it draws random numbers'] : []),
    ...comparisons.flatMap((comparison) => comparisonLines(spec, comparison)),
    findingLine('calls are repeatable', repeatable),
    ...(seedRepeats ? [findingLine('a seed repeats a run', seedRepeats)] : []),
    findingLine('rows are independent', independentRows),
  ];
}

export function reportText(report: Report): string {
  const { spec, tolerance, seed, verdicts } = report;
  const basis = `on ${seed === null ? 'the given inputs' : `inputs from seed ${seed}`}`;
  const compared = verdicts.some(({ comparisons }) => comparisons.some(({ matches }) => matches));
  const summary = !hasPassed(report)
    ? `FAILED ${basis}, with a tolerance of ${tolerance}.`
    : compared
      ? `Passed ${basis}, with a tolerance of ${tolerance}.`
      : verdicts.some(({ comparisons }) => comparisons.length)
        ? `It runs ${basis}, but its outputs are random, so they could not be checked.`
        : `It runs ${basis}, but nothing was compared. Give --in and --expect, or another model.`;
  const lines = verdicts.flatMap((verdict) => [
    verdict.path,
    ...verdictLines(spec, verdict).map((line) => `  ${line}`),
  ]);
  return [...lines, summary].map(printable).join('\n');
}

/** JSON has no infinity, so such an error is null. */
export function reportJson(report: Report): string {
  const { spec, tolerance, seed, verdicts } = report;
  const models = verdicts.map(({ comparisons, repeatable, independentRows, seedRepeats, ...plain }) => ({
    ...plain,
    seedRepeats: seedRepeats?.holds ?? null,
    repeatable: repeatable.holds,
    independentRows: independentRows.holds,
    comparisons: comparisons.map(({ worst, ...rest }) => ({
      ...rest,
      worst: worst && { ...worst, fortran: fortranElement(spec, rest.output, worst) },
    })),
  }));
  return JSON.stringify({ passed: hasPassed(report), tolerance, seed, models }, null, 2);
}
