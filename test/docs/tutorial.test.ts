import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { fortranCompiler } from '../../src/toolchain/programs.js';
import { CLI, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';

const page = readFileSync(join(ROOT, 'docs', 'tutorial.md'), 'utf8');
/** du/dt = -0.1 u^2, at time 5. */
const EXACT = [0.5, 1, 1.5, 2].map((start) => start / (1 + 0.1 * start * 5));

/** The commands that the reader has on PATH. */
function programsIn(folder) {
  const programs = { tensorbridge: [process.execPath, CLI], python: [PYTHON], gfortran: [fortranCompiler()] };
  mkdirSync(folder);
  for (const [name, words] of Object.entries(programs)) {
    const script = `#!/bin/sh\nPATH=$USUAL_PATH exec "${words.join('" "')}" "$@"\n`;
    writeFileSync(join(folder, name), script, { mode: 0o755 });
  }
  return { USUAL_PATH: process.env.PATH, PATH: folder + delimiter + process.env.PATH };
}

test("the tutorial's listings and commands work as printed", () => {
  const cwd = scratch();
  const env = programsIn(join(scratch(), 'bin'));
  let printed = '';
  for (const [, language, text] of page.matchAll(/^```(\w*)\n(.*?)^```$/gms)) {
    if (language === 'sh') printed += succeed('sh', ['-ec', text], { cwd, env }).stdout;
    else writeFileSync(join(cwd, /^[#!] (\S+)\n/.exec(text)[1]), text);
  }

  const runs = printed.match(/(?<=winds at time 5:).*/g).map((line) => line.trim().split(/ +/).map(Number));
  expect(runs).toHaveLength(page.match(/^\.\/sim /gm).length);
  for (const winds of runs) expect(winds).toEqual(EXACT.map((wind) => expect.closeTo(wind, 1)));
  for (const wind of EXACT) expect(page).toContain(wind.toFixed(2));
});
