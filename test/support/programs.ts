import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildFlags } from '../../src/toolchain/flags.js';
import { cCompiler, fortranCompiler } from '../../src/toolchain/programs.js';
import { cli, ROOT, scratch, succeed } from './commands.js';

const knownFlags = new Map();

function flagsFor(options) {
  const key = JSON.stringify(options);
  if (!knownFlags.has(key)) knownFlags.set(key, buildFlags(options));
  const { compile, link } = knownFlags.get(key);
  return [...compile, ...link];
}

/** `modules` maps a name to `[model, ...flags for generate]`. Returns the files' paths. */
export function generateModules(modules, cwd) {
  return Object.entries(modules).map(([name, args]) => {
    cli(['generate', ...args, '--name', name], { cwd });
    return join(cwd, `${name}_mod.f90`);
  });
}

/**
 * Builds a Fortran program in a new folder, and returns its path.
 * `modules` are as for generateModules. `sources` are files, and `text` is one more source.
 * The module `checks` (checks.f90) is always there.
 */
export function buildFortran({
  modules = {},
  sources = [],
  text = '',
  options = [],
  compiler = fortranCompiler(),
  plansOnly = false,
}) {
  const cwd = scratch();
  if (text) writeFileSync(join(cwd, 'main.f90'), text);
  const generated = generateModules(modules, cwd);
  const files = [join(ROOT, 'test/support/checks.f90'), ...generated, ...sources, ...(text ? ['main.f90'] : [])];
  succeed(compiler, ['-O1', ...files, '-o', 'main', ...flagsFor({ compiler, plansOnly }), ...options], { cwd });
  return join(cwd, 'main');
}

/** Builds a C program against the shared library, and returns its path. */
export function buildC({ sources, options = [] }) {
  const program = join(scratch(), 'main');
  const strict = ['-std=c11', '-O1', '-g', '-Wall', '-Wextra', '-Werror'];
  succeed(cCompiler(), [...strict, ...sources, '-o', program, ...flagsFor({ shared: true }), ...options, '-lm']);
  return program;
}
