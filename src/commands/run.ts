import { join } from 'node:path';
import type { Command } from 'commander';
import { writeFilesAtomically } from '../files.js';
import { assignArguments } from '../fortran/arguments.js';
import { runModel } from '../models/loadable.js';
import { encodeNpy, OUR_NPY } from '../npy/encode.js';
import { namedArrays, parseNamedFile } from '../npy/named-files.js';
import { formatShape, printable } from '../signature/text.js';
import { withFiles } from '../verify/inputs.js';
import {
  type ModelFlags,
  parseCount,
  type RunningFlags,
  selectionFrom,
  withModelOptions,
  withRunningOptions,
} from './model-options.js';
import { print, table } from './output.js';

interface RunFlags extends ModelFlags, RunningFlags {
  out: string;
  threads: number;
}

async function run(path: string, flags: RunFlags): Promise<void> {
  const files = (flags.in ?? []).map(parseNamedFile);
  const { threads, seed, device } = flags;
  const options = { ...selectionFrom(flags), threads, seed, device };
  const result = await withFiles(path, options, files.flatMap(namedArrays), (_, own) => runModel(path, own, files));
  // An argument's name is safe as a file's, which a tensor's is not.
  const names = assignArguments<{ name: string }>(result).outputs;
  const outputs = result.outputs.map((output, i) => ({ ...output, file: join(flags.out, `${names[i].argument}.npy`) }));
  writeFilesAtomically(new Map(outputs.map((output) => [output.file, encodeNpy(output)])), OUR_NPY);
  print(table(outputs.map(({ name, dtype, shape, file }) => [printable(name), dtype, formatShape(shape), file])));
}

export function addRunCommand(program: Command): void {
  const command = program
    .command('run')
    .summary('run a model on .npy files')
    .description('run a model on .npy files, and write its outputs as .npy files')
    .argument('<model>')
    .requiredOption('--out <folder>', 'where to write ARGUMENT.npy for each output');
  withRunningOptions(withModelOptions(command))
    .option('--threads <count>', 'threads to use; 0 is all cores', parseCount, 1)
    .action(run);
}
