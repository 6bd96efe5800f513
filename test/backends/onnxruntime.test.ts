import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { attempt, CLI, compiledPlan, fixture, scratch } from '../support/commands.js';
import { MARK, PRELOAD, shapesOf, useDriver, valuesOf, X } from './exercise.js';

const exercise = useDriver();
const onnx = (name, options, ...calls) => exercise(fixture('onnx', `${name}.onnx`), options, ...calls);
const NEGATED = X.values.map((value) => -value);

test.each(['external', 'listed-initialiser'])('%s weights work, with no copy either way', async (name) => {
  const { inputs, calls } = await onnx(name, {}, { inputs: { x: X }, into: { y: [2, 3] } });
  expect(inputs.map((input) => input.name)).toEqual(['x']);
  expect(valuesOf(calls[0]).y).toEqual([1, -4, 9, -4, 10, 18]);
  expect(calls[0]).toMatchObject({ bytesBorrowed: 24, bytesCopiedIn: 0, bytesCopiedOut: 0 });
});

test('scalars, integers and logicals pass', async () => {
  const inputs = {
    scale: { dtype: 'float64', shape: [], values: [0.1] },
    count: { dtype: 'int32', shape: [2], values: [1, 2] },
    flag: { dtype: 'bool', shape: [2], values: [1, 0] },
  };
  expect(valuesOf((await onnx('kinds', {}, { inputs })).calls[0])).toEqual({ scaled: [0.1, 0.2], flipped: [0, 1] });
});

test('a float64 swish runs, though the runtime would fuse it into an operator for float32', async () => {
  const { calls } = await onnx('double-swish', {}, { inputs: { x: { ...X, dtype: 'float64' } } });
  expect(valuesOf(calls[0]).y).toEqual(X.values.map((x) => expect.closeTo(x / (1 + Math.exp(-x)), 13)));
});

test.each([
  ['padded-pool', [1, 1, 3], [-1, -2, -3], [0, -1, -2, 0]],
  ['idle-transpose', [3, 3], [1, 2, 3, 4, 5, 6, 7, 8, 9], [2, 12, 36, 5, 24, 63, 8, 36, 90]],
])("%s is not spoilt by the runtime's optimiser", async (name, shape, values, y) => {
  expect(valuesOf((await onnx(name, {}, { inputs: { x: { shape, values } } })).calls[0]).y).toEqual(y);
});

test('an output that is an input is written, and counted as a copy', async () => {
  const [call] = (await onnx('passes-input', {}, { inputs: { x: X }, into: { x: [2, 3] } })).calls;
  expect(call).toMatchObject({ outputs: { x: X }, bytesCopiedOut: 24 });
});

test('an output that is a weight is not shared with the model', async () => {
  const into = { y: [2, 3], gain: [3] };
  const { calls } = await onnx('constant-output', {}, { inputs: { x: X }, scribble: true }, { inputs: { x: X }, into });
  expect(calls.map(valuesOf)).toEqual(Array(2).fill({ y: NEGATED, gain: [1, 2, 3] }));
});

test("a rank that the file leaves out comes from the caller's input", async () => {
  expect((await onnx('unknown-rank')).inputs[0].shape).toBeNull();
  const { outputs } = await onnx('unknown-rank', { inputs: [{ name: 'x', dtype: 'float32', shape: ['n', 3] }] });
  expect(outputs[0].shape).toHaveLength(2);
});

test('an output that still declares the batch of its export takes any', async () => {
  const { calls } = await onnx('stale-batch', {}, { inputs: { x: X }, into: { y: [2, 3] } });
  expect(valuesOf(calls[0]).y).toEqual(NEGATED);
});

test('outputs whose shapes cannot be foreseen are copied once, and then bound', async () => {
  const call = (rows) => ({ inputs: { x: X }, into: { negated: [2, 3], twice: [rows, 3] } });
  const [first, second, wrong] = (await onnx('doubles-rows', {}, call(4), call(4), call(3))).calls;
  expect([first, second].map(valuesOf)).toEqual(Array(2).fill({ negated: NEGATED, twice: [...NEGATED, ...X.values] }));
  expect([first.bytesCopiedOut, second.bytesCopiedOut]).toEqual([72, 72]);
  expect(wrong.error).toMatch("'twice' has shape");
  expect(valuesOf(wrong).negated).toEqual(Array(6).fill(MARK));
});

test('a shape that depends on the data is served by a tensor, and never spoils another output', async () => {
  const [all, some] = [
    [1, 2, 3],
    [1, 200, 3],
  ].map((values) => ({ x: { shape: [3], values } }));
  const into = { negated: [3], small: [3] };
  const { calls } = await onnx('picks', {}, { inputs: all, into }, { inputs: some, into }, { inputs: some });
  expect(valuesOf(calls[0]).small).toEqual([1, 2, 3]);
  expect(calls[1].error).toMatch("'small' has shape");
  expect(valuesOf(calls[1]).negated).toEqual([MARK, MARK, MARK]);
  expect(valuesOf(calls[2]).small).toEqual([1, 3]);
});

test('a failure in the model is an error that it recovers from', async () => {
  const call = (index) => ({ inputs: { index: { dtype: 'int64', shape: [1], values: [index] } }, into: { y: [1] } });
  const [bad, good] = (await onnx('gather', {}, call(9), call(2))).calls;
  expect(bad.error).toMatch(/ONNX Runtime failed.*out of data bounds/);
  expect(valuesOf(good).y).toEqual([3]);
});

test('a string output is refused only if it is wanted', async () => {
  expect((await onnx('strings')).error).toMatch("'text' is a string tensor");
  expect(shapesOf((await onnx('strings', { outputs: ['y'] })).outputs)).toEqual({ y: [null, 3] });
});

test('a model that cannot load says why', async () => {
  const [alone, cut] = ['alone.onnx', 'cut.onnx'].map((name) => join(scratch(), name));
  copyFileSync(fixture('onnx/external.onnx'), alone);
  writeFileSync(cut, readFileSync(fixture('twin/model.onnx')).subarray(0, 700));
  expect((await exercise(alone)).error).toMatch(/external\.weights.*must lie beside it/);
  expect((await exercise(cut)).error).toMatch(/damaged|truncated/);
  expect((await onnx('unknown-operator')).error).toMatch('Convect');
});

test('more threads than the affinity mask has cores print nothing', () => {
  const core = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1];
  const script = `import { loadModel } from '${join(CLI, '../../dist/index.js')}';
    for (const threads of [0, 3]) loadModel(process.argv[1], { threads }).close();`;
  const args = ['-c', core, process.execPath, '--input-type=module', '-e', script, fixture('twin/model.onnx')];
  expect(attempt('taskset', args, { env: PRELOAD })).toMatchObject({ status: 0, stdout: '', stderr: '' });
});

test.each(['forest', 'flat-forest'])('%s, which declares one target, is described with its three', async (name) => {
  const { outputs, calls } = await onnx(name, {}, { inputs: { x: X }, into: { y: [2, 3] } });
  expect(shapesOf(outputs)).toEqual({ y: [null, 3] });
  expect(valuesOf(calls[0]).y).toEqual([4, 5, 6, 1, 2, 3]);
});

test('a seed fixes the numbers of each random operator, and they differ between nodes, calls and seeds', async () => {
  const call = { inputs: { x: { shape: [20, 3], values: Array(60).fill(0.1) } } };
  const draws = async (seed) => {
    const { stochastic, calls } = await onnx('noisy', { seed }, call, call);
    expect(stochastic).toBe(true);
    return calls.flatMap((each) => Object.values(valuesOf(each)).map(String));
  };
  const [first, again, other] = [await draws(0), await draws(0), await draws(1)];
  expect(again).toEqual(first);
  expect(new Set([...first, ...other]).size).toBe(16);
});

test('a seed is refused where two calls of a function would share it, and changes nothing else', async () => {
  expect((await onnx('noisy-function', { seed: 1 })).error).toMatch('random numbers in a function');
  const { stochastic, calls } = await onnx('stale-batch', { seed: 1 }, { inputs: { x: X } });
  expect([stochastic, valuesOf(calls[0]).y]).toEqual([false, NEGATED]);
});

test.each([
  ['newer-ir', X, /\(Unsupported model IR version: 14, max supported IR version: \d+\)/],
  ['newer-opset', X, /Opset 27/],
  ['double-convolution', { ...X, dtype: 'float64', shape: [2, 1, 3] }, /Conv.*for these types/],
])('%s is refused with a remedy that works', async (name, x, cause) => {
  const { error } = await onnx(name);
  expect(error).toMatch(cause);
  expect(error).toMatch("'tensorbridge compile'");
  const { calls } = await exercise(compiledPlan(fixture('onnx', `${name}.onnx`)), {}, { inputs: { x } });
  expect(valuesOf(calls[0]).y).toEqual(NEGATED);
});

test("a failure is told without the runtime's source paths and C++", async () => {
  const [{ error }] = (await onnx('pairs', {}, { inputs: { x: { shape: [1, 3], values: [1, 2, 3] } } })).calls;
  expect(error).toMatch(/Reshape node.*Status Message: The input tensor cannot be reshaped/);
  expect(error).not.toMatch(/::|\.(h|cc):/);
});

test('weights outside the folder of the model, or cut short, are refused', async () => {
  const folder = scratch();
  const [model, original] = [join(folder, 'model.onnx'), readFileSync(fixture('onnx/external.onnx'), 'latin1')];
  writeFileSync(model, original.replace('external.weights', '../ernal.weights'), 'latin1');
  expect((await exercise(model)).error).toMatch('outside its folder');
  writeFileSync(model, original, 'latin1');
  writeFileSync(join(folder, 'external.weights'), 'short');
  expect((await exercise(model)).error).toMatch("'external.weights' is cut short");
  writeFileSync(join(folder, 'external.weights'), 'version https://git-lfs.github.com/spec/v1\n');
  expect((await exercise(model)).error).toMatch("'external.weights' is a Git LFS pointer");
});

test('a damaged file is loaded or refused, and never crashes', async () => {
  const folder = scratch();
  copyFileSync(fixture('onnx/branches.weights'), join(folder, 'branches.weights'));
  const damage = fc.tuple(fc.constantFrom('branches', 'noisy'), fc.noBias(fc.nat()), fc.noBias(fc.nat(255)));
  let refused = 0;
  for (const [name, place, byte] of fc.sample(damage, { seed: 1, numRuns: 300 })) {
    const bytes = readFileSync(fixture('onnx', `${name}.onnx`));
    bytes[place % bytes.length] = byte;
    writeFileSync(join(folder, 'model.onnx'), bytes);
    if ((await exercise(join(folder, 'model.onnx'), { seed: 1 })).error) refused += 1;
  }
  expect(refused).toBeGreaterThan(100);
});
