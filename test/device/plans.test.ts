/** Whole models on a device: released plans, random graphs, and derivatives. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeOnnx } from '../compiler/onnx-writer.js';
import { differences, readCase, typedArray } from '../compiler/plans.js';
import { randomGraph } from '../compiler/random-graphs.js';
import { runJobs } from '../engine/engine.js';
import { attemptCli, cli, compiledPlan, fixture, ROOT, scratch } from '../support/commands.js';
import { DEVICE, DEVICE_ENV } from './devices.js';
import { ROUNDS, runOnDevice } from './jobs.js';

const RELEASED = join(ROOT, 'test/released/0.1/plans');
/** PoCL compiles slowly, so one round has a plan for each of version 1's features, and more rounds have them all. */
const USUAL_PLANS = ['dynamo-unet-free', 'keras3-mlp-float64', 'tf-operators', 'tf-whole-batch'];
const ALL_PLANS = readdirSync(RELEASED).flatMap((file) => /.*(?=\.tbm$)/.exec(file) ?? []);

const arraysOf = (tensors) => Object.values(tensors).map((tensor) => ({ ...tensor, data: typedArray(tensor) }));

/** The first call's result as `differences` takes it, with the outputs numbered. */
function resultOf(answer) {
  const { error, outputs = [] } = answer.calls?.[0] ?? answer;
  return { error, outputs: outputs.map(({ data, ...rest }) => ({ ...rest, values: Array.from(data, Number) })) };
}

function differencesFromCpu(jobs, tolerance) {
  const references = runJobs(jobs).map(resultOf);
  expect(references.flatMap(({ error }) => error ?? [])).toEqual([]);
  return runOnDevice(jobs).flatMap((answer, at) =>
    differences(resultOf(answer), references[at].outputs, tolerance).map((words) => `job ${at}: ${words}`),
  );
}

test.each(ROUNDS > 1 ? ALL_PLANS : USUAL_PLANS)("the released plan %s gives its framework's numbers", (name) => {
  const { inputs, outputs } = JSON.parse(readFileSync(join(RELEASED, `${name}.json`), 'utf8'));
  const path = join(RELEASED, `${name}.tbm`);
  const ports = JSON.parse(cli(['inspect', path, '--json']));
  const inOrder = (tensors, specs) => specs.map((spec) => tensors[spec.name]);
  const job = { plan: readFileSync(path), calls: [{ inputs: arraysOf(inOrder(inputs, ports.inputs)) }] };
  expect(differences(resultOf(runOnDevice([job])[0]), inOrder(outputs, ports.outputs))).toEqual([]);
});

test("random graphs give the CPU's numbers", { timeout: 240_000 * ROUNDS }, () => {
  const jobs = Array.from({ length: 3 * ROUNDS }, (_, seed) => {
    const { graph, inputs } = randomGraph(seed);
    return { plan: readFileSync(compiledPlan(writeOnnx(graph))), calls: [{ inputs: arraysOf(inputs) }] };
  });
  expect(differencesFromCpu(jobs, 2e-4)).toEqual([]);
});

test.each(['keras3-mlp', ...(ROUNDS > 1 ? ['keras3-recurrent', 'torch13-unet', 'torch20-attention'] : [])])(
  "the tangent, adjoint and Jacobian of %s are the CPU's",
  (name) => {
    const { path, inputs, outputs } = readCase(name);
    const file = join(scratch(), 'model.tbm');
    cli(['compile', path, '--derivatives', '-o', file]);
    const [plan, x, y] = [readFileSync(file), arraysOf(inputs), arraysOf(outputs)];
    const jobs = Object.entries({ tangent: x, adjoint: y, jacobian: [] }).map(([entry, seeds]) => ({
      plan,
      entry,
      calls: [{ inputs: [...x, ...seeds] }],
    }));
    expect(differencesFromCpu(jobs, 1e-4)).toEqual([]);
  },
);

test('verify runs a plan on the device, and refuses a device for any other model', () => {
  const onnx = fixture('twin/model.onnx');
  const verify = (...models) => attemptCli(['verify', ...models, '--device', DEVICE], { env: DEVICE_ENV });
  expect(verify(compiledPlan(onnx), onnx)).toMatchObject({ status: 0 });
  expect(verify(onnx).stdout).toMatch(/'device' does not apply.*tensorbridge compile/);
});
