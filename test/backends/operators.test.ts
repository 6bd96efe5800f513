// Libraries of custom operators, which are built here from operators/.
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cCompiler } from '../../src/toolchain/programs.js';
import { findRuntime } from '../../src/toolchain/runtimes.js';
import { fixture, scratch, succeed } from '../support/commands.js';
import { useDriver, valuesOf, X } from './exercise.js';

const exercise = useDriver();
const HEADER_FOLDERS = ['', 'onnxruntime', 'onnxruntime/core/session'];

describe.each([
  ['tensorflow', fixture('tensorflow/custom/triple.pb')],
  ['onnxruntime', fixture('onnx/triple.onnx')],
])('%s', (name, model) => {
  test('a missing operator is named, and runs once its library is', async () => {
    expect((await exercise(model)).error).toMatch(/Triple.*name its library with 'operators'/);
    const [{ root, library }, built] = [findRuntime(name), join(scratch(), 'libtriple.so')];
    const source = join(import.meta.dirname, 'operators', `${name}.c`);
    const includes = HEADER_FOLDERS.map((folder) => `-I${join(root, 'include', folder)}`);
    succeed(cCompiler(), ['-shared', '-fPIC', ...includes, source, library, '-o', built]);
    for (const path of [built, relative('.', built)]) {
      const { calls } = await exercise(model, { operators: [path] }, { inputs: { x: X } });
      expect(valuesOf(calls[0]).y).toEqual(X.values.map((x) => 3 * x));
    }
  });

  test('a path that is no library is refused', async () => {
    expect((await exercise(model, { operators: ['absent.so'] })).error).toMatch(
      "no library of operators at 'absent.so'",
    );
    expect((await exercise(model, { operators: [model] })).error).toMatch(/does not load \(.*ELF.*Build it for/);
  });
});

test('TensorFlow names every missing operator at once', async () => {
  expect((await exercise(fixture('tensorflow/custom/unknown.pb'))).error).toMatch(/operators Radiate, Convect/);
});
