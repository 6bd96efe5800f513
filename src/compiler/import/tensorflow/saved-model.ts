import { join } from 'node:path';
import { TensorbridgeError } from '../../../errors.js';
import type { ModelSelection } from '../../../signature/types.js';
import { DamagedModel, quoted, quotedList } from '../../refusal.js';
import { ModelFiles } from '../common/files.js';
import { cannotCompile, type Origin } from '../common/gaps.js';
import { inOrder, makeInputs, type OpenModel, selectOutputs } from '../common/ports.js';
import { decodeSavedModel, type TfMetaGraph } from './schema.js';
import { declaredInput } from './tensors.js';
import { translate } from './translate.js';
import { variableReader } from './variables.js';

function chooseMetaGraph(all: readonly TfMetaGraph[], wanted: readonly string[] | undefined): TfMetaGraph {
  const keyOf = (tags: readonly string[] = []): string => [...new Set(tags)].sort().join(',');
  const keys = all.map((own) => keyOf(own.information?.tags));
  const found = all[keys.indexOf(keyOf(wanted ?? ['serve']))] ?? (!wanted && all.length === 1 ? all[0] : undefined);
  if (found) return found;
  throw new TensorbridgeError(
    `the model has no graph with the tags ${quoted(keyOf(wanted ?? ['serve']))}. Give --tags one of ${quotedList(keys)}.`,
  );
}

function chooseSignature(names: string[], wanted: string | undefined): string {
  const name = wanted ?? (names.length === 1 ? names[0] : 'serving_default');
  if (names.includes(name)) return name;
  if (names.length === 0) throw new TensorbridgeError('the model has no signature. Export it again with one.');
  throw new TensorbridgeError(
    `the model has no signature ${quoted(name)}. Give --signature one of ${quotedList(names.sort())}.`,
  );
}

/** `path` is the folder that holds `saved_model.pb`. */
export function openSavedModel(path: string, selection: ModelSelection): OpenModel {
  const origin: Origin = { path, runtime: 'TensorFlow' };
  const files = new ModelFiles();
  const file = join(path, 'saved_model.pb');
  const { metaGraphs } = decodeSavedModel(files.read(file), file);
  if (metaGraphs.length === 0) throw new DamagedModel(file, 'it holds no graph');
  const metaGraph = chooseMetaGraph(metaGraphs, selection.tags);
  const { graph } = metaGraph;
  if (!graph) throw new DamagedModel(file, 'it holds no graph');
  const signatures = Object.keys(metaGraph.signatures).filter((name) => !name.startsWith('__saved_model_'));
  const signature = chooseSignature(signatures, selection.signature);
  const { inputs, outputs } = metaGraph.signatures[signature];
  const declared = inOrder(Object.keys(inputs)).map((name) =>
    declaredInput(name, inputs[name].dtype, inputs[name].shape),
  );
  const fetches = selectOutputs(inOrder(Object.keys(outputs)), selection).map(
    (name) => [name, outputs[name].name] as const,
  );
  const unnamed = [...Object.entries(inputs), ...fetches.map(([name]) => [name, outputs[name]] as const)].find(
    ([, end]) => !end.name,
  );
  if (unnamed) throw cannotCompile(origin, [`${quoted(unnamed[0])} is not a dense tensor`]);
  const readVariable = variableReader({ ...metaGraph, graph }, origin, files);
  return {
    origin,
    declared: {
      inputs: declared,
      outputs: fetches.map(([name]) => declaredInput(name, outputs[name].dtype, outputs[name].shape)),
      signature,
      signatures,
    },
    toGraph: (aliases) => {
      const nodes = makeInputs(origin, declared, selection, aliases);
      const feeds = nodes.map((node) => [inputs[node.name].name, node] as const);
      return { inputs: nodes, outputs: translate(graph, origin, { feeds, fetches, readVariable }) };
    },
  };
}
