// What the Fortran caller loads for each of the user's models.
import { readFileSync } from 'node:fs';
import { describePlan } from '../compiler/emit/report/describe.js';
import { decodePlan } from '../compiler/emit/tbm/decode.js';
import { TensorbridgeError } from '../errors.js';
import { identifyModel } from '../ffi/identify.js';
import type { LoadOptions } from '../ffi/model.js';
import { describeModel, type KnownModel, type ModelDescription } from '../isolated/models.js';
import type { LoadSettings } from './load-settings.js';

export interface Subject {
  /** As the user gave it. */
  readonly path: string;
  /** That file, or a plan or SavedModel that was made from it. */
  readonly loads: string;
  readonly isPlan: boolean;
  readonly stochastic: boolean;
  /** Its products are rounded to bfloat16. */
  readonly bfloat16: boolean;
  readonly settings: LoadSettings;
}

type Found = Omit<Subject, 'settings'>;

function found(path: string, { loaded: { file }, stochastic }: ModelDescription): Found {
  const isPlan = file.format === 'plan';
  const bfloat16 = isPlan && describePlan(decodePlan(readFileSync(file.path))).bfloat16;
  return { path, loads: file.path, isPlan, stochastic, bfloat16 };
}

async function findOther(path: string, first: KnownModel, options: LoadOptions): Promise<Found> {
  const { format } = identifyModel(path);
  const own = format === 'plan' ? {} : format === 'torchscript' ? { ...options, inputs: first.inputs } : options;
  try {
    return found(path, await describeModel(path, own));
  } catch (error) {
    if (!(error instanceof TensorbridgeError) || format === 'keras' || format === 'exported-program') throw error;
    // The caller will say why, as a simulation would.
    return { path, loads: path, isPlan: format === 'plan', stochastic: false, bfloat16: false };
  }
}

/** A device is for the plans, and operators are for the rest. Where there are none such, `load` refuses the option. */
export async function subjectsFor(
  [firstPath, ...others]: readonly string[],
  first: KnownModel,
  { device, seed, ...options }: LoadOptions,
): Promise<Subject[]> {
  const all = [found(firstPath, first)];
  for (const path of others) all.push(await findOther(path, first, options));
  const isMixed = new Set(all.map(({ isPlan }) => isPlan)).size > 1;
  return all.map((subject) => ({
    ...subject,
    settings: {
      seed: subject.stochastic ? seed : undefined,
      device: subject.isPlan || !isMixed ? device : undefined,
      operators: !subject.isPlan || !isMixed ? options.operators : undefined,
    },
  }));
}
