import { type Command, Option } from 'commander';
import { UsageError } from '../errors.js';
import type { Axes } from '../fortran/types.js';
import { collect, type ModelFlags, withModelOptions } from './model-options.js';

export interface ModuleFlags extends ModelFlags {
  axes: Axes;
  rename?: string[];
}

/** Adds the model's flags, and those that shape its Fortran arguments. */
export function withModuleOptions(command: Command): Command {
  const axes = new Option('--axes <order>', "reversed is Python's memory; same keeps Python's subscripts");
  return withModelOptions(command)
    .optionsGroup('The arguments:')
    .addOption(axes.choices(['reversed', 'same']).default('reversed'))
    .option('--rename <tensor=argument>', "choose a tensor's Fortran name (repeatable)", collect);
}

export function renamesFrom({ rename = [] }: ModuleFlags): Map<string, string> {
  const renames = new Map<string, string>();
  for (const text of rename) {
    const [, tensor, argument] = /^(.+)=([^=]*)$/s.exec(text) ?? [];
    if (tensor === undefined) throw new UsageError(`'${text}' is not a renaming. Write --rename TENSOR=ARGUMENT.`);
    if (renames.has(tensor)) throw new UsageError(`--rename names '${tensor}' twice. Give it once.`);
    renames.set(tensor, argument);
  }
  return renames;
}
