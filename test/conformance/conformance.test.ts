// One Fortran program, built once from the SavedModels' modules, holds every back end to the same promises.
import { cpSync, statSync, truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { findRuntime } from '../../src/toolchain/runtimes.js';
import { DEVICE, DEVICE_ENV } from '../device/devices.js';
import { attempt, compiledPlan, fixture, QUIET_SUCCESS, scratch } from '../support/commands.js';
import { FLANG } from '../support/compilers.js';
import { buildC, buildFortran } from '../support/programs.js';
import { CONFORMANCE, PORTABLE_PROMISES } from './program.js';

/** As a batch job sets it. A runtime's own OpenMP reads it too. */
const BOUND = { OMP_PROC_BIND: 'spread', OMP_PLACES: 'threads' };
const stored = (file) => (network) => fixture('twin', network, file);
const compiled = (network) => compiledPlan(fixture('twin', network, 'model.onnx'));

const BACKENDS = [
  { name: 'TensorFlow', model: stored('saved_model'), copiesOut: true },
  { name: 'LibTorch', model: stored('model.pt'), copiesOut: true },
  { name: 'ONNX Runtime', model: stored('model.onnx'), copiesOut: false },
  { name: 'Arm NN', model: stored('model.tflite'), copiesOut: false, missing: !findRuntime('armnn') },
  { name: 'the native engine', model: compiled, copiesOut: false },
];
const PRESENT = BACKENDS.filter(({ missing }) => !missing);

const build = (compiler) => buildFortran({ ...CONFORMANCE, options: ['-fopenmp'], compiler });

let usualProgram = '';
let guards = '';
beforeAll(() => {
  guards = buildC({ sources: [join(import.meta.dirname, 'guards.c')] });
  usualProgram = build(undefined);
});

/** A promise that is kept prints nothing. */
function expectKept(promise, models, copiesOut = false, program = usualProgram, env = {}) {
  const result = attempt(program, [fixture('twin'), promise, `${copiesOut}`, ...models], {
    env: { ...env, ...(promise === 'openmp' ? BOUND : {}) },
  });
  expect(result).toEqual(QUIET_SUCCESS);
}

function cutShort(model) {
  const copy = join(scratch(), basename(model));
  cpSync(model, copy, { recursive: true });
  const file = statSync(copy).isDirectory() ? join(copy, 'saved_model.pb') : copy;
  truncateSync(file, statSync(file).size >> 1);
  return copy;
}

for (const { name, model, copiesOut, missing } of BACKENDS) {
  describe.skipIf(missing)(name, () => {
    test.each([
      ['borrows aligned inputs, and counts its copies', 'counts', '.'],
      ['takes sections, and an output over its input', 'sections', '.'],
      ['takes real64, and either axis order', 'kinds-and-axes', '.'],
      ['takes any batch, an empty one too, and runs a large one in blocks', 'batches', '.'],
      ['runs a fixed batch in blocks only when told that it may', 'fixed-batch', 'fixed'],
      ['changes no output in a refused call', 'refusals', 'pair'],
      ['gives owned outputs that outlive the model and pass through DLPack', 'owned-output', '.'],
      ["keeps to the calling thread, and leaves the host's thread count", 'one-thread', '.'],
      ['is shared by OpenMP threads, and leaves them on their cores', 'openmp', '.'],
      ['is safe under traps, in its own threads too, and leaves them on', 'traps', 'guarded'],
      ['does not grow over swaps and calls', 'steady-memory', '.'],
    ])('%s', (_, promise, network) => expectKept(promise, [model(network)], copiesOut));

    test('gives the same bits with harmless bounds, all-true masks and split fields', () => {
      expect(attempt(guards, [model('.')])).toEqual(QUIET_SUCCESS);
    });

    test('keeps the old model after a failed swap', () => {
      expectKept('failed-swap', [model('.'), model('pair'), cutShort(model('.'))]);
    });

    test('can be the first in a process, and swaps to each of the others', () => {
      expectKept('swaps', [model('.'), ...PRESENT.map((other) => other.model('guarded'))]);
    });
  });
}

test.each(PORTABLE_PROMISES)('a plan on a device keeps the promise %s', (promise, ...networks) => {
  expectKept(promise, networks.map(compiled), true, usualProgram, { ...DEVICE_ENV, CONFORMANCE_DEVICE: DEVICE });
});

test('a plan on a device gives the same bits with harmless bounds, all-true masks and split fields', () => {
  expect(attempt(guards, [compiled('.'), DEVICE], { env: DEVICE_ENV })).toEqual(QUIET_SUCCESS);
});

test("each back end's owned output feeds each one's input with no copy", () => {
  expectKept(
    'chains',
    PRESENT.map(({ model }) => model('.')),
  );
});

// Flang's OpenMP is of the family that conda-forge's LibTorch brings, and a process may start only one of those.
test.skipIf(!FLANG)("every back end shares a process with Flang's OpenMP", () => {
  const program = build(FLANG);
  for (const { model, copiesOut } of PRESENT) {
    expectKept('openmp', [model('.')], copiesOut, program);
    expectKept('traps', [model('guarded')], copiesOut, program);
  }
});
