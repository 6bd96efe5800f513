// Reads a model with the importer of its format. The others are not loaded, which would take as long as a small model.
import type { CompileOptions } from '../compiler/compile.js';
import type { OpenModel } from '../compiler/import/common/ports.js';
import type { PlainScript } from '../compiler/import/torch/script/format.js';
import { TensorbridgeError, UsageError } from '../errors.js';
import { quoted } from '../signature/text.js';
import type { ModelFormat, ModelSelection } from '../signature/types.js';
import { type ModelFile, prepareModel } from './identify.js';
import { onRuntime } from './runtime.js';

export const NOT_COMPILED: Partial<Record<ModelFormat, string>> = {
  tflite: 'is a TFLite file. Compile the SavedModel that it was made from, or load this file on the Arm NN back end.',
  'aot-inductor': 'is compiled already, by AOTInductor. Load it as it is, or compile what torch.export.save writes.',
  keras: 'is a Keras file. Export it with `tensorbridge convert`, and compile that.',
  plan: 'is a plan already. Load it as it is.',
};

/** The flags that choose among the parts of a file, for the formats that have parts. */
export const PARTS: Partial<Record<ModelFormat, readonly ('signature' | 'tags')[]>> = {
  'saved-model': ['signature', 'tags'],
  torchscript: ['signature'],
};

export function checkParts({ format, path }: ModelFile, { signature, tags }: ModelSelection): void {
  if (PARTS[format] || (signature ?? tags) === undefined) return;
  throw new UsageError(
    `--signature and --tags are for a SavedModel or TorchScript, which ${quoted(path)} is not. Leave them out.`,
  );
}

export async function openScript(path: string, script: PlainScript, selection: ModelSelection): Promise<OpenModel> {
  return new (await import('../compiler/import/torch/script/model.js')).ScriptModel(path, script, selection);
}

export async function openModel(format: ModelFormat, path: string, selection: ModelSelection = {}): Promise<OpenModel> {
  if (NOT_COMPILED[format]) throw new TensorbridgeError(`${quoted(path)} ${NOT_COMPILED[format]}`);
  checkParts({ format, path }, selection);
  switch (format) {
    case 'torchscript':
      return openScript(path, await onRuntime('script', prepareModel(path), { path, selection }), selection);
    case 'saved-model':
      return (await import('../compiler/import/tensorflow/saved-model.js')).openSavedModel(path, selection);
    case 'exported-program':
      return (await import('../compiler/import/torch/exported/model.js')).openExported(path, selection);
    case 'jax':
      return (await import('../compiler/import/stablehlo/model.js')).openJax(path, selection);
    case 'onnx':
      return (await import('../compiler/import/onnx/model.js')).openOnnx(path, selection);
    default:
      return (await import('../compiler/import/tensorflow/frozen-graph.js')).openFrozenGraph(path, selection);
  }
}

/** The bytes of a .tbm file that says nothing of itself. */
export async function compileModel(
  format: ModelFormat,
  path: string,
  selection: ModelSelection = {},
  options?: CompileOptions,
): Promise<Uint8Array> {
  const [{ programsOf }, { encodePlan }] = await Promise.all([
    import('../compiler/compile.js'),
    import('../compiler/emit/tbm/encode.js'),
  ]);
  return encodePlan(...programsOf(await openModel(format, path, selection), options));
}
