/** Loops, indexing and classical models, against the numbers of what exported them. See zoo/onnx_models.py. */
import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { openOnnx } from '../../src/compiler/import/onnx/model.js';
import { parseInputSpec } from '../../src/signature/text.js';
import { fixture } from '../support/commands.js';
import { compileToProgram, differences, readCase, rowsOf, runProgram } from './plans.js';

const root = fixture('onnx-exports');
const MIXES_ROWS = /mesh/;

it.each(readdirSync(root))('%s gives the numbers of its framework', (name) => {
  const { path, inputs, outputs } = readCase(name, root);
  const notes = [];
  const program = compileToProgram('onnx', path, {}, { note: (text) => notes.push(text) });
  expect(differences(runProgram(program, inputs), outputs)).toEqual([]);
  expect(notes[0]).toMatch(MIXES_ROWS.test(name) ? 'runs whole' : 'Rows are independent');
  if (program.rowExtent) expect(differences(runProgram(program, rowsOf(inputs, 1)), rowsOf(outputs, 1))).toEqual([]);
});

it.each(['torch-lstm', 'scripted-stepped', 'tf2onnx-gru'])(
  '%s has as small a plan for 600 levels as for 60',
  (name) => {
    const [few, many] = [60, 600].map((levels) => {
      const inputs = [parseInputSpec(`x=float32:n,${levels},3`)];
      return encodePlan(compileToProgram('onnx', readCase(name, root).path, { inputs })).length;
    });
    expect(many).toBeLessThan(few + 64);
  },
);

it('names the input whose index is out of range', () => {
  const { path, inputs } = readCase('torch-mesh', root);
  const places = { ...inputs.places, values: inputs.places.values.with(2, 5) };
  expect(runProgram(compileToProgram('onnx', path), { ...inputs, places }).error).toMatch("'places' is out of range");
});

it('trains a recurrent layer under the names in its file', () => {
  const programs = programsOf(openOnnx(readCase('torch-gru', root).path, {}), { trainable: true, train: ['*GRU*'] });
  const gradients = programs.flatMap(({ outputs }) => outputs).filter(({ purpose }) => purpose?.role === 'gradient');
  const sizes = new Map(gradients.map(({ name, shape }) => [name, shape[0]]));
  expect([...sizes.keys()].filter((name) => !name.includes('onnx::GRU_'))).toEqual([]);
  expect([...sizes.values()].sort()).toEqual([2 * 24, 2 * 12 * 3, 2 * 12 * 4]);
});
