// Verdicts, for people and as JSON.
import { table } from '../commands/output.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { formatShape, printable } from '../signature/text.js';
import type { Worst } from './compare.js';
import type { DerivativeTests } from './derivatives.js';
import type { Finding } from './probes.js';
import type { Slope } from './taylor.js';
import type { Comparison, Verdict } from './verify.js';

export interface Report {
  readonly spec: ModuleSpec;
  readonly tolerance: number;
  readonly bfloat16Tolerance: number;
  /** Null if the inputs were given. */
  readonly seed: number | null;
  readonly verdicts: readonly Verdict[];
  /** For each model, if they were asked for. */
  readonly derivatives: readonly (DerivativeTests | null)[];
}

export function hasPassed({ verdicts, derivatives }: Report): boolean {
  return [...verdicts, ...derivatives].every((found) => found?.passed ?? true);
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
  if (random && !matches && against === null)
    return [`'${output}' is drawn at random, so it CANNOT be compared with ${other}${size}. Leave it out of them.`];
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

function verdictLines({ spec, bfloat16Tolerance }: Report, verdict: Verdict): string[] {
  const { failure, inBlocks, stochastic, seedRepeats, comparisons, repeatable, independentRows } = verdict;
  return [
    ...(failure ? `FAILED: ${failure}`.split('\n') : []),
    ...(inBlocks ? ['its batch is fixed: it takes this one when loaded with independent_rows'] : []),
    ...(stochastic ? ['it is stochastic: it draws random numbers'] : []),
    ...(verdict.bfloat16 ? [`its products are in bfloat16, so its outputs may err by ${bfloat16Tolerance}`] : []),
    ...comparisons.flatMap((comparison) => comparisonLines(spec, comparison)),
    findingLine('calls are repeatable', repeatable),
    ...(seedRepeats ? [findingLine('a seed repeats a run', seedRepeats)] : []),
    findingLine('rows are independent', independentRows),
  ];
}

const SLOPES: Readonly<Record<Slope, string>> = {
  right: 'has the right slope: its error falls with the step, until rounding takes over',
  kink: 'has a kink or a jump at these inputs, as relu has at 0. Its slope is right close by, so this is no fault',
  unresolved: 'changes too little for its size, so rounding hides its slope. Compile with --precision float64',
  wrong:
    'has the WRONG slope, here and close by. That is as it should be only if the model uses detach or StopGradient',
};

function derivativeLines({ failure, precision, dotProduct, steps, taylor }: DerivativeTests): string[] {
  if (!dotProduct) return `FAILED to test the derivatives: ${failure}`.split('\n');
  const figure = (value: number): string => (value === 0 ? '0' : value.toExponential(1));
  const rows = steps.map((step, s) => [step.toExponential(0), ...taylor.map(({ errors }) => figure(errors[s]))]);
  return [
    `the adjoint ${dotProduct.passed ? 'passes' : 'FAILS'} the dot-product test in ${precision} (error ${figure(dotProduct.error)})`,
    'the Taylor test of the tangent:',
    ...table([['step', ...taylor.map(({ output }) => printable(output))], ...rows], '  ').split('\n'),
    ...taylor.map(({ output, slope }) => `'${output}' ${SLOPES[slope]}`),
  ];
}

function summaryOf(report: Report): string {
  const { tolerance, seed, verdicts, derivatives } = report;
  const basis = `on ${seed === null ? 'the given inputs' : `inputs from seed ${seed}`}`;
  const comparisons = verdicts.flatMap((verdict) => verdict.comparisons);
  if (!hasPassed(report)) return `FAILED ${basis}, with a tolerance of ${tolerance}.`;
  if (comparisons.some(({ matches }) => matches)) return `Passed ${basis}, with a tolerance of ${tolerance}.`;
  if (comparisons.length) return `It runs ${basis}, but its outputs are random, so they could not be checked.`;
  if (derivatives.length) return `The derivatives passed ${basis}. To check the outputs too, give --in and --expect.`;
  return `It runs ${basis}, but nothing was compared. Give --in and --expect, or another model.`;
}

export function reportText(report: Report): string {
  const { verdicts, derivatives } = report;
  const lines = verdicts.flatMap((verdict, i) => {
    const tests = derivatives[i];
    return [
      verdict.path,
      ...[...verdictLines(report, verdict), ...(tests ? derivativeLines(tests) : [])].map((line) => `  ${line}`),
    ];
  });
  return [...lines, summaryOf(report)].map(printable).join('\n');
}

/** JSON has no infinity, so such an error is null. */
export function reportJson(report: Report): string {
  const { spec, tolerance, seed, verdicts, derivatives } = report;
  const models = verdicts.map(({ comparisons, repeatable, independentRows, seedRepeats, ...plain }, i) => ({
    ...plain,
    passed: plain.passed && (derivatives[i]?.passed ?? true),
    derivatives: derivatives[i] ?? null,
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
