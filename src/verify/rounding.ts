// What `compile --precision bfloat16` costs in accuracy.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, TensorbridgeError } from '../errors.js';
import { folderUntilExit } from '../files.js';
import { temporaryPlan } from '../isolated/loadable.js';
import { readSignature, runModel } from '../isolated/models.js';
import { encodeNpy } from '../npy/encode.js';
import { readNpy } from '../npy/read.js';
import { printable } from '../signature/text.js';
import type { ModelSelection } from '../signature/types.js';
import { compare } from './compare.js';
import { seededInputs } from './inputs.js';

const [SEED, BATCH] = [1, 16];

async function errorsOf(plan: string, exactPlan: string): Promise<string[]> {
  const folder = folderUntilExit('rounding');
  const stored = (name: string, bytes: Uint8Array): string => {
    writeFileSync(join(folder, name), bytes);
    return join(folder, name);
  };
  const { inputs } = await readSignature(plan, {});
  const files = seededInputs(inputs, SEED, BATCH).map((values, at) => ({
    name: inputs[at].name,
    path: stored(`${at}.npy`, encodeNpy(values)),
  }));
  const [rounded, exact] = [
    await runModel(plan, { seed: SEED }, files),
    await runModel(exactPlan, { seed: SEED }, files),
  ];
  return rounded.outputs.map(({ name }, at) => {
    const [got, expected] = [rounded, exact].map(({ outputs }) => readNpy(stored('output.npy', outputs[at].npy)));
    return `  '${printable(name)}' ${compare(got, expected, 0).error.toExponential(1)}`;
  });
}

/** The plan's error against a float32 plan of the model, for each output. */
export async function roundingReport(plan: string, model: string, selection: ModelSelection): Promise<string> {
  try {
    const lines = await errorsOf(plan, (await temporaryPlan(model, selection)).file.path);
    const heading = "Error against float32 on made-up inputs, relative to each output's largest value:";
    return [heading, ...lines, 'For your own inputs, give `tensorbridge verify` the model, this plan and --in.'].join(
      '\n',
    );
  } catch (error) {
    if (!(error instanceof TensorbridgeError)) throw error;
    return `Its error against float32 could not be measured on made-up inputs: ${messageOf(error)}`;
  }
}
