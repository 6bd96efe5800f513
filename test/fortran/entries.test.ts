import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { attempt, cli, fixture, QUIET_SUCCESS, scratch } from '../support/commands.js';
import { COMPILERS } from '../support/compilers.js';
import { buildFortran } from '../support/programs.js';

const onnx = (name) => fixture('fields', `${name}.onnx`);
const plans = scratch();
const plan = (name) => join(plans, `${name}.tbm`);
const modules = {
  mixer: [plan('mixer'), '--derivatives', '--wrt', 'x'],
  same: [plan('mixer'), '--derivatives', '--axes', 'same'],
  line: [plan('line'), '--trainable', '--guards', '--split', 'x=a,b', '--split', 'y=y'],
  lookup: [plan('lookup'), '--derivatives', '--guards'],
};
const [USUAL, , FLANG] = COMPILERS;

beforeAll(() => {
  for (const [name, flag] of Object.entries({
    mixer: '--derivatives',
    lookup: '--derivatives',
    line: '--trainable --train=weights',
  })) {
    cli(['compile', onnx(name), '-o', plan(name), ...flag.split(' ')]);
  }
});

for (const { title, path: compiler } of [USUAL, FLANG]) {
  test.skipIf(!compiler)(`derivatives and training, built by ${title}, give what algebra gives`, () => {
    const sources = [join(import.meta.dirname, 'entries.f90')];
    const [program, folder] = [buildFortran({ modules, sources, compiler, options: ['-fopenmp'] }), scratch()];
    const result = attempt(program, [folder, plan('mixer'), onnx('mixer'), plan('line'), plan('lookup')]);
    expect(result).toEqual(QUIET_SUCCESS);
    expect(readdirSync(folder)).toEqual(['line.tbm']);
  });
}
