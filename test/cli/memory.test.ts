// Running out of memory is said to be that, and our own faults are said to be ours.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failureText } from '../../src/errors.js';
import { supervise } from '../../src/isolated/parent.js';
import { attemptCli, fixture, scratch, twin } from '../support/commands.js';

const within = (megabytes) => ({ NODE_OPTIONS: `--max-old-space-size=${megabytes}` });

test("a full heap is a message and an exit code of 1, where Node's own answer is an abort", () => {
  const [cwd, model] = [scratch(), fixture('compiler/tf-tape-recurrent/model')];
  const { status, stderr } = attemptCli(['compile', model, '-o', 'net.tbm', '--derivatives'], { cwd, env: within(10) });
  expect([status, stderr, readdirSync(cwd)]).toEqual([
    1,
    expect.stringMatching(/^tensorbridge: out of memory.*\n$/),
    [],
  ]);
});

test('a watched command that has enough memory is as any other', () => {
  for (const flags of [[], ['--output', 'none']]) {
    const args = ['inspect', twin('model.onnx'), ...flags];
    expect(attemptCli(args, { env: within(200) })).toEqual(attemptCli(args));
  }
});

test.each([
  ["console.error('std::bad_alloc'); process.abort()", /out of memory/],
  ["process.kill(process.pid, 'SIGKILL')", /out of memory/],
  ['process.exit(3)', /stopped \(exit code 3\)/],
])('a child that ends by %s', async (code, message) => {
  const script = join(scratch(), 'child.cjs');
  writeFileSync(script, `process.once('message', () => { ${code} })`);
  await expect(supervise(script, {}, {}, { subject: 'it', remedy: '', fileBytes: 0 })).rejects.toThrow(message);
});

test('an array that does not fit is no fault, and a TypeError is ours', () => {
  expect(failureText(new RangeError('Array buffer allocation failed'))).toMatch(/^out of memory/);
  expect(failureText(new TypeError('x is undefined'))).toMatch(/x is undefined\nThe fault is tensorbridge's/);
});
