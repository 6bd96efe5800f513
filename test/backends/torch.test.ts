import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseInputSpec } from '../../src/signature/text.js';
import { findRuntimes } from '../../src/toolchain/runtimes.js';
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

  test('names the parts of lists, tuples and dictionaries', async () => {
    const names = ['parts_0', 'parts_1', 'parts_2', 'wind_u', 'wind_v', 'extra_heat'];
    const inputs = Object.fromEntries(names.map((name, i) => [name, { shape: [1], values: [i] }]));
    const model = await torch('containers', taking(...names.toReversed().map((name) => `${name}=float32:1`)), {
      inputs,
    });
    expect(model.inputs.map(({ name }) => name)).toEqual(names);
    expect(valuesOf(model.calls[0]).output_0).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('is that of the method that `signature` names', async () => {
    const { inputs, calls } = await torch('methods', { ...ROWS, signature: 'flux' }, { inputs: { wind: X } });
    expect(inputs[0].name).toBe('wind');
    expect(valuesOf(calls[0]).output_0).toEqual([2, -4, 6, -8, 10, 12]);
  });

  test.each([
    ['adds-5', 5],
    ['adds-6', 6],
    ['flattens-35', 35],
  ])('has the batch that tracing wrote into %s', async (name, rows) => {
    const x = { shape: [rows, 3], values: Array(3 * rows).fill(1) };
    const { inputs, calls } = await torch(name, ROWS, { inputs: { x } });
    expect(inputs[0].shape).toEqual([rows, 3]);
    expect(valuesOf(calls[0]).output_0).toHaveLength(3 * rows);
  });

  test('of a float64 model is not spoilt by tensors of the default type, nor is that of the next model', async () => {
    const { outputs } = await torch('doubles', taking('x=float64:n,3'));
    expect(outputs[0]).toMatchObject({ dtype: 'float64', shape: [null, 3] });
    expect((await torch('on-gpu', ROWS)).outputs[0].dtype).toBe('float32');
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
    ['takes-text', ROWS, "'scheme' of `forward` is str, which cannot be passed"],
    ['containers', {}, /parts_1=\S+ \.\.\. .* --input wind_u=\S+ --input wind_v=\S+ --input extra_heat=/],
    ['potential', {}, /--input positions=\S+ --input edges=\S+ --input molecule=\S+ --input kinds=\S+ \(/],
    ['potential', taking('positions=float32:n,3'), /edges.*describe that tensor too/],
    ['methods', { ...ROWS, signature: 'heat' }, "no method 'heat'; it has 'forward', 'flux'"],
    ['methods', { ...ROWS, tags: ['serve'] }, 'tags'],
    ['doubles', ROWS, "Its weights are float64, so give 'x' that type in --input"],
    ['frozen', taking('x=float32:n,4'), /does not run on input as float32 \[\d+, 4\] \(.*shapes cannot be multiplied/],
    ['frozen', taking('x=float64:n,3'), /does not run on input as float64.*same dtype.*weights are float32/],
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

describe('gradients inside a model', () => {
  const ATOMS = taking('positions=float32:atoms,3', 'kinds=int64:pairs', 'edges=int64:2,pairs', 'molecule=int64:atoms');
  const indices = (shape, values) => ({ dtype: 'int64', shape, values });
  const inputs = {
    positions: { shape: [4, 3], values: [0, 0, 0, 1, 0, 0, 5, 5, 5, 5, 7, 5] },
    edges: indices([2, 2], [0, 2, 1, 3]),
    kinds: indices([2], [0, 1]),
    molecule: indices([4], [0, 0, 1, 1]),
  };

  test("give a potential's forces, and the outputs that are picked", async () => {
    const { outputs, calls } = await torch(
      'potential',
      { ...ATOMS, outputs: ['forces', 'energy'] },
      { inputs },
      { inputs },
    );
    expect(shapesOf(outputs)).toEqual({ forces: [null, 3], energy: [null] });
    const expected = { energy: [0.5, 6], forces: closeTo([1, 0, 0, -1, 0, 0, 0, 6, 0, 0, -6, 0]) };
    expect(calls.map(valuesOf)).toEqual([expected, expected]);
  });

  test('an edge that leads nowhere is an error', async () => {
    const [call] = (await torch('potential', ATOMS, { inputs: { ...inputs, edges: indices([2, 2], [0, 2, 1, 9]) } }))
      .calls;
    expect(call.error).toMatch(/^LibTorch failed while it ran the model: index 9 is out of bounds[^\n/]*$/);
  });

  test('work where the model leaves it to its caller to ask for them', async () => {
    expect(valuesOf(await once('unmarked')).output_0).toEqual([2, -4, 6, -8, 10, 12]);
  });
});

describe('random numbers', () => {
  const { noise } = JSON.parse(readFileSync(fixture('torch/expected.json'), 'utf8'));
  const call = { inputs: { x: { shape: [2, 3], values: Array(6).fill(0) } } };
  const drawn = async (options) =>
    (await torch('noisy', { ...ROWS, ...options }, call, call)).calls.map((each) => valuesOf(each).output_0);

  test('are those of torch.manual_seed, at each load', async () => {
    for (const _ of [1, 2]) expect(await drawn({ seed: 42 })).toEqual(noise.map(closeTo));
  });

  test('differ from load to load without a seed', async () => {
    expect(await drawn({})).not.toEqual(await drawn({}));
  });

  test.each([
    ['noisy', true],
    ['traced-in-training', false],
  ])('%s is stochastic: %s', async (name, stochastic) => {
    expect((await torch(name, ROWS)).stochastic).toBe(stochastic);
  });
});

describe('inputs', () => {
  test('a `with` block hides nothing, so the model borrows', async () => {
    const call = await once('methods', TURNED);
    expect(call.bytesCopiedIn).toBe(0);
    expect(valuesOf(call).output_0).toEqual([2, -1, 4, -3, 6, 7]);
  });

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

describe('custom operators', () => {
  test('a missing one is named, and runs once its library is', async () => {
    expect((await torch('custom', ROWS)).error).toMatch(/needs 'physics::twice', a custom operator.*--operators/);
    expect((await torch('custom', { ...ROWS, operators: ['absent.so'] })).error).toMatch("'absent.so' does not load");
    const { root, library } = findRuntimes().find(({ name }) => name === 'torch');
    const built = join(scratch(), 'physics.so');
    const source = join(import.meta.dirname, 'torch_operator.cpp');
    succeed('c++', ['-std=c++17', '-shared', '-fPIC', '-isystem', join(root, 'include'), source, library, '-o', built]);
    expect(valuesOf(await once('custom', X, { ...ROWS, operators: [built] })).output_0).toEqual([2, -4, 6, -8, 10, 12]);
  });
});

describe('other files', () => {
  let [folder, made] = [];
  beforeAll(() => {
    folder = scratch();
    const script = join(import.meta.dirname, 'follow_torch_advice.py');
    made = JSON.parse(succeed(PYTHON, [script, process.execPath, CLI], { cwd: folder }).stdout);
  }, 300_000);

  test.each([
    ['weights', 'state_dict'],
    ['legacy', 'state_dict'],
    ['module', 'pickled'],
  ])('%s gets commands that work', async (name, kind) => {
    expect(made.messages[name]).toMatch(kind);
    const [, ...words] = made.messages[name].trim().split('\n').at(-1).trim().split(' ');
    succeed(process.execPath, [CLI, ...words], { cwd: join(folder, name) });
    const { calls } = await exercise(join(folder, name, 'model.tbm'), {}, { inputs: { x: X } });
    expect(valuesOf(calls[0]).output_0).toEqual(closeTo(made.y));
  });

  describe("AOTInductor's package", () => {
    const compiled = (options, ...calls) => exercise(join(folder, 'compiled.pt2'), options, ...calls);
    const inputs = { input_0: X, input_1_0: { shape: [2], values: [10, 20] }, gain: { shape: [1], values: [-3] } };

    test('has its own signature, and copies only the input that it writes to', async () => {
      const model = await compiled({}, { inputs });
      expect(model.inputs.map(({ name, shape }) => [name, shape.map((extent) => +extent || null)])).toEqual([
        ['input_0', [null, 3]],
        ['input_1_0', [null]],
        ['gain', [1]],
      ]);
      expect(valuesOf(model.calls[0])).toEqual({ flux: closeTo(made.y), more_0: [12, 27], more_1: [6] });
      expect(model.calls[0]).toMatchObject({ inputs, bytesCopiedIn: 4 });
    });

    test("takes the caller's names for arguments whose own it has lost", async () => {
      const model = await compiled(taking('heights=float32:n', 'wind=float32:n,3'));
      expect(model.inputs.map(({ name }) => name)).toEqual(['wind', 'heights', 'gain']);
    });

    test('refuses arrays that its code would read past', async () => {
      const rows = (count, ...rest) => ({ shape: [count, ...rest], values: Array(count * (rest[0] ?? 1)).fill(0) });
      const { calls } = await compiled(
        {},
        { inputs: { ...inputs, input_0: rows(3, 3) } },
        { inputs: { ...inputs, input_0: rows(101, 3), input_1_0: rows(101) } },
      );
      expect(calls.map(({ error }) => error)).toEqual([
        expect.stringMatching('input_1_0'),
        expect.stringMatching('at most 100'),
      ]);
    });
  });

  test('a file that is cut short says so', async () => {
    const path = join(scratch(), 'cut.pt');
    writeFileSync(path, readFileSync(fixture('torch/frozen.pt')).subarray(0, 900));
    expect((await exercise(path, ROWS)).error).toMatch(/cut short|truncated/);
  });
});
