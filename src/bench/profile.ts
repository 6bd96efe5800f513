// Where a model's time goes on the native engine. It needs no runtime, so it runs in this process.

import { openModel } from '../ffi/model.js';
import { shim } from '../ffi/session.js';
import { identifyModel } from '../models/identify.js';
import { temporaryPlan } from '../models/loadable.js';
import { readSignature } from '../models/signature.js';
import type { Values } from '../npy/values.js';
import { withFiles } from '../verify/inputs.js';
import { unbounded } from '../verify/unbounded.js';
import { type BenchOptions, inputsByBatch } from './models.js';
import { median } from './race.js';

const TIMED_MILLISECONDS = 500;
const ROUND_MILLISECONDS = 0.5;

interface StepTime {
  /** Its place in the plan, as `inspect` numbers it. */
  readonly step: number;
  /** The model's own name for the layer. */
  readonly layer: string;
  /** Its kind, and its extents in one block of rows. */
  readonly work: string;
  readonly microseconds: number;
  /** Its multiply-adds, as a share of the most that the core can do in that time; null if it has none. */
  readonly ofPeak: number | null;
}

export interface Profile {
  readonly model: string;
  readonly batch: number;
  readonly steps: readonly StepTime[];
}

/** A tbn_step_time. */
type StepTotals = Record<'label' | 'description', string> & Record<'seconds' | 'multiplyAdds' | 'peak', number>;

type ProfileOptions = Pick<BenchOptions, 'selection' | 'files' | 'batches' | 'seed'>;

function timeSteps(plan: string, { selection, seed }: ProfileOptions, inputs: readonly Values[]): StepTime[] {
  const handle = new BigUint64Array(1);
  const model = openModel(plan, { ...selection, seed }, handle);
  try {
    const given = Object.fromEntries(model.inputs.map(({ name }, i) => [name, inputs[i]]));
    const results = Object.entries(model.run(given)).map(([name, tensor]) => [name, tensor.intoArray()]);
    const outputs = Object.fromEntries(results);
    const readTotals = shim().list<StepTotals>('tb_internal_start_profile', handle);
    // A median over short rounds leaves out the time that other programs took.
    const rounds = [{ calls: 0, totals: readTotals() }];
    for (const end = performance.now() + TIMED_MILLISECONDS; performance.now() < end; ) {
      let calls = 0;
      for (const until = performance.now() + ROUND_MILLISECONDS; !calls || performance.now() < until; calls++)
        model.predict(given, outputs);
      rounds.push({ calls, totals: readTotals() });
    }
    const perCall = (step: number, total: 'seconds' | 'multiplyAdds'): number =>
      median(
        rounds.slice(1).map(({ calls, totals }, at) => (totals[step][total] - rounds[at].totals[step][total]) / calls),
      );
    const times = readTotals().map(({ label, description, peak }, step) => {
      const [seconds, multiplyAdds] = [Math.max(perCall(step, 'seconds'), 0), perCall(step, 'multiplyAdds')];
      const ofPeak = multiplyAdds > 0 && seconds > 0 ? multiplyAdds / seconds / peak : null;
      return { step, layer: label, work: description, microseconds: 1e6 * seconds, ofPeak };
    });
    return times.filter(({ work }) => work);
  } finally {
    model.close();
  }
}

export async function profileModel(model: string, options: ProfileOptions): Promise<Profile[]> {
  const { selection, files } = options;
  const plan =
    identifyModel(model).format === 'plan'
      ? { file: { path: model }, options: selection }
      : await withFiles(model, selection, files, temporaryPlan);
  const signature = await readSignature(plan.file.path, plan.options);
  const loads = unbounded(plan.file.path, files.length ? {} : signature);
  return [...inputsByBatch(signature, options)].map(([batch, values]) => ({
    model,
    batch,
    steps: timeSteps(loads, { ...options, selection: plan.options }, values),
  }));
}
