import { expect, test } from 'vitest';
import { scratch } from '../support/commands.js';
import { follow, listingsIn, NO_RUNTIMES, pageOf, sectionOf } from './reader.js';

const page = pageOf('tutorial.md');
/** du/dt = -0.1 u^2, at time 5. */
const EXACT = [0.5, 1, 1.5, 2].map((start) => start / (1 + 0.1 * start * 5));

function expectWinds(printed) {
  const runs = printed.match(/(?<=winds at time 5:).*/g).map((line) => line.trim().split(/ +/).map(Number));
  for (const winds of runs) expect(winds).toEqual(EXACT.map((wind) => expect.closeTo(wind, 1)));
  return runs.length;
}

test("the tutorial's listings and commands work as printed, from PyTorch with no runtime", () => {
  const cwd = scratch();
  const keras = sectionOf(page, '5. ');
  const fromPyTorch = follow(listingsIn(page.replace(keras, '')), cwd, NO_RUNTIMES);
  expect(fromPyTorch).toContain('Passed on the given inputs');
  expect(expectWinds(fromPyTorch + follow(listingsIn(keras), cwd))).toBe(page.match(/^\.\/sim /gm).length);
  for (const wind of EXACT) expect(page).toContain(wind.toFixed(2));
});
