// The twins of Fortran's procedures, on y = x * (1, 2, 3), whose derivatives and steps can be worked out by hand.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { allocate, loadModel } from '../../src/index.js';
import { readNpy } from '../../src/npy/read.js';
import { cli, fixture, scratch } from '../support/commands.js';

function planWith(...flags) {
  const plan = join(scratch(), 'net.tbm');
  cli(['compile', fixture('onnx/listed-initialiser.onnx'), '-o', plan, ...flags]);
  return plan;
}

const row = (...values) => ({ data: Float32Array.from(values), shape: [1, 3] });
const x = row(4, 5, 6);

test('tangent, adjoint and jacobian', () => {
  const model = loadModel(planWith('--derivatives'));
  const [y, dy, g, j] = [row(0, 0, 0), row(0, 0, 0), row(10, 10, 10), allocate('float64', [1, 3, 3])];
  model.tangent({ x }, { x: row(1, 0, -1) }, { y: dy }, { outputs: { y } });
  expect([...y.data, ...dy.data]).toEqual([4, 10, 18, 1, 0, -3]);
  model.adjoint({ x }, { y: row(1, 1, 2) }, { x: g }, { accumulate: true });
  expect([...g.data]).toEqual([11, 12, 16]);
  model.jacobian({ x }, { y: { x: j } });
  expect([...j.data]).toEqual([1, 0, 0, 0, 2, 0, 0, 0, 3]);
  expect(() => model.train({ x }, { y })).toThrow('--trainable', '--train', 'gain');
});

test("a Jacobian's axes are the batch's, the output's and the input's", () => {
  const plan = join(scratch(), 'net.tbm');
  cli(['compile', fixture('twin/model.onnx'), '-o', plan, '--derivatives']);
  const model = loadModel(plan);
  const [at, unit, dy, j] = [
    [1, 6],
    [1, 6],
    [1, 6],
    [1, 6, 6],
  ].map((shape) => allocate('float32', shape));
  at.data.fill(0.5);
  unit.data[2] = 1;
  model.tangent({ x: at }, { x: unit }, { y: dy });
  model.jacobian({ x: at }, { y: { x: j } });
  expect([...j.data].filter((_, i) => i % 6 === 2)).toEqual([...dy.data].map((value) => expect.closeTo(value, 5)));
});

test('train, backward, gradient, update and save', () => {
  const [model, saved] = [loadModel(planWith('--trainable', '--train', 'gain')), join(scratch(), 'tuned.tbm')];
  const weights = (net) => [...net.run({ x: row(1, 1, 1) }).y.intoArray().data];
  model.setOptimizer('sgd', { rate: 0.25 });
  expect(model.train({ x: row(1, 1, 1) }, { y: row(1, 2, 0) })).toBeCloseTo(3);
  expect(weights(model)).toEqual([1, 2, expect.closeTo(2.5)]);
  model.backward({ x }, { y: row(1, 0, 0) });
  expect([...model.gradient().data]).toEqual([4, 0, 0]);
  model.update();
  model.save(saved);
  expect(weights(loadModel(saved))).toEqual([0, 2, expect.closeTo(2.5)]);
});

test('masks, bounds and the record', () => {
  const [model, folder] = [loadModel(planWith('--derivatives', '--trainable', '--train', 'gain')), scratch()];
  const rows = (...values) => ({ data: Float32Array.from(values), shape: [3, 3] });
  const [x, y, g] = [rows(1, 1, 1, 2, 2, 2, 3, 3, 30), allocate('float32', [3, 3]), allocate('float32', [3, 3])];
  const masks = { where: { data: Int32Array.of(0, 1, 1), shape: [3] }, valid: allocate('bool', [3]) };
  model.setBounds({ outputMax: { y: { data: Float64Array.of(9, 9, 9), shape: [3] } } });
  expect(() => model.predict({ x }, { y })).toThrow('90');
  expect(() => model.predict({ x }, { y }, { were: masks.where })).toThrow("no option 'were'");
  model.record(folder);
  model.predict({ x }, { y }, masks);
  model.record(null);
  expect([...masks.valid.data]).toEqual([0, 1, 0]);
  expect([...y.data]).toEqual([0, 0, 0, 2, 4, 6, 0, 0, 0]);
  expect([...readNpy(join(folder, 'y.npy')).data]).toEqual([2, 4, 6, 3, 6, 90]);
  expect(model.stats()).toMatchObject({ rowsSkipped: 1, rowsRejected: 1 });
  model.adjoint({ x }, { y: x }, { x: g }, masks);
  expect([...g.data]).toEqual([0, 0, 0, 2, 4, 6, 0, 0, 0]);
  model.backward({ x }, { y: x }, masks);
  expect([...model.gradient().data]).toEqual([4, 4, 4]);
  model.setOptimizer('sgd');
  expect(model.train({ x }, { y: x }, masks)).toBeCloseTo(20 / 3);
});
