import { describe, expect, test } from 'vitest';
import { makeCase, OPERATIONS } from './cases.js';
import { ALL_SETS, runJobs } from './engine.js';

const CASES_EACH = Number(process.env.ENGINE_CASES ?? 40);
const TOLERANCE = { float32: 2e-5, float64: 1e-13 };
const cases = new Map();

function casesOf(operation) {
  if (!cases.has(operation))
    cases.set(
      operation,
      Array.from({ length: CASES_EACH }, (_, seed) => makeCase(operation, seed)),
    );
  return cases.get(operation);
}

for (const { set, isMissing } of [...ALL_SETS, { set: 'sanitized', isMissing: false }]) {
  describe.skipIf(isMissing)(`on ${set}`, { timeout: 600_000 }, () => {
    test.each(Object.keys(OPERATIONS))('%s matches its definition', (operation) => {
      const answers = runJobs(casesOf(operation), set);
      for (const [index, { expected, seed }] of casesOf(operation).entries()) {
        const call = answers[index].calls?.[0] ?? answers[index];
        expect(call, `seed ${seed}: ${call.error}`).toMatchObject({ allocations: 0, runsAgree: true });
        const [{ shape, data }] = call.outputs;
        expect(shape, `seed ${seed}`).toEqual(expected.shape);
        const isClose = (want, got) =>
          Object.is(want, got) || Math.abs(want - got) <= TOLERANCE[expected.dtype] * (1 + Math.abs(want));
        expect(
          expected.data.findIndex((want, at) => !isClose(want, data[at])),
          `seed ${seed}`,
        ).toBe(-1);
      }
    });
  });
}
