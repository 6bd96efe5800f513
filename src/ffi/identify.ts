import { TensorbridgeError } from '../errors.js';
import type { ModelFormat } from '../signature/types.js';
import { runtimeFor } from '../toolchain/runtimes.js';
import { library, shim } from './session.js';

/** In the order of `tb_format`. */
export const FORMATS: readonly ModelFormat[] = [
  'saved-model',
  'frozen-graph',
  'torchscript',
  'onnx',
  'tflite',
  'plan',
  'exported-program',
  'keras',
  'aot-inductor',
];

export interface ModelFile {
  readonly format: ModelFormat;
  /** The file, or a SavedModel's own folder. */
  readonly path: string;
}

function namingModel<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof TensorbridgeError ? new TensorbridgeError(`cannot load '${path}': ${error.message}`) : error;
  }
}

/** Finds out what a path holds, as `load` would. No runtime is needed. */
export function identifyModel(path: string): ModelFile {
  const core = shim();
  const found = namingModel(path, () => core.identify(path));
  return { format: FORMATS[found.format], path: found.path };
}

/** Also builds the back end that the model needs. */
export function prepareModel(path: string): ModelFile {
  const file = identifyModel(path);
  const runtime = runtimeFor(file.format);
  if (runtime) namingModel(path, () => library().addBackend(runtime));
  return file;
}
