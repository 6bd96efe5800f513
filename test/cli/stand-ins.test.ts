// Where there is no runtime for a file, the commands use a plan in its place.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { NO_RUNTIMES } from '../docs/reader.js';
import { attemptCli, cli, fixture, scratch, twin } from '../support/commands.js';

test('run and verify give the numbers of Python, with no runtime', () => {
  const [cwd, given] = [scratch(), [twin('model.onnx'), '--in', twin('x.npy')]];
  cli(['run', ...given, '--out', '.'], { cwd, env: NO_RUNTIMES });
  const expected = [...readNpy(twin('y.npy')).data].map((value) => expect.closeTo(value, 4));
  expect([...readNpy(join(cwd, 'y.npy')).data]).toEqual(expected);
  const report = cli(['verify', ...given, twin('saved_model'), '--expect', twin('y.npy')], { env: NO_RUNTIMES });
  expect(report).toContain('Passed on the given inputs');
});

test('where the compiler cannot stand in, the message is about the runtime', () => {
  const { status, stderr } = attemptCli(['verify', fixture('onnx/unknown-operator.onnx')], { env: NO_RUNTIMES });
  expect([status, stderr]).toEqual([1, expect.stringContaining('tensorbridge setup onnxruntime')]);
});
