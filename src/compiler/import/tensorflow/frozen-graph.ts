import { TensorbridgeError } from '../../../errors.js';
import type { ModelSelection } from '../../../signature/types.js';
import { DamagedModel, quoted, quotedList, refuse } from '../../refusal.js';
import { ModelFiles } from '../files.js';
import type { Origin } from '../gaps.js';
import { lookUp } from '../operands.js';
import { type DeclaredInput, makeInputs, type OpenModel } from '../ports.js';
import { decodeGraph, type TfGraph, type TfNode } from './schema.js';
import { declaredInput, typeName } from './tensors.js';
import { translate } from './translate.js';
import { parseReference } from './walk.js';

const NEVER_AN_OUTPUT = /^(Const|NoOp|Placeholder|Assert|Assign.*|Save.*|Restore.*|MergeV2Checkpoints)$/;
/** Up to this version of the format, an empty shape meant an unknown one. */
const LAST_WITHOUT_SCALARS = 21;

const sourcesOf = (node: TfNode): string[] => node.inputs.map((text) => parseReference(text).node);
const typeOf = (node: TfNode): number => lookUp(node.attributes, 'dtype')?.type ?? 0;

function closure(start: readonly string[], next: ReadonlyMap<string, readonly string[]>): Set<string> {
  const reached = new Set(start);
  for (const name of reached) for (const neighbour of next.get(name) ?? []) reached.add(neighbour);
  return reached;
}

/** The nodes that depend on a placeholder and that nothing reads. */
function findOutputs(nodes: readonly TfNode[]): string[] {
  const readers = new Map(nodes.map((node): [string, string[]] => [node.name, []]));
  for (const node of nodes) for (const source of sourcesOf(node)) readers.get(source)?.push(node.name);
  const placeholders = nodes.filter((node) => node.op === 'Placeholder' && typeName(typeOf(node)) !== 'string');
  const fed = closure(
    placeholders.map((node) => node.name),
    readers,
  );
  const isOutput = ({ name, op }: TfNode): boolean =>
    fed.has(name) && !readers.get(name)?.length && !NEVER_AN_OUTPUT.test(op);
  return nodes.filter(isOutput).map((node) => node.name);
}

function findInputs({ nodes, versions }: TfGraph, outputs: readonly string[]): DeclaredInput[] {
  const roots = outputs.map((name) => parseReference(name).node);
  const needed = closure(roots, new Map(nodes.map((node) => [node.name, sourcesOf(node)])));
  return nodes
    .filter((node) => node.op === 'Placeholder' && needed.has(node.name))
    .map((node) => {
      const shape = lookUp(node.attributes, 'shape')?.shape;
      const isUnknown = shape?.extents.length === 0 && (versions?.producer ?? 0) <= LAST_WITHOUT_SCALARS;
      return declaredInput(node.name, typeOf(node), isUnknown ? undefined : shape);
    });
}

export function openFrozenGraph(path: string, selection: ModelSelection): OpenModel {
  const origin: Origin = { path, runtime: 'TensorFlow' };
  const graph = decodeGraph(new ModelFiles().read(path), path);
  if (graph.nodes.length === 0) throw new DamagedModel(path, 'it holds no node');
  const found = findOutputs(graph.nodes);
  const outputs = selection.outputs?.map((name) => name.replace(/:0$/, '')) ?? found;
  const names = new Set(graph.nodes.map((node) => node.name));
  const stray = outputs.find((name) => !names.has(parseReference(name).node));
  if (stray !== undefined) {
    throw new TensorbridgeError(`the graph has no node ${quoted(stray)}. Its outputs are ${quotedList(found)}.`);
  }
  const declared = findInputs(graph, outputs);
  return {
    origin,
    toGraph: (aliases) => {
      const inputs = makeInputs(origin, declared, selection, aliases);
      const feeds = inputs.map((node) => [node.name, node] as const);
      const fetches = outputs.map((name) => [name, name] as const);
      const readVariable = (): never => refuse('no value: the graph is not frozen, so export a SavedModel');
      return { inputs, outputs: translate(graph, origin, { feeds, fetches, readVariable }) };
    },
  };
}
