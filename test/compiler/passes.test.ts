/** What the passes leave of a model: which steps run, and whether rows are independent. */
import { describe, expect, it } from 'vitest';
import { data, list, port, step, writeOnnx } from './onnx-writer.js';
import { compileToProgram, readCase, runProgram } from './plans.js';

function kindOf(own) {
  if (own.kind !== 'product') return own.kind === 'map' && 'input' in own.formula ? 'copy' : own.kind;
  return own.formula.operator === 'relu' ? 'dense+relu' : 'dense';
}

const kindsOf = (program) => program.steps.map(kindOf);
const ramp = (name, shape) =>
  data(
    name,
    shape,
    Array.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, i) => i + 2),
  );
const compile = (input, steps, stored = []) =>
  compileToProgram('onnx', writeOnnx({ input, steps, data: stored, output: ['y'] }));
const floats = (shape, values) => ({ dtype: 'float32', shape, values });

describe('fusion', () => {
  it('leaves a Keras network with its input scaling and its products', () => {
    const { format, path } = readCase('keras3-mlp');
    expect(kindsOf(compileToProgram(format, path))).toEqual(['map', 'dense+relu', 'dense', 'dense']);
  });

  it('makes one step of a channels-first convolution, its normalisation and its ReLU, and no transposes', () => {
    const steps = [
      step('Transpose', ['x'], 'first', { perm: [0, 3, 1, 2] }),
      step('Conv', ['first', 'w', 'c'], 'a'),
      step('BatchNormalization', ['a', 'c', 'c', 'c', 'c'], 'b'),
      step('Relu', ['b'], 'r'),
      step('Flatten', ['r'], 'flat'),
      step('Gemm', ['flat', 'head'], 'y'),
    ];
    const stored = [ramp('w', [3, 2, 2, 2]), ramp('c', [3]), ramp('head', [18, 5])];
    expect(kindsOf(compile([port('x', ['n', 3, 4, 2])], steps, stored))).toEqual(['dense+relu', 'dense']);
  });

  it('folds the shape arithmetic of a dense layer on rank 3', () => {
    const steps = [
      step('Shape', ['x'], 'outer', { end: 2 }),
      step('ReduceProd', ['outer'], 'rows'),
      step('Concat', ['rows', 'rest'], 'flat_shape', { axis: 0 }),
      step('Reshape', ['x', 'flat_shape'], 'flat'),
      step('MatMul', ['flat', 'w'], 'product'),
      step('Concat', ['outer', 'rest'], 'shape', { axis: 0 }),
      step('Reshape', ['product', 'shape'], 'deep'),
      step('Add', ['deep', 'b'], 'sum'),
      step('Relu', ['sum'], 'y'),
    ];
    const program = compile([port('x', ['n', 'levels', 2])], steps, [
      list('rest', [-1]),
      ramp('w', [2, 3]),
      ramp('b', [3]),
    ]);
    expect([kindsOf(program), program.rowExtent]).toEqual([['dense+relu'], 'n']);
  });

  it('does not fold the mean of a large input into the product that follows', () => {
    const steps = [step('Sub', ['x', 'mean'], 'small'), step('MatMul', ['small', 'w'], 'y')];
    const program = compile([port('x', [1, 1])], steps, [data('mean', [1], [101325]), data('w', [1, 1], [0.1])]);
    expect(runProgram(program, { x: floats([1, 1], [101326]) }).outputs.y.values).toEqual([Math.fround(0.1)]);
  });

  it('keeps the rounding of casts and the overflow of narrow integers', () => {
    const steps = [
      step('Cast', ['x'], 'narrow', { to: 3 }),
      step('Add', ['narrow', 'narrow'], 'twice'),
      step('Max', ['twice', 'narrow'], 'most'),
      step('Cast', ['most'], 'y', { to: 1 }),
    ];
    const result = runProgram(compile([port('x', [2])], steps), { x: floats([2], [100.7, 3.9]) });
    expect(result.outputs.y.values).toEqual([100, 6]);
  });

  it('cuts a chain that has too many inputs or operators', () => {
    const names = Array.from({ length: 70 }, (_, at) => `part${at}`);
    const program = compile(
      [port('x', [70, 1])],
      [step('Split', ['x'], names, { num_outputs: 70 }), step('Sum', names, 'y')],
    );
    expect(runProgram(program, { x: floats([70, 1], [...names.keys()]) }).outputs.y.values).toEqual([(69 * 70) / 2]);
  });
});

describe('a NaN', () => {
  const unary = 'Relu LeakyRelu Elu Selu Celu Gelu Mish HardSwish HardSigmoid Softplus Softsign ThresholdedRelu Shrink';
  it.each([...unary.split(' '), 'Tanh', 'Sigmoid', 'Sign', 'Sinh', 'Asinh', 'Softmax', 'GlobalMaxPool'])(
    'passes through %s',
    (op) => {
      const program = compile([port('x', ['n', 1, 2])], [step(op, ['x'], 'y')]);
      expect(runProgram(program, { x: floats([1, 1, 2], [Number.NaN, 1]) }).outputs.y.values[0]).toBeNaN();
    },
  );
});

describe('free extents', () => {
  const [a, b] = [port('a', [null, 2]), port('b', [null, 2])];

  it('are one batch where the model joins them', () => {
    const program = compile([a, b], [step('Concat', ['a', 'b'], 'y', { axis: 1 })]);
    expect(program.inputs.map(({ shape }) => shape[0])).toEqual([program.rowExtent, program.rowExtent]);
  });

  it('stay apart where it does not', () => {
    const program = compile([a, b], [step('Gemm', ['a', 'b'], 'y', { transB: 1 })]);
    const result = runProgram(program, { a: floats([1, 2], [1, 2]), b: floats([2, 2], [3, 4, 5, 6]) });
    expect([program.rowExtent, result.outputs.y]).toEqual([program.inputs[0].shape[0], floats([1, 2], [11, 17])]);
  });

  it('are checked in each call', () => {
    const program = compile([port('x', ['n', 1, 'levels'])], [step('Conv', ['x', 'w'], 'y')], [ramp('w', [1, 1, 3])]);
    expect(runProgram(program, { x: floats([1, 1, 2], [1, 2]) }).error).toContain('levels must be at least 3');
  });

  it('are checked where one is expanded to another', () => {
    const program = compile([a, b], [step('Shape', ['b'], 'wanted'), step('Expand', ['a', 'wanted'], 'y')]);
    const rows = (count) => floats([count, 2], [1, 2, 3, 4, 5, 6].slice(0, 2 * count));
    expect(runProgram(program, { a: rows(3), b: rows(3) }).outputs.y).toEqual(rows(3));
    expect(runProgram(program, { a: rows(1), b: rows(3) })).toEqual({ error: expect.stringContaining("input 'b'") });
  });

  it('can count back from the end of another axis', () => {
    const steps = [
      step('Shape', ['b'], 'rows', { end: 1 }),
      step('Neg', ['rows'], 'back'),
      step('Slice', ['a', 'back', 'far'], 'tail'),
      step('Slice', ['a', 'zero', 'back'], 'head'),
      step('Concat', ['tail', 'head'], 'y', { axis: 0 }),
    ];
    const program = compile([a, b], steps, [list('far', [2 ** 40]), list('zero', [0])]);
    const result = runProgram(program, { a: floats([3, 2], [1, 2, 3, 4, 5, 6]), b: floats([1, 2], [0, 0]) });
    expect(result.outputs.y.values).toEqual([5, 6, 1, 2, 3, 4]);
  });

  it('can be counted', () => {
    const steps = [step('Size', ['x'], 'n'), step('Range', ['zero', 'n', 'one'], 'y')];
    const program = compile([port('x', ['n'])], steps, [data('zero', [], [0], 'int64'), data('one', [], [1], 'int64')]);
    const places = Array.from({ length: 9001 }, (_, at) => at);
    expect(runProgram(program, { x: floats([9001], places) }).outputs.y.values).toEqual(places);
    expect(program.rowExtent).toBeUndefined();
  });
});

it('a later axis is not taken for the batch where the rows of a free axis 0 are mixed', () => {
  expect(compile([port('x', ['n', 'levels'])], [step('Softmax', ['x'], 'y', { axis: 0 })]).rowExtent).toBeUndefined();
  expect(compile([port('x', [3, 'n'])], [step('Softmax', ['x'], 'y', { axis: 0 })]).rowExtent).toBe('n');
});

describe('rows are not independent after', () => {
  it.each([
    ['a reshape that deals them out', [step('Transpose', ['x'], 't'), step('Reshape', ['t', 'pairs'], 'y')]],
    ['a reversal', [step('Slice', ['x', 'last', 'far', 'zero', 'last'], 'y')]],
    ['a softmax down the batch', [step('Softmax', ['x'], 'y', { axis: 0 })]],
    ['a product with the other rows', [step('Gemm', ['x', 'x'], 'g', { transA: 1 }), step('MatMul', ['x', 'g'], 'y')]],
    [
      'a use of their number',
      [step('Size', ['x'], 's'), step('CastLike', ['s', 'x'], 'f'), step('Div', ['x', 'f'], 'y')],
    ],
    ['a gather by their own values', [step('Cast', ['x'], 'i', { to: 7 }), step('Gather', ['x', 'i'], 'y')]],
  ])('%s', (_, steps) => {
    const stored = [list('pairs', [-1, 2]), list('last', [-1]), list('far', [-(2 ** 40)]), list('zero', [0])];
    expect(compile([port('x', ['n', 2])], steps, stored).rowExtent).toBeUndefined();
  });
});
