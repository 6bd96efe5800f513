// Models, as the command line reaches them.
import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { type ModelFile, prepareModel } from '../ffi/identify.js';
import type { LoadOptions } from '../ffi/model.js';
import type { NamedFile } from '../signature/named-files.js';
import { shellWord } from '../signature/text.js';
import type { FoundSpec, ModelSelection, Signature, TensorSpec } from '../signature/types.js';
import type { Description } from './describe-task.js';
import { inChildProcess, type Supervision } from './parent.js';
import type { RunResult } from './run-task.js';

export interface ModelDescription extends Description, ModelFile {}

function sizeOf(path: string): number {
  const found = statSync(path, { throwIfNoEntry: false });
  return found?.isFile() ? found.size : 0;
}

function sizeOfFolder(folder: string, wanted: (name: string) => boolean = () => true): number {
  try {
    return readdirSync(folder)
      .filter(wanted)
      .reduce((total, name) => total + sizeOf(join(folder, name)), 0);
  } catch {
    return 0;
  }
}

function modelBytes({ format, path }: ModelFile): number {
  if (format === 'saved-model') return sizeOfFolder(path) + sizeOfFolder(join(path, 'variables'));
  return sizeOf(path) + (format === 'onnx' ? sizeOfFolder(dirname(path), (name) => /[._]data$/.test(name)) : 0);
}

function supervision(file: ModelFile, moreBytes = 0): Supervision {
  const remedy = 'The model is probably damaged: copy or export it again.';
  return { subject: `'${file.path}'`, remedy, fileBytes: modelBytes(file) + moreBytes };
}

export async function describeModel(path: string, selection: ModelSelection): Promise<ModelDescription> {
  const file = prepareModel(path);
  return { ...file, ...(await inChildProcess('describe', { path, selection }, supervision(file))) };
}

/** What to type for the inputs whose rank the file does not give; empty if there are none. */
export function missingInputFlags(inputs: readonly FoundSpec[]): string {
  return inputs
    .filter(({ shape }) => !shape)
    .map(({ name, dtype }) => `--input ${shellWord(`${name}=${dtype}:DIMS`)}`)
    .join(' ');
}

/** The model's signature, with every rank known. */
export async function readSignature(path: string, selection: ModelSelection): Promise<Signature & ModelFile> {
  const model = await describeModel(path, selection);
  const flags = missingInputFlags(model.inputs);
  if (flags) {
    throw new TensorbridgeError(`'${path}' does not give its inputs' ranks. Add ${flags}, with DIMS such as n,40.`);
  }
  return { ...model, inputs: model.inputs as TensorSpec[], outputs: model.outputs as TensorSpec[] };
}

export function runModel(path: string, options: LoadOptions, files: readonly NamedFile[]): Promise<RunResult> {
  const model = prepareModel(path);
  const inputBytes = files.reduce((total, file) => total + sizeOf(file.path), 0);
  return inChildProcess('run', { model, options, files }, supervision(model, inputBytes));
}
