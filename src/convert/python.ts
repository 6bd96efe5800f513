// Has Keras export a model. python/convert_keras.py is the other half.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { NO_MEMORY, OUT_OF_MEMORY, TensorbridgeError } from '../errors.js';
import type { NamedPath } from '../npy/named-files.js';
import { homeFolder, PACKAGE_ROOT } from '../toolchain/places.js';
import { findProgram, outputOf } from '../toolchain/programs.js';

export interface Export {
  readonly savedModel: string;
  /** The package that read the file, and its version. */
  readonly keras: string;
  readonly halfPrecision: boolean;
  /** Seeded inputs, and what Keras gives for them. */
  readonly inputs: readonly NamedPath[];
  readonly outputs: readonly NamedPath[];
}

// Importing them to find out would take seconds.
const HAS_KERAS = 'from importlib.util import find_spec as has; assert has("tensorflow") and has("keras")';
const WITH_PYTHON = 'tensorbridge convert FILE -o FOLDER --python PROGRAM';
const HOW_TO_GET = `Run 'pip install tensorflow' there, or name another Python: ${WITH_PYTHON}`;

export function pythonWithKeras(chosen: string | undefined): string {
  const names = chosen ? [chosen] : ['python3', 'python', join(homeFolder(), 'python', 'bin', 'python')];
  const found = names.flatMap((name) => findProgram(name) ?? []);
  if (found.length === 0) {
    throw new TensorbridgeError(
      `'${names[0]}' was not found, and only Keras can read this file. Name a Python that has TensorFlow: ${WITH_PYTHON}`,
    );
  }
  const python = found.find((own) => outputOf(own, ['-c', HAS_KERAS]) !== undefined);
  if (python) return python;
  throw new TensorbridgeError(`only Keras can read this file, and ${found[0]} lacks it or TensorFlow. ${HOW_TO_GET}`);
}

/** Everything is written under `folder`. */
export function exportWithKeras(python: string, file: string, folder: string): Export {
  const script = join(PACKAGE_ROOT, 'python', 'convert_keras.py');
  const { status, signal, stderr } = spawnSync(python, ['-B', script, resolve(file), folder], {
    encoding: 'utf8',
    maxBuffer: 1 << 28,
    stdio: ['ignore', 'ignore', 'pipe'],
    env: { ...process.env, KERAS_BACKEND: 'tensorflow', CUDA_VISIBLE_DEVICES: '-1', TF_CPP_MIN_LOG_LEVEL: '3' },
  });
  const resultFile = join(folder, 'result.json');
  if (!existsSync(resultFile)) {
    if (signal === 'SIGKILL' || NO_MEMORY.test(stderr)) throw new TensorbridgeError(OUT_OF_MEMORY);
    const last = stderr?.trim().split('\n').at(-1)?.slice(0, 400);
    throw new TensorbridgeError(`${python} stopped (${signal ?? `exit code ${status}`}). Its last words: ${last}`);
  }
  const result = JSON.parse(readFileSync(resultFile, 'utf8'));
  if (result.error) throw new TensorbridgeError(NO_MEMORY.test(result.error) ? OUT_OF_MEMORY : result.error);
  return { ...result, savedModel: join(folder, 'saved_model') };
}
