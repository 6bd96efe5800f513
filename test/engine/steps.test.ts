import { describe, expect, test } from 'vitest';
import { expectAssertionsToHold } from './assertions.js';
import {
  expectDrawsAsSpecified,
  expectExtentsToBeComputed,
  expectLoopsToEndOnTheData,
  expectRowsOnAnyAxis,
  expectStateToAdvanceOnce,
  mix,
} from './calls.js';
import { ALL_SETS, runJobs } from './engine.js';
import { codeOf, whole, writePlan } from './handwritten.js';
import { KINDS, makeStepCase } from './step-cases.js';
import { seeded, tensorOf } from './tensors.js';

const CASES_EACH = Number(process.env.ENGINE_CASES ?? 60);
const cases = new Map();

function casesOf(kind) {
  const count = kind.includes('panels') ? CASES_EACH / 5 : kind === 'product' ? 3 * CASES_EACH : CASES_EACH;
  if (!cases.has(kind))
    cases.set(
      kind,
      Array.from({ length: count }, (_, seed) => makeStepCase(kind, seed)),
    );
  return cases.get(kind);
}

for (const { set, isMissing } of [...ALL_SETS, ...['sanitized', 'sanitized vectors'].map((set) => ({ set }))]) {
  describe.skipIf(isMissing)(`on ${set}`, () => {
    test.each(Object.keys(KINDS))('%s matches its definition, whatever the strides', (kind) => {
      const answers = runJobs(casesOf(kind), set);
      for (const [index, { firstWrong, seed }] of casesOf(kind).entries()) {
        const call = answers[index].calls?.[0] ?? answers[index];
        expect(call, `seed ${seed}: ${call.error}`).toMatchObject({ allocations: 0, runsAgree: true });
        expect(firstWrong(call.outputs[0].data), `seed ${seed}`).toBe(-1);
      }
    });
  });
}

const storage = (place, dtype, shape) => ({ place, dtype, shape });
const constant = (tensor) => ({ place: 'constant', ...tensor });
const copy = (to, from) => ({ kind: 'map', options: [codeOf('float32')], views: [whole(to), whole(from)], formula: 0 });

describe('an index out of range', () => {
  const [x, index] = [storage('input', 'float32', ['n', 4]), storage('input', 'int32', ['n', 1])];
  const [picked, echo] = [storage('output', 'float32', ['n', 1]), storage('output', 'float32', ['n', 4])];
  const data = { storage: x, shape: ['n', 1, 4], strides: [4, 0, 1] };
  const pick = { kind: 'gather', label: 'senders', options: [0], views: [whole(picked), data, whole(index)] };

  test.each([
    ['in the only block', [pick], 3, 1],
    ['in the last block', [pick], 500, 1],
    ['after an output was due', [copy(echo, x), pick], 3, 1],
    ["in another thread's rows", [copy(echo, x), pick], 200_000, 2],
  ])('%s is named, and leaves the outputs alone', (_, steps, rows, threads) => {
    const inputsWith = (last) => [
      { shape: [rows, 4], data: Float32Array.from({ length: 4 * rows }, (_, at) => at) },
      { shape: [rows, 1], data: new Int32Array(rows).fill(last, -1) },
    ];
    const plan = writePlan({ predict: { steps, rows: 'n' } });
    const [{ calls }] = runJobs(
      [{ plan, threads, calls: [4, 3].map((last) => ({ inputs: inputsWith(last) })) }],
      'sanitized',
    );
    expect(calls[0].error).toMatch(/index 4 among 4 entries.*'senders'/);
    expect(calls[1].outputs.at(-1).data.slice(-2)).toEqual(Float32Array.of(4 * rows - 8, 4 * rows - 1));
  });
});

test("an assertion fails the call with the model's message, and only a late one makes it hold its results", () => {
  const bytes = expectAssertionsToHold(sanitized);
  expect(bytes.map((own) => own > 30_000 * 16)).toEqual([false, true, true]);
});

const sanitized = (jobs) => runJobs(jobs, 'sanitized');

test.each([
  ['float32', 1],
  ['float64', 3],
])("random numbers in %s are SplitMix64's, as the page says, on %i threads", (dtype, threads) => {
  expect(mix(0n, 0)).toBe(0xe220a8397b1dcdafn);
  expectDrawsAsSpecified(sanitized, dtype, threads);
});

test.each([1, 3])('rows may lie on any axis, on %i threads', (threads) => expectRowsOnAnyAxis(sanitized, threads));

test('a loop ends once its condition holds nowhere', () => expectLoopsToEndOnTheData(runJobs));

test.each(['sanitized', 'portable'])('steps set extents that grow, shrink or are refused, on %s', (set) =>
  expectExtentsToBeComputed((jobs) => runJobs(jobs, set)),
);

test('state advances once in each call that succeeds', () => expectStateToAdvanceOnce(sanitized));

test('the thread pool has no data race, as it shares rows and steps among several callers', () => {
  const [x, hidden, y] = ['input', 'intermediate', 'output'].map((place) => storage(place, 'float32', ['n', 32]));
  const weights = constant(seeded(4).tensor('float32', [32, 32]));
  const layer = (to, from) => ({
    kind: 'product',
    options: [0, 0],
    views: [to, from, weights].map((own) => whole(own)),
    formula: 0,
  });
  const steps = [layer(hidden, x), layer(y, hidden)];
  const calls = [{ freeExtent: 1600 }, { freeExtent: 1700 }];
  const run = (jobs) =>
    runJobs(
      jobs.map((job) => ({ ...job, threads: 3, callers: 2 })),
      'racing',
    );
  const answers = run([{ steps, rows: 'n' }, { steps }].map((predict) => ({ plan: writePlan({ predict }), calls })));
  expect(answers.flatMap((answer) => answer.calls.map((call) => call.runsAgree))).toEqual(Array(4).fill(true));
  expectRowsOnAnyAxis(run);
  expectDrawsAsSpecified(run, 'float32');
  expectStateToAdvanceOnce((jobs) =>
    runJobs(
      jobs.map((job) => ({ ...job, threads: 3 })),
      'racing',
    ),
  );
});

test('an entry runs on the constants that it shares with predict', () => {
  const weights = constant(tensorOf('float32', [6], [1, 2, 3, 4, 5, 6]));
  const entry = (depth, columns, strides) => {
    const [x, y] = [storage('input', 'float32', ['n', depth]), storage('output', 'float32', ['n', columns])];
    const views = [whole(y), whole(x), { storage: weights, shape: [depth, columns], strides }];
    return { rows: 'n', steps: [{ kind: 'product', options: [0, 0], views, formula: 0 }] };
  };
  const plan = writePlan({ predict: entry(2, 3, [3, 1]), adjoint: entry(3, 2, [1, 3]) });
  const calls = [{ inputs: [tensorOf('float32', [1, 3], [1, 10, 100])] }];
  const [adjoint, tangent] = runJobs(
    ['adjoint', 'tangent'].map((name) => ({ plan, entry: name, calls })),
    'sanitized',
  );
  expect([...adjoint.calls[0].outputs[0].data]).toEqual([321, 654]);
  expect(tangent.error).toMatch(/no such entry/);
});

test('threads share the steps of one grid, and give the same bits', () => {
  const random = seeded(4);
  const [x, hidden, y] = ['input', 'intermediate', 'output'].map((place) => storage(place, 'float32', ['points', 64]));
  const weights = constant(random.tensor('float32', [64, 64]));
  const steps = [
    { kind: 'product', options: [0, 0], views: [whole(hidden), whole(x), whole(weights)], formula: ['tanh', 0] },
    { kind: 'map', options: [codeOf('float32')], views: [whole(y), whole(hidden)], formula: ['exp', ['sin', 0]] },
  ];
  const calls = [{ inputs: [{ shape: [40_000, 64], data: Float32Array.from({ length: 40_000 * 64 }, random.next) }] }];
  const [alone, shared] = runJobs(
    [1, 3].map((threads) => ({ plan: writePlan({ predict: { steps } }), calls, threads })),
  ).map((job) => job.calls[0]);
  expect(shared.runsAgree).toBe(true);
  expect(shared.workerBytes).toBeGreaterThan(alone.workerBytes);
  expect(Buffer.compare(...[alone, shared].map((call) => Buffer.from(call.outputs[0].data.buffer)))).toBe(0);
});
