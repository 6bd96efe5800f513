// Models, as the command line reaches them.
import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { identifyModel, type ModelFile } from '../ffi/identify.js';
import type { LoadOptions } from '../ffi/model.js';
import type { NamedFile } from '../signature/named-files.js';
import { shellWord } from '../signature/text.js';
import type { FoundSpec, Signature, TensorSpec } from '../signature/types.js';
import type { Description } from './describe-task.js';
import { type Loadable, withLoadable } from './loadable.js';
import { inChildProcess, type Supervision } from './parent.js';
import type { RunResult } from './run-task.js';

export interface ModelDescription extends Description, ModelFile {
  /** What was loaded in order to describe it. */
  readonly loaded: Loadable;
}

export type KnownModel = Signature & Omit<ModelDescription, keyof Signature>;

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

export function supervision(file: ModelFile, moreBytes = 0): Supervision {
  const remedy = 'The model is probably damaged: copy or export it again.';
  return { subject: `'${file.path}'`, remedy, fileBytes: modelBytes(file) + moreBytes };
}

export function describeModel(path: string, options: LoadOptions): Promise<ModelDescription> {
  return withLoadable(path, options, async (loaded) => {
    const order = { path: loaded.file.path, options: loaded.options };
    const description = await inChildProcess('describe', order, supervision(loaded.file));
    const file = identifyModel(path);
    return { ...file, ...description, ...(file.format === 'keras' && { signature: null, signatures: [] }), loaded };
  });
}

/** What to type for the inputs whose rank the file does not give; empty if there are none. */
export function missingInputFlags(inputs: readonly FoundSpec[]): string {
  return inputs
    .filter(({ shape }) => !shape)
    .map(({ name, dtype }) => `--input ${shellWord(`${name}=${dtype}:DIMS`)}`)
    .join(' ');
}

/** The model's signature, with every rank known. */
export async function readSignature(path: string, options: LoadOptions): Promise<KnownModel> {
  const model = await describeModel(path, options);
  const flags = missingInputFlags(model.inputs);
  if (flags) {
    throw new TensorbridgeError(`'${path}' does not give its inputs' ranks. Add ${flags}, with DIMS such as n,40.`);
  }
  return { ...model, inputs: model.inputs as TensorSpec[], outputs: model.outputs as TensorSpec[] };
}

export function runModel(path: string, options: LoadOptions, files: readonly NamedFile[]): Promise<RunResult> {
  const inputBytes = files.reduce((total, file) => total + sizeOf(file.path), 0);
  return withLoadable(path, options, (loaded) =>
    inChildProcess('run', { model: loaded.file, options: loaded.options, files }, supervision(loaded.file, inputBytes)),
  );
}
