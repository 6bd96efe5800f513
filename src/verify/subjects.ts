// What the Fortran caller loads for each of the user's models.
import { isDeepStrictEqual } from 'node:util';
import type { LoadSettings } from '../bench/session.js';
import { describePlan } from '../compiler/emit/report/describe.js';
import { factsIn } from '../compiler/emit/tbm/about.js';
import type { Plan } from '../compiler/emit/tbm/decode.js';
import { TensorbridgeError } from '../errors.js';
import { identifyModel, isOnlyCompiled } from '../models/identify.js';
import type { ModelOptions } from '../models/loadable.js';
import { type LoadedModel, loadSignature } from '../models/signature.js';
import { portsOf } from '../models/traits.js';

export interface Subject {
  /** As the user gave it. */
  readonly path: string;
  /** That file, or a plan or SavedModel that was made from it. */
  readonly loads: string;
  readonly isPlan: boolean;
  readonly stochastic: boolean;
  readonly stateful: boolean;
  /** Its products are rounded to bfloat16. */
  readonly bfloat16: boolean;
  /** It runs as the plan that the first model runs as, so comparing the two shows nothing. */
  readonly isFirstPlan: boolean;
  readonly settings: LoadSettings;
}

type Found = Omit<Subject, 'settings'>;

function found(path: string, model: Partial<LoadedModel>, first = model): Found {
  const { loaded, plan, stochastic = false, stateful = false } = model;
  const bfloat16 = Boolean(plan && describePlan(plan).bfloat16);
  const isFirstPlan = Boolean(plan && first.plan && isSamePlan(plan, first.plan));
  const loads = loaded?.file.path ?? path;
  return { path, loads, isPlan: identifyModel(loads).format === 'plan', stochastic, stateful, bfloat16, isFirstPlan };
}

/** Whether they predict with the same steps, or were compiled from one source to one precision and never trained. */
function isSamePlan(...plans: [Plan, Plan]): boolean {
  const [one, other] = plans.map((plan) => {
    const [{ program }, about] = [plan.entries[0], factsIn(plan, 'about')];
    const hashes = [...about].filter(([key]) => key.includes('sha256'));
    const isTraced = hashes.length > 0 && !about.has('parent');
    return { program, origin: isTraced ? [hashes, portsOf(program), describePlan(plan).bfloat16] : plan };
  });
  return isDeepStrictEqual(one.program, other.program) || isDeepStrictEqual(one.origin, other.origin);
}

async function findOther(path: string, first: LoadedModel, options: ModelOptions): Promise<Found> {
  const { format } = identifyModel(path);
  const own = format === 'plan' ? {} : format === 'torchscript' ? { ...options, inputs: first.inputs } : options;
  try {
    return found(path, await loadSignature(path, own), first);
  } catch (error) {
    if (!(error instanceof TensorbridgeError) || format === 'keras' || isOnlyCompiled({ format, path })) throw error;
    return found(path, {}); // the caller will say why, as a simulation would
  }
}

/** A device is for the plans, and operators are for the rest. Where there are none such, `load` refuses the option. */
export async function subjectsFor(
  [firstPath, ...others]: readonly string[],
  first: LoadedModel,
  { device, seed, ...options }: ModelOptions,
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
