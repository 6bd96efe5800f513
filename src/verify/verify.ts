// Runs each model through the Fortran caller, and compares the results.
import { formatShape } from '../signature/text.js';
import type { Signature } from '../signature/types.js';
import type { Caller, Outcome } from './caller.js';
import { compare, type Difference, findTransposition } from './compare.js';
import { type Finding, judgeRows, likelyMistakes, rowProbes } from './probes.js';
import { bytesOf, partsOf, sameShape, subscriptsOf, type Values } from './values.js';

export interface Experiment {
  readonly signature: Signature;
  readonly caller: Caller;
  readonly inputs: readonly Values[];
  /** For each output, if it was given. */
  readonly expected: readonly (Values | undefined)[];
  readonly tolerance: number;
}

export interface Comparison extends Difference {
  readonly output: string;
  /** The path of the model that it was compared with; null for the expected values. */
  readonly against: string | null;
  /** What may have caused a mismatch. */
  readonly hint: string | null;
}

export interface Verdict {
  readonly path: string;
  readonly passed: boolean;
  /** Why there are no numbers to trust. */
  readonly failure: string | null;
  /** Its batch is fixed, so it was loaded with `independent_rows`. */
  readonly inBlocks: boolean;
  readonly comparisons: readonly Comparison[];
  readonly repeatable: Finding;
  readonly independentRows: Finding;
}

interface Reference {
  readonly against: string | null;
  readonly outputs: readonly (Values | undefined)[];
}

const NOT_RUN: Finding = { holds: null, detail: 'the model gave no numbers' };

function judgeRepeat(names: readonly string[], first: readonly Values[], second: Outcome): Finding {
  if (typeof second === 'string') return { holds: false, detail: `a second call failed: ${second}` };
  const changed = first.findIndex((output, o) => !bytesOf(output).equals(bytesOf(second[o])));
  if (changed < 0) return { holds: true, detail: 'a second call gave the same bits' };
  return { holds: false, detail: `a second call changed '${names[changed]}': the model has state, or is random` };
}

function findNaN(names: readonly string[], outputs: readonly Values[]): string | null {
  for (const [o, output] of outputs.entries()) {
    const at = output.data.findIndex((value) => Number.isNaN(value));
    if (at < 0) continue;
    const index = subscriptsOf(Math.floor(at / partsOf(output)), output.shape);
    return `'${names[o]}' is NaN at ${formatShape(index)}. Are the inputs in the range that the model was trained on?`;
  }
  return null;
}

function hintFromOutputs(
  names: readonly string[],
  outputs: readonly Values[],
  o: number,
  wanted: Values,
  tolerance: number,
): string | undefined {
  const other = outputs.findIndex((output) => compare(output, wanted, tolerance).matches);
  if (other >= 0) return `the outputs are swapped: what was expected of '${names[o]}' came as '${names[other]}'`;
  return findTransposition(outputs[o], wanted, tolerance);
}

function compareWith(
  { signature, inputs, tolerance }: Experiment,
  outputs: readonly Values[],
  { against, outputs: wanted }: Reference,
  runAnew: (inputSets: readonly (readonly Values[])[]) => Outcome[],
): Comparison[] {
  const names = signature.outputs.map(({ name }) => name);
  let tried: { hint: string; outcome: Outcome }[] | undefined;
  const hintFromInputs = (o: number, values: Values): string | undefined => {
    if (!tried) {
      const mistakes = likelyMistakes(
        signature.inputs.map(({ name }) => name),
        inputs,
      );
      const outcomes = mistakes.length ? runAnew(mistakes.map((mistake) => mistake.inputs)) : [];
      tried = mistakes.map(({ hint }, i) => ({ hint, outcome: outcomes[i] }));
    }
    return tried.find(({ outcome }) => typeof outcome !== 'string' && compare(outcome[o], values, tolerance).matches)
      ?.hint;
  };
  return wanted.flatMap((values, o): Comparison[] => {
    if (!values) return [];
    const difference = compare(outputs[o], values, tolerance);
    if (difference.matches) return [{ output: names[o], against, ...difference, hint: null }];
    const described = ({ dtype, shape }: Values): string => `${dtype} ${formatShape(shape)}`;
    const alike = sameShape(outputs[o].shape, values.shape) && partsOf(outputs[o]) === partsOf(values);
    const hints = [
      alike ? undefined : `it is ${described(outputs[o])}, and ${described(values)} was expected`,
      hintFromOutputs(names, outputs, o, values, tolerance) ?? (alike ? hintFromInputs(o, values) : undefined),
    ];
    return [{ output: names[o], against, ...difference, hint: hints.filter(Boolean).join('; ') || null }];
  });
}

function verifyModel(
  experiment: Experiment,
  path: string,
  references: readonly Reference[],
  mayUseBlocks: boolean,
): { verdict: Verdict; outputs?: readonly Values[] } {
  const { signature, caller, inputs, tolerance } = experiment;
  const names = signature.outputs.map(({ name }) => name);
  const probes = rowProbes(signature, inputs);
  const calls = [{ inputs }, { inputs }, ...probes];
  const plain = caller(path, calls, false);
  const blocked = typeof plain[0] === 'string' && mayUseBlocks ? caller(path, calls, true) : undefined;
  const inBlocks = blocked !== undefined && typeof blocked[0] !== 'string';
  const [outputs, again, ...probed] = inBlocks ? blocked : plain;
  if (typeof outputs === 'string') {
    const nothing = { inBlocks, comparisons: [], repeatable: NOT_RUN, independentRows: NOT_RUN };
    return { verdict: { path, passed: false, failure: outputs, ...nothing } };
  }

  const runAnew = (sets: readonly (readonly Values[])[]): Outcome[] =>
    caller(
      path,
      sets.map((set) => ({ inputs: set, reload: true })),
      inBlocks,
    );
  const comparisons = references.flatMap((reference) => compareWith(experiment, outputs, reference, runAnew));
  const failure = findNaN(names, outputs);
  const repeatable = judgeRepeat(names, outputs, again);
  const independentRows: Finding =
    failure || !repeatable.holds
      ? { holds: null, detail: failure ? 'there is a NaN' : 'calls do not repeat' }
      : judgeRows(names, outputs, probes, probed, tolerance);
  const passed = !failure && comparisons.every(({ matches }) => matches);
  return { verdict: { path, passed, failure, inBlocks, comparisons, repeatable, independentRows }, outputs };
}

/** Each model is compared with the expected values, and each after the first with the first. */
export function verifyModels(experiment: Experiment, [first, ...others]: readonly string[]): Verdict[] {
  const expected: Reference = { against: null, outputs: experiment.expected };
  const { verdict, outputs } = verifyModel(experiment, first, [expected], false);
  const references = outputs ? [expected, { against: first, outputs }] : [expected];
  const mayUseBlocks = verdict.independentRows.holds === true;
  return [verdict, ...others.map((path) => verifyModel(experiment, path, references, mayUseBlocks).verdict)];
}
