import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { describePlan } from '../../src/compiler/emit/report/describe.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { checksumOf, HEADER } from '../../src/compiler/emit/tbm/format.js';
import { planProgram } from '../../src/compiler/plan/memory.js';
import { TensorbridgeError } from '../../src/errors.js';
import { makeCase, OPERATIONS } from './cases.js';
import { runJobs } from './engine.js';
import { attention, perceptron, programOf, uNet } from './models.js';
import { seeded } from './tensors.js';

const MUTANTS = Number(process.env.ENGINE_MUTANTS ?? 6000);
const sample = encodePlan(perceptron('float32', [3, 9, 2], 'tanh'));

function edited(plan, edit, isRepaired = true) {
  const file = Buffer.from(plan);
  edit(file);
  if (isRepaired) file.writeUInt32LE(checksumOf(file), HEADER.checksum);
  return file;
}

const loadErrors = (plans) =>
  runJobs(
    plans.map((plan) => ({ plan })),
    'sanitized',
  ).map((answer) => answer.error);

describe('a plan file', { timeout: 600_000 }, () => {
  test.each([uNet, attention])('reads back as it was written', (make) => {
    const file = encodePlan(make('float64'));
    const decoded = decodePlan(file);
    expect(describePlan(decoded)).toEqual(
      describePlan({ entries: [planProgram(make('float64'))], constants: decoded.constants }),
    );
    expect(Buffer.compare(encodePlan(decoded.program), file)).toBe(0);
  });

  test("has zlib's checksum", () => {
    const gzipped = gzipSync(sample.subarray(HEADER.fileBytes));
    expect(checksumOf(sample)).toBe(gzipped.readUInt32LE(gzipped.length - 8));
  });

  test.each([
    ['newer', edited(sample, (file) => file.writeUInt32LE(3, HEADER.version)), /format version 3, .*Upgrade/],
    ['of another kind', Buffer.alloc(100, 'text'), /not a \.tbm plan|no proper header/],
    ['too long', Buffer.concat([sample, Buffer.of(0)]), /damaged: it.* (too long|length)/],
    ['changed', edited(sample, (file) => file.fill(1, 200, 201), false), /damaged: its checksum.*tensorbridge compile/],
  ])('is refused if it is %s', (_, plan, message) => {
    expect(loadErrors([plan])[0]).toMatch(message);
    expect(() => decodePlan(plan)).toThrow(message);
  });

  test('is refused if it is cut anywhere, or has any one byte changed', () => {
    const cut = Array.from(sample, (_, length) => sample.subarray(0, length));
    const changed = Array.from(sample, (byte, at) => edited(sample, (file) => file.writeUInt8(byte ^ 0x10, at), false));
    expect(loadErrors(cut).filter((error) => !/truncated/.test(error))).toEqual([]);
    expect(loadErrors(changed)).not.toContain(undefined);
  });

  test('is refused if a step would leave its tensor, or write to an input', () => {
    const plans = [
      (builder, [x]) => builder.copy({ ...x, offset: 1 }),
      (builder, [x]) => builder.copy({ ...x, strides: [4, -1] }),
      (builder, [x]) => {
        builder.mapInto(x, { constant: 0 }, []);
        return builder.copy(x);
      },
    ].flatMap((body) => ['n', 2].map((rows) => encodePlan(programOf([['float32', [rows, 4]]], body))));
    const outside = expect.stringMatching(/damaged: .*outside a tensor/);
    const writes = expect.stringMatching(/damaged: .*writes to an input/);
    expect(loadErrors(plans)).toEqual([outside, outside, outside, outside, writes, writes]);
  });

  test('with any numbers and a true checksum is refused, or runs within its memory', () => {
    const random = seeded(Number(process.env.ENGINE_SEED ?? 0));
    const originals = [
      ...[uNet, attention].map((make) => encodePlan(make('float32'))),
      ...Object.keys(OPERATIONS).flatMap((operation) => [1, 2, 3].map((seed) => makeCase(operation, seed).plan)),
    ];
    const mutate = (file) => {
      // Indices, counts and codes are small, which tells them from weights.
      for (let edits = random.pick([1, 1, 1, 2, 4]); edits > 0; ) {
        const at = random.between(HEADER.end, file.length - 8);
        const old = file.readInt32LE(at);
        if ((file[at] === 0 || old < -300 || old > 300) && random.next() < 0.9) continue;
        edits--;
        if (random.next() < 0.1)
          file.writeBigInt64LE(random.pick([-1n, 2n ** 31n, 2n ** 62n, 2n ** 63n - 1n, -(2n ** 63n)]), at);
        else file.writeInt32LE(random.pick([0, 1, old + 1, old - 1, random.between(0, 30), -old]) | 0, at);
      }
    };
    const calls = [4, 1, 0].map((freeExtent) => ({ freeExtent }));
    const jobs = Array.from({ length: MUTANTS }, () => ({ plan: edited(random.pick(originals), mutate), calls }));
    const answers = runJobs(jobs, 'sanitized');
    expect(answers.filter((answer) => answer.error).length).toBeGreaterThan(MUTANTS / 4);
    expect(answers.filter((answer) => answer.calls?.[0].outputs).length).toBeGreaterThan(MUTANTS / 20);
    for (const { plan } of jobs.slice(0, MUTANTS / 10)) {
      try {
        describePlan(decodePlan(plan));
      } catch (error) {
        expect(error).toBeInstanceOf(TensorbridgeError);
      }
    }
  });
});
