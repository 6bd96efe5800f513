// Checks a new plan against the framework's own numbers, and makes the example that it keeps.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Statements } from '../compiler/emit/tbm/about.js';
import { naming, TensorbridgeError } from '../errors.js';
import { openModel } from '../ffi/model.js';
import { library, shim } from '../ffi/session.js';
import { folderUntilExit } from '../files.js';
import type { NamedFile } from '../npy/named-files.js';
import { bytesOf, takeRows, type Values } from '../npy/values.js';
import { batchAxisOf } from '../signature/batch.js';
import { formatShape, quoted } from '../signature/text.js';
import type { Signature } from '../signature/types.js';
import { compare, defaultTolerance, findTransposition, scaleOf } from '../verify/compare.js';
import { expectedOutputs, givenInputs } from '../verify/inputs.js';

const KEPT_ROWS = 4;
/** Every load runs the example, so it must stay small. */
const MOST_BYTES = 64 << 20;
/** The kept rows may be far smaller than the rest, whose size sets the rounding. */
const MOST_WIDENING = 100;

export interface ExampleOrder {
  readonly signature: Signature;
  readonly files: readonly NamedFile[];
  /** The one that the user gave, if any, and the one that the plan's own arithmetic needs. */
  readonly tolerance?: number;
  readonly rounding: number;
}

type Run = (inputs: readonly Values[], seed?: number) => Values[];

/** Each run is the first call after a load, as the self-check is. */
function runner(plan: Uint8Array): Run {
  const path = join(folderUntilExit('example'), 'plan.tbm');
  writeFileSync(path, plan);
  shim(library().coreFolder);
  return (inputs, seed = 0) => {
    const model = openModel(path, { seed });
    try {
      const results = model.run(Object.fromEntries(model.inputs.map(({ name }, i) => [name, inputs[i]])));
      return model.outputs.map(({ name, dtype }) => ({ ...results[name].intoArray(), dtype }));
    } finally {
      model.close();
    }
  };
}

function mismatch(got: Values, wanted: Values, tolerance: number, isRandom: () => boolean): string | undefined {
  const { matches, error, worst } = compare(got, wanted, tolerance);
  if (matches) return undefined;
  const hint = findTransposition(got, wanted, tolerance);
  const shapes = `has shape ${formatShape(got.shape)}, and the example has ${formatShape(wanted.shape)}`;
  if (!worst) return `${shapes}${hint ? `: ${hint}` : ''}.`;
  if (isRandom()) return 'is drawn at random, so it cannot be compared. Leave it out of the example.';
  return (
    `differs from the example: at ${formatShape(worst.index)} it is ${worst.got}, for ${worst.expected}. ` +
    (hint
      ? `It seems that ${hint}.`
      : `That is ${error.toExponential(1)} of its largest value. Check that the example is from this very model, ` +
        `in evaluation mode. If rounding explains it, raise --tolerance from ${tolerance}.`)
  );
}

/** The first rows and their outputs, or all if the model takes no fewer. */
function fewRows(signature: Signature, inputs: readonly Values[], whole: readonly Values[], run: Run): Values[] {
  const axes = signature.inputs.map((spec) => batchAxisOf(signature, spec));
  const count = whole[0].shape[batchAxisOf(signature, signature.outputs[0]) ?? 0];
  const few = inputs.map((input, i) => {
    const axis = axes[i];
    const isCut =
      axis !== undefined && typeof signature.inputs[i].shape[axis] !== 'number' && input.shape[axis] > KEPT_ROWS;
    return isCut && (count ?? input.shape[axis]) === input.shape[axis]
      ? takeRows(input, [...Array(KEPT_ROWS).keys()], axis)
      : input;
  });
  try {
    const outputs = run(few);
    if (outputs.every(({ data }) => data.every((value) => !Number.isNaN(value)))) return [...few, ...outputs];
  } catch (error) {
    if (!(error instanceof TensorbridgeError)) throw error;
  }
  return [...inputs, ...whole];
}

/** The plan keeps its own outputs, so that the whole tolerance is left for another machine. */
export function exampleFor(plan: Uint8Array, order: ExampleOrder, note: (text: string) => void): Statements {
  const { signature, files, rounding } = order;
  const [inputs, expected] = [givenInputs(signature.inputs, files), expectedOutputs(signature, files, true)];
  const tolerance = order.tolerance ?? Math.max(rounding, defaultTolerance(expected));
  const run = runner(plan);
  const outputs = naming('the plan fails on the example', () => run(inputs));
  for (const [o, got] of outputs.entries()) {
    const wanted = expected[o];
    const isRandom = () => !bytesOf(got).equals(bytesOf(run(inputs, 1)[o]));
    const nan =
      got.data.some((value) => Number.isNaN(value)) &&
      'is NaN for the example. Give inputs that the model is meant for.';
    const fault = nan || (wanted && mismatch(got, wanted, tolerance, isRandom));
    if (fault)
      throw new TensorbridgeError(`no plan was written, as its output ${quoted(signature.outputs[o].name)} ${fault}`);
  }
  const kept = fewRows(signature, inputs, outputs, run);
  if (kept.reduce((total, { data }) => total + data.byteLength, 0) > MOST_BYTES)
    throw new TensorbridgeError(`the example is over the limit of ${MOST_BYTES >> 20} MiB. Give a smaller one.`);
  const unchecked = signature.outputs.filter((_, o) => !expected[o]).map(({ name }) => quoted(name));
  note(
    unchecked.length
      ? `The example has no values of ${unchecked.join(', ')} to compare with.`
      : 'It matches the example.',
  );
  const tolerances = outputs.map((whole, o): [number, Values] => {
    const widening = Math.min(Math.max(scaleOf(whole) / scaleOf(kept[inputs.length + o]), 1), MOST_WIDENING);
    const data = Float64Array.of(Math.max(order.tolerance ?? 0, rounding) * widening);
    return [inputs.length + o, { dtype: 'float64', shape: [], data }];
  });
  return { example: new Map(kept.entries()), tolerance: new Map(tolerances) };
}
