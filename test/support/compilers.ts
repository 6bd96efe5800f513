import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram, fortranCompiler } from '../../src/toolchain/programs.js';
import { ROOT } from './commands.js';

const newest = join(ROOT, '.deps/newest/bin/gfortran');
export const FLANG = findProgram('flang-new-19', 'flang-new', 'flang');

/** Settings for a build of the library that tests how it installs, and not how it runs. */
export const QUICK_BUILD = {
  CMAKE_C_COMPILER_LAUNCHER: join(ROOT, 'scripts/without-optimising'),
  TENSORBRIDGE_TORCH: 'off',
  TENSORBRIDGE_ARMNN: 'off',
};

/** `path` is undefined for one that this machine lacks. .ci/run installs them all. */
export const COMPILERS = [
  { title: 'the default compiler', path: fortranCompiler() },
  { title: "conda-forge's newest gfortran", path: existsSync(newest) ? newest : undefined },
  { title: 'Flang', path: FLANG },
];
