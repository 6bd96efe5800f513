/** Composites and scalar functions against float64, held to PyTorch's own error: on the engine, a device and in Fortran. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { standaloneModule } from '../../src/compiler/emit/fortran/module.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { openExported } from '../../src/compiler/import/torch/exported/model.js';
import { runOnDevice } from '../device/jobs.js';
import { PYTHON, scratch, succeed } from '../support/commands.js';
import { COMPILERS } from '../support/compilers.js';
import { rowsOf, runProgram, runPrograms, typedArray } from './plans.js';

/** Name a folder that accuracy_cases.py has filled, to skip exporting. */
const kept = process.env.ACCURACY_CASES;
const folder = kept ?? scratch();
beforeAll(
  () => void (kept || succeed(PYTHON, ['-B', join(import.meta.dirname, 'accuracy_cases.py'), folder])),
  600_000,
);

const compiled = (group, options = {}) => programsOf(openExported(join(folder, `${group}.pt2`), {}), options);

function casesOf(group) {
  const text = readFileSync(join(folder, `${group}.json`), 'utf8');
  const cases = JSON.parse(text, (key, value) => (key === 'values' ? value.map(Number) : value));
  return Object.entries(cases).map(([name, own]) => ({ name, ...own }));
}

/** An entry's inputs, from a list for each of its kinds. */
const inputsOf = (program, ...lists) =>
  Object.fromEntries(program.inputs.map(({ name }, at) => [name, lists.flat()[at]]));

/** In units of the type's epsilon. Where PyTorch itself is further off than the second, that is no excuse. */
const [ALWAYS_ALLOWED, NEVER_ALLOWED] = [10, 3000];

function faultsIn(name, asked, found, own, exact) {
  const epsilon = own.dtype === 'float32' ? 2 ** -23 : 2 ** -52;
  const largest = asked === 'largest' || asked === 'adjoints' ? Math.max(...exact.values.map(Math.abs)) : 0;
  const wanted = { exact: own.values, zero: exact.values.map(() => 0) }[asked] ?? exact.values;
  const errorOf = (values) =>
    Math.max(
      ...values.map((value, at) =>
        value === wanted[at] ? 0 : Math.abs(value - wanted[at]) / (largest || Math.abs(wanted[at])) / epsilon,
      ),
    );
  // In float64 the reference is PyTorch's own result, with its own error.
  const theirs = own.dtype === 'float64' && largest ? 300 : errorOf(own.values);
  const allowed = { exact: 0, zero: 0, tail: 200 }[asked] ?? ALWAYS_ALLOWED + (theirs < NEVER_ALLOWED ? 4 * theirs : 0);
  return errorOf(found) <= allowed ? [] : [`${name} is off by ${errorOf(found)}, and PyTorch by ${theirs}`];
}

const faultsInValues = (cases, results) =>
  cases.flatMap(({ name, asked, own, exact }, at) => faultsIn(name, asked, results[at], own.y, exact.y));

describe('on the engine', { timeout: 600_000 }, () => {
  it.each(['functions', 'statistics', 'sums', 'small', 'matrices', 'spectra'])(
    '%s give their values and slopes, row by row',
    (group) => {
      const [cases, [predict, , adjoint]] = [casesOf(group), compiled(group, { derivatives: true })];
      expect(predict.rowExtent).toBeDefined();
      const inputs = inputsOf(
        adjoint,
        cases.map(({ x }) => x),
        cases.map(({ own }) => own.weights),
      );
      const [values, slopes] = runPrograms([predict, adjoint].map((program) => ({ program, predict, inputs }))).map(
        ({ outputs, error }) => {
          expect(error).toBeUndefined();
          return Object.values(outputs).map((tensor) => tensor.values);
        },
      );
      const ofSlopes = cases.flatMap(({ name, asked, own, exact }, at) =>
        own.slope ? faultsIn(`the slope of ${name}`, asked, slopes[cases.length + at], own.slope, exact.slope) : [],
      );
      expect([...faultsInValues(cases, values), ...ofSlopes]).toEqual([]);
    },
  );

  it('a Fourier operator transforms only the modes that it keeps', () => {
    const transformsOf = (name) =>
      programsOf(openExported(join(folder, 'spectra.pt2'), { outputs: [`${name}_y`] }))[0]
        .steps.filter(({ kind }) => kind !== 'map')
        .map(({ kind, inputs, output }) => `${kind} ${inputs[0].shape.at(-1)} to ${output.shape.at(-1)}`);
    expect(transformsOf('line')).toEqual(['fourier 3000 to 12', 'fourier 12 to 3000']);
    expect(transformsOf('odd')).toEqual(['product 151 to 10', 'product 10 to 151']);
  });

  it('a zero pivot, or a matrix that is not positive definite, fails the call', () => {
    const [program] = compiled('raises');
    const matrices = (second) => ({ dtype: 'float32', shape: [2, 2, 2], values: [2, 1, 1, 2, ...second] });
    const [sound, singular, indefinite] = [
      [1, 0, 0, 1],
      [1, 2, 2, 4],
      [1, 2, 2, 1],
    ].map(matrices);
    const errorFor = (...inputs) => runProgram(program, inputsOf(program, inputs)).error;
    expect(errorFor(indefinite, sound)).toBeUndefined();
    expect(errorFor(singular, sound)).toContain('linalg.inv: the matrix is singular');
    expect(errorFor(sound, indefinite)).toContain('linalg.cholesky: the matrix is not positive definite');
  });
});

it.each(['functions', 'statistics', 'sums'])('on a device, %s give their values', { timeout: 600_000 }, (group) => {
  const inputs = casesOf(group).map(({ x }) => ({ shape: x.shape, data: typedArray(x) }));
  const [{ calls }] = runOnDevice([{ plan: encodePlan(...compiled(group)), calls: [{ inputs }] }]);
  expect(
    faultsInValues(
      casesOf(group),
      calls[0].outputs.map(({ data }) => [...data]),
    ),
  ).toEqual([]);
});

it.each(['functions', 'statistics', 'small'])(
  'in standalone source, %s give their values',
  { timeout: 600_000 },
  (group) => {
    const cases = casesOf(group).map(({ x, own, exact, ...rest }) => ({
      ...rest,
      ...rowsOf({ x }, 0),
      own: rowsOf({ y: own.y }, 0),
      exact: rowsOf({ y: exact.y }, 0),
    }));
    const plan = decodePlan(encodePlan(...compiled(group)));
    const { text } = standaloneModule(plan, { name: 'net', axes: 'reversed', derivatives: false, origin: [] });
    const tensors = [...cases.map(({ x }) => x), ...cases.map(({ own }) => own.y)];
    const names = tensors.map((_, at) => `t${at}`);
    const main = [
      'use net_mod',
      ...tensors.map(
        ({ dtype, shape }, at) =>
          `real(${dtype === 'float32' ? 4 : 8}), save :: t${at}${shape.length > 1 ? `(${shape.slice(1).reverse()})` : ''}`,
      ),
      `read(*, *) ${names.slice(0, cases.length)}`,
      `call net_predict(${names.join(', &\n')})`,
      ...names.slice(cases.length).map((name) => `print '(*(es26.17e3))', ${name}`),
      'end\n',
    ];
    const cwd = scratch();
    writeFileSync(join(cwd, 'main.f90'), text + main.join('\n'));
    succeed(COMPILERS[0].path, ['main.f90', '-o', 'main'], { cwd });
    const { stdout } = succeed(join(cwd, 'main'), [], { input: `${cases.flatMap(({ x }) => x.values).join(' ')}\n` });
    const results = stdout.split('\n').map((line) => line.trim().split(/\s+/).map(Number));
    expect(faultsInValues(cases, results)).toEqual([]);
  },
);
