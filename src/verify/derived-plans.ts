// Finds the plans whose derivatives `verify` tests, and builds a Fortran caller for each.
import { differentiatedInputs } from '../compiler/emit/report/describe.js';
import { assignArguments } from '../fortran/arguments.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { identifyModel } from '../models/identify.js';
import { type ModelOptions, temporaryPlan } from '../models/loadable.js';
import { readSignature } from '../models/signature.js';
import { convertForModel } from '../npy/convert.js';
import type { Values } from '../npy/values.js';
import { buildCaller } from './caller.js';
import { type DerivativeTests, testDerivatives } from './derivatives.js';
import type { Subject } from './subjects.js';
import { unbounded } from './unbounded.js';

interface DerivativeOrder {
  /** The first model's module, and the inputs in its order. */
  readonly spec: ModuleSpec;
  readonly inputs: readonly Values[];
  readonly options: ModelOptions;
  readonly wrt?: readonly string[];
  readonly seed: number;
  readonly compiler: string;
}

const STOCHASTIC = 'the model is stochastic, so no two calls compute the same function.';
const COARSE = 'bfloat16 is too coarse for these tests. Run them on the model, or on a plan in another precision.';

const isPlan = (path: string): boolean => identifyModel(path).format === 'plan';

async function testPlan({ path, stochastic, bfloat16 }: Subject, order: DerivativeOrder): Promise<DerivativeTests> {
  const { spec: first, options, seed, compiler } = order;
  // The user's own plan is tested as it is, and any other model in float64, where the tests are sharp.
  const features = { derivatives: true, wrt: order.wrt, precision: 'float64' } as const;
  const plan = isPlan(path) ? path : (await temporaryPlan(path, options, features)).file.path;
  const signature = await readSignature(plan, { outputs: options.outputs });
  const wrt = order.wrt ?? (signature.plan && differentiatedInputs(signature.plan));
  const inputs = signature.inputs.map((input) => {
    const place = first.inputs.findIndex(({ name }) => name === input.name);
    return convertForModel(order.inputs[Math.max(0, place)], input, input.name);
  });
  const spec: ModuleSpec = { name: 'net', axes: first.axes, ...assignArguments(signature), derivatives: true, wrt };
  if (stochastic || bfloat16)
    return testDerivatives(spec, inputs, seed, async () => [stochastic ? STOCHASTIC : COARSE]);
  const caller = buildCaller(spec, compiler);
  const load = { loads: unbounded(plan, signature), settings: { device: options.device }, inBlocks: false };
  return testDerivatives(spec, inputs, seed, (calls) => caller(load, calls));
}

/** For each model, its tests or null. They are of the plans among the models or, if there is none, of the first. */
export async function derivativeTestsFor(
  subjects: readonly Subject[],
  order: DerivativeOrder,
): Promise<(DerivativeTests | null)[]> {
  const plans = subjects.filter(({ path }) => isPlan(path));
  const tests: (DerivativeTests | null)[] = [];
  for (const subject of subjects) {
    const isTested = plans.length ? plans.includes(subject) : subject === subjects[0];
    tests.push(isTested ? await testPlan(subject, order) : null);
  }
  return tests;
}
