import type { Command } from 'commander';
import { UsageError } from '../errors.js';
import { parseInputSpec } from '../signature/text.js';
import type { ModelSelection } from '../signature/types.js';

export interface ModelFlags {
  signature?: string;
  tags?: string;
  input?: string[];
  output?: string[];
}

/** Commander's parser for a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Adds the flags of every command that takes a model. */
export function withModelOptions(command: Command): Command {
  return command
    .option('--signature <name>', "a SavedModel's signature (default: serving_default, or the only one)")
    .option('--tags <list>', "a SavedModel's tags, with commas between (default: serve, or the only set)")
    .option('--input <name=dtype:dims>', 'what the file does not say, as in wind=float64:n,40 (repeatable)', collect)
    .option('--output <name>', 'compute this output and not the others (repeatable)', collect);
}

function refuseRepeats(flag: string, names: readonly string[]): void {
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) throw new UsageError(`${flag} names '${repeated}' twice. Give it once.`);
}

export function selectionFrom(flags: ModelFlags): ModelSelection {
  const inputs = flags.input?.map(parseInputSpec);
  refuseRepeats('--input', inputs?.map((input) => input.name) ?? []);
  refuseRepeats('--output', flags.output ?? []);
  return {
    signature: flags.signature,
    tags: flags.tags?.split(',').map((tag) => tag.trim()),
    inputs,
    outputs: flags.output,
  };
}
