// For packaging/build_hook.py: adds to a copy of this package what lets it work with no C compiler and no CMake.
import { copyFileSync, readdirSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { failureText } from '../errors.js';
import { makeFolder } from '../folders.js';
import { corePart, devicePart, ensurePart, filesUnder } from './parts.js';
import { PREBUILT, PREBUILT_FORTRAN, SHIM_SOURCE } from './places.js';
import { cmakeProgram, runQuietly } from './programs.js';
import { IS_LINUX } from './system.js';

function prebuild(root: string): void {
  const [prefix, expanded] = [PREBUILT, PREBUILT_FORTRAN].map((folder) => join(root, basename(folder)));
  for (const part of [corePart(), ...(IS_LINUX ? [devicePart()] : [])]) {
    const folder = ensurePart(part, console.error);
    for (const file of filesUnder(folder)) {
      const copy = join(prefix, relative(folder, file));
      makeFolder(dirname(copy));
      copyFileSync(file, copy); // follows symbolic links, which a wheel cannot hold
    }
  }
  const fortran = join(SHIM_SOURCE, 'fortran');
  const expand = [`-DOUTPUT=${expanded}`, '-DCOMPILER=GNU', '-P', join(fortran, 'expand.cmake')];
  runQuietly("write out the Fortran module's templates", cmakeProgram(), expand);
  for (const file of readdirSync(fortran))
    if (file.endsWith('.f90')) copyFileSync(join(fortran, file), join(expanded, file));
}

try {
  prebuild(process.argv[2]);
} catch (error) {
  console.error(failureText(error));
  process.exitCode = 1;
}
