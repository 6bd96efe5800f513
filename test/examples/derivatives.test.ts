import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { examples, numbersAfter, numbersIn } from './make.js';

const { make, built } = examples();

test("09's adjoint is the cost's gradient, and 4D-Var recovers the initial state", () => {
  const printed = make('09-4dvar');
  expect(numbersAfter(printed, 'from the adjoint:')).toEqual([expect.closeTo(1, 5)]);
  const rows = printed.match(/^ +\d+ .*/gm).map(numbersIn);
  const [[, firstCost, firstError], [, lastCost, lastError]] = [rows[0], rows.at(-1)];
  expect(rows.map(([, cost]) => cost)).toEqual(rows.map(([, cost]) => cost).sort((a, b) => b - a));
  expect(lastCost).toBeLessThan(firstCost / 20);
  expect(firstError).toBeCloseTo(3, 0);
  // Better than one observation, though the initial state has none.
  expect(lastError).toBeLessThan(0.5);
  const plot = readFileSync(built('4dvar.svg'), 'utf8');
  expect(plot.match(/<polyline/g)).toHaveLength(2);
  expect(plot).not.toMatch(/NaN|\*/);
});

test("10 converges as only an exact Jacobian lets Newton's method", () => {
  const residuals = make('10-newton')
    .match(/(?<=residual).*/g)
    .map(Number);
  expect(residuals.length).toBeLessThanOrEqual(6);
  expect(residuals.at(-1)).toBeLessThan(1e-12);
  for (const [i, residual] of residuals.slice(1).entries()) expect(residual).toBeLessThan(residuals[i] ** 2 + 1e-13);
});
