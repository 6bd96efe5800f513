/** What the engine and the devices must both do across blocks and calls. `run` takes jobs, as `runJobs` does. */
import { expect } from 'vitest';
import { codeOf, whole, writePlan } from './handwritten.js';
import { tabulate } from './tensors.js';

const storage = (place, shape, dtype = 'float32') => ({ place, dtype, shape });
const map = (formula, ...views) => ({ kind: 'map', options: [codeOf('float32')], views, formula });
const spread = (own, shape) => ({ storage: own, shape, strides: shape.map(() => 0) });
const bytesOf = ({ buffer }) => Buffer.from(buffer);

function outputsOf({ calls, error }) {
  expect([error, ...calls.map((call) => call.error)].filter(Boolean)).toEqual([]);
  return calls.map(({ outputs }) => outputs.map(({ data }) => data));
}

export function expectRowsOnAnyAxis(run, threads = 1) {
  const [h, x] = [storage('input', [3, 'n', 5]), storage('input', ['n', 5])];
  const y = storage('output', [5, 3, 'n']);
  const turned = { storage: y, shape: [3, 'n', 5], strides: ['n', 1, [3, 'n']] };
  const steps = [map(['subtract', 0, 1], turned, whole(h), { storage: x, shape: [3, 'n', 5], strides: [0, 5, 1] })];
  const counts = [1, 7, 30_001];
  const calls = counts.map((n) => ({
    inputs: [
      tabulate('float32', [3, n, 5], ([layer, row, at]) => 1e6 * layer + 8 * row + at),
      tabulate('float32', [n, 5], ([row, at]) => row - at),
    ],
  }));
  const got = outputsOf(run([{ plan: writePlan({ predict: { steps, rows: 'n' } }), calls, threads }])[0]);
  const wanted = (n) => tabulate('float32', [5, 3, n], ([at, layer, row]) => 1e6 * layer + 7 * row + 2 * at).data;
  expect(counts.map((n, call) => bytesOf(got[call][0]).equals(bytesOf(wanted(n))))).toEqual([true, true, true]);
}

/** The state is a product's right factor, which would otherwise be packed at the load, and doubles in each call. */
export function expectStateToAdvanceOnce(run) {
  const state = { ...storage('constant', [1, 2]), data: Float32Array.of(1, 3), isState: true };
  const [x, y] = [storage('input', ['n', 1]), storage('output', ['n', 2])];
  const [broken, unread] = [0, 1].map(() => storage('intermediate', ['n', 1], 'int32'));
  const zero = { ...storage('constant', [1], 'int32'), data: Int32Array.of(0) };
  const steps = [
    map(['add', 0, 0], whole({ ...storage('sum', [1, 2]), nextOf: state }), whole(state)),
    { kind: 'product', options: [0, 0], views: [whole(y), whole(x), whole(state)], formula: 0 },
    map(['less', 0, { constant: 0 }], whole(broken), whole(x)),
    {
      kind: 'gather',
      label: 'negative',
      options: [3],
      views: [whole(unread), spread(zero, ['n', 1, 1]), whole(broken)],
    },
  ];
  const column = (rows, last) => ({ inputs: [{ shape: [rows, 1], data: new Float32Array(rows).fill(last, -1) }] });
  const calls = [column(1, 1), column(90_000, 1), column(2, -1), column(2, 10)];
  const [answer] = run([{ plan: writePlan({ predict: { steps, rows: 'n' } }), calls }]);
  expect(answer.calls.map(({ outputs, error }) => error ?? [...outputs[0].data.slice(-2)])).toEqual([
    [1, 3],
    [2, 6],
    'the model refuses these inputs: negative',
    [40, 120],
  ]);
}

/** Output `index` of SplitMix64. */
export const mix = (state, index) =>
  [
    [30n, 0xbf58476d1ce4e5b9n],
    [27n, 0x94d049bb133111ebn],
    [31n, 1n],
  ].reduce(
    (z, [shift, factor]) => BigInt.asUintN(64, (z ^ (z >> shift)) * factor),
    BigInt.asUintN(64, state + BigInt(index + 1) * 0x9e3779b97f4a7c15n),
  );

/** In loops and blocks, and in an entry that has no rows of its own. */
export function expectDrawsAsSpecified(run, dtype, threads = 1) {
  const [x, echo] = ['input', 'output'].map((place) => storage(place, ['n', 1]));
  const [noise, common] = [storage('output', ['n', 2, 50], dtype), storage('intermediate', [1, 1])];
  const draw = (stream, view) => ({ kind: 'random', options: [stream], views: [view] });
  const steps = [
    {
      kind: 'loop',
      tripCount: 2,
      body: [draw(3, { storage: noise, shape: ['n', 50], strides: [100, 1], moves: [50] })],
    },
    draw(0, whole(common)),
    map(['add', 0, 1], whole(echo), whole(x), spread(common, ['n', 1])),
  ];
  const plan = writePlan({ predict: { steps, rows: 'n' }, adjoint: { steps } });
  const ids = (rows) => Array.from({ length: rows }, (_, row) => 1000 - 7 * row);
  const calls = [
    { freeExtent: 3000, draws: { seed: 7, firstId: 700 } },
    { freeExtent: 3000, draws: { seed: 7, step: 5, ids: ids(3000) } },
    { freeExtent: 2, draws: { seed: 7, step: 0, ids: ids(2) } },
  ];
  const [predicted, derived] = run([
    { plan, calls, threads },
    { plan, calls: calls.slice(-1), entry: 'adjoint' },
  ]).map(outputsOf);
  expect(derived[0]).toEqual(predicted[2]);
  for (const [call, { freeExtent: rows, draws }] of calls.entries()) {
    const key = draws.ids ? mix(mix(7n, 1), draws.step) : mix(7n, 0);
    const uniform = (digits, stream, id, place) =>
      Number((mix(mix(mix(key, stream), id), place) >> BigInt(64 - digits)) | 1n) / 2 ** digits;
    const [own, shared] = predicted[call];
    for (const row of [0, 1, rows >> 1, rows - 1]) {
      const id = draws.ids?.[row] ?? draws.firstId + row;
      const wanted = tabulate(dtype, [100], ([place]) => uniform(dtype === 'float32' ? 24 : 53, 3, id, place));
      expect(own.slice(100 * row, 100 * row + 100)).toEqual(wanted.data);
      expect(shared[row]).toBe(uniform(24, 0, draws.firstId ?? 0, 0));
    }
  }
}

/** Each row halves itself until it is below 1. To run to the limit would take days. */
export function expectLoopsToEndOnTheData(run) {
  const [x, y] = ['input', 'output'].map((place) => storage(place, ['n', 1]));
  const going = storage('intermediate', ['n', 1], 'bool');
  const test = (moves) => map(['less_or_equal', { constant: 1 }, 0], whole(going, moves), whole(y, moves));
  const halved = ['select', 1, ['multiply', 0, { constant: 0.5 }], 0];
  const body = [map(halved, whole(y, [0]), whole(y, [0]), whole(going, [0])), test([0])];
  const steps = [
    map(0, whole(y), whole(x)),
    test([]),
    { kind: 'loop', tripCount: 2 ** 40, views: [whole(going)], body },
  ];
  const calls = [[0.25], [3, 0.5, 2 ** 40, 10]].map((data) => ({
    inputs: [{ shape: [data.length, 1], data: Float32Array.from(data) }],
  }));
  const got = outputsOf(run([{ plan: writePlan({ predict: { steps, rows: 'n' } }), calls }])[0]);
  expect(got.map(([data]) => [...data])).toEqual([[0.25], [0.75, 0.5, 0.5, 0.625]]);
}

/** The sum of the numbers up to k², with k and then k² as extents. `square` lies above a storage that grows. */
export function expectExtentsToBeComputed(run) {
  const own = (place, shape) => storage(place, shape, 'int64');
  const [x, y, early] = ['input', 'output', 'output'].map((place) => own(place, [1, 1]));
  const [first, second, kept, square, sum] = [['k'], ['m'], [1, 1], [1, 1], [1, 1]].map((shape) =>
    own('intermediate', shape),
  );
  const integers = (formula, ...views) => ({
    ...map(formula, ...views.map((view) => whole(view))),
    options: [codeOf('int64')],
  });
  const set = (sets, from) => ({ kind: 'extent', sets, views: [{ storage: from, shape: [1], strides: [1] }] });
  const steps = [
    integers(0, early, x),
    integers(0, kept, x),
    set('k', x),
    { kind: 'iota', views: [whole(first)] },
    integers(['multiply', 0, 0], square, kept),
    set('m', square),
    { kind: 'iota', views: [whole(second)] },
    { kind: 'reduce', options: [0], views: [whole(sum), { storage: second, shape: [1, 1, 'm'], strides: [0, 0, 1] }] },
    integers(['add', 0, 1], y, sum, square),
  ];
  const counts = [3, 0, 100, -1, 2 ** 23, 101, 2];
  const calls = counts.map((k) => ({ inputs: [{ shape: [1, 1], data: BigInt64Array.of(BigInt(k)) }] }));
  const [answer] = run([{ plan: writePlan({ predict: { steps } }), calls }]);
  const wanted = (k) => [k, (k * k * (k * k + 1)) / 2, 0];
  const refusals = { [-1]: /refuses these inputs: it computed a negative extent/, [2 ** 23]: /too large|memory|MiB/ };
  expect(
    answer.calls.map(
      ({ error, outputs, allocations }) => error ?? [...outputs.map(({ data }) => Number(data[0])), allocations],
    ),
  ).toEqual(counts.map((k) => (refusals[k] ? expect.stringMatching(refusals[k]) : wanted(k))));
}
