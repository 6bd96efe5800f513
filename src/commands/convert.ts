import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { checkAgainstKeras } from '../convert/check.js';
import { publish, refuseOccupied } from '../convert/destination.js';
import { exportWithKeras, pythonWithKeras } from '../convert/python.js';
import { TensorbridgeError, UsageError } from '../errors.js';
import { library } from '../ffi/session.js';
import { inTemporaryFolder } from '../files.js';
import { printable, shellWord } from '../signature/text.js';
import { print, tell } from './output.js';

interface ConvertFlags {
  out: string;
  python?: string;
}

async function convertIn(folder: string, file: string, flags: ConvertFlags): Promise<void> {
  if (!existsSync(file)) throw new TensorbridgeError('there is no such file.');
  if (existsSync(join(file, 'saved_model.pb')))
    throw new TensorbridgeError('it is a SavedModel already. Load it as it is.');
  refuseOccupied(flags.out);
  const python = pythonWithKeras(flags.python);
  library().addBackend('tensorflow');
  tell(`reading it with Keras in ${python}`);
  const exported = exportWithKeras(python, file, folder);
  const error = await checkAgainstKeras(exported, folder);
  publish(exported.savedModel, flags.out);
  const match = error ? `to ${error.toExponential(0)} of the largest value` : 'exactly';
  print(`Wrote ${printable(flags.out)}. On seeded inputs it matches ${exported.keras} ${match}. Next:\n`);
  print(`  tensorbridge generate ${shellWord(flags.out)} --name NAME`);
}

async function convert(file: string, flags: ConvertFlags): Promise<void> {
  if (!flags.out) throw new UsageError('-o is empty. Give it a folder.');
  try {
    await inTemporaryFolder('convert', (folder) => convertIn(folder, file, flags));
  } catch (error) {
    throw error instanceof TensorbridgeError
      ? new TensorbridgeError(`cannot convert '${file}': ${error.message}`)
      : error;
  }
}

export function addConvertCommand(program: Command): void {
  program
    .command('convert')
    .description("turn a Keras file into a SavedModel, in Keras's safe mode, and check the result against Keras")
    .argument('<file>', 'a .keras or .h5 file, from Keras 2 or 3')
    .requiredOption('-o, --out <folder>', 'the SavedModel to write')
    .option('--python <program>', 'a Python with TensorFlow and Keras (default: python3)')
    .action(convert);
}
