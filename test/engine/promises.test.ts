import { describe, expect, test } from 'vitest';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { ProgramBuilder } from '../../src/compiler/plan/builder.js';
import { matmul, reduce } from '../../src/compiler/plan/products.js';
import { call } from '../../src/compiler/vocabulary/formula.js';
import { epilogue, mean, pool, take } from './composites.js';
import { ALL_SETS, runJobs, runOnce } from './engine.js';
import { attention, HALVING, perceptron, planOf, uNet, X } from './models.js';
import { seeded, tabulate, tensorOf } from './tensors.js';

const Y = { input: 1 };
const valuesOf = (call) => call.outputs.map(({ data }) => [...data]);

function rowsOf({ shape, data }, first, count) {
  const length = data.length / shape[0];
  return { shape: shape.with(0, count), data: data.slice(first * length, (first + count) * length) };
}

const hexOf = ({ data }) => Buffer.from(data.buffer).toString('hex');

const MODELS = {
  'a relu net': [(dtype) => perceptron(dtype, [42, 136, 128, 37, 90, 3], 'relu'), [211, 42]],
  'a tanh net': [(dtype) => perceptron(dtype, [9, 37, 30, 4], 'tanh'), [211, 9]],
  'a U-net': [uNet, [40, 4, 6, 3]],
  attention: [attention, [211, 5, 11]],
};

/** To 8 significant bits, and to even on a tie. */
function rounded(whole) {
  const unit = 2 ** Math.max(0, Math.abs(whole).toString(2).length - 8);
  const nearest = Math.round(whole / unit);
  return unit * (nearest - whole / unit === 0.5 && nearest % 2 ? nearest - 1 : nearest);
}

/** Its sums are exact in float32, so any order gives the same. */
function wholeNumberNet(activation) {
  const { between } = seeded(5);
  const wholes = (most, ...shape) => tabulate('float32', shape, () => between(-most, most));
  const x = wholes(3, 101, 35);
  const layers = [
    [
      wholes(600, 35, 131),
      wholes(9, 131),
      call(activation, X),
      activation === 'abs' ? Math.abs : (v) => Math.max(v, 0),
    ],
    [wholes(2, 131, 203), wholes(9, 203), undefined, (v) => v + 0],
  ];
  const builder = new ProgramBuilder(true);
  const constant = ({ shape, data }) => builder.constant('float32', shape, data);
  let view = builder.input('x', 'float32', ['n', 35]);
  let expected = Array.from({ length: 101 }, (_, row) => [...rowsOf(x, row, 1).data]);
  for (const [weights, bias, formula, apply] of layers) {
    view = matmul(builder, view, constant(weights), epilogue({ bias: constant(bias), activation: formula }));
    const factors = weights.data.map(rounded);
    const sumOf = (row, column) => row.reduce((sum, v, i) => sum + v * factors[i * bias.data.length + column], 0);
    expected = expected
      .map((row) => row.map(rounded))
      .map((row) => [...bias.data].map((added, column) => apply(sumOf(row, column) + added)));
  }
  builder.output('y', view);
  return { plan: encodePlan(builder.finish('n')), x, expected };
}

for (const { set, isMissing } of ALL_SETS) {
  describe.skipIf(isMissing)(`on ${set}`, { timeout: 600_000 }, () => {
    test.each(['relu', 'abs'])('bfloat16 weights give exact sums of rounded factors after %s, for any rows', (name) => {
      const { plan, x, expected } = wholeNumberNet(name);
      const counts = [1, 2, 3, 7, 13, 20, 21, 101];
      const [answer] = runJobs([{ plan, calls: counts.map((count) => ({ inputs: [rowsOf(x, 0, count)] })) }], set);
      for (const [index, count] of counts.entries())
        expect(valuesOf(answer.calls[index])).toEqual([expected.slice(0, count).flat()]);
    });

    describe.each(['float32', 'float64'])('in %s', (dtype) => {
      test.each(Object.keys(MODELS))(
        '%s gives a row the same bits in any batch, at any alignment and on any threads',
        (name) => {
          const [make, shape] = MODELS[name];
          const [plan, x] = [encodePlan(make(dtype)), seeded(3).tensor(dtype, shape)];
          const parts = [
            [0, shape[0]],
            [0, 1],
            [17, 1],
            [3, 2],
            [5, 7],
            [2, 8],
            [1, 13],
            [9, 31],
            [0, 0],
            [1, shape[0] - 1],
          ];
          const calls = parts.map(([first, count], gap) => ({ inputs: [rowsOf(x, first, count)], gap }));
          const answers = runJobs(
            [
              { plan, calls },
              { plan, calls, threads: 3, callers: 2 },
            ],
            set,
          );
          const whole = answers[0].calls[0].outputs;
          expect(whole.every(({ data }) => data.every(Number.isFinite) && new Set(data).size > shape[0] / 2)).toBe(
            true,
          );
          for (const answer of answers) {
            for (const [index, [first, count]] of parts.entries()) {
              expect(answer.calls[index].runsAgree).toBe(true);
              expect(answer.calls[index].outputs.map(hexOf)).toEqual(whole.map((y) => hexOf(rowsOf(y, first, count))));
            }
          }
        },
      );

      test('NaN and infinity get through relu, clipping, pooling and reductions', () => {
        const plan = planOf([[dtype, ['n', 2, 2, 1]]], (builder, [x]) => [
          builder.map(call('relu', X), [x], dtype),
          builder.map(call('min', { constant: 6 }, call('max', X, { constant: 0 })), [x], dtype),
          builder.map(call('min', call('max', { constant: 0 }, X), { constant: 6 }), [x], dtype),
          pool(builder, 'max', x, [2, 2], HALVING),
          reduce(builder, 'min', x, [1, 2, 3]),
        ]);
        const x = tensorOf(dtype, [3, 2, 2, 1], [NaN, 1, -2, 9, 1, 2, 3, NaN, Infinity, -Infinity, 1, 2]);
        const clipped = [NaN, 1, 0, 6, 1, 2, 3, NaN, 6, 0, 1, 2];
        expect(valuesOf(runOnce(plan, [x], set))).toEqual([
          [NaN, 1, 0, 9, 1, 2, 3, NaN, Infinity, 0, 1, 2],
          clipped,
          clipped,
          [NaN, NaN, Infinity],
          [NaN, NaN, -Infinity],
        ]);
      });

      test.each([1, 2])('a product keeps NaN and infinity to their own rows, in a batch of %i', (rows) => {
        const [depth, columns] = [67, 65];
        const constant = (builder, shape, valueAt) =>
          builder.constant(dtype, shape, tabulate(dtype, shape, valueAt).data);
        const plan = planOf([[dtype, ['n', depth]]], (builder, [x]) => {
          const hidden = builder.map(call('relu', X), [x], dtype);
          const wild = constant(builder, [depth, columns], ([k, n]) => (k === 0 && n === 0 ? Infinity : 1));
          return [
            matmul(
              builder,
              hidden,
              constant(builder, [depth, columns], () => 1),
              { formula: call('relu', X), inputs: [] },
            ),
            matmul(builder, hidden, wild),
          ];
        });
        for (const bad of [NaN, Infinity]) {
          const x = tabulate(dtype, [rows, depth], ([row, k]) => (row === 0 && k === depth - 1 ? bad : Number(k > 0)));
          const sums = Array.from({ length: rows * columns }, (_, at) => (at < columns ? bad : depth - 1));
          // An infinite weight times an input of 0 is NaN, even where zeros could be skipped.
          expect(valuesOf(runOnce(plan, [x], set))).toEqual([
            sums,
            sums.map((sum, at) => (at % columns === 0 ? NaN : sum)),
          ]);
        }
      });
    });
  });
}

describe('a call', { timeout: 600_000 }, () => {
  test('allocates nothing, and its arena does not grow with the batch', () => {
    const plan = encodePlan(perceptron('float32', [42, 128, 128, 40], 'relu'));
    const [{ calls }] = runJobs([{ plan, calls: [1, 100, 20_000].map((freeExtent) => ({ freeExtent })) }]);
    expect(calls.map((call) => call.allocations)).toEqual([0, 0, 0]);
    expect(calls.map((call) => call.workerBytes)).toEqual(Array(3).fill(96 * 2 * 128 * 4));
  });

  test('shares a large batch with other threads', () => {
    const plan = encodePlan(perceptron('float32', [64, 256, 256, 1], 'relu'));
    const [alone, shared] = runJobs([1, 2].map((threads) => ({ plan, threads, calls: [{ freeExtent: 30_000 }] })));
    expect(shared.calls[0].workerBytes).toBe(2 * alone.calls[0].workerBytes);
  });

  test('may change its grid, and is refused one that the model cannot take', () => {
    const plan = encodePlan(uNet('float32'));
    const grids = [
      [4, 6],
      [12, 2],
      [5, 4],
      [4, 6],
    ].map((grid) => [seeded(1).tensor('float32', [2, ...grid, 3])]);
    const [{ calls }] = runJobs([{ plan, threads: 2, calls: grids.map((inputs) => ({ inputs })) }], 'sanitized');
    expect(calls[1].outputs).toEqual(runOnce(plan, grids[1], 'sanitized').outputs);
    expect(calls[2].error).toMatch(/cannot take inputs with height = 5, width = 4: .*height/);
    expect(calls[3].outputs).toEqual(calls[0].outputs);
  });

  test('may ask for one output, even if it is made from another', () => {
    const plan = planOf([['float32', ['n', 2]]], (builder, inputs) => {
      const doubled = builder.map(call('add', X, X), inputs, 'float32');
      return [doubled, reduce(builder, 'sum', doubled, [1])];
    });
    const calls = [{ inputs: [tensorOf('float32', [2, 2], [1, 2, 3, 4])] }];
    const answers = runJobs(
      [0, 1].map((onlyOutput) => ({ plan, calls, onlyOutput })),
      'sanitized',
    );
    expect(answers.map((answer) => valuesOf(answer.calls[0]))).toEqual([[[2, 4, 6, 8]], [[6, 14]]]);
  });

  test('sums a million terms closely', () => {
    const plan = planOf([['float32', ['count', 2]]], (builder, [x]) =>
      [[0], [0, 1]].map((axes) => mean(builder, x, axes)),
    );
    const means = valuesOf(runOnce(plan, [{ shape: [1e6, 2], data: new Float32Array(2e6).fill(0.1) }])).flat();
    for (const mean of means) expect(mean).toBeCloseTo(0.1, 4);
  });

  test('is refused an instruction set that the processor lacks', () => {
    expect(runOnce(encodePlan(uNet('float32')), [], 'vax').error).toMatch(/TENSORBRIDGE_ISA is 'vax'.*portable/);
  });
});

describe('integers and bools', { timeout: 600_000 }, () => {
  const run = (tensors, body) =>
    runOnce(
      planOf(
        tensors.map(({ dtype, shape }) => [dtype, shape]),
        body,
      ),
      tensors,
      'sanitized',
    );

  test('are cast as the page says', () => {
    const x = tensorOf('float64', [5], [-1.9, 0, 300.5, NaN, 1e30]);
    const cast = run([x], (builder, [view]) =>
      ['int64', 'int32', 'int8', 'uint8', 'bool'].map((dtype) => builder.copy(view, dtype)),
    );
    expect(valuesOf(cast)).toEqual([
      [-1n, 0n, 300n, -(2n ** 63n), -(2n ** 63n)],
      [-1, 0, 300, -(2 ** 31), -(2 ** 31)],
      [-1, 0, 44, 0, 0],
      [255, 0, 44, 0, 0],
      [1, 0, 1, 1, 1],
    ]);
  });

  test('keep all 64 bits, wrap, and divide towards 0', () => {
    const [a, b] = [
      [2n ** 62n + 1n, -7n, -(2n ** 63n)],
      [2n ** 62n, 2n, -1n],
    ].map((values) => tensorOf('int64', [3], values));
    const result = run([a, b], (builder, views) => [
      ...['add', 'divide'].map((operator) => builder.map(call(operator, X, Y), views, 'int64')),
      builder.map(call('less', Y, X), views, 'int64', 'bool'),
      reduce(builder, 'max', views[0], [0]),
    ]);
    expect(valuesOf(result)).toEqual([
      [1n - 2n ** 63n, -5n, 2n ** 63n - 1n],
      [1n, -3n, -(2n ** 63n)],
      [1, 0, 0],
      [2n ** 62n + 1n],
    ]);
  });

  test('select between floats', () => {
    const tensors = [tensorOf('bool', [3], [1, 0, 255]), tensorOf('float32', [3], [1, NaN, 3])];
    const result = run(tensors, (builder, views) =>
      builder.map(call('select', X, Y, { constant: -1 }), views, 'float32'),
    );
    expect(valuesOf(result)).toEqual([[1, -1, 3]]);
  });

  test('fail the call on a division by 0 or an index out of range', () => {
    const table = tensorOf('int32', [3], [5, 0, 7]);
    expect(run([table], (builder, views) => builder.map(call('divide', X, X), views, 'int32')).error).toMatch(
      /divided an integer by 0/,
    );
    for (const [index, negativeFromEnd] of [
      [3, true],
      [-4, true],
      [-1, false],
    ]) {
      const result = run([table, tensorOf('int32', [1], [index])], (builder, [data, indices]) =>
        take(builder, data, indices, 0, negativeFromEnd),
      );
      expect(result.error).toContain(`index ${index} among 3 entries`);
    }
  });
});
