/** Plans with no proof that their rows are independent. */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadModel } from '../../src/index.js';
import { list, port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { cli, scratch } from '../support/commands.js';

const NOISE = [step('RandomUniformLike', ['x'], 'noise'), step('Mul', ['x', 'noise'], 'y')];
const totalOf = (name) => step('ReduceSum', [name, 'zero'], 'total');

function planOf(steps, batch = 'n') {
  const [file, plan] = ['net.onnx', 'net.tbm'].map((name) => join(scratch(), name));
  const [input, output] = [[port('x', [batch, 1])], [port(steps.at(-1).output[0], [batch, 1])]];
  cli(['compile', writeOnnx({ input, steps, output, data: [list('zero', [0])] }, file), '-o', plan]);
  return plan;
}

function predicted(path, loading, rows, options) {
  const model = loadModel(path, loading);
  const [x, y] = [1, 0].map((value) => ({ shape: [rows, 1], data: new Float32Array(rows).fill(value) }));
  try {
    model.predict({ x }, { [model.outputs[0].name]: y }, options);
  } finally {
    model.close();
  }
  return [...y.data];
}

const integers = (...values) => ({ shape: [values.length], data: Int32Array.from(values) });
const SEEDED = { seed: 42, independentRows: true };

test('a plan whose rows mix runs whole, although they were promised to be independent', () => {
  const plan = planOf([totalOf('x'), step('Mul', ['x', 'total'], 'y')]);
  expect(new Set(predicted(plan, { independentRows: true }, 5000))).toEqual(new Set([5000]));
});

test("with a seed, what would shift a row's draws is refused", () => {
  const mixing = planOf([...NOISE, totalOf('x'), step('Mul', ['y', 'total'], 'z')]);
  const [where, byId] = [{ where: integers(0, 1, 1) }, { step: 1, rowIds: integers(7, 8, 9) }];
  expect(() => predicted(mixing, { seed: 42 }, 3, where)).toThrow('would change with the masks');
  expect(predicted(mixing, {}, 3, where).map(Math.sign)).toEqual([0, 1, 1]);
  expect(() => predicted(mixing, SEEDED, 3, byId)).toThrow('would change with the other rows');
  expect(predicted(mixing, { seed: 42 }, 3, byId)).toEqual(predicted(mixing, { seed: 42 }, 3, byId));
});

test('a plan with a fixed batch of 1 gives each row its draws, whatever the mask', () => {
  const plan = planOf(NOISE, 1);
  const all = predicted(plan, SEEDED, 5);
  expect(new Set(all).size).toBe(5);
  expect(predicted(plan, SEEDED, 5, { where: integers(0, 1, 0, 0, 1) })).toEqual([0, all[1], 0, 0, all[4]]);
});
