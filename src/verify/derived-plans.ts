// Finds the plans whose derivatives `verify` tests, and builds a Fortran caller for each.
import { differentiatedInputs } from '../compiler/emit/report/describe.js';
import { inTemporaryFolder } from '../files.js';
import { assignArguments } from '../fortran/arguments.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { identifyModel } from '../models/identify.js';
import { type ModelOptions, temporaryPlan } from '../models/loadable.js';
import { readSignature } from '../models/signature.js';
import { convertForModel } from '../npy/convert.js';
import { buildCaller } from './caller.js';
import { type DerivativeTests, testDerivatives } from './derivatives.js';
import type { Subject } from './subjects.js';
import type { Values } from './values.js';

interface DerivativeOrder {
  /** The first model's module, and the inputs in its order. */
  readonly spec: ModuleSpec;
  readonly inputs: readonly Values[];
  readonly options: ModelOptions;
  readonly wrt?: readonly string[];
  readonly seed: number;
  readonly compiler: string;
}

/** The user's own plan as it is, or else one in float64, where the tests are sharp. */
async function planFor({ path }: Subject, { options, wrt }: DerivativeOrder): Promise<string> {
  if (identifyModel(path).format === 'plan') return path;
  return (await temporaryPlan(path, options, { derivatives: true, wrt, precision: 'float64' })).file.path;
}

function obstacleIn({ stochastic, bfloat16 }: Subject): string | undefined {
  if (stochastic) return 'the model is stochastic, so no two calls compute the same function.';
  return bfloat16
    ? 'bfloat16 is too coarse for these tests. Run them on the model, or on a plan in another precision.'
    : undefined;
}

async function testPlan(subject: Subject, order: DerivativeOrder): Promise<DerivativeTests> {
  const plan = await planFor(subject, order);
  const { spec: first, options, seed, compiler } = order;
  const signature = await readSignature(plan, { outputs: options.outputs });
  const wrt = order.wrt ?? (signature.plan && differentiatedInputs(signature.plan));
  const inputs = signature.inputs.map((input) => {
    const place = first.inputs.findIndex(({ name }) => name === input.name);
    return convertForModel(order.inputs[Math.max(0, place)], input, input.name);
  });
  const spec: ModuleSpec = {
    name: first.name,
    axes: first.axes,
    ...assignArguments(signature),
    derivatives: true,
    wrt,
  };
  const load = { loads: plan, settings: { device: options.device }, inBlocks: false };
  return inTemporaryFolder('verify', (folder) => {
    const caller = buildCaller(spec, compiler, folder);
    const obstacle = obstacleIn(subject);
    return testDerivatives(spec, inputs, seed, async (points) =>
      obstacle
        ? [obstacle]
        : caller(
            load,
            points.map((point) => ({ inputs: point, reload: signature.stateful })),
          ),
    );
  });
}

/** For each model, its tests or null. They are of the plans among the models or, if there is none, of the first. */
export async function derivativeTestsFor(
  subjects: readonly Subject[],
  order: DerivativeOrder,
): Promise<(DerivativeTests | null)[]> {
  const plans = subjects.filter(({ path }) => identifyModel(path).format === 'plan');
  const tests: (DerivativeTests | null)[] = [];
  for (const subject of subjects) {
    const isTested = plans.length ? plans.includes(subject) : subject === subjects[0];
    tests.push(isTested ? await testPlan(subject, order) : null);
  }
  return tests;
}
