import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { PYTHON, scratch, succeed } from '../support/commands.js';
import { follow, listingsIn, NO_RUNTIMES, pageOf, sectionOf } from './reader.js';

const page = pageOf('bringing-a-model.md');
const WHERE_IS_TENSORFLOW =
  'from importlib.util import find_spec; print(*find_spec("tensorflow").submodule_search_locations)';
/** The tests' Python has the wheel that `setup tensorflow --newest` installs. */
const newest = () => ({ TENSORBRIDGE_TENSORFLOW: succeed(PYTHON, ['-c', WHERE_IS_TENSORFLOW]).stdout.trim() });

test.each([
  ['PyTorch', 'model(torch.tensor(given)).detach()', 'net.tbm', () => NO_RUNTIMES],
  ['TorchScript', 'model(torch.tensor(given)).detach()', 'net.tbm', () => ({})],
  ['Keras', 'model(given)', 'net.tbm', () => NO_RUNTIMES],
  ['scikit-learn', 'model.predict(given)', 'net.tbm', () => NO_RUNTIMES],
  ['JAX', 'model(given)', 'net', newest],
])("%s's save call and command give the framework's own numbers", (title, call, result, settings) => {
  const [saving, command] = listingsIn(sectionOf(page, title));
  const reference = `import numpy
given = numpy.random.default_rng(1).normal(size=(7, 6)).astype("float32")
numpy.save("given.npy", given)
numpy.save("expected.npy", ${call})`;
  const shell = (code) => ({ language: 'sh', code });
  const cwd = scratch();
  const run = shell(`tensorbridge run ${result} --in given.npy --out results && mv results/*.npy got.npy`);
  follow([{ ...saving, code: saving.code + reference }, shell('python save.py'), command, run], cwd, settings());
  const [got, expected] = ['got.npy', 'expected.npy'].map((file) => readNpy(join(cwd, file)));
  expect(got.shape).toEqual([7, 2]);
  expect([...got.data]).toEqual([...expected.data].map((value) => expect.closeTo(value, 4)));
});
