import type { Extent, ModelSelection } from '../../../signature/types.js';
import { DamagedModel } from '../../refusal.js';
import { ModelFiles } from '../common/files.js';
import { cannotCompile, type Origin } from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import { type DeclaredInput, makeInputs, type OpenModel, selectOutputs } from '../common/ports.js';
import { toNumber } from '../common/protobuf.js';
import { decodeModel, type OnnxModel, type OnnxValue } from './schema.js';
import { readTensor, typeName } from './tensors.js';
import { Translator } from './translate.js';
import { Weights } from './weights.js';

/** Exporters write these for any free extent, so two that have one of them need not be equal. */
const MEANINGLESS_WORD = /^(\?.*|none|null|unk|-1|)$/i;

function declaredInput({ name, type }: OnnxValue): DeclaredInput {
  const shape = type?.tensor?.shape?.extents.map(({ size, word }): Extent => {
    if (toNumber(size) >= 0) return toNumber(size);
    return MEANINGLESS_WORD.test(word) ? null : word;
  });
  return {
    name,
    dtype: type?.tensor ? typeName(type.tensor.dtype) : type ? 'of a sequence, map or option' : undefined,
    shape,
  };
}

/** The newest operator set of each domain that the tables were checked against. A later one may redefine an operator. */
const NEWEST: Readonly<Record<string, number>> = { '': 29, 'ai.onnx': 29, 'ai.onnx.ml': 5 };

function checkVersions(origin: Origin, model: OnnxModel): void {
  for (const { domain, version } of [model, ...model.functions].flatMap((own) => own.operatorSets)) {
    const newest = lookUp(NEWEST, domain) ?? Infinity;
    if (toNumber(version) <= newest) continue;
    const found = `operator set ${toNumber(version)} of ${domain || 'ai.onnx'}`;
    throw cannotCompile(origin, [
      `it uses ${found}, and this release knows them up to ${newest}: export it for an older one`,
    ]);
  }
}

/** `path` names the model in messages, and its folder holds any external weights. */
export function openDecodedOnnx(
  model: OnnxModel,
  path: string,
  selection: ModelSelection,
  files: ModelFiles,
): OpenModel {
  const origin: Origin = { path, runtime: 'ONNX Runtime' };
  const { graph } = model;
  if (!graph || model.operatorSets.length === 0)
    throw new DamagedModel(path, 'it lacks its graph or its operator sets');
  const stored = new Set(graph.initialisers.map((tensor) => tensor.name));
  const declared = graph.inputs.filter(({ name }) => !stored.has(name)).map(declaredInput);
  const wanted = selectOutputs(
    graph.outputs.map(({ name }) => name),
    selection,
  );
  const weights = new Weights(graph, model.producer === 'pytorch', (tensor) => readTensor(tensor, path, files));
  return {
    origin,
    declared: {
      inputs: declared,
      outputs: wanted.map((name) => declaredInput(graph.outputs.find((own) => own.name === name) as OnnxValue)),
    },
    metadata: new Map(model.notes.map(({ key, value }) => [key, value])),
    toGraph: (aliases) => {
      if (graph.sparseInitialisers.length > 0) throw cannotCompile(origin, ['it has sparse weights']);
      checkVersions(origin, model);
      const inputs = makeInputs(origin, declared, selection, aliases);
      return { inputs, outputs: new Translator(model, origin, weights).outputsOf(graph, inputs, wanted) };
    },
  };
}

export function openOnnx(path: string, selection: ModelSelection): OpenModel {
  const files = new ModelFiles();
  return openDecodedOnnx(decodeModel(files.read(path), path), path, selection, files);
}
