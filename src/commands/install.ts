import { accessSync, constants, cpSync, rmSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { Argument, type Command } from 'commander';
import { UsageError } from '../errors.js';
import { cannotWrite } from '../files.js';
import { makeFolder } from '../folders.js';
import { CXX_LIBRARY, newestCxxLibrary } from '../toolchain/cxx-library.js';
import { link } from '../toolchain/library.js';
import { installedNvrtc, NVRTC_LINK } from '../toolchain/nvrtc.js';
import { backendPart, corePart, devicePart, ensurePart, filesUnder, fortranPart } from '../toolchain/parts.js';
import { fortranCompiler } from '../toolchain/programs.js';
import {
  findRuntimes,
  RUNTIME_NAMES,
  RUNTIMES,
  type Runtime,
  type RuntimeName,
  requireRuntime,
} from '../toolchain/runtimes.js';
import { IS_LINUX } from '../toolchain/system.js';
import { print, tell } from './output.js';

interface InstallFlags {
  prefix: string;
  fc?: string;
  plansOnly?: boolean;
}

/** Finds out before the build, which takes a while. */
function requireWritable(prefix: string): void {
  try {
    makeFolder(prefix);
    accessSync(prefix, constants.W_OK);
  } catch (error) {
    throw cannotWrite(prefix, error);
  }
}

/** Those that the user chose, and not those that an active environment happens to hold. */
function chosenRuntimes(): Runtime[] {
  return findRuntimes().filter(({ name, origin, root }) => {
    if (origin === 'setup' || origin === 'setting') return true;
    tell(`leaving out ${RUNTIMES[name].title} in ${root}. To have it, name it: tensorbridge install ${name}`);
    return false;
  });
}

function install(named: RuntimeName[], { plansOnly, ...flags }: InstallFlags): void {
  if (plansOnly && named.length) throw new UsageError(`--plans-only and ${named[0]} do not combine. Leave one out.`);
  const [prefix, compiler] = [resolve(flags.prefix), fortranCompiler(flags.fc)];
  const runtimes = plansOnly || named.length ? [...new Set(named)].map(requireRuntime) : chosenRuntimes();
  requireWritable(prefix);
  const plugins = [...(IS_LINUX && !plansOnly ? [devicePart()] : []), ...runtimes.map(backendPart)];
  for (const folder of new Set([corePart(), fortranPart(compiler), ...plugins].map((part) => ensurePart(part, tell)))) {
    for (const file of filesUnder(folder)) {
      const copy = join(prefix, relative(folder, file));
      rmSync(copy, { force: true }); // a running program may have the old file mapped
      cpSync(file, copy, { verbatimSymlinks: true });
    }
  }
  const [cxxLibrary, nvrtc] = [runtimes.length && newestCxxLibrary(runtimes), !plansOnly && installedNvrtc()];
  if (cxxLibrary) link(cxxLibrary, join(prefix, 'lib', 'tensorbridge', CXX_LIBRARY));
  if (nvrtc) link(nvrtc, join(prefix, 'lib', NVRTC_LINK));
  const backends = ['the native engine', ...runtimes.map(({ name }) => RUNTIMES[name].title)];
  print(`Installed into ${prefix}, with ${backends.join(', ')}.`);
  print('For CMake, add it to CMAKE_PREFIX_PATH. For pkg-config, add its lib/pkgconfig to PKG_CONFIG_PATH.');
}

export function addInstallCommand(program: Command): void {
  program
    .command('install')
    .description('install the library, for builds that have no Node')
    .addArgument(new Argument('[runtime...]', 'default: those from setup, or a setting').choices(RUNTIME_NAMES))
    .requiredOption('--prefix <folder>', 'where to install; it can be moved afterwards')
    .option('--fc <compiler>', 'the Fortran compiler (default: $FC, or gfortran); install again for another')
    .option('--plans-only', 'for programs that load only plans, on the CPU: build no plug-in')
    .action(install);
}
