// What the tests of the npm, pip and conda packages share.
import { symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { findProgram, fortranCompiler } from '../../src/toolchain/programs.js';
import { follow, listingsIn, pageOf } from '../docs/reader.js';
import { attempt, ROOT, scratch, succeed } from '../support/commands.js';

/** A bare repository of the working tree as it is now, committed or not. */
export function snapshot() {
  const folder = scratch();
  const git = (...args) => succeed('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', ...args]);
  git('init', '--quiet', '--bare', folder);
  for (const args of [
    ['add', '--all'],
    ['commit', '-qm', 'snapshot'],
  ])
    git('-C', ROOT, '-c', 'core.compression=0', `--git-dir=${folder}`, '--work-tree=.', ...args);
  return folder;
}

/** Packing rewrites dist/, which other tests are running, so it is done in a clone that borrows the tools. */
export function workingCopy(repository) {
  const folder = scratch();
  succeed('git', ['clone', '--quiet', repository, folder]);
  for (const name of ['node_modules', '.deps']) symlinkSync(join(ROOT, name), join(folder, name));
  return folder;
}

/** Settings for a user who has `bin` and gfortran, and no Node, C compiler or CMake. */
export function withOnlyGfortran(bin) {
  const tools = scratch();
  symlinkSync(fortranCompiler(), join(tools, 'gfortran'));
  for (const program of ['sh', 'as', 'ld', 'ar'].map((name) => findProgram(name)))
    symlinkSync(program, join(tools, basename(program)));
  const unset = ['PYTHONPATH', 'CC', 'FC', 'TENSORBRIDGE_TORCH', 'CONDA_PREFIX'].map((name) => [name, '']);
  // The packages' tests share this cache, which is new in each run.
  const home = { TENSORBRIDGE_HOME: scratch(), XDG_CACHE_HOME: join(tmpdir(), 'new cache') };
  return { ...Object.fromEntries(unset), ...home, PATH: `${bin}:${tools}` };
}

/** Gives the folder in which it was followed. Keras's section would only add the time of importing TensorFlow. */
export function followTutorial(env) {
  const cwd = scratch();
  follow(listingsIn(pageOf('tutorial.md').split(/^## .*Keras/m)[0]), cwd, env);
  return cwd;
}

/** The files under `folder` that hold any of these paths. The installer writes the .pyc files. */
export function filesNaming(paths, folder) {
  return attempt('grep', ['-rlF', '--exclude=*.pyc', ...paths.flatMap((path) => ['-e', path]), folder]).stdout;
}
