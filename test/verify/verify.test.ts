import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { encodeNpy } from '../../src/npy/encode.js';
import { readNpy } from '../../src/npy/read.js';
import { attemptCli, cli, compiledPlan, fixture, scratch, twin } from '../support/commands.js';

const verify = (...args) => attemptCli(['verify', ...args]);
const GIVEN = ['--in', twin('x.npy')];

function verdict(...args) {
  const { status, stdout, stderr } = verify(...args, '--json');
  expect(stderr).toBe('');
  return { status, ...JSON.parse(stdout) };
}

function npy(shape, values) {
  const path = join(scratch(), 'values.npy');
  writeFileSync(path, encodeNpy({ dtype: 'float32', shape, data: Float32Array.from(values) }));
  return path;
}

test("passes the same network in several formats, against Python's numbers and each other", () => {
  const models = ['model.onnx', 'saved_model', 'model.pt', 'fixed/model.onnx'].map((file) => twin(file));
  const report = verdict(...models, ...GIVEN, '--expect', twin('y.npy'));
  expect(report).toMatchObject({ status: 0, passed: true, seed: null, tolerance: 1e-4 });
  expect(report.models.map(({ comparisons }) => comparisons.map(({ against }) => against))).toEqual([
    [null],
    ...Array(3).fill([null, models[0]]),
  ]);
  expect(report.models.map((model) => [model.repeatable, model.independentRows, model.inBlocks])).toEqual([
    ...Array(3).fill([true, true, false]),
    [true, true, true],
  ]);
});

test.each([
  ['reversed', 'y(3, 8)'],
  ['same', 'y(8, 3)'],
])('names the worst element, with --axes %s', (axes, element) => {
  const y = readNpy(twin('y.npy')).data.with(7 * 6 + 2, 50);
  const { status, stdout } = verify(twin('model.onnx'), ...GIVEN, '--expect', npy([10, 6], y), '--axes', axes);
  expect(status).toBe(1);
  expect(stdout).toContain(`worst element: [7, 2], in Fortran ${element}: got`);
  expect(stdout).toMatch(/expected 50\n.*FAILED/s);
});

test('on seeded inputs, fails a model that differs and one that does not fit the module', () => {
  const report = verdict(
    ...['model.onnx', 'guarded/model.onnx', 'pair/model.onnx'].map((file) => twin(file)),
    '--seed',
    '3',
  );
  expect(report).toMatchObject({
    status: 1,
    seed: 3,
    models: [{ passed: true }, { passed: false }, { passed: false }],
  });
  expect(report.models[1].comparisons[0]).toMatchObject({ matches: false, hint: null });
  expect(report.models[2].failure).toMatch("has no input 'x'");
});

test('notices swapped outputs and transposed ones, with TorchScript described by its files', () => {
  const x = npy([2, 3], [1, 2, 3, 4, 5, 6]);
  const expected = { output_0: npy([2, 3], [2, 4, 6, 8, 10, 12]), output_1: npy([3, 2], [3, 6, 4, 7, 5, 8]) };
  const flags = Object.entries(expected).flatMap(([name, file]) => ['--expect', `${name}=${file}`]);
  const [model] = verdict(fixture('torch/structures.pt'), '--in', x, ...flags).models;
  expect(model.comparisons.map(({ hint }) => hint)).toEqual([
    "the outputs are swapped: what was expected of 'output_0' came as 'flux'",
    expect.stringMatching(/the axes are transposed.*transpose\(1, 0\)/),
  ]);
  expect(model.independentRows).toBe(false);
});

test('notices a transposed input, whether or not its shape gives it away', () => {
  const model = fixture('onnx/listed-initialiser.onnx');
  const square = verify(
    model,
    '--in',
    npy([3, 3], [1, 4, 7, 2, 5, 8, 3, 6, 9]),
    '--expect',
    npy([3, 3], [1, 4, 9, 4, 10, 18, 7, 16, 27]),
  );
  expect(square).toMatchObject({ status: 1, stdout: expect.stringMatching("axes of input 'x' are transposed") });
  const oblong = verify(model, '--in', npy([3, 2], [1, 2, 3, 4, 5, 6]));
  expect(oblong).toMatchObject({ status: 1, stderr: expect.stringMatching(/look transposed.*transpose\(1, 0\)/) });
});

test('a NaN fails, even where one is expected', () => {
  const nan = npy([1, 3], [1, Number.NaN, 1]);
  const report = verdict(fixture('onnx/passes-input.onnx'), '--in', nan, '--expect', nan);
  expect(report).toMatchObject({ status: 1, models: [{ failure: expect.stringMatching(/NaN at \[0, 1\]/) }] });
  expect(report.models[0].comparisons[0]).toMatchObject({ matches: false, error: null, worst: { got: 'NaN' } });
});

test('says that rows are not independent, or calls not repeatable, without failing', () => {
  expect(verdict(fixture('onnx/centres-rows.onnx'))).toMatchObject({
    status: 0,
    models: [{ independentRows: false }],
  });
  const { status, stdout } = verify(fixture('torch/keeps-input.pt'), '--input', 'x=float32:n,3');
  expect(status).toBe(0);
  expect(stdout).toMatch(/repeatable: no .*independent: not checked.*nothing was compared/s);
});

test('takes scalars, integers and logicals', () => {
  const model = fixture('onnx/kinds.onnx');
  expect(verdict(model, model)).toMatchObject({
    status: 0,
    tolerance: 1e-10,
    models: [{}, { independentRows: true }],
  });
});

test.each([
  [['--expect', twin('y.npy')], 2, '--expect needs the inputs'],
  [['--tolerance', 'NaN'], 2, 'Give a number'],
  [['--batch', '999999999'], 1, 'too large'],
  [['no-such.onnx'], 1, 'no-such.onnx'],
])('refuses %j', (flags, status, message) => {
  expect(verify(twin('model.onnx'), ...flags)).toMatchObject({
    status,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test("warns where an error hides behind a large mean, and not about the mean's own rounding", () => {
  const model = fixture('onnx/passes-input.onnx');
  const given = [1e5, 1, 0, 1e5 + 0.5, 2, 0, 1e5 + 1, 3, 0];
  const warningFor = (expected) => {
    const report = verdict(model, '--in', npy([3, 3], given), '--expect', npy([3, 3], expected));
    expect(report.status).toBe(0);
    return report.models[0].comparisons[0].warning;
  };
  expect(warningFor(given.with(3, 1e5 + 0.625))).toEqual({ index: [1, 0], error: 0.125, spread: 1 });
  expect(warningFor(given.with(7, 3.5))).toEqual({ index: [2, 1], error: 0.5, spread: 2.5 });
  expect(warningFor(given.with(3, 1e5 + 0.5 + 2 ** -7))).toBeNull();
});

test('a random output cannot pass as expected, though two models need not agree on it', () => {
  const [model, x] = [fixture('torch/noisy.pt'), npy([2, 3], [1, 2, 3, 4, 5, 6])];
  expect(verdict(model, '--in', x, '--expect', x)).toMatchObject({
    status: 1,
    models: [{ stochastic: true, repeatable: false, comparisons: [{ random: true }] }],
  });
  const plan = join(scratch(), 'noisy.tbm');
  cli(['compile', model, '-o', plan, '--input', 'x=float32:n,3', '--keep-dropout']);
  expect(cli(['verify', model, plan, '--in', x])).toContain('could not be checked');
});

test('refuses to compare a plan with itself', () => {
  const [model, plan] = [twin('model.onnx'), compiledPlan(twin('model.onnx'))];
  const { status, stderr } = attemptCli(['verify', model, plan], { env: { TENSORBRIDGE_ONNXRUNTIME: 'off' } });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/same plan.*--expect/)]);
  const { models } = verdict(plan, plan, ...GIVEN, '--expect', twin('y.npy'));
  expect(models[1].comparisons).toMatchObject([{ against: null, matches: true }]);
});

test("gives a bfloat16 plan's error for each output, and holds it to a tolerance that is given", () => {
  const [model, plan] = [twin('pair/model.onnx'), join(scratch(), 'pair.tbm')];
  cli(['compile', model, '-o', plan, '--precision', 'bfloat16']);
  const { status, models } = verdict(model, plan);
  expect([status, models[1].bfloat16]).toEqual([0, true]);
  // Only the second output has a product.
  expect(models[1].comparisons.map(({ error }) => error > 1e-4)).toEqual([false, true]);
  expect(verify(model, plan, '--tolerance', '1e-5').status).toBe(1);
});
