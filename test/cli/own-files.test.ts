// Each command replaces what it wrote, and nothing else.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { attemptCli, cli, ROOT, scratch, twin } from '../support/commands.js';

const plan = join(scratch(), 'net.tbm');
beforeAll(() => cli(['compile', twin('model.onnx'), '-o', plan, '--trainable', '--train', '*']));

test.each([
  ['epoch-9.ckpt', ['compile', twin('model.onnx'), '-o', 'epoch-9.ckpt']],
  ['train.npz', ['weights', plan, '-o', 'train.npz']],
  ['figure.svg', ['inspect', plan, '--svg', 'figure.svg']],
  ['y.npy', ['run', plan, '--in', twin('x.npy'), '--out', '.']],
])("%s is replaced if it is ours, and kept if it is the user's", (name, args) => {
  const [cwd, own] = [scratch(), readFileSync(twin('y.npy'))];
  for (let again = 0; again < 2; again++) cli(args, { cwd });
  writeFileSync(join(cwd, name), own);
  expect(attemptCli(args, { cwd })).toMatchObject({ status: 1, stderr: expect.stringContaining('exists, and is not') });
  expect([readdirSync(cwd), readFileSync(join(cwd, name))]).toEqual([[name], own]);
});

test('what a killed command left is removed by the next one', () => {
  const [cwd, TMPDIR] = [scratch(), scratch()];
  const killed = `import { writeFileSync } from 'node:fs';
    import { folderUntilExit, temporarySibling } from ${JSON.stringify(join(ROOT, 'dist', 'files.js'))};
    writeFileSync(temporarySibling('net.tbm'), folderUntilExit('plan'));
    process.kill(process.pid, 'SIGKILL');`;
  spawnSync(process.execPath, ['--input-type=module', '-e', killed], { cwd, env: { ...process.env, TMPDIR } });
  expect([readdirSync(cwd).length, readdirSync(TMPDIR).length]).toEqual([1, 1]);
  cli(['run', twin('model.onnx'), '--no-asserts', '--in', twin('x.npy'), '--out', '.'], { cwd, env: { TMPDIR } });
  expect([readdirSync(cwd), readdirSync(TMPDIR)]).toEqual([['y.npy'], []]);
});
