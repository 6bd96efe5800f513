/** Each kind of step against its definition, and the rules of arithmetic against the CPU's engine. */
import { readdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { expectAssertionsToHold } from '../engine/assertions.js';
import {
  expectDrawsAsSpecified,
  expectExtentsToBeComputed,
  expectLoopsToEndOnTheData,
  expectRowsOnAnyAxis,
  expectStateToAdvanceOnce,
} from '../engine/calls.js';
import { runJobs } from '../engine/engine.js';
import { codeOf, whole, writePlan } from '../engine/handwritten.js';
import { KINDS, makeStepCase } from '../engine/step-cases.js';
import { ARRAY_TYPES, seeded } from '../engine/tensors.js';
import { ROOT, scratch } from '../support/commands.js';
import { mockCuda, traced } from './devices.js';
import { ask, ROUNDS, runOnDevice } from './jobs.js';

const storage = (place, dtype, shape) => ({ place, dtype, shape });
const map = (arithmetic, formula, ...storages) => ({
  kind: 'map',
  options: [codeOf(arithmetic)],
  views: storages.map((own) => whole(own)),
  formula,
});
const column = (dtype, values) => ({ shape: [values.length, 1], data: ARRAY_TYPES[dtype].from(values) });
const times = (length, make) => Array.from({ length }, (_, index) => make(index));

function outputsOf(answer) {
  const calls = answer.calls ?? [answer];
  expect(calls.flatMap(({ error }) => error ?? [])).toEqual([]);
  return calls.map(({ outputs }) => outputs.map(({ data }) => data));
}

/** Each call's outputs, from the device and then from the CPU. */
const onBoth = (job, env = {}) => [runOnDevice([job], env), runJobs([job])].map(([answer]) => outputsOf(answer));
const sameBits = (a, b) => Buffer.from(a.buffer).equals(Buffer.from(b.buffer));

test('each kind of step matches its definition, whatever the strides', { timeout: 240_000 * ROUNDS }, () => {
  const cases = Object.keys(KINDS).flatMap((kind) =>
    times(ROUNDS * (kind === 'scatter' ? 4 : /panels|iota|loop/.test(kind) ? 1 : 2), (seed) => ({
      ...makeStepCase(kind, seed),
      name: `${kind}, seed ${seed}`,
    })),
  );
  const wrong = runOnDevice(cases).flatMap((answer, index) => {
    const { name, firstWrong } = cases[index];
    const { error, runsAgree, outputs } = answer.calls?.[0] ?? answer;
    const isRight = runsAgree && firstWrong(outputs[0].data) < 0;
    return isRight ? [] : [`${name}: ${error ?? 'wrong values'}`];
  });
  expect(wrong).toEqual([]);
});

const REALS = [0, -0, NaN, Infinity, -Infinity, 1, -1, 0.5, 2.5, -3.5, 1e-20, -0.3, 7, 100, -100, 3e9, -1e19, 1e30];
const INTEGERS = [1n, -1n, 2n, -7n, 63n, 64n, 300n, 2n ** 31n, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)];

describe('arithmetic', () => {
  const table = readFileSync(join(ROOT, 'c-shim/plan/operators.h'), 'utf8');
  const OPERATORS = [...table.matchAll(/X\(\w+, (\w+), \d+, (\d), (\w+)/g)];

  test.each([
    ['float32', 2e-6],
    ['float64', 4e-15],
    ['int64', 0],
  ])("every operator in %s gives the CPU's values, NaN and infinities", (dtype, tolerance) => {
    const isInteger = dtype === 'int64';
    const own = OPERATORS.filter((operator) => operator[3] !== (isInteger ? 'TBP_REALS' : 'TBP_INTEGERS'));
    expect(own.length).toBeGreaterThan(18);
    // One kernel for all: the last input says which operator's result to take.
    const formula = own.reduce(
      (rest, [, name, arity], code) => [
        'select',
        ['equal', 2, { constant: code }],
        [name, ...[0, 1, { constant: 9 }].slice(0, arity)],
        rest,
      ],
      0,
    );
    const [firsts, seconds] = isInteger ? [[0n, ...INTEGERS], INTEGERS] : [REALS, REALS];
    const rows = own.flatMap((_, code) => firsts.flatMap((a) => seconds.map((b) => [a, b, code])));
    const types = [dtype, dtype, 'int8'];
    const ports = [storage('output', dtype, ['n', 1]), ...types.map((type) => storage('input', type, ['n', 1]))];
    const inputs = types.map((type, i) =>
      column(
        type,
        rows.map((row) => row[i]),
      ),
    );
    const plan = writePlan({ predict: { steps: [map(dtype, formula, ...ports)] } });
    const [[[got]], [[wanted]]] = onBoth({ plan, calls: [{ inputs }] });
    const isClose = (a, b) =>
      a === b || Object.is(a, b) || (!isInteger && Math.abs(a - b) <= tolerance * Math.abs(b) + 1e-37 && b - b === 0);
    const wrong = rows.flatMap(([a, b, code], at) =>
      isClose(got[at], wanted[at]) ? [] : [`${own[code][1]}(${a}, ${b}) is ${got[at]}, not ${wanted[at]}`],
    );
    expect(wrong).toEqual([]);
  });

  test("conversions give the CPU's values", () => {
    const [real, integer, truth] = ['float64', 'int64', 'bool'].map((dtype) => storage('input', dtype, ['n', 1]));
    const to = (dtype) => storage('output', dtype, ['n', 1]);
    const steps = [
      ...['int8', 'uint8', 'int32', 'int64', 'bool'].map((dtype) => map('float32', 0, to(dtype), real)),
      ...['int16', 'float32', 'bool'].map((dtype) => map('int64', 0, to(dtype), integer)),
      map('int64', 0, to('int64'), real),
      map('float64', 0, to('float64'), truth),
    ];
    const inputs = [
      column('float64', [...REALS, 2 ** 31 - 128, -(2 ** 31), 300.7]),
      column(
        'int64',
        times(REALS.length + 3, (at) => INTEGERS[at] ?? 0n),
      ),
      column(
        'bool',
        times(REALS.length + 3, (at) => [0, 1, 255][at % 3]),
      ),
    ];
    const [got, wanted] = onBoth({ plan: writePlan({ predict: { steps } }), calls: [{ inputs }] });
    expect(got).toEqual(wanted);
  });

  test('an integer division by 0 fails that call alone', () => {
    const ports = ['output', 'input'].map((place) => storage(place, 'int64', ['n', 1]));
    const plan = writePlan({ predict: { steps: [map('int64', ['divide', { constant: 7 }, 0], ...ports)] } });
    const [{ calls }] = runOnDevice([{ plan, calls: [0n, -2n].map((x) => ({ inputs: [column('int64', [1n, x])] })) }]);
    expect(calls[0].error).toMatch(/divided an integer by 0/);
    expect(calls[1].outputs[0].data).toEqual(BigInt64Array.of(7n, -3n));
  });
});

describe('in blocks', () => {
  const run = (jobs) => runOnDevice(jobs, { TENSORBRIDGE_DEVICE_ARENA_MIB: '1' });
  test("an assertion fails the call with the model's message", () => void expectAssertionsToHold(run));
  test.each(['float32', 'float64'])('random numbers in %s are as specified', (dtype) =>
    expectDrawsAsSpecified(run, dtype),
  );
  test('rows may lie on any axis', () => expectRowsOnAnyAxis(run));
  test('a loop ends once its condition holds nowhere', () => expectLoopsToEndOnTheData(run));
  test('steps set extents that grow, shrink or are refused', () => expectExtentsToBeComputed(run));
  test('state advances once in each call that succeeds', () => expectStateToAdvanceOnce(run));
});

test("a scatter into overlapping windows adds in the CPU's order", () => {
  const random = seeded(2);
  const shape = [3, 400, 5];
  const [updates, indices] = ['float32', 'int32'].map((dtype) => storage('input', dtype, shape));
  const sums = storage('output', 'float32', [3, 420 * 5]);
  const windows = { storage: sums, shape: [...shape, 21], strides: [420 * 5, 5, 1, 5] };
  const steps = [
    map('float32', { constant: 0 }, sums),
    { kind: 'scatter', options: [0, 0], views: [windows, whole(updates), whole(indices)] },
  ];
  const inputs = [
    { shape, data: Float32Array.from({ length: 6000 }, () => 10 ** (6 * random.next())) },
    { shape, data: Int32Array.from({ length: 6000 }, () => random.between(0, 20)) },
  ];
  const [[[got]], [[wanted]]] = onBoth({ plan: writePlan({ predict: { steps } }), calls: [{ inputs }] });
  expect(sameBits(got, wanted)).toBe(true);
});

test("a row's product and long sum are accurate, and the same in any batch", () => {
  const [depth, width, rows] = [4500, 131, 140];
  const random = seeded(3);
  const numbers = (length) => Float32Array.from({ length }, random.next);
  const [x, weights] = [numbers(rows * depth), numbers(37 * width)];
  const input = storage('input', 'float32', ['n', depth]);
  const [y, sums] = [width, 1].map((columns) => storage('output', 'float32', ['n', columns]));
  const right = whole({ ...storage('constant', 'float32', [37, width]), data: weights });
  const steps = [
    { kind: 'product', options: [0, 0], views: [whole(y), { ...whole(input), shape: ['n', 37] }, right], formula: 0 },
    {
      kind: 'reduce',
      options: [0],
      views: [whole(sums), { storage: input, shape: ['n', 1, depth], strides: [depth, 0, 1] }],
    },
  ];
  const calls = [rows, 1].map((count) => ({ inputs: [{ shape: [count, depth], data: x.slice(-count * depth) }] }));
  const [all, last] = outputsOf(runOnDevice([{ plan: writePlan({ predict: { steps, rows: 'n' } }), calls }])[0]);
  expect(last).toEqual([all[0].slice(-width), all[1].slice(-1)]);
  const total = (count, term) => times(count, term).reduce((sum, value) => sum + value);
  const exact = [
    (at) => total(37, (k) => x[Math.floor(at / width) * depth + k] * weights[k * width + (at % width)]),
    (row) => total(depth, (k) => x[row * depth + k]),
  ];
  expect(all.map((data, i) => data.findIndex((got, at) => !(Math.abs(got / exact[i](at) - 1) < 1e-6)))).toEqual([
    -1, -1,
  ]);
});

describe('the groups that a step starts', () => {
  /** Each call's outputs from the device, and the groups of each launch for the first call, from the mock. */
  function run(steps, calls) {
    const [plan, { env, counts }] = [writePlan({ predict: { steps, rows: 'n' } }), traced()];
    ask('cuda', env, [{ plan, calls: calls.slice(0, 1) }]);
    return { outputs: outputsOf(runOnDevice([{ plan, calls }])[0]), groups: counts('launch') };
  }
  const numbers = (length, seed) => Float32Array.from({ length }, seeded(seed).next);

  test('small products share groups, and give the bits that a tile gives', () => {
    const [y, a, b] = [
      ['output', 'm', 5],
      ['input', 'm', 3],
      ['input', 3, 3],
    ].map(([place, ...shape]) => storage(place, 'float32', ['n', ...shape]));
    const [left, right] = [numbers(9000, 1), numbers(9000, 2)];
    const call = (n, m) => ({
      inputs: [
        { shape: [n, m, 3], data: left.slice(0, n * m * 3) },
        { shape: [n, 3, 3], data: right.slice(0, n * 9) },
      ],
    });
    // Five columns fill a tile if there are enough rows.
    const views = [whole(y), whole(a), { storage: b, shape: ['n', 3, 5], strides: [9, 1, 1] }];
    const { outputs, groups } = run(
      [{ kind: 'product', options: [1, 0], views, formula: 0 }],
      [call(1000, 3), call(1, 40)],
    );
    expect(new Set(groups)).toEqual(new Set([Math.ceil(15000 / 256)]));
    expect(outputs[0][0].slice(0, 15)).toEqual(outputs[1][0].slice(0, 15));
    const exact = (at) =>
      [0, 1, 2].reduce(
        (sum, k) => sum + left[3 * Math.floor(at / 5) + k] * right[9 * Math.floor(at / 15) + k + (at % 5)],
        0,
      );
    expect(outputs[0][0].findIndex((got, at) => !(Math.abs(got - exact(at)) < 1e-6))).toBe(-1);
  });

  test('a long sum has many, is accurate, and is the same in any batch', () => {
    const [x, y] = [storage('input', 'float32', ['n', 1000]), storage('output', 'float32', ['n', 1])];
    const terms = { storage: x, shape: ['n', 1, 271, 1000], strides: [1000, 0, 0, 1] };
    // The partial results of 513 rows do not fit the workspace at once.
    const data = numbers(513_000, 3);
    const calls = [1, ROUNDS > 1 ? 513 : 3].map((n) => ({
      inputs: [{ shape: [n, 1000], data: data.slice(-n * 1000) }],
    }));
    const { outputs, groups } = run([{ kind: 'reduce', options: [0], views: [whole(y), terms] }], calls);
    expect(groups.slice(0, 2)).toEqual([16, 1]);
    const [[last], [all]] = outputs;
    expect(last).toEqual(all.slice(-1));
    const exact = (row) =>
      271 * calls[1].inputs[0].data.slice(1000 * row, 1000 * (row + 1)).reduce((sum, value) => sum + value);
    expect(all.findIndex((got, row) => !(Math.abs(got / exact(row) - 1) < 1e-6))).toBe(-1);
  });
});

test("NVRTC's machine code is kept, and loads from the cache", () => {
  const ports = ['output', 'input'].map((place) => storage(place, 'float32', ['n', 1]));
  const [plan, folder] = [writePlan({ predict: { steps: [map('float32', ['exp', 0], ...ports)] } }), scratch()];
  const load = () => ask('cuda', { ...mockCuda().compiling, TENSORBRIDGE_KERNEL_CACHE: folder }, [{ plan }]);
  expect(load()).toEqual([{ calls: [] }]);
  const file = join(folder, readdirSync(folder)[0]);
  utimesSync(file, 0, 0);
  expect([load(), statSync(file).mtimeMs]).toEqual([[{ calls: [] }], 0]);
});
