import { describe, expect, test } from 'vitest';
import { compare, findTransposition } from '../../src/verify/compare.js';
import { seededInputs } from '../../src/verify/inputs.js';
import { likelyMistakes } from '../../src/verify/probes.js';

const reals = (shape, values) => ({ dtype: 'float64', shape, data: Float64Array.from(values) });
const row = (...values) => reals([values.length], values);

describe('compare', () => {
  test('measures against the largest value, and names the worst element', () => {
    const [got, expected] = [reals([2, 2], [1, 2.01, 3.1, 100]), reals([2, 2], [1, 2, 3, 100])];
    expect(compare(got, expected, 2e-3).matches).toBe(true);
    expect(compare(got, expected, 5e-4)).toEqual({
      matches: false,
      error: expect.closeTo(1e-3, 9),
      worst: { index: [1, 0], got: '3.1', expected: '3' },
    });
  });

  test.each([
    [
      [1, Number.NaN],
      [1, 2],
    ],
    [
      [1, 2],
      [1, Number.NaN],
    ],
    [
      [1, Number.NaN],
      [1, Number.NaN],
    ],
    [
      [1, Infinity],
      [1, 1e300],
    ],
    [
      [1, -Infinity],
      [1, Infinity],
    ],
  ])('%s never matches %s', (got, expected) => {
    expect(compare(row(...got), row(...expected), 1e300)).toMatchObject({ matches: false, worst: { index: [1] } });
  });

  test('an infinity matches itself, and excuses nothing else', () => {
    expect(compare(row(1, Infinity), row(1, Infinity), 0).matches).toBe(true);
    expect(compare(row(2, Infinity), row(1, Infinity), 0.1).matches).toBe(false);
  });

  test('integers must be equal, even above 2^53', () => {
    const [a, b] = [0n, 1n].map((more) => ({ dtype: 'int64', shape: [], data: BigInt64Array.of(2n ** 60n + more) }));
    expect([compare(a, a, 0).matches, compare(a, b, 1).matches]).toEqual([true, false]);
  });

  test('a complex element is one element', () => {
    const [a, b] = [4, 5].map((last) => ({ dtype: 'complex128', shape: [2], data: Float64Array.of(1, 2, 3, last) }));
    expect(compare(a, b, 0).worst).toEqual({ index: [1], got: '(3, 4)', expected: '(3, 5)' });
  });

  test('shapes must be equal', () => {
    expect(compare(reals([1, 2], [1, 2]), row(1, 2), 1).matches).toBe(false);
  });
});

test.each([
  [[3, 2], [1, 4, 2, 5, 3, 6], /transpose\(1, 0\)/],
  [[2, 3], [1, 4, 2, 5, 3, 6], /transposed in memory/],
  [[2, 3], [1, 3, 5, 2, 4, 6], /transposed in memory/],
  [[2, 3], [6, 2, 3, 4, 5, 1], undefined],
  [[6], [1, 2, 3, 4, 5, 6], /only the shapes differ/],
])('findTransposition of [[1, 2, 3], [4, 5, 6]] and %j %j', (shape, values, hint) => {
  const found = findTransposition(reals([2, 3], [1, 2, 3, 4, 5, 6]), reals(shape, values), 0);
  expect(found).toEqual(hint && expect.stringMatching(hint));
});

test('likely mistakes swap like inputs, and transpose square ones', () => {
  const [a, b] = [reals([2, 2], [1, 2, 3, 4]), reals([2, 2], [5, 6, 7, 8])];
  const [swap, turn] = likelyMistakes(['a', 'b'], [a, b]);
  expect(swap).toEqual({ hint: expect.stringMatching("'a' and 'b' are swapped"), inputs: [b, a] });
  expect(turn.inputs).toEqual([reals([2, 2], [1, 3, 2, 4]), b]);
});

test('seeded inputs depend on the seed alone, and keep named extents equal', () => {
  const specs = [
    { name: 'a', dtype: 'float32', shape: ['n', 3] },
    { name: 'b', dtype: 'int64', shape: [2, 'n'] },
  ];
  const inputs = seededInputs(specs, 1, 5);
  expect(inputs.map(({ shape }) => shape)).toEqual([
    [5, 3],
    [2, 5],
  ]);
  expect(seededInputs(specs, 1, 5)).toEqual(inputs);
  expect(seededInputs(specs, 2, 5)).not.toEqual(inputs);
});
