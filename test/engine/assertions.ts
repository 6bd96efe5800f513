/** Plans that assert `x < 100` of one row's values: at once, after the network, or in each iteration of a loop. */
import { expect } from 'vitest';
import { codeOf, whole, writePlan } from './handwritten.js';

const storage = (place, dtype, shape = ['n', 4]) => ({ place, dtype, shape });
const map = (formula, ...views) => ({ kind: 'map', options: [codeOf('float32')], views, formula });
const [x, y] = ['input', 'output'].map((place) => storage(place, 'float32'));
const [broken, unread] = [storage('intermediate', 'int32'), storage('intermediate', 'int32')];
const one = { ...storage('constant', 'int32', [1]), data: Int32Array.of(0) };

function asserting(value, moves = []) {
  const data = { storage: one, shape: ['n', 4, 1], strides: [0, 0, 0], moves };
  const [fails, views] = [whole(broken, moves), [whole(unread, moves), data, whole(broken, moves)]];
  return [
    map(['less_or_equal', { constant: 100 }, 0], fails, whole(value, moves)),
    { kind: 'gather', label: 'too hot: 100% %s', options: [3], views },
  ];
}

const slowCopy = Array.from({ length: 200 }).reduce((inner) => ['negate', inner], 0);
const STEPS = {
  'on an input': [...asserting(x), map(slowCopy, whole(y), whole(x))],
  'on a result': [map(slowCopy, whole(y), whole(x)), ...asserting(y)],
  'in a loop': [
    { kind: 'loop', tripCount: 2, body: [map(slowCopy, whole(y, [0]), whole(x, [0])), ...asserting(y, [0])] },
  ],
};

/** `run` takes jobs, as `runJobs` does. The driver reports a failed call that changed an output. */
export function expectAssertionsToHold(run) {
  const inputsWith = (rows, last) => [{ shape: [rows, 4], data: new Float32Array(4 * rows).fill(7).fill(last, -1) }];
  const calls = [3, 30_000].flatMap((rows) => [100, 99].map((last) => ({ inputs: inputsWith(rows, last) })));
  const jobs = Object.values(STEPS).map((steps) => ({ plan: writePlan({ predict: { steps, rows: 'n' } }), calls }));
  return run(jobs).map((answer) => {
    const errors = answer.calls.map(({ error }) => error);
    const refusal = 'the model refuses these inputs: too hot: 100% %s';
    expect(errors).toEqual([refusal, undefined, refusal, undefined]);
    for (const at of [1, 3]) {
      expect(
        Buffer.from(answer.calls[at].outputs[0].data.buffer).equals(Buffer.from(calls[at].inputs[0].data.buffer)),
      ).toBe(true);
      expect(answer.calls[at].allocations).toBe(0);
    }
    return answer.calls[3].workerBytes;
  });
}
