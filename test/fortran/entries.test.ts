import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { attempt, fixture, QUIET_SUCCESS, scratch } from '../support/commands.js';
import { COMPILERS } from '../support/compilers.js';
import { buildFortran } from '../support/programs.js';
import { prepareEntries } from './entries.js';

const { plans, modules, sources } = prepareEntries();
const [USUAL, , FLANG] = COMPILERS;

for (const { title, path: compiler } of [USUAL, FLANG]) {
  test.skipIf(!compiler)(`derivatives and training, built by ${title}, give what algebra gives`, () => {
    const [program, folder] = [buildFortran({ modules, sources, compiler, options: ['-fopenmp'] }), scratch()];
    expect(attempt(program, [folder, ...plans, fixture('fields/mixer.onnx')])).toEqual(QUIET_SUCCESS);
    expect(readdirSync(folder)).toEqual(['line.tbm']);
  });
}
