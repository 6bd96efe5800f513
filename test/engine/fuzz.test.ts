import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { describePlan } from '../../src/compiler/emit/report/describe.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { TensorbridgeError } from '../../src/errors.js';
import { ROOT } from '../support/commands.js';
import { makeCase, OPERATIONS } from './cases.js';
import { runJobs } from './engine.js';
import { attention, perceptron, uNet } from './models.js';
import { statingPlan } from './stating.js';
import { KINDS, makeStepCase } from './step-cases.js';
import { seeded } from './tensors.js';

const MUTANTS = Number(process.env.ENGINE_MUTANTS ?? 4000);
const RELEASED = join(ROOT, 'test/released/0.1/plans');
const LARGEST_ORIGINAL = 12_000;

function mutant(original, random) {
  const file = Buffer.from(original);
  // Indices, counts and codes are small, which tells them from weights.
  for (let edits = random.pick([1, 1, 1, 2, 4]); edits > 0; ) {
    const at = random.between(24, file.length - 8);
    const old = file.readInt32LE(at);
    if ((file[at] === 0 || old < -300 || old > 300) && random.next() < 0.9) continue;
    edits--;
    if (random.next() < 0.1)
      file.writeBigInt64LE(random.pick([-1n, 2n ** 31n, 2n ** 62n, 2n ** 63n - 1n, -(2n ** 63n)]), at);
    else file.writeInt32LE(random.pick([0, 1, old + 1, old - 1, random.between(0, 30), -old]) | 0, at);
  }
  file.writeUInt32LE(crc32(file.subarray(16)), 12);
  return file;
}

test('a damaged plan keeps within its memory with rows along the lanes', () => {
  const [random, original] = [seeded(4), encodePlan(perceptron('float32', [9, 20, 6, 3], 'tanh'))];
  const jobs = Array.from({ length: MUTANTS }, () => ({ plan: mutant(original, random), calls: [{ freeExtent: 48 }] }));
  expect(runJobs(jobs, 'sanitized vectors').filter(({ calls }) => calls?.[0].outputs).length).toBeGreaterThan(
    MUTANTS / 50,
  );
});

test.each([
  ['a U-net', () => encodePlan(uNet('float32'))],
  ['a plan with state and an example', statingPlan],
])('whichever allocation fails, %s says that memory is short, and leaks none', (_, make) => {
  const job = { plan: make(), threads: 2, calls: [{ freeExtent: 4 }] };
  const jobs = Array.from({ length: 400 }, (_, at) => ({ ...job, failingAllocation: at + 1 }));
  const errors = runJobs(jobs, 'sanitized').map((answer) => (answer.calls?.[0] ?? answer).error?.split('.')[0]);
  expect([...new Set(errors)]).toEqual(['out of memory', undefined]);
});

const ORIGINALS = {
  'version 1': () =>
    readdirSync(RELEASED)
      .filter((name) => name.endsWith('.tbm'))
      .map((name) => readFileSync(join(RELEASED, name))),
  'free extents': () => [
    ...[uNet, attention].map((make) => encodePlan(make('float32'))),
    ...Object.keys(OPERATIONS).flatMap((operation) => [1, 2, 3].map((seed) => makeCase(operation, seed).plan)),
  ],
  'state, bounds and an example': () => [statingPlan()],
  'every kind of step': () =>
    Object.keys(KINDS)
      .filter((kind) => !kind.includes('panels'))
      .flatMap((kind) => Array.from({ length: 12 }, (_, seed) => makeStepCase(kind, seed).plan)),
};

test.each(Object.keys(ORIGINALS))(
  'a plan of %s with any numbers and a true checksum is refused, or runs within its memory',
  (name) => {
    const random = seeded(Number(process.env.ENGINE_SEED ?? 0));
    const originals = ORIGINALS[name]().filter((plan) => plan.length < LARGEST_ORIGINAL);
    const calls = [4, 1, 0].map((freeExtent) => ({ freeExtent }));
    const jobs = Array.from({ length: MUTANTS }, () => ({ plan: mutant(random.pick(originals), random), calls }));
    const answers = runJobs(jobs, 'sanitized');
    expect(answers.filter((answer) => answer.error).length).toBeGreaterThan(MUTANTS / 4);
    expect(answers.filter((answer) => answer.calls?.[0].outputs).length).toBeGreaterThan(MUTANTS / 50);
    const messages = answers.flatMap((answer) => answer.calls?.map((call) => call.error) ?? []);
    expect(messages).not.toContain('a call that failed changed an output');
    for (const { plan } of jobs.slice(0, MUTANTS / 10)) {
      try {
        describePlan(decodePlan(plan));
      } catch (error) {
        expect(error).toBeInstanceOf(TensorbridgeError);
      }
    }
  },
  600_000,
);
