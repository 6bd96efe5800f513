// What `compile --precision bfloat16` costs in accuracy.
import { messageOf, TensorbridgeError } from '../errors.js';
import { type ModelOptions, runModel, temporaryPlan } from '../models/loadable.js';
import { readSignature } from '../models/signature.js';
import { printable } from '../signature/text.js';
import { compare } from './compare.js';
import { seededFor } from './inputs.js';

const [SEED, BATCH] = [1, 16];

/** The plan's error against a float32 plan of the model, for each output. */
export async function roundingReport(model: string, selection: ModelOptions): Promise<string> {
  try {
    // Without the bounds that the user's plan may have, which made-up inputs would break.
    const plan = (await temporaryPlan(model, selection, { precision: 'bfloat16' })).file.path;
    const exactPlan = (await temporaryPlan(model, selection)).file.path;
    const signature = await readSignature(exactPlan, {});
    const files = seededFor(signature, SEED, BATCH).map((values, at) => ({
      ...signature.inputs[at],
      path: '',
      values,
    }));
    const [rounded, exact] = await Promise.all([plan, exactPlan].map((path) => runModel(path, { seed: SEED }, files)));
    return [
      "Error against float32 on made-up inputs, relative to each output's largest value:",
      ...rounded.outputs.map(
        (got, at) => `  '${printable(got.name)}' ${compare(got, exact.outputs[at], 0).error.toExponential(1)}`,
      ),
      'For your own inputs, give `tensorbridge verify` the model, this plan and --in.',
    ].join('\n');
  } catch (error) {
    if (!(error instanceof TensorbridgeError)) throw error;
    return `Its error against float32 could not be measured on made-up inputs: ${messageOf(error)}`;
  }
}
