import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testDerivatives } from '../../src/verify/derivatives.js';
import { attemptCli, cli, compiledPlan, scratch, twin } from '../support/commands.js';

const MANY = Array.from({ length: 2000 }, (_, i) => 0.5 + i / 1000);

/** Tests an element-wise function whose tangent and adjoint have these slopes. */
async function judge({ value, slope, backwards = slope, at = [0, 0.3, 2], dtype = 'float64' }) {
  const Storage = dtype === 'float64' ? Float64Array : Float32Array;
  const values = (numbers) => ({ dtype, shape: [at.length], data: Storage.from(numbers) });
  const tensor = (name) => ({ name, argument: name, dtype, shape: [at.length] });
  const spec = { inputs: [tensor('x')], outputs: [tensor('y')], derivatives: true };
  const { passed, dotProduct, taylor } = await testDerivatives(spec, [values(at)], 0, async (points) =>
    points.map(({ inputs: [{ data: x }, { data: dx }] }) => {
      const dy = dx.map((change, i) => change * slope(x[i]));
      return [x.map(value), dy, dy.map((change, i) => change * backwards(x[i]))].map(values);
    }),
  );
  return [passed, dotProduct.passed, taylor[0].slope];
}

test.each([
  ['a smooth function', { value: Math.sin, slope: Math.cos }, [true, true, 'right']],
  ['one in float32', { value: Math.sin, slope: Math.cos, dtype: 'float32' }, [true, true, 'right']],
  [
    'a steep one, whose error is still falling at the last step',
    { value: (x) => Math.sin(1e4 * x), slope: (x) => 1e4 * Math.cos(1e4 * x), at: [1.1, 1.7, 2] },
    [true, true, 'right'],
  ],
  [
    'many rows in float32, of which some lie by a jump',
    { value: (x) => x + Math.floor(30 * x), slope: () => 1, at: MANY, dtype: 'float32' },
    [true, true, 'right'],
  ],
  [
    'a slope that is wrong in a few rows of many',
    { value: Math.exp, slope: (x) => (x < 0.55 ? 0 : Math.exp(x)), at: MANY, dtype: 'float32' },
    [false, true, 'wrong'],
  ],
  ['a flat one', { value: Math.round, slope: () => 0 }, [true, true, 'right']],
  ['a kink', { value: Math.abs, slope: Math.sign }, [true, true, 'kink']],
  ['an infinite slope', { value: Math.cbrt, slope: (x) => Math.cbrt(x) ** -2 / 3 }, [true, true, 'kink']],
  ['a slope that is off by 0.1%', { value: Math.sin, slope: (x) => 1.001 * Math.cos(x) }, [false, true, 'wrong']],
  ['a missing slope', { value: Math.sin, slope: () => 0, dtype: 'float32' }, [false, true, 'wrong']],
  ['a slope that is NaN', { value: Math.sin, slope: () => Number.NaN }, [false, false, 'wrong']],
  ['a wrong adjoint', { value: Math.sin, slope: Math.cos, backwards: () => 1 }, [false, false, 'right']],
  [
    'a large mean in float32',
    { value: (x) => 1e5 + Math.sin(x), slope: Math.cos, dtype: 'float32' },
    [true, true, 'unresolved'],
  ],
])('judges %s', async (_, function_, verdict) => expect(await judge(function_)).toEqual(verdict));

test('tests a float64 plan of a model that is not one, from Fortran', () => {
  const { models } = JSON.parse(cli(['verify', twin('pair/model.onnx'), '--derivatives', '--axes', 'same', '--json']));
  const { dotProduct, taylor, precision } = models[0].derivatives;
  expect([precision, dotProduct.error < 1e-13]).toEqual(['float64', true]);
  expect(taylor.map(({ slope }) => slope)).toEqual(['right', 'right']);
});

test("tests a user's plan as it is, by some of its inputs", () => {
  const [plan, wrt] = [join(scratch(), 'pair.tbm'), ['--derivatives', '--wrt', 'wind']];
  cli(['compile', twin('pair/model.onnx'), '-o', plan, ...wrt]);
  expect(cli(['verify', plan, '--derivatives'])).toMatch(
    /passes the dot-product test in float32.*1e-5 .*The derivatives passed/s,
  );
});

test('a plan without derivatives fails, with the command that adds them', () => {
  const { status, stdout } = attemptCli(['verify', compiledPlan(twin('model.onnx')), '--derivatives']);
  expect([status, stdout]).toEqual([1, expect.stringMatching(/FAILED to test.*compile.*--derivatives/s)]);
});
