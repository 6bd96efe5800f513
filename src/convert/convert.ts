import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { naming, TensorbridgeError } from '../errors.js';
import { report } from '../ffi/session.js';
import type { RunResult } from '../models/tasks.js';
import type { NamedPath } from '../npy/named-files.js';
import { readNpy } from '../npy/read.js';
import { compare } from '../verify/compare.js';
import { type Export, exportWithKeras, pythonWithKeras } from './python.js';

/** Relative to an output's largest value. */
const TOLERANCE = { single: 1e-4, half: 2e-2 };

/** The largest relative difference from Keras. */
function checkAgainstKeras(exported: Export, { outputs }: RunResult): number {
  const expected = new Map(exported.outputs.map(({ name, path }) => [name, path]));
  const tolerance = exported.halfPrecision ? TOLERANCE.half : TOLERANCE.single;
  const errors = outputs.map((output) => {
    const { matches, error, worst } = compare(output, readNpy(expected.get(output.name) as string), tolerance);
    if (matches) return error;
    const how = worst ? `is ${worst.got} at [${worst.index}], and ${worst.expected} in Keras` : 'has another shape';
    throw new TensorbridgeError(
      `the result does not match Keras: output '${output.name}' ${how}. ` +
        'Look for a layer that is random in inference too, or for weights that are NaN.',
    );
  });
  return Math.max(0, ...errors);
}

/** Has Keras write a SavedModel under `folder`, and has `run` run that as a simulation would, to check it. */
export async function convertKeras(
  file: string,
  folder: string,
  run: (path: string, options: object, inputs: readonly NamedPath[]) => Promise<RunResult>,
  chosenPython?: string,
): Promise<Export & { readonly error: number }> {
  const subject = `cannot convert '${file}'`;
  const exported = naming(subject, () => {
    if (!existsSync(file)) throw new TensorbridgeError('there is no such file.');
    if (existsSync(join(file, 'saved_model.pb')))
      throw new TensorbridgeError('it is a SavedModel already. Load it as it is.');
    const python = pythonWithKeras(chosenPython);
    report(`reading '${file}' with Keras in ${python}`);
    return exportWithKeras(python, file, folder);
  });
  const result = await run(exported.savedModel, {}, exported.inputs);
  return { ...exported, error: naming(subject, () => checkAgainstKeras(exported, result)) };
}
