// Module tensorbridge without CMake, from the sources that a Python package carries written out.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { makeFolder } from '../folders.js';
import { PREBUILT_FORTRAN } from './places.js';
import { outputOf, runQuietly } from './programs.js';

// As in c-shim/fortran/CMakeLists.txt.
const FLAGS = ['-c', '-fPIC', '-std=f2018', '-frecursive'];
const NOT_OPTIMISED = ['tensorbridge_memory', 'tensorbridge_views'];

/** Each module comes after those that it uses. */
function modulesInOrder(): string[] {
  const withUsed = (name: string): string[] => {
    const text = readFileSync(join(PREBUILT_FORTRAN, `${name}.f90`), 'utf8');
    return [...[...text.matchAll(/^ *use (tensorbridge\w*)/gm)].flatMap(([, used]) => withUsed(used)), name];
  };
  return [...new Set(readdirSync(PREBUILT_FORTRAN).flatMap((file) => withUsed(file.replace(/\.f90$/, ''))))];
}

export function compileWithGfortran(title: string, compiler: string, prefix: string): void {
  const folder = join(prefix, 'lib', 'tensorbridge', 'GNU');
  const run = (program: string, args: readonly string[]): void => runQuietly(`build ${title}`, program, args, folder);
  const modules = modulesInOrder();
  makeFolder(folder);
  for (const name of modules)
    run(compiler, [...FLAGS, NOT_OPTIMISED.includes(name) ? '-O0' : '-O3', join(PREBUILT_FORTRAN, `${name}.f90`)]);
  const objects = modules.map((name) => `${name}.o`);
  run(outputOf(compiler, ['-print-prog-name=ar']) ?? 'ar', ['rcs', 'libtensorbridge_fortran.a', ...objects]);
  for (const object of objects) rmSync(join(folder, object));
}
