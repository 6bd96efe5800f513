import { TensorbridgeError } from '../../../errors.js';
import type { ModelSelection } from '../../../signature/types.js';
import { DamagedModel, quoted, quotedList, refuse } from '../../refusal.js';
import { ModelFiles } from '../common/files.js';
import { grouped, type Origin } from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import { type DeclaredInput, inOrder, makeInputs, type OpenModel } from '../common/ports.js';
import { reachedFrom, sourcesOf } from './frames.js';
import { decodeGraph, type TfGraph, type TfNode } from './schema.js';
import { declaredInput } from './tensors.js';
import { translate } from './translate.js';
import { parseReference } from './walk.js';

const NEVER_AN_OUTPUT = /^(Const|NoOp|Assert|(Placeholder|Assign|Save|Restore).*|(Merge|Scalar|Histogram)Summary)$/;
/** Up to this version of the format, an empty shape meant an unknown one. */
const LAST_WITHOUT_SCALARS = 21;

/** A placeholder with a default is an input only if --input names it. */
function findPlaceholders(nodes: readonly TfNode[], { inputs = [] }: ModelSelection): TfNode[] {
  const isNamed = (node: TfNode): boolean => inputs.some(({ name }) => name === node.name);
  return nodes.filter(
    (node) => /^Placeholder(V2)?$/.test(node.op) || (node.op === 'PlaceholderWithDefault' && isNamed(node)),
  );
}

/** The nodes that nothing reads and that depend on a placeholder, if there is one. */
function findOutputs(nodes: readonly TfNode[], placeholders: readonly TfNode[]): string[] {
  const readers = grouped(nodes, sourcesOf);
  const starts = (placeholders.length > 0 ? placeholders : nodes).map((node) => node.name);
  const fed = reachedFrom(starts, (name) => readers.get(name)?.map((reader) => reader.name) ?? []);
  const isOutput = ({ name, op }: TfNode): boolean => fed.has(name) && !readers.has(name) && !NEVER_AN_OUTPUT.test(op);
  return inOrder(nodes.filter(isOutput).map((node) => node.name));
}

function findInputs(
  { nodes, versions }: TfGraph,
  placeholders: readonly TfNode[],
  outputs: readonly string[],
): DeclaredInput[] {
  const roots = outputs.map((name) => parseReference(name).node);
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const needed = reachedFrom(roots, (name) => sourcesOf(byName.get(name)));
  return inOrder(placeholders.map(({ name }) => name).filter((name) => needed.has(name))).map((name) => {
    const { op, attributes } = byName.get(name) as TfNode;
    const shape = lookUp(attributes, 'shape')?.shape;
    const isAmbiguous = op === 'Placeholder' && (versions?.producer ?? 0) <= LAST_WITHOUT_SCALARS;
    const isUnknown = isAmbiguous && shape?.extents.length === 0;
    return declaredInput(name, lookUp(attributes, 'dtype')?.type ?? 0, isUnknown ? undefined : shape);
  });
}

export function openFrozenGraph(path: string, selection: ModelSelection): OpenModel {
  const origin: Origin = { path, runtime: 'TensorFlow' };
  const graph = decodeGraph(new ModelFiles().read(path), path);
  if (graph.nodes.length === 0) throw new DamagedModel(path, 'it holds no node');
  const placeholders = findPlaceholders(graph.nodes, selection);
  const found = findOutputs(graph.nodes, placeholders);
  const outputs = selection.outputs ?? found;
  const names = new Set(graph.nodes.map((node) => node.name));
  const stray = outputs.find((name) => !names.has(parseReference(name).node));
  if (stray !== undefined) {
    throw new TensorbridgeError(`the graph has no node ${quoted(stray)}. Its outputs are ${quotedList(found)}.`);
  }
  const declared = findInputs(graph, placeholders, outputs);
  return {
    origin,
    declared: { inputs: declared, outputs: outputs.map((name) => ({ name, dtype: undefined, shape: undefined })) },
    toGraph: (aliases) => {
      const inputs = makeInputs(origin, declared, selection, aliases);
      const feeds = inputs.map((node) => [node.name, node] as const);
      const fetches = outputs.map((name) => [name, name] as const);
      const readVariable = (): never => refuse('no value: the graph is not frozen, so export a SavedModel');
      return { inputs, outputs: translate(graph, origin, { feeds, fetches, readVariable }) };
    },
  };
}
