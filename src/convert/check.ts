import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { runModel } from '../isolated/models.js';
import { readNpy } from '../npy/read.js';
import { matchFiles } from '../signature/named-files.js';
import { compare } from '../verify/compare.js';
import type { Export } from './python.js';

/** Relative to an output's largest value. */
const TOLERANCE = { single: 1e-4, half: 2e-2 };

/** Runs the SavedModel as a simulation would, and gives its largest relative difference from Keras. */
export async function checkAgainstKeras(exported: Export, folder: string): Promise<number> {
  const { outputs } = await runModel(exported.savedModel, {}, exported.inputs);
  const expectedFiles = matchFiles('output', outputs, exported.outputs);
  const tolerance = exported.halfPrecision ? TOLERANCE.half : TOLERANCE.single;
  const errors = outputs.map(({ name, npy }, i) => {
    const file = join(folder, 'got.npy');
    writeFileSync(file, npy);
    const { matches, error, worst } = compare(readNpy(file), readNpy(expectedFiles[i]), tolerance);
    if (matches) return error;
    const how = worst ? `is ${worst.got} at [${worst.index}], and ${worst.expected} in Keras` : 'has another shape';
    throw new TensorbridgeError(
      `the result does not match Keras: output '${name}' ${how}. ` +
        'Look for a layer that is random in inference too, or for weights that are NaN.',
    );
  });
  return Math.max(0, ...errors);
}
