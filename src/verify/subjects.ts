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
import { unbounded } from './unbounded.js';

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

function found(path: string, model: Partial<LoadedModel>, first: LoadedModel, isMadeUp: boolean): Found {
  const { loaded, plan, stochastic = false, stateful = false } = model;
  const bfloat16 = Boolean(plan && describePlan(plan).bfloat16);
  const isFirstPlan = Boolean(plan && first.plan && isSamePlan(plan, first.plan));
  const loads = unbounded(loaded?.file.path ?? path, isMadeUp ? model : {});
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

async function findOther(path: string, first: LoadedModel, options: ModelOptions): Promise<Partial<LoadedModel>> {
  const { format } = identifyModel(path);
  const own = format === 'plan' ? {} : format === 'torchscript' ? { ...options, inputs: first.inputs } : options;
  try {
    return await loadSignature(path, own);
  } catch (error) {
    if (!(error instanceof TensorbridgeError) || format === 'keras' || isOnlyCompiled({ format, path })) throw error;
    return {}; // the caller will say why, as a simulation would
  }
}

/** A device is for the plans, and operators are for the rest. Where there are none such, `load` refuses the option. */
export async function subjectsFor(
  [firstPath, ...others]: readonly string[],
  first: LoadedModel,
  { device, seed, ...options }: ModelOptions,
  isMadeUp: boolean,
): Promise<Subject[]> {
  const all = [found(firstPath, first, first, isMadeUp)];
  for (const path of others) all.push(found(path, await findOther(path, first, options), first, isMadeUp));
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
