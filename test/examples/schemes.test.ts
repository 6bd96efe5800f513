/** The examples that train their own networks. What they are compared with is the physics that those stand in for. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { examples, numbersAfter, numbersIn } from './make.js';

const { make, built } = examples();
const drag = (wind) => -0.1 * wind * Math.abs(wind);

test('15 rains as its physics does, falls back in the heat wave, and restarts with the same bits', () => {
  const printed = make('15-physics-scheme');
  expect(printed.match(/(?<=Stopped on day )\d+/g)).toEqual(['29', '40']);
  // The mean rain is between 3 and 8 mm a day.
  expect(numbersAfter(printed, 'error of the mean rain:')[0]).toBeLessThan(0.4);
  const [before, during] = numbersAfter(printed, 'at most:');
  expect(before).toBeLessThan(2);
  expect(during).toBeGreaterThan(10);
  expect(during).toBeLessThan(80);
  expect(printed).toContain('T(1) was above its bound');
  const written = (name) => readFileSync(built(`15-physics-scheme/${name}`));
  expect(String(written('scheme_mod.f90'))).toContain('kg/kg/day');
  expect(String(written('rain.svg')).match(/<polyline/g)).toHaveLength(3);
  expect(String(written('rain.svg'))).not.toMatch(/NaN|\*/);

  const restarted = written('restart.bin');
  expect(make('15-physics-scheme', ['STOPS=40']).match(/Stopped/g)).toHaveLength(1);
  expect(written('restart.bin').equals(restarted)).toBe(true);
});

test('16 trusts its ensemble only on winds like those that it learned from', () => {
  const printed = make('16-ensemble');
  expect(printed).toMatch(/trusted: +T +T +T +F +F/);
  expect(numbersAfter(printed, 'tendency:')).toEqual(
    [0.5, 1, 1.5, 4, -6].map((wind) => expect.closeTo(drag(wind), 1.5)),
  );
});

test("17's drag lags behind the wind, in each column by itself", () => {
  let tendencies = [0, 0];
  const expected = [1.8, 1.8, 1.8, 0, 0, 0].flatMap((gust) => {
    tendencies = [gust, 1].map((wind, column) => (tendencies[column] + drag(wind)) / 2);
    return tendencies.map((value) => expect.closeTo(value, 1.5));
  });
  expect(numbersIn(make('17-memory'))).toEqual(expected);
});
