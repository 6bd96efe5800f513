import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { writeFileAtomically } from '../../src/files.js';
import { loadModel } from '../../src/index.js';
import { compileModel } from '../../src/models/open.js';
import { namedWeights } from '../../src/npy/weights.js';
import { attemptCli, cli, compiledPlan, fixture, PYTHON, scratch, succeed } from '../support/commands.js';

const folder = scratch();
const at = (name) => join(folder, name);
const python = (...args) =>
  JSON.parse(succeed(PYTHON, [join(import.meta.dirname, 'reference.py'), ...args], { cwd: folder }).stdout);
const OPTIONS = {
  sgd: { momentum: 0.9, weightDecay: 0.01 },
  adam: { beta1: 0.8, beta2: 0.99, epsilon: 1e-6, weightDecay: 0.01 },
  adamw: {},
};
const NETS = [
  ['dense', Float32Array, 1e-4],
  ['convolutional', Float64Array, 1e-10],
  ['recurrent', Float64Array, 1e-10],
];

let reference = {};
async function compile(net, out, options = {}) {
  writeFileAtomically(
    at(out),
    await compileModel('exported-program', at(`${net}.pt2`), {}, { trainable: true, ...options }),
  );
}
beforeAll(async () => {
  reference = python();
  for (const [net] of NETS) await compile(net, `${net}.tbm`);
});

/** The reference's rows, `times` over. */
function dataOf(net, Type, times = 1) {
  const array = ({ shape: [rows, ...row], values }) => ({
    shape: [rows * times, ...row],
    data: Type.from(Array(times).fill(values).flat()),
  });
  const { x, targets } = reference[net];
  return [{ x: array(x) }, Object.fromEntries(targets.map((target, i) => [`output_${i}`, array(target)]))];
}

function takeSteps(model, optimizer, data, steps) {
  return steps.map((step) => {
    model.setOptimizer(optimizer, { rate: step < 3 ? 0.02 : 0.01, ...OPTIONS[optimizer] });
    return model.train(...data);
  });
}

function finish(model, name) {
  model.save(at(name));
  model.close();
  return readFileSync(at(name));
}

const largestError = (got, expected) => Math.max(...expected.map((value, i) => Math.abs(value - got[i])));
const ALL_STEPS = [0, 1, 2, 3, 4, 5];

describe.each(NETS)('a %s net', (net, Type, tolerance) => {
  test.each(Object.keys(OPTIONS))("follows PyTorch's steps with %s", (optimizer) => {
    const { losses, weights } = reference[net].runs[optimizer];
    const model = loadModel(at(`${net}.tbm`));
    expect(largestError(takeSteps(model, optimizer, dataOf(net, Type), ALL_STEPS), losses)).toBeLessThan(tolerance);
    const tuned = namedWeights(finish(model, 'tuned.tbm'));
    expect([...tuned.keys()].sort()).toEqual(Object.keys(weights).sort());
    for (const [name, { shape, data }] of tuned) {
      expect(shape, name).toEqual(weights[name].shape);
      expect(largestError(data, weights[name].values), name).toBeLessThan(tolerance);
    }
  });

  test('continues bit for bit after a restart', () => {
    const [data, whole, first] = [dataOf(net, Type), loadModel(at(`${net}.tbm`)), loadModel(at(`${net}.tbm`))];
    takeSteps(whole, 'adam', data, ALL_STEPS);
    takeSteps(first, 'adam', data, [0, 1, 2, 3]);
    finish(first, 'half.tbm');
    const second = loadModel(at('half.tbm'));
    for (const _ of [4, 5]) second.train(...data);
    expect(finish(second, 'restarted.tbm').equals(finish(whole, 'whole.tbm'))).toBe(true);
  });

  test('takes the mean over many blocks, with the same bits on any threads', () => {
    const data = dataOf(net, Type, net === 'dense' ? 6000 : 500);
    const [one, three] = [1, 3].map((threads) => {
      const model = loadModel(at(`${net}.tbm`), { threads });
      const losses = takeSteps(model, 'sgd', data, [0, 1]);
      expect(largestError(losses, reference[net].runs.sgd.losses.slice(0, 2))).toBeLessThan(tolerance);
      return finish(model, 'large.tbm');
    });
    expect(one.equals(three)).toBe(true);
  });
});

test("weights and clipping follow PyTorch's, across a restart, and an output that is left out does not count", () => {
  const [inputs, targets] = dataOf('dense', Float32Array);
  const output_0 = { shape: [3], data: Float64Array.of(100, 0, 0.5) };
  targets.output_0.data[1] = NaN;
  const ways = [
    [{}, targets, { output_0, output_1: 30 }],
    [{ outputs: ['output_0'] }, { output_0: targets.output_0 }, { output_0 }],
  ];
  for (const [way, [options, given, weights]] of ways.entries()) {
    let model = loadModel(at('dense.tbm'), options);
    model.setOptimizer('sgd', { rate: 0.1, clip: 1.5 });
    const losses = ALL_STEPS.map(() => {
      const loss = model.train(inputs, given, { weights });
      finish(model, 'weighted.tbm');
      model = loadModel(at('weighted.tbm'), options);
      return loss;
    });
    expect(largestError(losses, reference.dense.runs.weighted[way])).toBeLessThan(1e-3);
    expect(model.describe()).toContain('training steps: 6\n');
    model.close();
  }
});

test.each([
  ['weights', 'sgd', { rate: 1e38 }, 1e6],
  ['running squares', 'adam', {}, 1e25],
])('a step that would overflow the %s is refused, and leaves no trace', (_, optimizer, options, adjoint) => {
  const data = dataOf('dense', Float32Array);
  const output_1 = { ...data[1].output_1, data: data[1].output_1.data.map(() => adjoint) };
  const model = loadModel(at('dense.tbm'));
  takeSteps(model, optimizer, data, [0]);
  model.setOptimizer(optimizer, options);
  model.save(at('before.tbm'));
  model.backward(data[0], { output_1 });
  const gradient = model.gradient();
  for (const step of [() => model.update(), () => model.train(...data)]) {
    expect(step).toThrow(/not finite, so the weights are as they were/);
    expect(model.gradient()).toEqual(gradient);
  }
  expect(finish(model, 'after.tbm').equals(readFileSync(at('before.tbm')))).toBe(true);
});

test('memory does not grow with the batch', () => {
  const [small, large] = [6000, 30000].map((times) => {
    const model = loadModel(at('dense.tbm'));
    takeSteps(model, 'adam', dataOf('dense', Float32Array, times), [0]);
    const { arenaBytes } = model.stats();
    model.close();
    return arenaBytes;
  });
  expect(large).toBe(small);
});

test('frozen weights and buffers stay as they were, even under weight decay', async () => {
  await compile('dense', 'frozen.tbm', { freeze: ['again.*'] });
  const model = loadModel(at('frozen.tbm'));
  takeSteps(model, 'adamw', dataOf('dense', Float32Array), [0]);
  const [before, after] = [readFileSync(at('frozen.tbm')), finish(model, 'tuned.tbm')].map(namedWeights);
  const kept = [...before].filter(([name, { data }]) => largestError(after.get(name).data, [...data]) === 0);
  expect(kept.map(([name]) => name).sort()).toEqual([
    'again.bias',
    'again.weight',
    'trunk.1.running_mean',
    'trunk.1.running_var',
  ]);
});

test('tuned weights go back to PyTorch', () => {
  const model = loadModel(at('dense.tbm'));
  takeSteps(model, 'adam', dataOf('dense', Float32Array), ALL_STEPS);
  finish(model, 'tuned.tbm');
  cli(['weights', at('tuned.tbm'), '-o', at('tuned.npz')]);
  const [{ values }] = python('dense', 'tuned.npz');
  expect(largestError(values, reference.dense.runs.adam.outputs[0].values)).toBeLessThan(1e-4);
});

test('a plan with no named weights gets the command that makes one', () => {
  const { status, stderr } = attemptCli(['weights', compiledPlan(fixture('fields/line.onnx')), '-o', at('none.npz')]);
  expect([status, stderr]).toEqual([1, expect.stringContaining('--trainable')]);
});
