import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { TensorbridgeError, UsageError } from '../errors.js';
import { writeFileAtomically } from '../files.js';
import { assignArguments, isFortranName, MAX_NAME_LENGTH } from '../fortran/arguments.js';
import { type ModuleSpec, moduleText } from '../fortran/module.js';
import { usageText } from '../fortran/usage.js';
import { readSignature } from '../isolated/models.js';
import { shellWord } from '../signature/text.js';
import { selectionFrom } from './model-options.js';
import { type ModuleFlags, renamesFrom, withModuleOptions } from './module-options.js';
import { print } from './output.js';

interface GenerateFlags extends ModuleFlags {
  name: string;
  out: string;
  check?: boolean;
}

function contentOf(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return undefined;
  }
}

async function generate(path: string, flags: GenerateFlags): Promise<void> {
  const { name, axes } = flags;
  if (!isFortranName(`${name}_model`)) {
    const most = MAX_NAME_LENGTH - '_model'.length;
    throw new UsageError(
      `--name '${name}' is no Fortran name. Use a letter, then letters, digits and _, up to ${most} in all.`,
    );
  }
  const [selection, renames] = [selectionFrom(flags), renamesFrom(flags)];
  const tensors = assignArguments(await readSignature(path, selection), renames);
  const spec: ModuleSpec = { name, axes, ...tensors, signature: selection.signature, tags: selection.tags };
  const [file, text] = [join(flags.out, `${name}_mod.f90`), moduleText(spec)];
  const present = contentOf(file);
  if (flags.check) {
    if (present === text) return;
    throw new TensorbridgeError(
      `${file} is ${present === undefined ? 'missing' : 'stale'}. Run this again without --check.`,
    );
  }
  // An unchanged file keeps its date, so that nothing is rebuilt.
  if (present !== text) writeFileAtomically(file, text);
  print(`Wrote ${file}. Call it like this:\n\n${usageText(spec, path).replace(/^(?=.)/gm, '  ')}`);
  print(`Build with:\n\n  gfortran ${shellWord(file)} sim.f90 $(tensorbridge flags)`);
}

export function addGenerateCommand(program: Command): void {
  withModuleOptions(program.command('generate'))
    .description("write a Fortran module for a model's signature")
    .argument('<model>')
    .requiredOption('--name <name>', 'the module is NAME_mod, and its type NAME_model')
    .option('--out <folder>', 'where to write NAME_mod.f90', '.')
    .option('--check', 'write nothing, and fail if the file is stale')
    .action(generate);
}
