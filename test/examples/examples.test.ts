import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ON_ANY_MACHINE } from '../mpi/mpi.js';
import { ROOT } from '../support/commands.js';
import { examples, numbersAfter, numbersIn } from './make.js';

const { make, built } = examples();

/** What Keras gives for x = 1, 2, ..., as models/train.py prints it. */
const FROM_KERAS = [-4.0326967, -3.337132, -4.6817966, -6.6046906, -7.8207235, -10.538663, -7.665748, -8.250559];
const likeKeras = FROM_KERAS.map((value) => expect.closeTo(value, 3));

test("01 gives Keras's numbers", () => {
  expect(numbersIn(make('01-first'))).toEqual(likeKeras);
});

test("13 gives Keras's numbers with no library, and an adjoint that adds up to the change in the forcing", () => {
  const printed = make('13-standalone');
  expect(numbersAfter(printed, 'first cell:')).toEqual(likeKeras);
  expect(numbersAfter(printed, 'adjoint:')[0]).toBeCloseTo(numbersAfter(printed, 'across the cells:')[0], 3);
});

test('02 forecasts far better with the network, alike on both back ends, and copies no input', () => {
  const printed = make('demo');
  const [without, tensorflow, native] = ['without the network', 'on TensorFlow', 'on native engine'].map((label) =>
    numbersAfter(printed, label),
  );
  expect(without).toHaveLength(3);
  without.forEach((error, time) => {
    expect(tensorflow[time]).toBeLessThan(error / 3);
    expect(native[time]).toBeCloseTo(tensorflow[time], 1);
  });
  expect([tensorflow[4], native[4]]).toEqual([0, 0]);
  const plot = readFileSync(built('lorenz96.svg'), 'utf8');
  expect(plot.match(/<polyline/g)).toHaveLength(8);
  expect(plot).not.toMatch(/NaN|\*/);
});

test('03 copies a plain array, borrows an aligned one, and refuses a copy on request', () => {
  const printed = make('03-zero-copy');
  const bytes = 8 * 100_000 * 4;
  expect(numbersAfter(printed, /^allocate:/m)).toEqual([0, bytes]);
  expect(numbersAfter(printed, 'tb_allocate:')).toEqual([bytes, 0]);
  expect(printed).toMatch(/refuses the first array: .*not aligned/);
});

test('04 gives the same with sections as with copies, and leaves the halos alone', () => {
  expect(numbersIn(make('04-halos'))).toEqual([0, 0]);
});

test('05 takes an output with no copy, and keeps it past close', () => {
  expect(numbersIn(make('05-owned-tensors'))).toEqual([8 * 1000 * 4, 0, 8, 1000, 0]);
});

test('06 swaps between runtimes, and survives a failed swap', () => {
  const printed = make('06-swap');
  expect(printed.match(/^ .*/gm).map(numbersIn)).toEqual([likeKeras, likeKeras, likeKeras]);
  expect(printed).toMatch(/kept the last model: .*no-such-model/);
});

test('07 counts every call from the threads, whose results are those of one call', () => {
  const [tensorflow, native] = make('07-openmp')
    .match(/.* calls .*/g)
    .map(numbersIn);
  expect(tensorflow).toEqual([100, 4, expect.closeTo(0, 4)]);
  expect(native).toEqual([100, 4, 0]);
});

function solve(ranks, ...settings) {
  const printed = make('08-mpi', [`RANKS=${ranks}`, ...settings], ON_ANY_MACHINE);
  expect(printed).toContain(`ranks: ${ranks},`);
  expect(printed.includes('rank 3 has no columns')).toBe(ranks === 4);
  return numbersIn(readFileSync(built('field.txt'), 'utf8'));
}

test('08 agrees on 1, 2 and 4 ranks: bit for bit from a plan, and closely on TensorFlow', () => {
  const field = solve(1);
  expect(new Set(field).size).toBeGreaterThan(8 * 24);
  expect(field).toHaveLength(8 * 48);
  for (const ranks of [2, 4]) expect(solve(ranks)).toEqual(field);
  const close = field.map((value) => expect.closeTo(value, 3));
  expect(solve(4, 'MPI_MODEL=models/lorenz96')).toEqual(close);
});

test('11 splits the cloud between the network and the physics, and is close to the physics everywhere', () => {
  const [clear, network, physics, warming, error] = numbersIn(make('11-fields')).slice(-5);
  expect(clear + network + physics).toBe(48 * 32 * 20);
  expect(Math.min(clear, network, physics)).toBeGreaterThan(1000);
  expect(error).toBeLessThan(warming / 50);
});

test('12 lowers the error as it runs, alike on 1 and 3 ranks', () => {
  const [one, three] = [1, 3].map((ranks) => make('12-training', [`RANKS=${ranks}`], ON_ANY_MACHINE));
  const [frozen, tuned] = ['as it was trained', 'tuned in the run'].map((label) => numbersAfter(one, label));
  expect(tuned[0]).toBe(frozen[0]);
  expect(tuned[1]).toBeLessThan(frozen[1] / 2);
  expect(numbersAfter(three, 'tuned in the run')[1]).toBeCloseTo(tuned[1], 1);
  expect(readFileSync(built('training.svg'), 'utf8').match(/<polyline/g)).toHaveLength(2);
});

test('14 has the same bits on 1, 2 and 4 ranks, on any threads, and across a restart', () => {
  const run = (...legs) => {
    rmSync(built('ensemble.restart'), { force: true });
    const printed = legs.map(([ranks, threads, steps]) =>
      make('14-stochastic', [`RANKS=${ranks}`, `STEPS=${steps}`], { ...ON_ANY_MACHINE, OMP_NUM_THREADS: threads }),
    );
    expect(numbersAfter(printed.at(-1), 'step 60, spread:')[0]).toBeGreaterThan(0.01);
    return readFileSync(built('ensemble.restart'));
  };
  const whole = run([1, 1, 60]);
  expect(run([2, 3, 60])).toEqual(whole);
  expect(run([4, 1, 25], [1, 2, 35])).toEqual(whole);
});

test('the index lists every example', () => {
  const folder = join(ROOT, 'examples-fortran');
  const listed = readFileSync(join(folder, 'README.md'), 'utf8').match(/(?<=^\| \[)[^\]]+/gm);
  expect(listed).toEqual(readdirSync(folder).filter((name) => /^\d/.test(name)));
});
