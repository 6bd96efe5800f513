// Does what a page of the manual tells its reader to do.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { fortranCompiler } from '../../src/toolchain/programs.js';
import { CLI, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';

export const NO_RUNTIMES = {
  TENSORBRIDGE_TENSORFLOW: 'off',
  TENSORBRIDGE_TORCH: 'off',
  TENSORBRIDGE_ONNXRUNTIME: 'off',
};

export const pageOf = (name) => readFileSync(join(ROOT, 'docs', name), 'utf8');
export const sectionOf = (page, title) => page.split(/^## /m).find((section) => section.startsWith(title));
/** What stands above the first section. */
export const openingOf = (page) => page.split(/^## /m)[0];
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
  return {
    USUAL_PATH: process.env.PATH,
    PATH: folder + delimiter + process.env.PATH,
    PYTHONPATH: join(ROOT, 'python'),
  };
}

const DECIMAL = /(-?\d+\.\d+)/;
const squeezed = (line) => line.trim().replace(/ +/g, ' ');
const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** `...` stands for any text, and a decimal may be off by two in its last place, as a network is not exact. */
function fits(printed, shown) {
  const parts = squeezed(shown).split(DECIMAL);
  const pattern = parts.map((part, at) => (at % 2 ? DECIMAL.source : part.split('...').map(literally).join('.*')));
  const found = new RegExp(`^${pattern.join('')}$`).exec(squeezed(printed));
  return found?.slice(1).every((number, at) => {
    const wanted = parts[2 * at + 1];
    return Math.abs(number - wanted) < 2.5 * 10 ** -wanted.split('.')[1].length;
  });
}

function expectLines(printed, shown) {
  const lines = printed.split('\n').values();
  for (const wanted of shown.split('\n').filter((line) => line && line !== '...')) {
    let line = lines.next();
    while (!line.done && !fits(line.value, wanted)) line = lines.next();
    expect(line.done, `the manual shows\n${wanted}\nbut the commands printed\n${printed}`).toBe(false);
  }
}

/**
 * Runs each `sh` listing. The lines of a `text` listing must be, in order, among those that the last one printed.
 * Any other listing is saved under the name in its first line.
 */
export function follow(listings, cwd, settings = {}) {
  const env = { ...programs(), ...settings };
  let printed = '';
  for (const { language, code } of listings) {
    if (language === 'sh') printed = succeed('sh', ['-ec', code], { cwd, env }).stdout;
    else if (language === 'text') expectLines(printed, code);
    else writeFileSync(join(cwd, /^(?:#|!|\/\/) (\S+)\n/.exec(code)[1]), code);
  }
}
