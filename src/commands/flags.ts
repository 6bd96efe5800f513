import type { Command } from 'commander';
import { buildFlags, flagLine } from '../toolchain/flags.js';
import { fortranCompiler } from '../toolchain/programs.js';
import { print, tell } from './output.js';

interface FlagsFlags {
  fc?: string;
  cflags?: boolean;
  libs?: boolean;
  alignAllocate?: boolean;
  shared?: boolean;
  plansOnly?: boolean;
}

function flags({ fc, cflags, libs, ...options }: FlagsFlags): void {
  const { compile, link } = buildFlags({ ...options, compiler: fortranCompiler(fc), progress: tell });
  print(flagLine([...(cflags || !libs ? compile : []), ...(libs || !cflags ? link : [])]));
}

export function addFlagsCommand(program: Command): void {
  program
    .command('flags')
    .summary('print the flags that compile and link a simulation')
    .description('print the flags that compile and link a simulation; builds the library on first use')
    .option('--fc <compiler>', 'the Fortran compiler (default: $FC, or gfortran)')
    .option('--cflags', 'only the flags for compiling')
    .option('--libs', 'only the flags for linking')
    .option('--plans-only', 'for a program that loads only plans, on the CPU: build no plug-in')
    .option('--shared', "link the library's shared copy in the cache, and not its static one")
    .option('--align-allocate', "align the program's plain allocate, so that TensorFlow can borrow its arrays")
    .action(flags);
}
