// The twins of Fortran's procedures, on y = x * (1, 2, 3), whose derivatives and steps can be worked out by hand.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { allocate, loadModel } from '../../src/index.js';
import { cli, fixture, scratch } from '../support/commands.js';

function planWith(flag) {
  const plan = join(scratch(), 'net.tbm');
  cli(['compile', fixture('onnx/listed-initialiser.onnx'), '-o', plan, flag]);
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
  expect(() => model.train({ x }, { y })).toThrow('--trainable');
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
  const [model, saved] = [loadModel(planWith('--trainable')), join(scratch(), 'tuned.tbm')];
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
