import { spawnSync } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { basename, delimiter, join, resolve } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { managedFolder } from './places.js';
import { IS_LINUX, IS_WINDOWS } from './system.js';

export const FORTRAN_COMPILERS: readonly string[] = [
  'gfortran',
  'flang',
  'flang-new',
  'flang-new-19',
  'ifx',
  'nvfortran',
];

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The first of these programs that is on PATH, or that `setup` installed. */
export function findProgram(...names: readonly string[]): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), join(managedFolder('tools'), 'bin')];
  return names
    .map((name) => (IS_WINDOWS && !/\.exe$/i.test(name) ? `${name}.exe` : name))
    .flatMap((name) => (basename(name) === name ? folders.map((folder) => resolve(folder, name)) : [resolve(name)]))
    .find(isExecutable);
}

function requireProgram(what: string, chosen: string | undefined, usual: readonly string[]): string {
  const found = findProgram(...(chosen ? [chosen] : usual));
  if (found) return found;
  throw new TensorbridgeError(
    chosen
      ? `the ${what} '${chosen}' was not found. Give its name on PATH or its path, with no flags.`
      : `no ${what} was found. Install ${usual[0]}${IS_LINUX ? ", or run 'tensorbridge setup'" : ''}.`,
  );
}

export function fortranCompiler(chosen: string | undefined = process.env.FC): string {
  return requireProgram('Fortran compiler', chosen, FORTRAN_COMPILERS);
}

export function cCompilerNames(): string[] {
  return process.env.CC ? [process.env.CC] : ['gcc', 'cc', 'clang'];
}

export function cCompiler(): string {
  return requireProgram('C compiler', process.env.CC, cCompilerNames());
}

export function cxxCompiler(): string {
  return requireProgram('C++ compiler', process.env.CXX, ['g++', 'c++', 'clang++']);
}

export function cmakeProgram(): string {
  // `setup` installs one only where the system's is missing or too old.
  return findProgram(join(managedFolder('tools'), 'bin', 'cmake')) ?? requireProgram('CMake', undefined, ['cmake']);
}

/** What a quick program prints, or undefined if it fails. */
export function outputOf(program: string, args: readonly string[]): string | undefined {
  const result = spawnSync(program, args, { encoding: 'utf8', timeout: 20_000, stdio: ['ignore', 'pipe', 'ignore'] });
  return result.status === 0 ? result.stdout.trim() : undefined;
}

export function versionOf(program: string): string {
  return outputOf(program, ['--version'])?.split(/\r?\n/)[0] ?? 'unknown version';
}

/** Runs a program whose output matters only if it fails. */
export function runQuietly(purpose: string, program: string, args: readonly string[], cwd?: string): void {
  // A calling make's flags and job server are not meant for this build.
  const env = { ...process.env, MAKEFLAGS: '', DESTDIR: '' };
  const result = spawnSync(program, args, {
    cwd,
    encoding: 'utf8',
    env,
    maxBuffer: 1 << 28,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  if (result.status === 0) return;
  const said = result.error?.message ?? (result.stderr.trim() || result.stdout.trim());
  throw new TensorbridgeError(`could not ${purpose}:\n${said.split('\n').slice(0, 25).join('\n')}`);
}
