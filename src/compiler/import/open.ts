import { TensorbridgeError, UsageError } from '../../errors.js';
import type { ModelFormat, ModelSelection } from '../../signature/types.js';
import { quoted } from '../refusal.js';
import type { OpenModel } from './common/ports.js';

const NOT_COMPILED: Partial<Record<ModelFormat, string>> = {
  tflite: 'is a TFLite file. Compile the SavedModel that it was made from, or load this file on the Arm NN back end.',
  'aot-inductor': 'is compiled already, by AOTInductor. Load it as it is, or compile what torch.export.save writes.',
  keras: 'is a Keras file. Export it with `tensorbridge convert`, and compile that.',
  plan: 'is a plan already. Load it as it is.',
};

/** Reads a model with the importer of its format. The others are not loaded, which would take as long as a small model. */
export async function openModel(format: ModelFormat, path: string, selection: ModelSelection = {}): Promise<OpenModel> {
  if (format === 'saved-model') return (await import('./tensorflow/saved-model.js')).openSavedModel(path, selection);
  if (format === 'torchscript') return (await import('./torch/script/model.js')).openScript(path, selection);
  if (NOT_COMPILED[format]) throw new TensorbridgeError(`${quoted(path)} ${NOT_COMPILED[format]}`);
  if (selection.signature !== undefined || selection.tags !== undefined) {
    throw new UsageError(
      `--signature and --tags are for a SavedModel or TorchScript, which ${quoted(path)} is not. Leave them out.`,
    );
  }
  if (format === 'exported-program') return (await import('./torch/exported/model.js')).openExported(path, selection);
  if (format === 'onnx') return (await import('./onnx/model.js')).openOnnx(path, selection);
  return (await import('./tensorflow/frozen-graph.js')).openFrozenGraph(path, selection);
}
