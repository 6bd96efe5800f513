import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { scratch } from '../support/commands.js';
import { follow, listingsIn, NO_RUNTIMES, pageOf, sectionOf } from './reader.js';

const page = pageOf('bringing-a-model.md');

test.each([
  ['PyTorch', 'model(torch.tensor(given)).detach()', NO_RUNTIMES],
  ['TorchScript', 'model(torch.tensor(given)).detach()', {}],
  ['Keras', 'model(given)', NO_RUNTIMES],
  ['scikit-learn', 'model.predict(given)', NO_RUNTIMES],
  ['JAX', 'model(given)', NO_RUNTIMES],
])("%s's save call and command give the framework's own numbers", (title, call, settings) => {
  const [saving, command] = listingsIn(sectionOf(page, title));
  const reference = `import numpy
given = numpy.random.default_rng(1).normal(size=(7, 6)).astype("float32")
numpy.save("given.npy", given)
numpy.save("expected.npy", ${call})`;
  const shell = (code) => ({ language: 'sh', code });
  const cwd = scratch();
  const run = shell('tensorbridge run net.tbm --in given.npy --out results && mv results/*.npy got.npy');
  follow([{ ...saving, code: saving.code + reference }, shell('python save.py'), command, run], cwd, settings);
  const [got, expected] = ['got.npy', 'expected.npy'].map((file) => readNpy(join(cwd, file)));
  expect(got.shape).toEqual([7, 2]);
  expect([...got.data]).toEqual([...expected.data].map((value) => expect.closeTo(value, 4)));
});
