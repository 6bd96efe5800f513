// After the load, a model does not depend on its files: a retraining job may write over them.
import { cpSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { findRuntime } from '../../src/toolchain/runtimes.js';
import { compiledPlan, fixture, scratch } from '../support/commands.js';
import { closeTo, useDriver, X } from './exercise.js';

const exercise = useDriver();
const read = (path) => ({ shape: readNpy(path).shape, values: [...readNpy(path).data] });
const twin = (file, options = {}) => [
  () => fixture('twin', file),
  options,
  read(fixture('twin/x.npy')),
  read(fixture('twin/y.npy')).values,
];
const linear = (path, gain, offset) => [() => fixture(path), {}, X, X.values.map((x) => gain * x + offset)];
const saved = (name) => [
  () => fixture('tensorflow', name),
  {},
  read(fixture('tensorflow', name, 'case/input0.npy')),
  read(fixture('tensorflow', name, 'case/output0.npy')).values,
];
const TORCH_INPUT = { name: 'x', dtype: 'float32', shape: ['n', read(fixture('twin/x.npy')).shape[1]] };

const MODELS = {
  'ONNX with external weights, in a branch too': [
    ...linear('onnx/branches.onnx', 9, 109),
    fixture('onnx/branches.weights'),
  ],
  'a SavedModel': twin('saved_model'),
  'a SavedModel with assets': linear('tensorflow/assets', 2.5, 1),
  'a SavedModel with no saver': saved('no_saver'),
  TorchScript: twin('model.pt', { inputs: [TORCH_INPUT] }),
  'TensorFlow Lite': twin('model.tflite'),
  'a plan': [() => compiledPlan(fixture('twin/model.onnx')), ...twin('').slice(1)],
};

for (const [name, [source, options, x, y, weights]] of Object.entries(MODELS)) {
  test.skipIf(name === 'TensorFlow Lite' && !findRuntime('armnn'))(name, async () => {
    const folder = scratch();
    for (const path of [source(), weights ?? []].flat())
      cpSync(path, join(folder, basename(path)), { recursive: true });
    const path = join(folder, basename(source()));
    const [{ name: input }] = (await exercise(path, options)).inputs;
    const steps = ['overwrite', 'truncate', 'remove'].map((harm) => ({
      inputs: { [input]: x },
      spoil: { folder, harm },
    }));
    const { calls } = await exercise(path, options, ...steps);
    expect(calls.map(({ outputs }) => Object.values(outputs)[0]?.values)).toEqual(Array(3).fill(closeTo(y)));
  });
}
