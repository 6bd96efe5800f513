/** Forms of ONNX's operators that its own tests leave out. The expected values are worked out by hand. */
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { importGraph, programsOf } from '../../src/compiler/compile.js';
import { liveNodes } from '../../src/compiler/graph/rewrite.js';
import { openOnnx } from '../../src/compiler/import/onnx/model.js';
import { keepWeights } from '../../src/compiler/passes/keep-weights.js';
import { data, list, port, step, writeOnnx } from './onnx-writer.js';
import { compileToProgram, differences, readCase, reals, runProgram } from './plans.js';

const whole = (name, value) => data(name, [], [value], 'int64');
const fileOf = (x, steps, more = {}) => writeOnnx({ input: [x], steps, output: ['y'], ...more });
const planOf = (...parts) => compileToProgram('onnx', fileOf(...parts), {}, { keepDropout: true });
const expectResult = (program, x, y) => expect(differences(runProgram(program, { x }), { y })).toEqual([]);
const graph = (input, steps, output) => ({
  type: 5,
  g: { name: 'body', input: input.map((name) => port(name)), steps, output: output.map((name) => port(name)) },
});

describe('a corner', () => {
  it.each([
    ['ReduceMax', 0],
    ['ReduceMin', 1],
  ])('a logical %s of nothing is %i', (op, value) => {
    const steps = [step(op, ['x', 'axes'], 'y', { keepdims: 0 })];
    const program = planOf(port('x', [2, 'm'], 'bool'), steps, { data: [list('axes', [1])] });
    expectResult(
      program,
      { dtype: 'bool', shape: [2, 0], values: [] },
      { dtype: 'bool', shape: [2], values: [value, value] },
    );
  });

  it('MeanVarianceNormalization with no axes works on all of them', () => {
    const program = planOf(port('x', [2, 2]), [step('MeanVarianceNormalization', ['x'], 'y', { axes: [] })]);
    expectResult(program, reals([2, 2], [1, 1, 5, 5]), reals([2, 2], [-1, -1, 1, 1]));
  });

  // The first row is from ONNX's reference and ONNX Runtime, and the others from PyTorch.
  it.each([
    [11, 'another', 2],
    [11, 'pytorch', 3],
    [19, 'another', 3],
  ])('AveragePool %i from %s counts what hangs over the end as they do', (version, producer, last) => {
    const settings = { kernel_shape: [3], strides: [2], pads: [1, 1], ceil_mode: 1, count_include_pad: 1 };
    const program = planOf(port('x', [1, 1, 6]), [step('AveragePool', ['x'], 'y', settings)], { version, producer });
    expectResult(program, reals([1, 1, 6], Array(6).fill(6)), reals([1, 1, 4], [4, 6, 6, last]));
  });

  it('a Concat takes thousands of parts, and names its limit', () => {
    const joining = (count) => planOf(port('x', [1]), [step('Concat', Array(count).fill('x'), 'y', { axis: 0 })]);
    expectResult(joining(3000), reals([1], [7]), reals([3000], Array(3000).fill(7)));
    expect(() => joining(20_000)).toThrow(/cannot run .*\n.*20001 inputs and outputs; the limit is 16384/);
  });

  it('Acosh stays finite', () => {
    expectResult(
      planOf(port('x', [2]), [step('Acosh', ['x'], 'y')]),
      reals([2], [3e38, 1]),
      reals([2], [Math.acosh(3e38), 0]),
    );
  });

  it('an operator set that is newer than the importer is refused', () => {
    const path = fileOf(port('x', [2]), [step('Neg', ['x'], 'y')]);
    const bytes = readFileSync(path);
    // The file ends with the version of its one operator set.
    writeFileSync(path, bytes.fill(99, bytes.length - 1));
    expect(() => compileToProgram('onnx', path)).toThrow(
      'operator set 99 of ai.onnx, and this release knows them up to 29',
    );
  });
});

describe('a call is checked where the plan takes a free extent', () => {
  it('not to be 1, after a Squeeze with no axes', () => {
    const steps = [step('Squeeze', ['x'], 's'), step('Softmax', ['s'], 'y', { axis: 0 })];
    const program = planOf(port('x', ['n', 1, 2]), steps);
    expectResult(program, reals([2, 1, 2], [1, 2, 1, 2]), reals([2, 2], [0.5, 0.5, 0.5, 0.5]));
    expect(runProgram(program, { x: reals([1, 1, 2], [1, 2]) }).error).toMatch('n must differ from 1');
  });

  it.each([
    ['to hold an entry', [step('Gather', ['x', 'two'], 'y', { axis: 1 })]],
    ['to be squeezed', [step('Squeeze', ['x', 'one'], 'y')]],
    ['to hold the largest few', [step('TopK', ['x', 'three'], ['y', 'places'])]],
    ['to match a shape', [step('Expand', ['x', 'three'], 'y')]],
    ['to be split', [step('Split', ['x', 'parts'], ['y', 'rest'], { axis: 1 })]],
    [
      'to be a multiple',
      [step('SplitToSequence', ['x', 'each'], 's', { axis: 1 }), step('ConcatFromSequence', ['s'], 'y', { axis: 0 })],
    ],
  ])('%s', (_, steps) => {
    const stored = [whole('two', 2), whole('each', 3), list('one', [1]), list('three', [3]), list('parts', [1, 2])];
    const { error } = runProgram(planOf(port('x', [1, 'm']), steps, { data: stored }), { x: reals([1, 2], [1, 2]) });
    expect(error).toMatch(/m.* must /);
  });
});

describe('a Loop', () => {
  const doubling = (test) =>
    graph(
      ['iteration', 'going', 'i', 'a'],
      [step('Add', ['i', 'two'], 'j'), step('Add', ['a', 'a'], 'b'), ...test],
      ['on', 'j', 'b'],
    );
  const looping = (test, { most = '', first = 'yes', end = 'y' } = {}) =>
    planOf(
      port('x', ['m']),
      [
        step('Size', ['x'], 'm'),
        step('Less', ['one', 'm'], 'tested'),
        step('Loop', [most, first, 'one', 'x'], ['count', end], { body: doubling(test) }),
      ],
      { data: [whole('one', 1), whole('two', 2), data('yes', [], [1], 'bool'), data('big', [], [99])] },
    );
  const factors = (program) =>
    [1, 2, 3, 4, 5, 6].map((m) => runProgram(program, { x: reals([m], Array(m).fill(1)) }).outputs.y.values[0]);
  const below = [step('Less', ['j', 'm'], 'on')];

  it('takes as many iterations as its counter allows', () => {
    expect(factors(looping(below, { first: 'tested' }))).toEqual([1, 2, 2, 4, 4, 8]);
    expect(factors(looping(below))).toEqual([2, 2, 2, 4, 4, 8]);
    expect(factors(looping(below, { first: 'tested', most: 'two' }))).toEqual([1, 2, 2, 4, 4, 4]);
    expect(factors(looping([step('GreaterOrEqual', ['m', 'j'], 'on')]))).toEqual([2, 2, 4, 4, 8, 8]);
  });

  it('ends when its values say so, and fails a call in which they never do', () => {
    const test = [step('ReduceMax', ['b'], 'top', { keepdims: 0 }), step('Less', ['top', 'big'], 'on')];
    expectResult(looping(test), reals([2], [1, 10]), reals([2], [16, 160]));
    expectResult(looping(test, { most: 'two' }), reals([2], [1, 10]), reals([2], [4, 40]));
    expect(runProgram(looping(test), { x: reals([1], [0]) }).error).toMatch('has not ended after 100000 iterations');
  });

  it('has the operators that its body lacks named with the others', () => {
    const body = graph(['iteration', 'going', 'a'], [step('own.Inner', ['a'], 'b')], ['going', 'b']);
    const steps = [step('own.Outer', ['x'], 'a0'), step('Loop', ['two', '', 'a0'], 'y', { body })];
    expect(() => planOf(port('x', [2]), steps, { data: [whole('two', 2)] })).toThrow(
      /own.Inner, own.Outer\n +own.Inner: node 'b node'\n +own.Outer: node 'a0 node'/,
    );
  });
});

describe('random numbers', () => {
  const COUNT = 20_000;
  const one = data('yes', [], [1], 'bool');

  it.each(
    [
      [step('RandomUniformLike', ['x'], 'y', { low: 0.5, high: 3.5 }), 2, 0.75],
      [step('RandomNormalLike', ['x'], 'y', { mean: 1.5, scale: 0.5 }), 1.5, 0.25],
      [step('RandomNormal', [], 'y', { shape: [COUNT] }), 0, 1],
      [step('Bernoulli', ['x'], 'y'), 0.25, 0.25 * 0.75],
      [step('Dropout', ['x', 'ratio', 'yes'], 'y'), 0.25, 3 / 16],
      [step('Multinomial', ['odds'], 'y', { sample_size: COUNT }), 0.75, 0.25 * 0.75],
    ].map((row) => [row[0].op, ...row]),
  )('%s has its mean and variance', (_, node, mean, variance) => {
    const stored = [one, data('ratio', [], [0.75]), data('odds', [1, 2], [0, Math.log(3)])];
    const program = planOf(port('x', ['n']), [node], { data: stored });
    const { values } = runProgram(program, { x: reals([COUNT], Array(COUNT).fill(0.25)) }).outputs.y;
    const average = (term) => values.reduce((sum, value) => sum + term(value), 0) / COUNT;
    expect(Math.abs(average((value) => value) - mean)).toBeLessThan(0.05);
    expect(Math.abs(average((value) => (value - mean) ** 2) - variance)).toBeLessThan(0.06);
  });
});

describe('training', () => {
  const programs = (path, options) => programsOf(openOnnx(path, {}), { trainable: true, ...options });
  const trained = (path, train) =>
    programs(path, { train })
      .at(-1)
      .outputs.filter(({ purpose }) => purpose?.role === 'gradient')
      .map(({ name }) => name.replace(/(onnx::MatMul|val)_\d+$/, 'transposed'))
      .sort();

  it.each(['torch20-tunable', 'dynamo-tunable'])('of %s takes its weights by the names of their layers', (name) => {
    const { path } = readCase(name);
    expect(() => programs(path)).toThrow(/--train PATTERN.*'gain' \[\]/s);
    expect(trained(path, ['first.*', 'second.*', 'gain'])).toEqual([
      ...[
        'first.0.bias',
        'first.0.transposed',
        'first.1.bias',
        'first.1.weight',
        'gain',
        'second.bias',
        'second.weight',
      ],
    ]);
  });

  it('leaves alone a number of the source that equals a parameter', () => {
    const graph = keepWeights(importGraph(openOnnx(readCase('dynamo-tunable').path, {})), { train: ['gain'] });
    const readers = liveNodes(graph).filter(({ inputs }) => inputs.some(({ weight }) => weight?.name === 'gain'));
    expect(readers).toHaveLength(1);
  });

  it('parts layers that were stored once for being new, and never takes statistics', () => {
    const steps = [
      step('BatchNormalization', ['x', 'ones', 'tied', 'centre', 'ones'], 'a'),
      step('LayerNormalization', ['a', 'ones', 'tied'], 'y'),
    ];
    const stored = [data('ones', [2], [1, 1]), data('tied', [2], [1, 2]), data('centre', [2], [3, 4])];
    const path = fileOf(port('x', ['n', 2]), steps, { data: stored });
    expect(trained(path, ['*'])).toEqual(['ones in a node', 'ones in y node', 'tied']);
  });
});

it.each([
  ['torch20-training-dropout', 'Dropout'],
  ['torch20-training-batch-norm', 'BatchNorm'],
  ['dynamo-training-dropout', 'Dropout'],
  ['dynamo-training-channel-dropout', 'Dropout'],
  ['dynamo-training-instance-norm', 'InstanceNorm'],
])('%s is refused for want of eval(), unless that is meant', (name, layer) => {
  const { path } = readCase(name);
  expect(() => compileToProgram('onnx', path)).toThrow(new RegExp(`${layer}.*eval\\(\\).*--keep-dropout`));
  expect(compileToProgram('onnx', path, {}, { keepDropout: true }).outputs[0].shape).toEqual([2, 3, 4]);
});
