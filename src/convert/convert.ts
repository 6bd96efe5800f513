import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { report } from '../ffi/session.js';
import { checkAgainstKeras } from './check.js';
import { type Export, exportWithKeras, pythonWithKeras } from './python.js';

interface Conversion extends Export {
  /** The largest difference from Keras, relative to an output's largest value. */
  readonly error: number;
}

export async function namingKerasFile<T>(file: string, action: () => T | Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof TensorbridgeError)) throw error;
    throw new TensorbridgeError(`cannot convert '${file}': ${error.message}`);
  }
}

/** Has Keras write a SavedModel under `folder`, and checks that against Keras's own numbers. */
export function convertKeras(file: string, folder: string, chosenPython?: string): Promise<Conversion> {
  return namingKerasFile(file, async () => {
    if (!existsSync(file)) throw new TensorbridgeError('there is no such file.');
    if (existsSync(join(file, 'saved_model.pb')))
      throw new TensorbridgeError('it is a SavedModel already. Load it as it is.');
    const python = pythonWithKeras(chosenPython);
    report(`reading '${file}' with Keras in ${python}`);
    const exported = exportWithKeras(python, file, folder);
    return { ...exported, error: await checkAgainstKeras(exported, folder) };
  });
}
