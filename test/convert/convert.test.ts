import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { attemptCli, cli, fixture, PYTHON, scratch, succeed } from '../support/commands.js';

const cwd = scratch();
const convert = (file, out, python = PYTHON) => attemptCli(['convert', file, '-o', out, '--python', python], { cwd });
const values = (...path) => [...readNpy(join(cwd, ...path)).data];
const near = (file) => values(file).map((value) => expect.closeTo(value, 5));

beforeAll(() => {
  succeed(PYTHON, [join(import.meta.dirname, 'make_keras.py')], { cwd });
  for (const name of ['pair.keras', 'old.h5']) {
    writeFileSync(join(cwd, `cut-${name}`), readFileSync(join(cwd, name)).subarray(0, 3000));
  }
  writeFileSync(join(cwd, 'pointer.keras'), 'version https://git-lfs.github.com/spec/v1\n');
});

test("a Keras 3 file keeps its tensors' names and Keras's numbers", () => {
  expect(convert('pair.keras', 'new folder/pair')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('keras 3'),
  });
  cli(['run', 'new folder/pair', '--in', 'Wind=x.npy', '--in', 'height=height.npy', '--out', 'pair-out'], { cwd });
  for (const name of ['zonal.npy', 'heat.npy']) expect(values('pair-out', name)).toEqual(near(name));
});

test('a Keras 2 file, whatever it is called, replaces an earlier conversion', () => {
  cpSync(join(cwd, 'old.h5'), join(cwd, 'OLD.HDF5'));
  cpSync(join(cwd, 'new folder', 'pair'), join(cwd, 'old'), { recursive: true, preserveTimestamps: true });
  expect(convert('OLD.HDF5', 'old/').status).toBe(0);
  cli(['run', 'old', '--in', 'x.npy', '--out', 'old-out'], { cwd });
  expect(values('old-out', readdirSync(join(cwd, 'old-out'))[0])).toEqual(near('old.npy'));
});

test.each([
  ['lambda.keras', /Lambda layer.*model\.export/],
  ['lambda.h5', /Lambda layer.*model\.export/],
  ['custom.keras', /'Flux' from the Python module 'my_layers'/],
  ['only.weights.h5', /weights and no model/],
  ['cut-pair.keras', /damaged/],
  ['cut-old.h5', /damaged/],
  ['pointer.keras', /git lfs pull/],
  ['x.npy', /not a Keras model/],
  ['missing.keras', /no such file/],
  ['nan.keras', /does not match Keras.*NaN/],
])('%s is refused, and nothing is written', (file, message) => {
  const before = readdirSync(cwd);
  const { status, stderr } = convert(file, 'refused');
  expect(stderr).toMatch(message);
  expect(stderr).not.toContain('Traceback');
  expect([status, readdirSync(cwd)]).toEqual([1, before]);
});

test('a folder with other files in it is left alone', () => {
  mkdirSync(join(cwd, 'mine'));
  for (const name of ['notes.txt', 'saved_model.pb']) writeFileSync(join(cwd, 'mine', name), 'keep');
  const { status, stderr } = convert('pair.keras', 'mine');
  expect(stderr).toContain('new or empty folder');
  expect([status, readFileSync(join(cwd, 'mine', 'saved_model.pb'), 'utf8')]).toEqual([1, 'keep']);
});

test("the user's own SavedModel is left alone", () => {
  cpSync(fixture('twin', 'saved_model'), join(cwd, 'trained'), { recursive: true });
  expect(convert('pair.keras', 'trained')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('new or empty'),
  });
});

test('a Python that is missing, or has no Keras, is named with the remedy', () => {
  expect(convert('pair.keras', 'out', './no-python').stderr).toMatch(/no-python' was not found.*--python/);
  succeed(PYTHON, ['-m', 'venv', '--without-pip', 'bare'], { cwd });
  expect(convert('pair.keras', 'out', 'bare/bin/python').stderr).toMatch(
    /bare.bin.python lacks.*pip install tensorflow/,
  );
});

test('the other commands take a Keras file as it is, even with no TensorFlow library', () => {
  const env = { TENSORBRIDGE_TENSORFLOW: 'off', PATH: dirname(PYTHON) + delimiter + process.env.PATH };
  const files = ['--in', 'Wind=x.npy', '--in', 'height=height.npy', '--expect', 'heat=heat.npy'];
  expect(cli(['verify', 'pair.keras', ...files], { cwd, env })).toContain("'heat' matches the expected values");
});
