/** Models that cannot be compiled, or not as they are asked for. */
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parseInputSpec } from '../../src/signature/text.js';
import { scratch } from '../support/commands.js';
import { data, list, port, step, writeOnnx } from './onnx-writer.js';
import { compileToProgram, readCase, runProgram } from './plans.js';

const x = port('x', ['n', 2]);
const modelOf = (steps, more = {}) => ({ input: [x], steps, output: ['y'], ...more });
const compiling = (model, selection) => () => compileToProgram('onnx', writeOnnx(model), selection);
const yOf = (program, values = [3, 4]) =>
  runProgram(program, { x: { dtype: 'float32', shape: [1, 2], values } }).outputs.y.values;

describe('an ONNX model', () => {
  it('is refused with every missing operator named, and the other back end', () => {
    const steps = [
      step('Cast', ['x'], 'half', { to: 10 }),
      step('Det', ['half'], 'a'),
      step('Relu', ['a'], 'b'),
      step('com.example.Fancy', ['b'], 'y'),
      step('NonZero', ['x'], 'unused'),
    ];
    expect(compiling(modelOf(steps))).toThrow(
      /lacks the operators Det, com.example.Fancy\n +Det: node 'a node'\n.*\n.*Cast with the type float16 \(node 'half node'\)\n.*ONNX Runtime back end/,
    );
  });

  it('compiles without the output that needs a missing operator', () => {
    const model = modelOf([step('Neg', ['x'], 'y'), step('Det', ['x'], 'z')], { output: ['y', 'z'] });
    expect(yOf(compiling(model, { outputs: ['y'] })())).toEqual([-3, -4]);
    expect(compiling(model, { outputs: ['w'] })).toThrow("no output 'w'. It has 'y', 'z'.");
  });

  it('is refused for an attribute that the compiler does not know', () => {
    expect(compiling(modelOf([step('Relu', ['x'], 'y', { tilt: 2 })]))).toThrow("Relu with the attribute 'tilt'");
  });

  it('keeps its names as text in messages', () => {
    expect(compiling(modelOf([step('constructor\n\u001b[2J', ['x'], 'y')]))).toThrow("'constructor\\u{a}\\u{1b}[2J'");
  });

  it('takes from --input only what the file does not say', () => {
    const model = modelOf([step('Neg', ['x'], 'y')]);
    const given = (text) => compiling(model, { inputs: [parseInputSpec(text)] });
    expect(given('x=float32:5,m')().inputs[0].shape).toEqual([5, 2]);
    expect(given('x=float32:n,3')).toThrow('but the model has float32 [n, 2]');
    expect(given('x=float64:n,2')).toThrow('but the model has float32 [n, 2]');
  });

  it('has its functions inlined, with their attributes', () => {
    const body = [step('LeakyRelu', ['a'], 'b', { alpha: { from: 'slope' } })];
    const routines = [{ domain: 'own', name: 'Leak', input: ['a'], output: ['b'], steps: body }];
    expect(yOf(compiling(modelOf([step('own.Leak', ['x'], 'y', { slope: 0.5 })], { routines }))(), [-3, 4])).toEqual([
      -1.5, 4,
    ]);
  });
});

describe('the limits stop', () => {
  const routine = (name, steps) => ({ domain: 'own', name, input: ['a'], output: ['b'], steps });

  it('a function that calls itself', () => {
    const routines = [routine('F', [step('own.F', ['a'], 'b')])];
    expect(compiling(modelOf([step('own.F', ['x'], 'y')], { routines }))).toThrow('nest more than 64 deep');
  });

  it('functions that double at each level', () => {
    const routines = Array.from({ length: 40 }, (_, level) =>
      routine(
        `F${level}`,
        level
          ? [step(`own.F${level - 1}`, ['a'], 't'), step(`own.F${level - 1}`, ['t'], 'b')]
          : [step('Neg', ['a'], 'b')],
      ),
    );
    expect(compiling(modelOf([step('own.F39', ['x'], 'y')], { routines }))).toThrow('over 200000 nodes');
  });

  it('a cycle', () => {
    expect(compiling(modelOf([step('Neg', ['y'], 'a'), step('Neg', ['a'], 'y')]))).toThrow('a node depends on itself');
  });

  it('a tensor that claims more than it stores, or than may exist', () => {
    const adding = [step('Add', ['x', 'c'], 'y')];
    expect(compiling(modelOf(adding, { data: [data('c', [2 ** 29, 1, 2], [1])] }))).toThrow('is stored in 4 bytes');
    const filled = [step('ConstantOfShape', ['s'], 'c'), ...adding];
    expect(compiling(modelOf(filled, { data: [list('s', [2 ** 40, 1, 2])] }))).toThrow(
      'the limit is 2147483647 elements',
    );
  });

  it('a large constant from being folded into the plan', () => {
    const steps = [step('ConstantOfShape', ['s'], 'c'), step('Exp', ['c'], 'y')];
    const program = compiling(modelOf(steps, { data: [list('s', [2 ** 30])] }))();
    expect(
      Math.max(...program.steps.flatMap(({ inputs }) => inputs.map(({ storage }) => storage.bytes?.length ?? 0))),
    ).toBeLessThan(9);
  });

  it('nothing in a model that is merely deep', () => {
    const steps = Array.from({ length: 10_001 }, (_, at) =>
      step('Neg', [at ? `v${at}` : 'x'], at < 10_000 ? `v${at + 1}` : 'y'),
    );
    expect(yOf(compiling(modelOf(steps))())).toEqual([-3, -4]);
  });
});

describe('external weights', () => {
  function withWeightsAt(location, folder, length = '8') {
    const where = Object.entries({ location, offset: '4', length }).map(([key, value]) => ({ key, value }));
    const model = modelOf([step('Add', ['x', 'c'], 'y')], {
      data: [{ name: 'c', dims: [2], type: 1, isExternal: 1, where }],
    });
    return () => compileToProgram('onnx', writeOnnx(model, join(folder, 'model.onnx')));
  }

  function folderWithWeights() {
    const folder = scratch();
    writeFileSync(join(folder, 'weights.bin'), Float32Array.of(0, 10, 20));
    return folder;
  }

  it('are read from beside the model', () => {
    expect(yOf(withWeightsAt('weights.bin', folderWithWeights())())).toEqual([13, 24]);
  });

  it('are named when they are missing or short', () => {
    expect(withWeightsAt('other.bin', folderWithWeights())).toThrow(/other.bin' \(it is missing\)/);
    const pointed = scratch();
    writeFileSync(
      join(pointed, 'weights.bin'),
      `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 16\n`,
    );
    expect(withWeightsAt('weights.bin', pointed)).toThrow('LFS');
    expect(withWeightsAt('weights.bin', folderWithWeights(), '800')).toThrow(/weights.bin' is damaged or cut short/);
  });

  it("may not leave the model's folder", () => {
    const [outside, folder] = [join(folderWithWeights(), 'weights.bin'), scratch()];
    symlinkSync(outside, join(folder, 'link.bin'));
    for (const location of [outside, join('..', ...outside.split('/').slice(-2)), 'link.bin']) {
      expect(withWeightsAt(location, folder)).toThrow('outside its folder');
    }
  });
});

describe('a SavedModel', () => {
  const { path } = readCase('tf-signatures');
  const selecting = (selection) => () => compileToProgram('saved-model', path, selection);

  it('is compiled by the signature and the outputs that are asked for', () => {
    expect(selecting({ signature: 'scaled' })).toThrow('lacks the operator Zeta');
    expect(yOf(selecting({ signature: 'scaled', outputs: ['y'] })())).toEqual([3, 8]);
  });

  it('lists its signatures and tags', () => {
    expect(selecting({ signature: 'none' })).toThrow("--signature one of 'open', 'scaled', 'serving_default'");
    expect(selecting({ tags: ['train'] })).toThrow("--tags one of 'serve'");
  });

  it('needs --input for a shape that it does not say', () => {
    expect(selecting({ signature: 'open' })).toThrow("--input 'x=float32:n,40'");
    expect(yOf(selecting({ signature: 'open', inputs: [parseInputSpec('x=float32:n,2')] })())).toEqual([4, 5]);
  });
});

describe('a frozen graph', () => {
  const { path } = readCase('tf1-frozen');

  it('gives any node as an output, and lists its own for a wrong name', () => {
    expect(compileToProgram('frozen-graph', path, { outputs: ['Tanh'] }).outputs[0].shape[1]).toBe(3);
    expect(() => compileToProgram('frozen-graph', path, { outputs: ['nothing'] })).toThrow("Its outputs are 'head/y'");
  });
});
