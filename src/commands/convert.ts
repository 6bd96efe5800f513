import type { Command } from 'commander';
import { convertKeras } from '../convert/convert.js';
import { publish, refuseOccupied } from '../convert/destination.js';
import { UsageError } from '../errors.js';
import { folderUntilExit } from '../files.js';
import { runModel } from '../models/loadable.js';
import { printable, shellWord } from '../signature/text.js';
import { print } from './output.js';

interface ConvertFlags {
  out: string;
  python?: string;
}

async function convert(file: string, { out, python }: ConvertFlags): Promise<void> {
  if (!out) throw new UsageError('-o is empty. Give it a folder.');
  refuseOccupied(out);
  const { savedModel, keras, error } = await convertKeras(file, folderUntilExit('convert'), runModel, python);
  publish(savedModel, out);
  const match = error ? `to ${error.toExponential(0)} of the largest value` : 'exactly';
  print(`Wrote ${printable(out)}. On seeded inputs it matches ${keras} ${match}. Next:\n`);
  print(`  tensorbridge generate ${shellWord(out)} --name NAME`);
}

export function addConvertCommand(program: Command): void {
  program
    .command('convert')
    .summary('turn a Keras file into a SavedModel')
    .description("turn a Keras file into a SavedModel, in Keras's safe mode, and check the result against Keras")
    .argument('<file>', 'a .keras or .h5 file, from Keras 2 or 3')
    .requiredOption('-o, --out <folder>', 'the SavedModel to write')
    .option('--python <program>', 'a Python with TensorFlow and Keras (default: python3)')
    .action(convert);
}
