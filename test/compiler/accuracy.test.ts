/** No rewrite may be markedly less accurate than the graph as written. The references are plain JavaScript. */
import { describe, expect, it } from 'vitest';
import { importGraph } from '../../src/compiler/compile.js';
import { openOnnx } from '../../src/compiler/import/onnx/model.js';
import { seeded } from '../engine/tensors.js';
import { data, port, step, writeOnnx } from './onnx-writer.js';
import { compileToProgram, differences, evaluateGraph, reals, runProgram } from './plans.js';

const [ROWS, DEPTH, COLUMNS] = [16, 96, 5];
const random = seeded(3);
const values = (count, centre, spread) =>
  Array.from({ length: count }, () => Math.fround(centre + spread * (2 * random.next() - 1)));
const ARITHMETIC = { Add: (a, b) => a + b, Sub: (a, b) => a - b, Mul: (a, b) => a * b, Div: (a, b) => a / b };

/** Each: the input's centre, the weights, and the constants that follow the product. */
const noise = values(DEPTH * COLUMNS, 0, 0.1);
const picks = noise.map((_, at) => Number(at % (COLUMNS + 1) === 0 && at < COLUMNS ** 2));
const CASES = {
  'a large mean that is added': [0, noise, ['Mul', 3], ['Add', 1e5]],
  'a large bias': [0, noise, ['Add', 1e5]],
  'a mean that cancels': [101325, picks, ['Sub', 101325], ['Div', 0.7]],
  'a bias that cancels, before a small one': [101325, picks, ['Add', -101325], ['Add', 0.001]],
  'a batch normalisation of pressures': [101325, picks, ['Sub', 101325], ['Mul', 1.3], ['Add', 0.01]],
  'scales that would overflow together': [0, noise, ['Mul', 1e-25], ['Mul', 1e30], ['Mul', 1e20]],
};

const PRODUCTS = {
  MatMul: [[], (w) => data('w', [DEPTH, COLUMNS], w)],
  Conv: [
    [1],
    (w) =>
      data(
        'w',
        [COLUMNS, DEPTH, 1],
        w.map((_, at) => w[(at % DEPTH) * COLUMNS + Math.floor(at / DEPTH)]),
      ),
  ],
};

describe.each(Object.keys(PRODUCTS))('after %s', (product) => {
  it.each(Object.entries(CASES))('%s loses no more than it does as written', (_, [centre, w, ...after]) => {
    const [[space, weights], x] = [PRODUCTS[product], values(ROWS * DEPTH, centre, 1)];
    const names = [...after.map((_, at) => `t${at}`), 'y'];
    const model = writeOnnx({
      input: [port('x', ['n', DEPTH, ...space])],
      steps: [
        step(product, ['x', 'w'], names[0]),
        ...after.map(([op], at) => step(op, [names[at], `c${at}`], names[at + 1])),
      ],
      data: [weights(w), ...after.map(([, value], at) => data(`c${at}`, [], [value]))],
      output: ['y'],
    });
    const { outputs } = runProgram(compileToProgram('onnx', model), {
      x: { dtype: 'float32', shape: [ROWS, DEPTH, ...space], values: x },
    });
    const reference = (round) =>
      Array.from({ length: ROWS * COLUMNS }, (_, at) => {
        const row = x.slice(Math.floor(at / COLUMNS) * DEPTH).slice(0, DEPTH);
        const sum = row.reduce((total, value, k) => round(total + round(value * w[k * COLUMNS + (at % COLUMNS)])), 0);
        return after.reduce((y, [op, value]) => round(ARITHMETIC[op](y, Math.fround(value))), sum);
      });
    const exact = reference(Number);
    const errorOf = (found) => Math.max(...found.map((value, at) => Math.abs(value - exact[at])));
    expect(errorOf(outputs.y.values)).toBeLessThanOrEqual(2 * errorOf(reference(Math.fround)));
  });
});

it.each([
  [[5, 5], 8],
  [[9], 32],
])('a convolution of three taps on %j gives the infinities of the plain sum', (grid, channels) => {
  const [places, taps] = [grid.reduce((a, b) => a * b), grid.map(() => 3)];
  const model = writeOnnx({
    input: [port('x', ['n', channels, ...grid])],
    steps: [step('Conv', ['x', 'w'], 'y')],
    data: [data('w', [19, channels, ...taps], values(19 * channels * 3 ** grid.length, 0, 0.1))],
    output: ['y'],
  });
  // Each row has its odd value in another place.
  const odd = [Infinity, -Infinity, Infinity, NaN];
  const x = values(places * channels * places, 0, 1);
  for (let row = 0; row < places; row++) x[(row * channels + 3) * places + row] = odd[row % 4];
  const inputs = { x: reals([places, channels, ...grid], x) };
  const expected = evaluateGraph(importGraph(openOnnx(model, {})), inputs);
  expect(expected.y.values).toContain(-Infinity);
  expect(differences(runProgram(compileToProgram('onnx', model), inputs), expected)).toEqual([]);
});
