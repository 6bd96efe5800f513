// Where there is no runtime for a file, the commands use a plan in its place.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { NO_RUNTIMES } from '../docs/reader.js';
import { attemptCli, cli, fixture, scratch, twin } from '../support/commands.js';

test.each(['model.onnx', 'saved_model'])('%s is described as its runtime would, with none installed', (file) => {
  const [own, TMPDIR] = [JSON.parse(cli(['inspect', twin(file), '--json'])), scratch()];
  const { status, stdout, stderr } = attemptCli(['inspect', twin(file), '--json'], { env: { ...NO_RUNTIMES, TMPDIR } });
  expect(JSON.parse(stdout)).toMatchObject({ format: own.format, inputs: own.inputs, outputs: own.outputs });
  expect(stderr).toMatch(/tensorbridge setup .*tensorbridge compile/s);
  expect([status, readdirSync(TMPDIR)]).toEqual([0, []]);
});

test('run and verify give the numbers of Python, with no runtime', () => {
  const [cwd, given] = [scratch(), [twin('model.onnx'), '--in', twin('x.npy')]];
  cli(['run', ...given, '--out', '.'], { cwd, env: NO_RUNTIMES });
  const expected = [...readNpy(twin('y.npy')).data].map((value) => expect.closeTo(value, 4));
  expect([...readNpy(join(cwd, 'y.npy')).data]).toEqual(expected);
  const report = cli(['verify', ...given, twin('saved_model'), '--expect', twin('y.npy')], { env: NO_RUNTIMES });
  expect(report).toContain('Passed on the given inputs');
});

test('where the compiler cannot stand in, the message is about the runtime', () => {
  const { status, stderr } = attemptCli(['inspect', fixture('onnx/unknown-operator.onnx')], { env: NO_RUNTIMES });
  expect([status, stderr]).toEqual([1, expect.stringContaining('tensorbridge setup onnxruntime')]);
});
