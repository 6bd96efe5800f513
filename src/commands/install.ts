import { accessSync, constants, mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { messageOf, TensorbridgeError } from '../errors.js';
import { buildShim } from '../toolchain/cmake.js';
import { link } from '../toolchain/library.js';
import { installedNvrtc, NVRTC_LINK } from '../toolchain/nvrtc.js';
import { fortranCompiler } from '../toolchain/programs.js';
import { findRuntimes, RUNTIMES } from '../toolchain/runtimes.js';
import { print, tell } from './output.js';

interface InstallFlags {
  prefix: string;
  fc?: string;
}

/** Finds out before the build, which takes a while. */
function requireWritable(prefix: string): void {
  try {
    mkdirSync(prefix, { recursive: true });
    accessSync(prefix, constants.W_OK);
  } catch (error) {
    throw new TensorbridgeError(
      `cannot install into '${prefix}' (${messageOf(error)}). Choose a folder that you can write to.`,
    );
  }
}

function install(flags: InstallFlags): void {
  const [prefix, compiler, runtimes] = [resolve(flags.prefix), fortranCompiler(flags.fc), findRuntimes()];
  requireWritable(prefix);
  const backends = ['the native engine', ...runtimes.map(({ name }) => RUNTIMES[name].title)].join(', ');
  tell(`building for ${compiler}, with ${backends}`);
  buildShim({ purpose: 'build and install the library', prefix, runtimes, fortranCompiler: compiler });
  const nvrtc = installedNvrtc();
  if (nvrtc) link(nvrtc, join(prefix, 'lib', NVRTC_LINK));
  print(`Installed into ${prefix}, with ${backends}.`);
  print('For CMake, add it to CMAKE_PREFIX_PATH. For pkg-config, add its lib/pkgconfig to PKG_CONFIG_PATH.');
}

export function addInstallCommand(program: Command): void {
  program
    .command('install')
    .description('install the library, for builds that have no Node')
    .requiredOption('--prefix <folder>', 'where to install; it can be moved afterwards')
    .option('--fc <compiler>', 'the Fortran compiler (default: $FC, or gfortran); install again for another')
    .action(install);
}
