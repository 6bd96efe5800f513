import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { call } from '../../src/compiler/vocabulary/formula.js';
import { ALL_SETS, cached, runOnce } from './engine.js';
import { planOf, X } from './models.js';
import { ARRAY_TYPES, seeded } from './tensors.js';

const SAMPLES = Number(process.env.ENGINE_SAMPLES ?? 12_000);

/** The limits are read from the page that states them. */
const page = readFileSync(join(import.meta.dirname, '../../docs/plan-format.md'), 'utf8');
const LIMITS = [...page.matchAll(/^\| (`[\w`, ]+`) \| ([\d.]+) \| ([\d.]+) \|$/gm)].flatMap(
  ([, names, float32, float64]) =>
    names.match(/\w+/g).map((name) => ({ name, float32: Number(float32), float64: Number(float64) })),
);

function judge() {
  const source = join(import.meta.dirname, 'worst_error.c');
  return cached('cc', ['-O1', source, '-lm'], [source]);
}

function argumentsFor(dtype) {
  const random = seeded(1);
  const [largest, angles] = dtype === 'float32' ? [150, 2600] : [1075, 660_000];
  const signed = () => 2 * random.next() - 1 + random.next() * 2 ** -32;
  const kinds = [
    signed,
    () => 6 * signed(),
    () => 30 * signed(),
    () => 0.7 * largest * signed(),
    () => signed() * 2 ** (largest * signed()),
    () => 1 + signed() * 2 ** (-30 * random.next()),
    () => (random.between(-angles, angles) * Math.PI) / 2,
    () => random.between(-20, 20) / 4,
  ];
  const specials = [
    0,
    -0,
    NaN,
    Infinity,
    -Infinity,
    1,
    -1,
    2 ** -149,
    5e-324,
    3.4028234e38,
    Number.MAX_VALUE,
    88.72,
    709.78,
  ];
  return ARRAY_TYPES[dtype].from({ length: SAMPLES }, (_, index) => specials[index] ?? kinds[index % kinds.length]());
}

test('the page states a limit for every function', () => expect(LIMITS).toHaveLength(21));

for (const { set, isMissing } of ALL_SETS) {
  describe.skipIf(isMissing)(`on ${set}`, { timeout: 600_000 }, () => {
    test.each(['float32', 'float64'])('%s functions are within their stated errors', (dtype) => {
      const data = argumentsFor(dtype);
      const plan = planOf([[dtype, ['count']]], (builder, inputs) =>
        LIMITS.map(({ name }) => builder.map(call(name, X), inputs, dtype)),
      );
      const { outputs } = runOnce(plan, [{ shape: [SAMPLES], data }], set);
      for (const [index, limit] of LIMITS.entries()) {
        const input = new Float64Array(2 * SAMPLES).map((_, at) => (at % 2 ? outputs[index].data : data)[at >> 1]);
        const report = execFileSync(judge(), [limit.name, `${data.BYTES_PER_ELEMENT}`], { input, encoding: 'utf8' });
        expect
          .soft(Number.parseFloat(report), `${set} ${dtype} ${limit.name}: error and argument are ${report}`)
          .toBeLessThanOrEqual(limit[dtype]);
      }
    });
  });
}
