import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fortranCompiler } from '../../src/toolchain/programs.js';
import { ROOT, scratch, succeed } from '../support/commands.js';

/** The examples' Makefile, in a checkout of its own whose path has a space. */
export function examples() {
  const checkout = join(scratch(), 'my checkout');
  cpSync(join(ROOT, 'examples-fortran'), join(checkout, 'examples-fortran'), { recursive: true });
  for (const part of ['bin', 'python', '.deps']) symlinkSync(join(ROOT, part), join(checkout, part));
  const make = (target, settings = [], env = {}) =>
    succeed('make', ['-s', target, `FC=${fortranCompiler()}`, ...settings], {
      cwd: join(checkout, 'examples-fortran'),
      env: { MAKEFLAGS: '', ...env },
    }).stdout;
  return { make, built: (file) => join(checkout, 'build', 'examples', file) };
}

export const numbersIn = (text) => (text.match(/-?\d+\.?\d*(E[-+]\d+)?/g) ?? []).map(Number);

/** The numbers that follow `label` on its line. */
export const numbersAfter = (text, label) => numbersIn(text.split(label)[1].split('\n')[0]);
