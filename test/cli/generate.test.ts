import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { attemptCli, cli, fixture, ROOT, scratch, twin } from '../support/commands.js';

const model = fixture('tensorflow/keras3');

test('the same model gives the same bytes, and --check sees a stale file', () => {
  const [first, second] = [scratch(), join(scratch(), 'new/folder')];
  const generate = ['generate', model, '--name', 'drag', '--out', first];
  expect(attemptCli([...generate, '--check']).stderr).toContain('is missing');
  expect(cli(generate)).toContain('call net%predict(surface=surface, wind=wind, drag=drag, flux=flux)');
  cli(['generate', 'keras3/', '--name', 'drag', '--out', second], { cwd: fixture('tensorflow') });
  const text = readFileSync(join(first, 'drag_mod.f90'), 'utf8');
  expect(readFileSync(join(second, 'drag_mod.f90'), 'utf8')).toBe(text);
  expect(text).toMatch(/wind\(:, :\) +!< 'wind' float32 \[None, 6\], here \(6, :\)/);
  expect(attemptCli([...generate, '--check'])).toMatchObject({ status: 0, stdout: '', stderr: '' });
  expect(attemptCli([...generate, '--check', '--rename', 'wind=u'])).toMatchObject({ status: 1, stdout: '' });
  expect(readFileSync(join(first, 'drag_mod.f90'), 'utf8')).toBe(text);
});

test.each([
  [['generate', model, '--name', '2fast']],
  [['generate', model, '--name', '../up']],
  [['generate', model]],
  [['generate', model, '--name', 'n', '--axes', 'sideways']],
  [['generate', model, '--name', 'n', '--rename', 'wind']],
  [['generate', model, '--name', 'n', '--input', 'wind=float16:n,6']],
  [['generate', model, '--name', 'n', '--input', 'wind=float32:1,1,1,1,1,1,1,1']],
  [['inspect']],
  [['frobnicate']],
  [[]],
])('wrong usage exits with 2 and writes nothing: %j', (args) => {
  const cwd = scratch();
  const { status, stdout, stderr } = attemptCli(args, { cwd });
  expect({ status, stdout, files: readdirSync(cwd) }).toEqual({ status: 2, stdout: '', files: [] });
  expect(stderr).not.toBe('');
});

test('an unknown rank is asked for', () => {
  const { status, stderr } = attemptCli(['generate', fixture('tensorflow/unknown_rank'), '--name', 'n'], {
    cwd: scratch(),
  });
  expect(status).toBe(1);
  expect(stderr).toContain('--input x=float32:DIMS');
});

test('an output folder that cannot be made is named', () => {
  const file = join(scratch(), 'file');
  writeFileSync(file, '');
  const { status, stderr } = attemptCli(['generate', model, '--name', 'n', '--out', file]);
  expect(status).toBe(1);
  expect(stderr).toContain(`cannot write '${file}/n_mod.f90'`);
});

test("a model's names stay text in a report", () => {
  const report = cli(['inspect', fixture('tensorflow/names')]);
  expect(report).toContain('it\'s "odd" \\ /* &\\u{a}!');
});

test.each([[[]], [['--standalone']]])('only a generated module is replaced, with the flags %j', (flags) => {
  const [out, mine] = [scratch(), '! Not written by `tensorbridge generate`.\nmodule drag_mod\nend module\n'];
  const file = join(out, 'drag_mod.f90');
  const generate = () => attemptCli(['generate', twin('model.onnx'), '--name', 'drag', '--out', out, ...flags]);
  writeFileSync(file, mine);
  expect(generate()).toMatchObject({ status: 1, stderr: expect.stringContaining('not a module that tensorbridge') });
  expect(readFileSync(file, 'utf8')).toBe(mine);
  for (const old of ['fields_mod.f90', 'inline_mod.f90']) {
    copyFileSync(join(ROOT, 'test/released/0.2', old), file);
    expect(generate().status).toBe(0);
    expect(readFileSync(file, 'utf8')).toContain('module drag_mod');
  }
});
