// A model's signature, as the commands ask for it.
import { TensorbridgeError } from '../errors.js';
import { shellWord } from '../signature/text.js';
import type { FoundSpec, Signature } from '../signature/types.js';
import type { Contents } from './contents.js';
import { identifyModel, isOnlyCompiled, type ModelFile } from './identify.js';
import { type Loadable, type ModelOptions, sourceOf, withLoadable } from './loadable.js';
import { onRuntime } from './runtime.js';

export interface ModelDescription extends Contents, ModelFile {
  /** A simulation cannot load this very file. */
  readonly needsPlan: boolean;
}

export type KnownModel = Signature & Omit<ModelDescription, keyof Signature>;

export async function describeModel(path: string, options: ModelOptions): Promise<ModelDescription> {
  const file = identifyModel(path);
  // The other commands start faster without the compiler.
  const { contentsOf } = await import('./contents.js');
  const contents = await contentsOf(await sourceOf(path, options), options);
  const needsPlan = file.format === 'keras' || isOnlyCompiled(file);
  return { ...file, ...contents, ...(file.format === 'keras' && { signature: null, signatures: [] }), needsPlan };
}

/** What to type for the inputs whose rank the file does not give; empty if there are none. */
export function missingInputFlags(inputs: readonly FoundSpec[]): string {
  return inputs
    .filter(({ shape }) => !shape)
    .map(({ name, dtype }) => `--input ${shellWord(`${name}=${dtype}:DIMS`)}`)
    .join(' ');
}

/** The model's signature, with every rank known. */
export async function readSignature(path: string, options: ModelOptions): Promise<KnownModel> {
  const model = await describeModel(path, options);
  const flags = missingInputFlags(model.inputs);
  if (!flags) return model as KnownModel;
  throw new TensorbridgeError(`'${path}' does not give its inputs' ranks. Add ${flags}, with DIMS such as n,40.`);
}

export type LoadedModel = KnownModel & { readonly loaded: Loadable };

/** The same, with a file that has been seen to load here. */
export function loadSignature(path: string, options: ModelOptions): Promise<LoadedModel> {
  return withLoadable(path, options, async (loaded) => {
    const { file } = loaded;
    const isRead = file.format !== 'plan' && file.format !== 'torchscript';
    const found = isRead ? await onRuntime('describe', file, loaded) : undefined;
    const model = await readSignature(file.path, loaded.options);
    return { ...model, stochastic: found?.stochastic || model.stochastic, loaded };
  });
}
