import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { describePlan } from '../../src/compiler/emit/report/describe.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { checksumOf, HEADER } from '../../src/compiler/emit/tbm/format.js';
import { planProgram } from '../../src/compiler/plan/memory.js';
import { runJobs } from './engine.js';
import { attention, perceptron, programOf, uNet } from './models.js';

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
    expect(Buffer.compare(encodePlan(decoded.entries[0].program), file)).toBe(0);
  });

  test("has zlib's checksum", () => {
    const gzipped = gzipSync(sample.subarray(HEADER.fileBytes));
    expect(checksumOf(sample)).toBe(gzipped.readUInt32LE(gzipped.length - 8));
  });

  test.each([
    ['newer', edited(sample, (file) => file.writeUInt32LE(4, HEADER.version)), /format version 4, .*Upgrade/],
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
});
