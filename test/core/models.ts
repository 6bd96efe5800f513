/** The small models of the core's tests that no fixture holds. Their results are exact, but for the noise. */
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { programsOf } from '../../src/compiler/compile.js';
import { encodePlan, encodeWithSections } from '../../src/compiler/emit/tbm/encode.js';
import { stateOf, updateState } from '../../src/compiler/graph/effects.js';
import { compute } from '../../src/compiler/graph/ops/elementwise.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { makeTensor } from '../../src/compiler/graph/tensors.js';
import { data, list, port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { cli, fixture } from '../support/commands.js';

const rows = (name, dtype = 'float32') => port(name, ['n', 4], dtype);

const MODELS = {
  noisy: {
    input: [rows('x')],
    steps: [step('RandomUniformLike', ['x'], 'noise'), step('Mul', ['x', 'noise'], 'y')],
    output: [rows('y')],
    flags: ['--derivatives'],
  },
  cell: {
    input: [rows('x'), port('h', [3, 'n', 4])],
    steps: [step('Add', ['h', 'x'], 'next'), step('ReduceSum', ['next', 'zero'], 'y', { keepdims: 0 })],
    data: [list('zero', [0])],
    output: [rows('y'), port('next', [3, 'n', 4])],
    flags: ['--derivatives'],
  },
  square: { input: [rows('x', 'float64')], steps: [step('Mul', ['x', 'x'], 'y')], output: [rows('y', 'float64')] },
  any_length: { input: [port('x', ['n', 'm'])], steps: [step('Neg', ['x'], 'y')], output: [port('y', ['n', 'm'])] },
  saturating: { input: [rows('x')], steps: [step('Tanh', ['x'], 'y')], output: [rows('y')] },
  narrow: {
    input: [rows('x')],
    steps: [step('MatMul', ['x', 'w'], 'y')],
    data: [data('w', [4, 4], [1, 0, 0, 2, 2, 1, 0, 0, 0, 2, 1, 0, 0, 0, 2, 1])],
    output: [rows('y')],
  },
  picker: {
    input: [port('i', ['n'], 'int64')],
    steps: [step('Gather', ['table', 'i'], 'y')],
    data: [data('table', [2], [10, 20])],
    output: [port('y', ['n'])],
  },
  two_heads: {
    input: [rows('x')],
    steps: [step('Mul', ['x', 'a'], 'y'), step('Mul', ['x', 'b'], 'z')],
    data: [data('a', [4], [1, 1, 1, 1]), data('b', [4], [2, 2, 2, 2])],
    output: [rows('y'), rows('z')],
    flags: ['--trainable', '--train', '*'],
  },
};

/** y = x + the number of earlier calls. */
function counter() {
  const x = input('x', 'float32', ['n', 4]);
  const calls = stateOf('calls', makeTensor('float32', [], [0]));
  updateState('calls', compute('add', calls, 1));
  return { inputs: [x], outputs: [{ name: 'y', node: compute('add', x, calls) }] };
}

/** A section of one array, as docs/plan-format.md gives it: tensor 0, float32, of shape [4]. */
const boundsOfX = (values) =>
  Buffer.concat([Uint32Array.of(1, 0, 1, 1, 4), Float32Array.from(values)].map(({ buffer }) => Buffer.from(buffer)));

/** Writes each as NAME.onnx and NAME.tbm, and the plans of the fixtures that the tests use. */
export function writeModels(folder) {
  const path = (name) => join(folder, name);
  for (const name of ['doubler', 'tripler', 'fixed_batch', 'reshaper', 'total']) {
    cli(['compile', fixture('tensorflow', name), '-o', path(`${name}.tbm`)]);
  }
  cli(['compile', fixture('fields/mixer.onnx'), '--derivatives', '-o', path('mixer.tbm')]);
  for (const name of ['lookup', 'column_sum', 'flags', 'mesh']) {
    cli(['compile', fixture('fields', `${name}.onnx`), '-o', path(`${name}.tbm`)]);
  }
  cpSync(fixture('fields'), folder, { recursive: true });
  for (const [name, { flags = [], ...body }] of Object.entries(MODELS)) {
    cli(['compile', writeOnnx(body, path(`${name}.onnx`)), '-o', path(`${name}.tbm`), ...flags]);
  }
  const programs = (toGraph) => programsOf({ origin: { path: 'model' }, toGraph }, {});
  writeFileSync(path('counter.tbm'), encodePlan(...programs(counter)));
  const bounds = new Map([
    ['lowest', boundsOfX([0.1, -1, -1, -1])],
    ['highest', boundsOfX([0.1, 1, 1, 1])],
  ]);
  writeFileSync(path('bounded.tbm'), encodeWithSections(programs(counter), bounds));
}
