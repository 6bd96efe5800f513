/** TorchScript's zoo, compiled and compared with eager PyTorch. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize } from 'node:v8';
import { describe, expect, test } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { describePlan } from '../../src/compiler/emit/report/describe.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { ScriptModel } from '../../src/compiler/import/torch/script/model.js';
import { PRELOAD } from '../backends/exercise.js';
import { CLI, fixture, PYTHON, scratch, succeed } from '../support/commands.js';
import { differences, runPlanFile } from './plans.js';

const folder = scratch();
const script = (name) => join(import.meta.dirname, 'torchscript', name);
succeed(PYTHON, ['-B', script('make.py')], { cwd: folder });
succeed(process.execPath, [script('read-all.js')], { cwd: folder, env: { ...process.env, ...PRELOAD } });
const cases = Object.entries(JSON.parse(readFileSync(join(folder, 'cases.json'), 'utf8')));

/** `levels` fixes that extent. */
function compile(name, { levels, selection = {}, ...options } = {}) {
  const read = deserialize(readFileSync(join(folder, `${name}.graph`)));
  const fixed = (extent) => (extent === 'levels' && levels) || extent;
  const inputs = read.inputs.map((spec) => ({ ...spec, shape: spec.shape.map(fixed) }));
  return programsOf(new ScriptModel(name, { ...read, inputs }, selection), options);
}

function faultsOf(programs, calls) {
  const path = join(folder, 'plan.tbm');
  writeFileSync(path, encodePlan(...programs));
  return calls.flatMap(({ inputs, outputs }) => differences(runPlanFile(path, inputs), outputs));
}

test.each(cases.filter(([, { refusal }]) => !refusal))("%s gives PyTorch's numbers", (name, { calls, rows }) => {
  const programs = compile(name);
  expect(faultsOf(programs, calls)).toEqual([]);
  if (rows) expect(programs[0].rowExtent).toBe('n');
});

test.each(cases.filter(([, { refusal }]) => refusal))('%s is refused, with the cause', (name, { refusal }) => {
  expect(() => compile(name)).toThrow(new RegExp(refusal, 's'));
});

describe.each(['Downwards', 'Upwards', 'Tridiagonal', 'Fluxes', 'Substeps', 'LevelsLast'])(
  'the loops of %s',
  (model) => {
    const name = `${model}-scripted`;

    test('give the same numbers when their length is fixed', () => {
      expect(faultsOf(compile(name, { levels: 9 }), new Map(cases).get(name).calls.slice(0, 1))).toEqual([]);
    });

    test('make a plan no larger for ten times the levels', () => {
      const [few, many] = [60, 600].map((levels) => encodePlan(...compile(name, { levels })).length);
      // What a body computes from its counter alone may be folded into a table.
      expect(many - few).toBeLessThanOrEqual(['Fluxes', 'LevelsLast'].includes(model) ? 8 * 540 : 64);
    });
  },
);

test("parameters keep PyTorch's names, and buffers are not trained", () => {
  const { weights } = describePlan(decodePlan(encodePlan(...compile('Masks-scripted', { trainable: true }))));
  const names = weights.filter(({ trained }) => trained).map(({ name }) => name);
  expect(names.sort()).toEqual(
    ['0.bias', '0.weight', '1.bias', '1.weight', '3.bias', '3.weight'].map((own) => `warm.${own}`),
  );
});

test('the command line compiles a method, and passes on what LibTorch says of wrong flags', () => {
  const words = [CLI, 'compile', fixture('torch/methods.pt'), '-o', join(folder, 'flux.tbm'), '--signature', 'flux'];
  expect(() => succeed(process.execPath, words)).toThrow('--input wind=float32:n,SIZE');
  succeed(process.execPath, [...words, '--input', 'wind=float32:n']);
  const { outputs } = runPlanFile(join(folder, 'flux.tbm'), {
    wind: { dtype: 'float32', shape: [2], values: [1, -3] },
  });
  expect(outputs.output_0.values).toEqual([2, -6]);
});
