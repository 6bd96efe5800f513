import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { allocate, loadModel, Tensor, TensorbridgeError } from '../../src/index.js';
import { Library } from '../../src/toolchain/library.js';
import { CORE_FILE } from '../../src/toolchain/system.js';
import { attempt, cli, fixture, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';

const plan = join(scratch(), 'doubler.tbm');
const counting = (count) => Float32Array.from({ length: count }, (_, i) => i + 1);
const x = { data: counting(8), shape: [2, 4] };
const DOUBLED = [2, 4, 6, 8, 10, 12, 14, 16];

beforeAll(() => cli(['compile', fixture('tensorflow/doubler'), '-o', plan]));

describe('a model', () => {
  test("reads and writes the caller's typed arrays where they lie", () => {
    const model = loadModel(plan, { zeroCopy: true });
    expect(model.inputs).toEqual([{ name: 'x', dtype: 'float32', shape: [null, 4] }]);
    const around = new Float32Array(10);
    model.predict({ x }, { y: { data: around.subarray(1, 9), shape: [2, 4] } });
    expect([...around]).toEqual([0, ...DOUBLED, 0]);
    expect(model.stats()).toMatchObject({ calls: 1, bytesBorrowed: 32, bytesCopiedIn: 0, bytesCopiedOut: 0 });
    model.close();
    model.close();
    expect(() => model.run({ x })).toThrow('no model is loaded');
  });

  test('takes strides and the other real kind', () => {
    const columns = { data: Float64Array.of(1, 5, 2, 6, 3, 7, 4, 8), shape: [2, 4], strides: [1, 2] };
    expect([...loadModel(plan).run({ x: columns }).y.intoArray().data]).toEqual(DOUBLED);
  });

  test.each([
    [{ x: { data: counting(7), shape: [2, 4] } }, 'needs 8 elements, but holds 7'],
    [{ x: { ...x, strides: [5, 1] } }, 'needs 9 elements'],
    [{ x: { ...x, strides: [-4, 1] } }, 'non-negative'],
    [{ x: { ...x, shape: [4, 2] } }, 'has shape (4, 2)'],
    [{ x: { data: [1, 2, 3, 4], shape: [1, 4] } }, 'typed array'],
    [{ x, z: x }, "no input 'z'"],
    [{}, "input 'x' is missing"],
  ])('refuses bad arguments: %#', (inputs, words) => {
    const run = () => loadModel(plan).run(inputs);
    expect(run).toThrow(TensorbridgeError);
    expect(run).toThrow(words);
  });
});

test('a tensor outlives its model, feeds another, and has one owner', () => {
  const [first, second] = [loadModel(plan), loadModel(plan, { zeroCopy: true })];
  const { y } = first.run({ x });
  first.close();
  expect([y.dtype, y.shape]).toEqual(['float32', [2, 4]]);
  expect(second.run({ x: y }).y.intoArray().data[7]).toBe(32);
  const clone = y.clone();
  y.release();
  expect(() => y.release()).toThrow('empty');
  for (const legacy of [false, true]) {
    const moved = Tensor.fromDLPack(clone.clone().toDLPack({ legacy }), { legacy });
    expect([...moved.intoArray().data]).toEqual(DOUBLED);
    expect(() => moved.shape).toThrow('empty');
  }
});

test('arrays of no elements, and complex ones, pass through tensors', () => {
  expect(Tensor.from(allocate('int16', [0, 3])).intoArray()).toMatchObject({ shape: [0, 3], dtype: 'int16' });
  const complex = { data: Float64Array.of(1, 2, 3, 4), shape: [2], dtype: 'complex128' };
  expect(Tensor.from(complex).intoArray()).toEqual(complex);
});

test('TensorFlow runs in process; if Node has an older libstdc++, the error gives the remedy', () => {
  const script = `import { allocate, loadModel } from '${join(ROOT, 'dist/index.js')}';
    const model = loadModel(process.argv[1], { zeroCopy: true });
    const x = allocate('float32', [1, 4]);
    x.data.set([1, 2, 3, 4]);
    console.log(model.run({ x }).y.intoArray().data.join(), model.stats().bytesBorrowed);`;
  const args = ['--input-type=module', '-e', script, fixture('tensorflow/doubler')];
  const plain = attempt(process.execPath, args);
  const remedy = plain.status === 0 ? new Library().cxxLibrary : /LD_PRELOAD='(.*)'/.exec(plain.stderr)[1];
  expect(succeed(process.execPath, args, { env: { LD_PRELOAD: remedy } }).stdout).toBe('2,4,6,8 16\n');
});

test('NumPy takes and gives tensors through DLPack, versioned and legacy', () => {
  const args = [join(import.meta.dirname, 'numpy_party.py'), join(new Library().folder, CORE_FILE), plan];
  expect(succeed(PYTHON, args).stdout).toBe('passed\n');
});
