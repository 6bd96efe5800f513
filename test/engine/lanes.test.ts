// The driver runs each call a second time with rows along the lanes, where the engine would choose that.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { convolve } from '../../src/compiler/plan/convolution.js';
import { concat } from '../../src/compiler/plan/movement.js';
import { matmul, reduce } from '../../src/compiler/plan/products.js';
import { slice } from '../../src/compiler/plan/view.js';
import { call, plus, X, Y } from '../../src/compiler/vocabulary/formula.js';
import { HOST_SETS, runJobs, runOnce } from './engine.js';
import { perceptron, planOf } from './models.js';
import { seeded } from './tensors.js';

const WIDE_SETS = HOST_SETS.filter((set) => set.startsWith('avx'));
const LEVELS = 3;
const Z = { input: 2 };
const layers = fc.array(fc.tuple(fc.nat(9), fc.integer({ min: 1, max: 30 })), { maxLength: 5, size: 'max' });

/** Each layer takes `[n, LEVELS, width]`. The second input has no rows. */
const narrowNet = (dtype, first, recipe) =>
  planOf(
    [
      [dtype, ['n', LEVELS, first]],
      [dtype, [1, 1, 1]],
    ],
    (builder, [x, common], weights) => {
      const values = [matmul(builder, x, weights(first, 9))];
      for (const [kind, width] of recipe) {
        const a = values.at(-1);
        const depth = a.shape[2];
        const dense = (formula, inputs, columns = width) =>
          matmul(builder, a, weights(depth, columns), { formula, inputs });
        const window = { strides: [1], dilations: [1], before: [1], after: [0] };
        const makers = [
          () => dense(plus(X, Y), [weights(width)]),
          () => dense(call('tanh', plus(X, Y)), [weights(width)]),
          () => dense(call('relu', plus(X, Y)), [weights(width)]),
          () => dense(plus(call('multiply', X, Y), Z), [weights(width), weights(width)]),
          () => dense(call('relu', plus(X, Y)), [a], depth),
          () => dense(call('multiply', call('sigmoid', X), Y), [matmul(builder, a, weights(depth, width))]),
          () => convolve(builder, a, weights(2, depth, width), window, 1),
          () => builder.map(call('multiply', call('subtract', X, Y), Z), [a, weights(depth), common], dtype),
          () => builder.map(call('less', X, Y), [a, slice(a, 2, depth - 1, depth, -1)], dtype),
          () => concat(builder, [slice(a, 2, 0, 1), x], 2),
        ];
        values.push(makers[kind]());
      }
      return values.slice(-2).map((value) => builder.map(call('negate', X), [value], dtype));
    },
  );

describe.each([...WIDE_SETS, ...(WIDE_SETS.length ? ['sanitized vectors'] : [])])('on %s', (set) => {
  test.each(['float32', 'float64'])('narrow layers of %s give the same bits along the lanes', (dtype) => {
    const nets = fc.sample(fc.tuple(fc.integer({ min: 1, max: 20 }), layers), { seed: 8, numRuns: 60 });
    const jobs = nets.map(([first, recipe], index) => {
      const random = seeded(index);
      const inputs = (rows) => [random.tensor(dtype, [rows, LEVELS, first]), random.tensor(dtype, [1, 1, 1])];
      const calls = [32, 45, 64, 80, 111, 256].map((rows) => ({ inputs: inputs(rows) }));
      return { plan: narrowNet(dtype, first, recipe), calls, onlyOutput: index % 4 ? -1 : 0 };
    });
    for (const [index, { calls }] of runJobs(jobs, set).entries()) {
      const outcomes = calls.map(({ pitch, runsAgree, allocations }) => [pitch > 0, runsAgree, allocations]);
      expect(outcomes, JSON.stringify(nets[index])).toEqual(calls.map(() => [true, true, 0]));
    }
  });

  test('threads share the lanes', () => {
    const plan = encodePlan(perceptron('float32', [9, 37, 30, 4], 'tanh'));
    const calls = [1500, 4001, 90].map((rows) => ({ inputs: [seeded(2).tensor('float32', [rows, 9])] }));
    const [answer] = runJobs([{ plan, calls, threads: 3 }], set);
    expect(answer.calls.map(({ pitch, runsAgree }) => pitch > 0 && runsAgree)).toEqual([true, true, true]);
  });

  test('a reduce, a wide layer and a few rows each keep the rows apart', () => {
    const summing = planOf([['float32', ['n', 9]]], (builder, [x], weights) =>
      reduce(builder, 'sum', matmul(builder, x, weights(9, 40)), [1]),
    );
    const [wide, narrow] = [300, 30].map((width) => encodePlan(perceptron('float32', [9, width, 40], 'tanh')));
    const pitchOf = (plan, rows) => runOnce(plan, [seeded(2).tensor('float32', [rows, 9])], set).pitch;
    expect([pitchOf(summing, 48), pitchOf(wide, 48), pitchOf(narrow, 8), pitchOf(narrow, 48)]).toEqual([0, 0, 0, 48]);
  });
});
