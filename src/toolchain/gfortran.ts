// Module tensorbridge without CMake, from the sources that a Python package carries written out.
import { copyFileSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeFileAtomically } from '../files.js';
import { makeFolder } from '../folders.js';
import { PACKAGE_ROOT, PREBUILT_FORTRAN, SHIM_SOURCE } from './places.js';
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

function writePkgConfig(compilerId: string, prefix: string): void {
  const { version } = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8'));
  const values: Record<string, string> = { COMPILER: compilerId, PROJECT_VERSION: version };
  const template = readFileSync(join(SHIM_SOURCE, 'cmake', 'tensorbridge.pc.in'), 'utf8');
  const text = template.replace(/@(\w+)@/g, (_, name) => values[name] ?? '');
  for (const name of ['tensorbridge', `tensorbridge-${compilerId}`])
    writeFileAtomically(join(prefix, 'lib', 'pkgconfig', `${name}.pc`), text);
}

/** Installs what CMake's component `fortran` does. */
export function buildWithGfortran(title: string, compiler: string, prefix: string): void {
  const compilerId = `GNU-${outputOf(compiler, ['-dumpversion'])?.split('.')[0]}`;
  const folder = join(prefix, 'lib', 'tensorbridge', compilerId);
  const run = (program: string, args: readonly string[]): void => runQuietly(`build ${title}`, program, args, folder);
  const modules = modulesInOrder();
  makeFolder(folder);
  for (const name of modules) {
    // gfortran keeps a source's path in the object, so each is compiled here.
    copyFileSync(join(PREBUILT_FORTRAN, `${name}.f90`), join(folder, `${name}.f90`));
    run(compiler, [...FLAGS, NOT_OPTIMISED.includes(name) ? '-O0' : '-O3', `${name}.f90`]);
  }
  const archiver = outputOf(compiler, ['-print-prog-name=ar']) ?? 'ar';
  run(archiver, ['rcs', 'libtensorbridge_fortran.a', ...modules.map((name) => `${name}.o`)]);
  for (const name of modules) for (const kind of ['f90', 'o']) rmSync(join(folder, `${name}.${kind}`));
  writePkgConfig(compilerId, prefix);
}
