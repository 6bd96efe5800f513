// Runs each model through the Fortran caller, and compares the results.

import { bytesOf, partsOf, sameShape, subscriptsOf, type Values } from '../npy/values.js';
import { formatShape } from '../signature/text.js';
import type { Signature } from '../signature/types.js';
import type { Call, Caller, Load, Outcome } from './caller.js';
import { compare, type Difference, findTransposition } from './compare.js';
import { type Finding, judgeRows, likelyMistakes, rowProbes } from './probes.js';
import { type SpreadWarning, worstAgainstSpread } from './spread.js';
import type { Subject } from './subjects.js';

interface Experiment {
  readonly signature: Signature;
  readonly caller: Caller;
  readonly inputs: readonly Values[];
  /** For each output, if it was given. */
  readonly expected: readonly (Values | undefined)[];
  readonly tolerance: number;
  /** For a plan whose products are in bfloat16. */
  readonly bfloat16Tolerance: number;
}

export interface Comparison extends Difference {
  readonly output: string;
  /** The path of the model that it was compared with; null for the expected values. */
  readonly against: string | null;
  /** What may have caused a mismatch. */
  readonly hint: string | null;
  /** The model draws it at random. Another model need not match it; expected values cannot, and so fail. */
  readonly random: boolean;
  /** It matches, but a feature's error is large against that feature's own spread. */
  readonly warning: SpreadWarning | null;
}

export interface Verdict {
  readonly path: string;
  readonly passed: boolean;
  /** Why there are no numbers to trust. */
  readonly failure: string | null;
  /** Its batch is fixed, so it was loaded with `independent_rows`. */
  readonly inBlocks: boolean;
  readonly stochastic: boolean;
  readonly bfloat16: boolean;
  /** For a stochastic model, whether a load with the same seed gives the same numbers. */
  readonly seedRepeats: Finding | null;
  readonly comparisons: readonly Comparison[];
  readonly repeatable: Finding;
  readonly independentRows: Finding;
}

interface Reference {
  readonly bfloat16: boolean;
  readonly against: string | null;
  readonly outputs: readonly (Values | undefined)[];
}

const NOT_RUN: Finding = { holds: null, detail: 'the model gave no numbers' };

function whichChanged(first: readonly Values[], second: Outcome): boolean[] {
  return first.map((output, o) => typeof second !== 'string' && !bytesOf(output).equals(bytesOf(second[o])));
}

function judgeSeed({ settings: { seed } }: Load, first: readonly Values[], reloaded: Outcome): Finding {
  if (seed === undefined) return { holds: false, detail: 'its runtime cannot be seeded; a plan can' };
  if (typeof reloaded === 'string') return { holds: null, detail: reloaded };
  const holds = !whichChanged(first, reloaded).includes(true);
  return { holds, detail: `a second load with seed=${seed} gave ${holds ? 'the same' : 'other'} bits` };
}

function judgeRepeat(
  names: readonly string[],
  first: readonly Values[],
  second: Outcome,
  { stochastic, stateful }: Subject,
): Finding {
  if (typeof second === 'string') return { holds: false, detail: `a second call failed: ${second}` };
  const changed = whichChanged(first, second).indexOf(true);
  if (changed < 0) return { holds: true, detail: 'a second call gave the same bits' };
  const cause = stateful ? 'keeps state' : stochastic ? 'is stochastic' : 'has state, or is random';
  return { holds: false, detail: `a second call changed '${names[changed]}': the model ${cause}` };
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

async function compareWith(
  { signature, inputs, tolerance }: Experiment,
  outputs: readonly Values[],
  { against, outputs: wanted }: Reference,
  isRandom: readonly boolean[],
  runAnew: (inputSets: readonly (readonly Values[])[]) => Promise<Outcome[]>,
): Promise<Comparison[]> {
  const names = signature.outputs.map(({ name }) => name);
  let tried: { hint: string; outcome: Outcome }[] | undefined;
  const hintFromInputs = async (o: number, values: Values): Promise<string | undefined> => {
    if (!tried) {
      const mistakes = likelyMistakes(
        signature.inputs.map(({ name }) => name),
        inputs,
      );
      const outcomes = mistakes.length ? await runAnew(mistakes.map((mistake) => mistake.inputs)) : [];
      tried = mistakes.map(({ hint }, i) => ({ hint, outcome: outcomes[i] }));
    }
    return tried.find(({ outcome }) => typeof outcome !== 'string' && compare(outcome[o], values, tolerance).matches)
      ?.hint;
  };
  const comparisonOf = async (o: number, values: Values): Promise<Comparison> => {
    const difference = compare(outputs[o], values, tolerance);
    const alike = sameShape(outputs[o].shape, values.shape) && partsOf(outputs[o]) === partsOf(values);
    const plain = { output: names[o], against, ...difference, hint: null, random: alike && isRandom[o], warning: null };
    if (plain.random) return plain;
    if (difference.matches)
      return {
        ...plain,
        warning: worstAgainstSpread(outputs[o], values, tolerance, signature.outputs[o].batchAxis ?? 0),
      };
    const described = ({ dtype, shape }: Values): string => `${dtype} ${formatShape(shape)}`;
    const hints = [
      alike ? undefined : `it is ${described(outputs[o])}, and ${described(values)} was expected`,
      hintFromOutputs(names, outputs, o, values, tolerance) ?? (alike ? await hintFromInputs(o, values) : undefined),
    ];
    return { ...plain, hint: hints.filter(Boolean).join('; ') || null };
  };
  const comparisons: Comparison[] = [];
  for (const [o, values] of wanted.entries()) if (values) comparisons.push(await comparisonOf(o, values));
  return comparisons;
}

/** The first way of loading under which the model runs, or else the plainest, with what the calls gave. */
async function firstThatRuns(
  caller: Caller,
  loads: readonly Load[],
  calls: readonly Call[],
): Promise<[Load, Outcome[]]> {
  let failure: [Load, Outcome[]] | undefined;
  for (const load of loads) {
    const outcomes = await caller(load, calls);
    if (typeof outcomes[0] !== 'string') return [load, outcomes];
    if (!load.inBlocks) failure = [load, outcomes];
  }
  return failure as [Load, Outcome[]];
}

function waysToLoad({ loads, settings }: Subject, mayUseBlocks: boolean): Load[] {
  const choices = settings.seed === undefined ? [settings] : [settings, { ...settings, seed: undefined }];
  return (mayUseBlocks ? [false, true] : [false]).flatMap((inBlocks) =>
    choices.map((chosen) => ({ loads, settings: chosen, inBlocks })),
  );
}

async function verifyModel(
  experiment: Experiment,
  subject: Subject,
  references: readonly Reference[],
  mayUseBlocks: boolean,
): Promise<{ verdict: Verdict; outputs?: readonly Values[] }> {
  const { signature, caller, inputs, tolerance } = experiment;
  const { path, stochastic, stateful, bfloat16 } = subject;
  const names = signature.outputs.map(({ name }) => name);
  // Each probe must find the state that the first call found.
  const probes = rowProbes(signature, inputs).map((probe) => ({ ...probe, reload: stateful }));
  const calls = [{ inputs }, { inputs }, ...probes, ...(stochastic ? [{ inputs, reload: true }] : [])];
  const [load, [outputs, again, ...later]] = await firstThatRuns(caller, waysToLoad(subject, mayUseBlocks), calls);
  const about = { path, inBlocks: load.inBlocks, stochastic, bfloat16 };
  if (typeof outputs === 'string') {
    const nothing = { seedRepeats: null, comparisons: [], repeatable: NOT_RUN, independentRows: NOT_RUN };
    return { verdict: { ...about, passed: false, failure: outputs, ...nothing } };
  }

  const runAnew = (sets: readonly (readonly Values[])[]): Promise<Outcome[]> =>
    caller(
      load,
      sets.map((set) => ({ inputs: set, reload: true })),
    );
  const isRandom = whichChanged(outputs, again).map((changed) => changed && stochastic);
  const loosely = { ...experiment, tolerance: experiment.bfloat16Tolerance };
  const comparisons: Comparison[] = [];
  for (const reference of references) {
    const own = bfloat16 || reference.bfloat16 ? loosely : experiment;
    comparisons.push(...(await compareWith(own, outputs, reference, isRandom, runAnew)));
  }
  const seedRepeats = stochastic ? judgeSeed(load, outputs, later[probes.length]) : null;
  const failure = findNaN(names, outputs);
  const repeatable = judgeRepeat(names, outputs, again, subject);
  const independentRows: Finding =
    failure || !(repeatable.holds || (stateful && !stochastic))
      ? { holds: null, detail: failure ? 'there is a NaN' : 'calls do not repeat' }
      : judgeRows(signature.outputs, outputs, probes, later.slice(0, probes.length), tolerance);
  const passed =
    !failure && comparisons.every(({ matches, random, against }) => matches || (random && against !== null));
  return { verdict: { ...about, passed, failure, seedRepeats, comparisons, repeatable, independentRows }, outputs };
}

/** Each model is compared with the expected values, and each after the first with the first. */
export async function verifyModels(experiment: Experiment, [first, ...others]: readonly Subject[]): Promise<Verdict[]> {
  const expected: Reference = { against: null, bfloat16: false, outputs: experiment.expected };
  const { verdict, outputs } = await verifyModel(experiment, first, [expected], false);
  const references = outputs ? [expected, { against: first.path, bfloat16: first.bfloat16, outputs }] : [expected];
  const mayUseBlocks = verdict.independentRows.holds === true;
  const verdicts = [verdict];
  for (const other of others) {
    const own = other.isFirstPlan ? [expected] : references;
    verdicts.push((await verifyModel(experiment, other, own, mayUseBlocks)).verdict);
  }
  return verdicts;
}
