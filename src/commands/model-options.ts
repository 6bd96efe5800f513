import { resolve } from 'node:path';
import { type Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../errors.js';
import type { ModelOptions } from '../models/loadable.js';
import { parseInputSpec } from '../signature/text.js';

export interface ModelFlags {
  signature?: string;
  tags?: string;
  input?: string[];
  output?: string[];
  operators?: string[];
  keepDropout?: boolean;
  asserts?: boolean;
}

export interface RunningFlags {
  in?: string[];
  seed?: number;
  device?: string;
}

/** Commander's parser for a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least}, of up to 9 digits.`);
  };
}

export function parseCount(text: string): number {
  if (/^\d{1,4}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

export function parseAmount(text: string): number {
  if (text.trim() && Number.isFinite(Number(text)) && Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError('Give a number that is not negative, such as 0.1 or 1e-4.');
}

function notBlank(text: string): string {
  if (text.trim()) return text;
  throw new InvalidArgumentError('It is empty.');
}

/** Adds the flags that choose what to take from a model's file. */
export function withSelectionOptions(command: Command): Command {
  return command
    .optionsGroup('The model:')
    .option('--signature <name>', "a SavedModel's signature, or a TorchScript method")
    .option('--tags <list>', "a SavedModel's tags, with commas between")
    .option('--input <name=dtype:dims>', 'what the file does not say, as in wind=float64:n,40 (repeatable)', collect)
    .option('--output <name>', 'compute only this output (repeatable)', collect)
    .option('--keep-dropout', 'in a plan, keep dropout that is in training mode')
    .option('--no-asserts', "in a plan, leave out the model's asserts on values");
}

/** Adds the flags of every command that loads a model. */
export function withModelOptions(command: Command): Command {
  return withSelectionOptions(command).option(
    '--operators <library>',
    'a library of custom operators (repeatable)',
    (path, earlier?: string[]) => collect(resolve(notBlank(path)), earlier),
  );
}

/** Adds the flags of every command that runs one. */
export function withRunningOptions(command: Command, seeded = "the model's random numbers"): Command {
  return command
    .optionsGroup('Running it:')
    .option('--in <name=file>', "an input's .npy file, or an .npz of several (repeatable)", collect)
    .option('--seed <number>', `fixes ${seeded}`, wholeNumberFrom(0))
    .option('--device <name>', 'where a plan runs: cpu, cuda, cuda:1, opencl...', notBlank);
}

function refuseRepeats(flag: string, names: readonly string[]): void {
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) throw new UsageError(`${flag} names '${repeated}' twice. Give it once.`);
}

export function selectionFrom(flags: ModelFlags): ModelOptions {
  const inputs = flags.input?.map(parseInputSpec);
  refuseRepeats('--input', inputs?.map((input) => input.name) ?? []);
  refuseRepeats('--output', flags.output ?? []);
  return {
    signature: flags.signature,
    tags: flags.tags?.split(',').map((tag) => tag.trim()),
    inputs,
    outputs: flags.output,
    operators: flags.operators,
    keepDropout: flags.keepDropout,
    asserts: flags.asserts === false ? false : undefined,
  };
}
