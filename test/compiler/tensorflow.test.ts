/** What is particular to TensorFlow's models. models.test.ts checks the values of each. */
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { openSavedModel } from '../../src/compiler/import/tensorflow/saved-model.js';
import { loadModel } from '../../src/index.js';
import { readNpy } from '../../src/npy/read.js';
import { parseInputSpec } from '../../src/signature/text.js';
import { scratch } from '../support/commands.js';
import { compileToProgram, differences, FIXTURES, readCase, reals, runProgram, runPrograms } from './plans.js';

const root = process.env.TENSORBRIDGE_ZOO ?? FIXTURES;
const LOADING = join(FIXTURES, '../tensorflow');

const compile = (path, selection = {}, options = {}) => programsOf(openSavedModel(path, selection), options);
const compileCase = (name, selection, options) => compile(readCase(name).path, selection, options);
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const renamed = (tensors, suffix) =>
  Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name + suffix, tensor]));
const productsOf = (left, right) =>
  Object.keys(left).flatMap((name) => left[name].values.map((value, at) => value * right[name].values[at]));

describe("derivatives match TensorFlow's own", () => {
  const names = readdirSync(root).filter((name) => Object.keys(readCase(name, root).gradients ?? {}).length > 0);

  it.each(names)('for %s', (name) => {
    const { path, inputs, adjoints, gradients } = readCase(name, root);
    const [predict, tangent, adjoint] = compile(path, {}, { derivatives: true });
    const [forwards, backwards] = runPrograms([
      { predict, program: tangent, inputs: { ...inputs, ...renamed(gradients, '_tl') } },
      { predict, program: adjoint, inputs: { ...inputs, ...renamed(adjoints, '_ad') } },
    ]);
    expect(differences(backwards, renamed(gradients, '_ad'))).toEqual([]);
    const terms = productsOf(renamed(adjoints, '_tl'), forwards.outputs);
    const error = Math.abs(total(terms) - total(productsOf(gradients, gradients)));
    expect(error).toBeLessThan(1e-5 * total(terms.map(Math.abs)));
  });
});

describe('a loop', () => {
  it.each(['keras2-stacked-free', 'keras3-stacked-free', 'tf-written-loops-free'])(
    'of %s is no larger for ten times the levels',
    (name) => {
      const [few, many] = [60, 600].map(
        (levels) => encodePlan(...compileCase(name, { inputs: [parseInputSpec(`x=float32:n,${levels},2`)] })).length,
      );
      expect(many).toBeLessThanOrEqual(few);
    },
  );

  it('is made of the copies that Keras 3 writes for TimeDistributed', () => {
    const [few, many] = ['keras3-each-level', 'keras3-each-level-tall'].map(
      (name) => compileCase(name)[0].steps.length,
    );
    expect(many).toBe(few);
  });
});

describe('variables', () => {
  it.each(['keras_in_module', 'no_saver'])('of %s have their saved values', (name) => {
    const [x, y] = ['input0', 'output0'].map((file) => {
      const { shape, data } = readNpy(join(LOADING, name, 'case', `${file}.npy`));
      return reals(shape, [...data]);
    });
    expect(differences(runProgram(compile(join(LOADING, name))[0], { x }), { y })).toEqual([]);
  });

  it.each(['unsaved_variable', 'no_saver_no_value'])('of %s are refused by name', (name) => {
    expect(() => compile(join(LOADING, name))).toThrow(/the variable 'offset' of .* has no value/);
  });

  it.each(['tf-state-variables', 'tf-state-keras2', 'tf-state-keras3'])('of %s last from call to call', (name) => {
    const { path, steps } = readCase(name);
    const file = join(scratch(), 'state.tbm');
    writeFileSync(file, encodePlan(...compile(path)));
    const model = loadModel(file);
    for (const { inputs, outputs } of steps) {
      const tensors = Object.entries(model.run({ x: { ...inputs.x, data: Float32Array.from(inputs.x.values) } }));
      const got = tensors
        .map(([key, tensor]) => [key, tensor.intoArray()])
        .map(([key, own]) => [key, reals(own.shape, [...own.data])]);
      expect(differences({ outputs: Object.fromEntries(got) }, outputs)).toEqual([]);
    }
    model.close();
  });

  const trainedIn = (path, train) =>
    compile(path, {}, { trainable: true, train })
      .at(-1)
      .outputs.filter(({ purpose }) => purpose?.role === 'gradient')
      .map(({ name }) => name);

  it.each(['keras2-tuned', 'keras3-tuned'])('of %s are trained by name, unless frozen or statistics', (name) => {
    expect(trainedIn(readCase(name).path).sort()).toEqual(['head/bias', 'head/kernel', 'norm/beta', 'norm/gamma']);
  });

  it('are not trained if they, or their layers inside a module, say so', () => {
    const { path } = readCase('tf-held');
    expect(trainedIn(path, ['*']).sort()).toEqual(['base3/kernel', 'free', 'head2/kernel', 'head3/kernel']);
    // Keras 3 does not save which of its layers were frozen.
    expect(() => trainedIn(path)).toThrow('--train PATTERN');
  });

  it('of TensorFlow 1 are trained by name', () => {
    expect(trainedIn(readCase('tf1-saved').path).sort()).toEqual(['b', 'v', 'w']);
  });

  it('that have one name are trained apart', () => {
    expect(new Set(trainedIn(join(LOADING, 'keras_in_module'), ['*'])).size).toBe(5);
  });
});

describe('an assertion', () => {
  const good = reals([2, 2], [1, 2, 3, 4]);
  const run = (program, x) => runProgram(program, { x });

  it.each([
    ['positive', [1, 2, 3, 0], /mass must be positive.*Condition x > 0 did not hold element-wise$/],
    ['related', [1, 2, 4, 3], /levels must rise/],
    ['own', [1, 2, 3, 9], /too warm/],
    ['finite', [1, 9, 3, 4], /flux: a tensor has NaN/],
    ['in_loop', [1, 2, 3, -3], /mass must be positive/],
    ['in_branch', [1, 2, 3, 0], /mass must be positive/],
    ['shaped', [1, 2, 3, 4, 5, 6], /two levels/],
  ])('in %s fails a call with its message, unless it is left out', (signature, values, message) => {
    const [[program], [unchecked]] = [true, false].map((asserts) =>
      compileCase('tf-checks', { signature }, { asserts }),
    );
    const bad = reals([2, values.length / 2], values);
    expect(run(program, good).outputs.y).toEqual(good);
    expect(run(program, bad).error).toMatch(message);
    expect(run(unchecked, bad).error).toBeUndefined();
    expect(program.rowExtent === undefined).toBe(signature === 'in_branch');
  });

  it('counts only in the branch that is taken', () => {
    const x = reals([1, 2], [6, -1]);
    expect(run(compileCase('tf-checks', { signature: 'in_branch' })[0], x).outputs.y).toEqual(x);
  });

  it.each(['frozen.pb', 'first.pb'])('is kept behind the Switch nodes of %s', (file) => {
    const program = compileToProgram('frozen-graph', join(FIXTURES, 'tf-checks', file));
    expect(Object.values(run(program, good).outputs)).toEqual([good]);
    expect(run(program, reals([1, 2], [1, -1])).error).toMatch('mass must be positive');
    expect(program.rowExtent).toBeDefined();
  });

  it('of ensure_shape is checked', () => {
    expect(run(compileCase('tf-checks', { signature: 'ensured' })[0], reals([1, 1], [1])).error).toMatch(
      'must equal 2',
    );
  });

  it('that cannot be compiled is refused, unless it is left out', () => {
    expect(() => compileCase('tf-checks', { signature: 'unknown' })).toThrow(/Zeta.*--no-asserts/);
    expect(run(compileCase('tf-checks', { signature: 'unknown' }, { asserts: false })[0], good).outputs.y).toEqual(
      good,
    );
  });
});

it('a product of int8 into int32 does not wrap round', () => {
  const [program] = compileCase('tf-checks', { signature: 'narrow_product' });
  expect(runProgram(program, { x: reals([1, 2], [100, -120]) }).outputs.y.values).toEqual([24400]);
});

describe('a squeeze with no axes', () => {
  const run = (signature, shape) =>
    runProgram(compileCase('tf-squeezes', { signature })[0], { x: reals(shape, [1, 2, 3, 4].slice(0, 2 * shape[0])) });

  it.each([
    ['summed', [4, 6]],
    ['mapped', [3, 7]],
  ])('that is then %s refuses a free extent of 1', (signature, values) => {
    expect(run(signature, [2, 1, 2]).outputs.y.values).toEqual(values);
    expect(run(signature, [1, 1, 2]).error).toMatch(/must differ from 1/);
  });

  it('takes one where no operator looks at the axes', () => {
    expect(run('doubled', [1, 1, 2]).outputs.y.values).toEqual([2, 4]);
  });
});

describe('random numbers', () => {
  it('have the distributions that were asked for', () => {
    const rows = 5000;
    const [program] = compileCase('tf-noise', { signature: 'draws' }, { keepDropout: true });
    const { outputs } = runProgram(program, { x: reals([rows, 2], Array(2 * rows).fill(1)) });
    const expected = {
      uniform: [3, Math.sqrt(1 / 3)],
      normal: [1, 2],
      truncated: [0, 0.8796],
      whole: [0.5, Math.sqrt(1.25)],
      category: [0.75, Math.sqrt(3) / 4],
      generated: [0, 1],
      dropped: [1, Math.sqrt(1 / 3)],
      walk: [0, 2],
    };
    for (const [name, [mean, spread]] of Object.entries(expected)) {
      const scores = outputs[name].values.map((value) => (value - mean) / spread);
      expect(Math.abs(total(scores) / scores.length), name).toBeLessThan(0.07);
      expect(Math.abs(total(scores.map((score) => score ** 2)) / scores.length - 1), name).toBeLessThan(0.1);
    }
    expect(program.rowExtent).toBeDefined();
  });

  it('are refused if the model fixes them by a seed', () => {
    expect(() => compileCase('tf-noise', { signature: 'fixed' })).toThrow('a seed of its own');
  });
});

it.each([
  ['draws', /dropout/],
  ['normalised', /moving_mean|moving_variance/],
])('a model saved with training=True is refused, as in %s', (signature, layer) => {
  const refusal = new RegExp(`training mode.*(${layer.source}).*training=False.*--keep-dropout`);
  expect(() => compileCase('tf-noise', { signature })).toThrow(refusal);
  expect(compileCase('tf-noise', { signature }, { keepDropout: true })).toHaveLength(1);
});

it('a model from jax2tf gives the numbers of JAX', () => {
  const [x, y] = ['x', 'y']
    .map((name) => readNpy(join(FIXTURES, `../jax/${name}.npy`)))
    .map(({ shape, data }) => reals(shape, [...data]));
  const [program] = compile(join(FIXTURES, '../jax'));
  const [[{ name: input }], [{ name: output }]] = [program.inputs, program.outputs];
  expect(differences(runProgram(program, { [input]: x }), { [output]: y })).toEqual([]);
});
