// Does what a page of the manual tells its reader to do.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fortranCompiler } from '../../src/toolchain/programs.js';
import { CLI, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';

export const NO_RUNTIMES = {
  TENSORBRIDGE_TENSORFLOW: 'off',
  TENSORBRIDGE_TORCH: 'off',
  TENSORBRIDGE_ONNXRUNTIME: 'off',
};

export const pageOf = (name) => readFileSync(join(ROOT, 'docs', name), 'utf8');
export const sectionOf = (page, title) => page.split(/^## /m).find((section) => section.startsWith(title));
export const listingsIn = (text) =>
  [...text.matchAll(/^```(\w*)\n(.*?)^```$/gms)].map(([, language, code]) => ({ language, code }));

/** The commands that the reader has on PATH. */
function programs() {
  const folder = join(scratch(), 'bin');
  const all = { tensorbridge: [process.execPath, CLI], python: [PYTHON], gfortran: [fortranCompiler()] };
  mkdirSync(folder);
  for (const [name, words] of Object.entries(all)) {
    const script = `#!/bin/sh\nPATH=$USUAL_PATH exec "${words.join('" "')}" "$@"\n`;
    writeFileSync(join(folder, name), script, { mode: 0o755 });
  }
  return { USUAL_PATH: process.env.PATH, PATH: folder + delimiter + process.env.PATH };
}

/** Runs the shell listings, and saves each other one under the name in its first line. Gives what was printed. */
export function follow(listings, cwd, settings = {}) {
  const env = { ...programs(), ...settings };
  let printed = '';
  for (const { language, code } of listings) {
    if (language === 'sh') printed += succeed('sh', ['-ec', code], { cwd, env }).stdout;
    else writeFileSync(join(cwd, /^[#!] (\S+)\n/.exec(code)[1]), code);
  }
  return printed;
}
