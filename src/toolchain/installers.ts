// The two package managers that `setup` can use. Their progress goes to standard error.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { makeFolder } from '../folders.js';
import { findProgram, outputOf } from './programs.js';

function runVisibly(program: string, args: readonly string[]): void {
  const { status, error } = spawnSync(program, args, { stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  throw new TensorbridgeError(
    `${basename(program)} failed${error ? ` (${error.message})` : ''}. Check the network and the free disk space, and run this again.`,
  );
}

export function condaClient(): string | undefined {
  // A shell that has activated conda has only a function of that name, and these variables.
  const activated = [process.env.MAMBA_EXE, process.env.CONDA_EXE].filter((path) => path !== undefined);
  return findProgram('micromamba', 'mamba', 'conda', ...activated);
}

export function condaInstall(client: string, environment: string, specs: readonly string[]): void {
  const verb = existsSync(join(environment, 'conda-meta')) ? 'install' : 'create';
  makeFolder(dirname(environment));
  runVisibly(client, [verb, '--yes', '--prefix', environment, '--override-channels', '-c', 'conda-forge', ...specs]);
}

export function pythonWithPip(): string | undefined {
  const python = findProgram('python3', 'python');
  return python && outputOf(python, ['-m', 'pip', '--version']) ? python : undefined;
}

export function pipInstall(python: string, folder: string, args: readonly string[]): void {
  runVisibly(python, ['-m', 'pip', 'install', '--only-binary', ':all:', '--no-compile', '--target', folder, ...args]);
}
