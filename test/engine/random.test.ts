/** The draws as a simulation meets them: are they uniform, and unrelated to their neighbours in every direction? */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadModel } from '../../src/index.js';
import { port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { cli, scratch } from '../support/commands.js';
import { codeOf, whole, writePlan } from './handwritten.js';

const [STEPS, ROWS, STREAMS, PLACES] = [48, 64, 4, 8];
const ROW_LENGTH = STREAMS * PLACES;
const path = join(scratch(), 'noise.tbm');
const storage = (place, shape) => ({ place, dtype: 'float64', shape });
const noise = storage('output', ['n', ROW_LENGTH]);
const steps = Array.from({ length: STREAMS }, (_, stream) => ({
  kind: 'random',
  options: [stream],
  views: [{ storage: noise, offset: stream * PLACES, shape: ['n', PLACES], strides: [ROW_LENGTH, 1] }],
}));
const x = { storage: storage('input', ['n', 1]), shape: noise.shape, strides: [1, 0] };
steps.push({
  kind: 'map',
  options: [codeOf('float64')],
  views: [whole(noise), whole(noise), x],
  formula: ['add', 0, 1],
});
writeFileSync(path, writePlan({ predict: { steps, rows: 'n' } }));

/** Centred, and of variance 1, for rows with the ids 1, 2 and so on. */
function drawn(seed, byStep = true) {
  const model = loadModel(path, { seed });
  const rowIds = { shape: [ROWS], data: Int32Array.from({ length: ROWS }, (_, row) => row + 1) };
  const all = Array.from({ length: STEPS }, (_, step) => {
    const y = { shape: [ROWS, ROW_LENGTH], data: new Float64Array(ROWS * ROW_LENGTH) };
    model.predict({ x: { shape: [ROWS, 1], data: new Float64Array(ROWS) } }, { y }, byStep ? { step, rowIds } : {});
    return [...y.data];
  });
  model.close();
  return all.flat().map((uniform) => (uniform - 0.5) * Math.sqrt(12));
}

/** In standard deviations of what independent numbers would give. */
function correlation(a, b, lag = 0) {
  let sum = 0;
  for (let at = lag; at < a.length; at++) sum += a[at] * b[at - lag];
  return Math.abs(sum) / Math.sqrt(a.length - lag);
}

test('draws are uncorrelated along steps, rows, streams and places, and across each diagonal of those', () => {
  const values = drawn(42);
  const squares = values.map((value) => (value * value - 1) / Math.sqrt(0.8));
  const lags = [ROWS * ROW_LENGTH, ROW_LENGTH, PLACES, 1]
    .reduce((sums, stride) => sums.flatMap((sum) => [-1, 0, 1, 2].map((count) => sum + count * stride)), [0])
    .filter((lag) => lag > 0);
  const ones = values.map(() => 1);
  for (const own of [values, squares]) {
    expect(correlation(own, ones)).toBeLessThan(4.5);
    expect(Math.max(...lags.map((lag) => correlation(own, own, lag)))).toBeLessThan(4.5);
  }
  expect(new Set(values).size).toBe(values.length);
});

test("a seed's draws are unrelated to the next seed's at any near step, and to its own in sequence", () => {
  const values = drawn(42);
  for (const other of [drawn(43), drawn(42, false)]) {
    const all = new Set([...values, ...other]);
    expect([all.size, correlation(values, other) < 4.5]).toEqual([2 * values.length, true]);
  }
});

test('draws differ from load to load without a seed', () => {
  expect(drawn(undefined)[0]).not.toBe(drawn(undefined)[0]);
});

test('derivatives see the noise of predict, also where an input that all rows share joins them in the adjoint', () => {
  const model = writeOnnx({
    steps: [step('RandomUniformLike', ['x'], 'noise'), step('Mul', ['x', 'noise'], 'a'), step('Mul', ['a', 's'], 'y')],
    input: [port('x', ['n', 2]), port('s', [2])],
    output: [port('y', ['n', 2])],
  });
  const plan = join(scratch(), 'scaled.tbm');
  cli(['compile', model, '-o', plan, '--derivatives']);
  const net = loadModel(plan, { seed: 3 });
  const ones = (...shape) => ({ shape, data: new Float32Array(shape.reduce((a, b) => a * b)).fill(1) });
  const [inputs, y, tangent, adjoint] = [{ x: ones(300, 2), s: ones(2) }, ones(300, 2), ones(300, 2), ones(300, 2)];
  const options = { step: 9, rowIds: { shape: [300], data: Int32Array.from({ length: 300 }, (_, row) => 5 * row) } };
  net.predict(inputs, { y }, options);
  net.tangent(inputs, { x: ones(300, 2) }, { y: tangent }, options);
  net.adjoint(inputs, { y: ones(300, 2) }, { x: adjoint }, options);
  net.close();
  expect(new Set(y.data).size).toBeGreaterThan(590);
  expect([tangent, adjoint]).toEqual([y, y]);
});
