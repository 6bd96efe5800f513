import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseInputSpec } from '../../src/signature/text.js';
import { CLI, fixture, PYTHON, scratch, succeed } from '../support/commands.js';
import { closeTo, MARK, shapesOf, useDriver, valuesOf, X } from './exercise.js';

const exercise = useDriver();
const taking = (...texts) => ({ inputs: texts.map(parseInputSpec) });
const ROWS = taking('x=float32:n,3');
const torch = (name, options, ...calls) => exercise(fixture('torch', `${name}.pt`), options, ...calls);
const once = async (name, x = X, options = ROWS) => (await torch(name, options, { inputs: { x } })).calls[0];
const TURNED = { shape: [2, 3], strides: [1, 2], values: [1, -4, -2, 5, 3, 6] };

describe('the signature', () => {
  test('names the tensors in tuples, lists and dictionaries', async () => {
    const { outputs, calls } = await torch('structures', ROWS, { inputs: { x: X } });
    expect(shapesOf(outputs)).toEqual({
      output_0: [null, 3],
      output_1: [null, 3],
      output_2: [null],
      flux: [null, 3],
      output_3: [],
    });
    expect(valuesOf(calls[0])).toMatchObject({
      output_1: [3, 0, 5, -2, 7, 8],
      output_2: [2, 7],
      flux: [2, -4, 6, -8, 10, 12],
      output_3: [0.5],
    });
  });

  test("gives a lone input the model's own name", async () => {
    expect((await torch('views', taking('wind=float32:n,3'))).inputs[0].name).toBe('x');
  });

  test('takes scalars, and leaves out arguments that have defaults unless they are named', async () => {
    const [dt, offset] = [
      { dtype: 'float64', shape: [], values: [1.5] },
      { shape: [1], values: [100] },
    ];
    const needed = ['dt=float64', 'x=float32:n,3'];
    const plain = await torch('arguments', taking(...needed), { inputs: { x: X, dt } });
    expect(valuesOf(plain.calls[0]).output_0).toEqual([3, -6, 9, -12, 15, 18]);
    const shifted = await torch('arguments', taking(...needed, 'offset=float32:1'), { inputs: { x: X, dt, offset } });
    expect(valuesOf(shifted.calls[0]).output_0).toEqual([103, 94, 109, 88, 115, 118]);
  });

  test('tells free extents from fixed ones through pooling', async () => {
    const { outputs } = await torch('pools', taking('x=float32:n,2,height,width'));
    expect(outputs[0].shape).toEqual([null, 2, null, null]);
  });

  test.each(['x=float32:n,3', 'x=float32:2,3'])(
    'leaves free an extent that depends on the data, for %s',
    async (input) => {
      expect(valuesOf(await once('picks', X, taking(input))).output_0).toEqual([1, 3, 5, 6]);
      expect((await torch('picks', taking(input))).outputs[0].shape).toEqual([null]);
    },
  );

  test.each([
    ['arguments', {}, '--input x=float32:n,SIZE --input dt=float64'],
    ['arguments', taking('x=float32:n,3', 'step=float64'), "no input 'step'"],
    ['arguments', taking('x=float32:n,3', 'dt=float64:2'), 'a scalar'],
    ['takes-list', taking('fields=float32:3'), 'List[Tensor], which cannot be passed'],
    ['frozen', taking('x=float32:n,4'), /does not run on input as float32 \[\d+, 4\] \(.*shapes cannot be multiplied/],
    ['frozen', taking('x=float64:n,3'), /does not run on input as float64.*same dtype/],
  ])('is refused, with the remedy, for %s and %j', async (name, options, message) => {
    expect((await torch(name, options)).error).toMatch(message);
  });
});

describe('inference', () => {
  const { x, y } = JSON.parse(readFileSync(fixture('torch/expected.json'), 'utf8'));

  test.each(['scripted-in-training', 'traced-in-training', 'frozen'])("%s gives eval()'s numbers", async (name) => {
    const call = { inputs: { x: { shape: [4, 3], values: x } } };
    const { calls } = await torch(name, { ...ROWS, zeroCopy: true }, call, call);
    expect(calls.map((each) => valuesOf(each).output_0)).toEqual([closeTo(y), closeTo(y)]);
  });

  test('a model that was saved on a GPU runs on the CPU', async () => {
    expect(valuesOf(await once('on-gpu')).output_0).toEqual([2, -3, 10, -3, 11, 19]);
  });

  test("a model's exception, and a change of type, are errors that it recovers from", async () => {
    const calls = [
      [0, 1, 1],
      [1e7, 1, 1],
      [1, 1, 1],
    ].map((values) => ({ inputs: { x: { shape: [1, 3], values } } }));
    const [raised, changed, good] = (await torch('fussy', ROWS, ...calls)).calls;
    expect(raised.error).toBe('LibTorch failed while it ran the model: pressure must be positive.');
    expect(changed.error).toMatch("'output_0' was float32 when the model was loaded, but this call gave float64");
    expect(valuesOf(good).output_0).toEqual([0, 0, 0]);
  });
});

describe('inputs', () => {
  test('only one that is written to is copied, even through a view and a submodule', async () => {
    const options = taking('a=float32:n,3', 'b=float32:n,3');
    const [call] = (await torch('writes-input', options, { inputs: { a: X, b: X } })).calls;
    expect(call).toMatchObject({ inputs: { a: X, b: X }, bytesCopiedIn: 24, bytesBorrowed: 24 });
    expect(valuesOf(call).output_0).toEqual([2, -2, 6, -4, 10, 12]);
    const refused = await torch('writes-input', { ...options, zeroCopy: true }, { inputs: { a: X, b: X } });
    expect(refused.calls[0].error).toMatch("input 'a' would be copied: the model can write to its input");
  });

  test('a write through a list, in a branch that trial runs do not take, is found', async () => {
    expect(await once('writes-through-list')).toMatchObject({
      inputs: { x: X },
      outputs: { output_0: { values: [1, 2, 3, 4, 5, 6] } },
    });
  });

  test('a model that writes only to its own tensors borrows, strides included', async () => {
    const call = await once('writes-its-own', TURNED);
    expect(call.bytesCopiedIn).toBe(0);
    expect(valuesOf(call).output_0).toEqual([2, -1, 4, 3, 1, 7, -3, 6, 7, 1, 11, 13]);
  });

  test('a model that needs dense memory gets it', async () => {
    expect(valuesOf(await once('views', TURNED)).output_0).toEqual([2, -4, 6, -8, 10, 12]);
  });
});

describe('state', () => {
  const call = { inputs: { x: X }, scribble: true };

  test('an input that is kept does not change with the array', async () => {
    const { calls } = await torch('keeps-input', ROWS, call, call);
    expect(calls.map((each) => valuesOf(each).output_0)).toEqual([X.values, [0, 0, 0, 0, 0, 0]]);
  });

  test('starts as it was saved, and is not shared with an output', async () => {
    const { calls } = await torch('accumulates', { ...ROWS, zeroCopy: true }, call, call);
    expect(calls.map((each) => valuesOf(each).output_0)).toEqual([
      [-3, 3, 9],
      [-6, 6, 18],
    ]);
  });
});

describe('outputs', () => {
  const expected = { same: X.values, gain: [1, 2, 3], turned: [1, -4, -4, 10, 9, 18], spread: [9, 9, 9, 9] };
  const into = { same: [2, 3], gain: [3], turned: [3, 2], spread: [2, 2] };

  test('may be an input, a weight, transposed or expanded', async () => {
    const { calls } = await torch('aliases', ROWS, { inputs: { x: X }, scribble: true }, { inputs: { x: X }, into });
    expect(calls.map(valuesOf)).toEqual([expected, expected]);
  });

  test('are never broadcast', async () => {
    const row = { shape: [1, 3], values: [1, 2, 3] };
    const [call] = (await torch('writes-its-own', ROWS, { inputs: { x: row }, into: { output_0: [2, 6] } })).calls;
    expect(call.error).toMatch("'output_0' has shape");
    expect(valuesOf(call).output_0).toEqual(Array(12).fill(MARK));
  });
});

describe('other files', () => {
  test('a state_dict, a pickled module and a .pt2 file each get a command that works', async () => {
    const folder = scratch();
    const { stdout } = succeed(PYTHON, [join(import.meta.dirname, 'follow_torch_advice.py'), process.execPath, CLI], {
      cwd: folder,
    });
    const { y, converted } = JSON.parse(stdout);
    expect(Object.keys(converted)).toHaveLength(4);
    for (const [file, message] of Object.entries(converted)) {
      expect(message).toMatch(
        { weights: 'state_dict', legacy: 'state_dict', module: 'pickled', program: '.pt2)' }[file],
      );
      const { calls } = await exercise(join(folder, `${file}.scripted`), ROWS, { inputs: { x: X } });
      expect(valuesOf(calls[0]).output_0).toEqual(closeTo(y));
    }
  });

  test('a file that is cut short says so', async () => {
    const path = join(scratch(), 'cut.pt');
    writeFileSync(path, readFileSync(fixture('torch/frozen.pt')).subarray(0, 900));
    expect((await exercise(path, ROWS)).error).toMatch(/cut short|truncated/);
  });
});
