import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildFlags } from '../../src/toolchain/flags.js';
import { cCompiler, fortranCompiler } from '../../src/toolchain/programs.js';
import { cli, ROOT, scratch, succeed } from './commands.js';

const flagsByCompiler = new Map();

function flagsFor(compiler) {
  if (!flagsByCompiler.has(compiler)) flagsByCompiler.set(compiler, buildFlags({ compiler, shared: !compiler }));
  const { compile, link } = flagsByCompiler.get(compiler);
  return [...compile, ...link];
}

/**
 * Builds a Fortran program in a new folder, and returns its path.
 * `modules` maps a name to `[model, ...flags for generate]`. `sources` are files, and `text` is one more source.
 * The module `checks` (checks.f90) is always there.
 */
export function buildFortran({ modules = {}, sources = [], text = '', options = [], compiler = fortranCompiler() }) {
  const folder = scratch();
  for (const [name, [model, ...flags]] of Object.entries(modules)) {
    cli(['generate', model, '--name', name, '--out', folder, ...flags]);
  }
  if (text) writeFileSync(join(folder, 'main.f90'), text);
  const generated = Object.keys(modules).map((name) => `${name}_mod.f90`);
  const files = [join(ROOT, 'test/support/checks.f90'), ...generated, ...sources, ...(text ? ['main.f90'] : [])];
  succeed(compiler, ['-O1', ...files, '-o', 'main', ...flagsFor(compiler), ...options], { cwd: folder });
  return join(folder, 'main');
}

/** Builds a C program against the shared library, and returns its path. */
export function buildC({ sources, options = [] }) {
  const program = join(scratch(), 'main');
  const strict = ['-std=c11', '-O1', '-g', '-Wall', '-Wextra', '-Werror'];
  succeed(cCompiler(), [...strict, ...sources, '-o', program, ...flagsFor(undefined), ...options, '-lm']);
  return program;
}
