import { TensorbridgeError, UsageError } from '../errors.js';
import { MAX_RANK, type ModelFormat, type ModelSelection } from '../signature/types.js';
import { assumptionsIn } from './graph/traverse.js';
import type { Graph } from './graph/types.js';
import { cannotCompile } from './import/gaps.js';
import { openOnnx } from './import/onnx/model.js';
import type { OpenModel } from './import/ports.js';
import { openFrozenGraph } from './import/tensorflow/frozen-graph.js';
import { openSavedModel } from './import/tensorflow/saved-model.js';
import { LIMITS } from './limits.js';
import { lower } from './lower.js';
import { chooseLayouts } from './passes/choose-layouts.js';
import { dropDeadNodes } from './passes/drop-dead-nodes.js';
import { equateExtents } from './passes/equate-extents.js';
import { foldConstants } from './passes/fold-constants.js';
import { foldNormalisation } from './passes/fold-normalisation.js';
import { fuseActivations } from './passes/fuse-activations.js';
import { fuseChains } from './passes/fuse-chains.js';
import { proveRows } from './passes/prove-rows.js';
import { encodePlan } from './plan/encode.js';
import type { Program } from './plan/program.js';
import { quoted, Refusal, refuse } from './refusal.js';

const SIMPLIFYING = [foldConstants, dropDeadNodes, chooseLayouts, foldConstants, foldNormalisation, foldConstants];
const FUSING = [fuseChains, fuseActivations];

const NOT_COMPILED: Partial<Record<ModelFormat, string>> = {
  torchscript:
    'is TorchScript. Export the network with torch.onnx.export and compile that, or load this file on the LibTorch back end.',
  tflite: 'is a TFLite file. Compile the SavedModel that it was made from, or load this file on the Arm NN back end.',
  plan: 'is a plan already. Load it as it is.',
};

function open(format: ModelFormat, path: string, selection: ModelSelection): OpenModel {
  if (format === 'saved-model') return openSavedModel(path, selection);
  if (NOT_COMPILED[format]) throw new TensorbridgeError(`${quoted(path)} ${NOT_COMPILED[format]}`);
  if (selection.signature !== undefined || selection.tags !== undefined) {
    throw new UsageError(`--signature and --tags are for a SavedModel, which ${quoted(path)} is not. Leave them out.`);
  }
  return format === 'onnx' ? openOnnx(path, selection) : openFrozenGraph(path, selection);
}

function importGraph(model: OpenModel): Graph {
  const first = model.toGraph(new Map());
  const aliases = equateExtents(first);
  const graph = aliases.size > 0 ? model.toGraph(aliases) : first;
  if (graph.outputs.length === 0) refuse('no output');
  if (graph.outputs.length > LIMITS.tensors) refuse(`over ${LIMITS.tensors} outputs`);
  if (new Set(graph.inputs.map(({ name }) => name)).size < graph.inputs.length) refuse('two inputs of one name');
  const deep = graph.outputs.find(({ node }) => node.shape.length > MAX_RANK);
  return deep ? refuse(`the output ${quoted(deep.name)} of a rank above ${MAX_RANK}`) : graph;
}

function runPasses(passes: readonly ((graph: Graph) => Graph)[], graph: Graph): Graph {
  return passes.reduce((sofar, pass) => pass(sofar), graph);
}

/** The engine's steps for a model that has been read. */
export function programOf(model: OpenModel): Program {
  try {
    const imported = importGraph(model);
    const [assumptions, simple] = [assumptionsIn(imported), runPasses(SIMPLIFYING, imported)];
    return lower(runPasses(FUSING, simple), assumptions, proveRows(simple, assumptions));
  } catch (error) {
    throw error instanceof Refusal ? cannotCompile(model.origin, [`it has ${error.message}`]) : error;
  }
}

/** The steps for `encodePlan`. They depend on the model and the selection alone. */
export function compileToProgram(format: ModelFormat, path: string, selection: ModelSelection = {}): Program {
  return programOf(open(format, path, selection));
}

/** The bytes of a .tbm file. */
export function compileModel(format: ModelFormat, path: string, selection: ModelSelection = {}): Uint8Array {
  return encodePlan(compileToProgram(format, path, selection));
}
