/** TensorFlow 1, and freezing, spell a loop with Enter, Merge, Switch, NextIteration and Exit. These become a While. */

import { grouped } from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import { toText } from '../common/protobuf.js';
import type { TfAttribute, TfFunction, TfGraph, TfNode } from './schema.js';
import { parseReference } from './walk.js';

export const FRAME_OPERATORS = ['Enter', 'Exit', 'LoopCond', 'NextIteration'];

interface Parts {
  /** The name of the While, and its functions' prefix. */
  readonly name: string;
  readonly starts: readonly string[];
  /** The tensors that each function takes and gives. */
  readonly cond: readonly [readonly string[], readonly string[]];
  readonly body: readonly [readonly string[], readonly string[]];
  readonly exits: readonly (readonly TfNode[])[];
}

/** A value that goes round a loop, with its tensors in the condition, in the body, and for the next iteration. */
interface Variable {
  readonly enter: TfNode;
  readonly gate?: TfNode;
  readonly before: string;
  readonly within: string;
  readonly next?: string;
}

const sourceOf = (node: TfNode, at = 0): string => parseReference(node.inputs[at] ?? '').node;

export const sourcesOf = (node?: TfNode): string[] => node?.inputs.map((text) => parseReference(text).node) ?? [];

export function reachedFrom(starts: readonly string[], next: (name: string) => readonly string[]): Set<string> {
  const reached = new Set(starts);
  for (const name of reached) for (const neighbour of next(name)) reached.add(neighbour);
  return reached;
}

/** Nothing if the frame is not a whole loop. Its operators are then reported as missing. */
function partsOfFrame(
  enters: readonly TfNode[],
  byName: ReadonlyMap<string, TfNode>,
  readers: ReadonlyMap<string, readonly TfNode[]>,
): Parts | undefined {
  const readersOf = (node: TfNode | undefined, op: string): TfNode[] =>
    (node && readers.get(node.name)?.filter((reader) => reader.op === op)) ?? [];
  const variables = enters.flatMap((enter): Variable[] => {
    if (lookUp(enter.attributes, 'is_constant')?.bool)
      return [{ enter, before: enter.name, within: enter.name, next: enter.name }];
    return readersOf(enter, 'Merge').map((merge) => {
      const back = [0, 1].map((at) => byName.get(sourceOf(merge, at))).find((own) => own?.op === 'NextIteration');
      const gate = readersOf(merge, 'Switch').find((own) => byName.get(sourceOf(own, 1))?.op === 'LoopCond');
      return { enter, gate, before: merge.name, within: gate ? `${gate.name}:1` : merge.name, next: back?.inputs[0] };
    });
  });
  const gate = variables.find((own) => own.gate)?.gate;
  const test = gate && byName.get(sourceOf(gate, 1));
  const nexts = variables.flatMap(({ next }) => next ?? []);
  if (!test?.inputs[0] || nexts.length < variables.length) return undefined;
  return {
    name: test.name,
    starts: variables.map(({ enter }) => enter.inputs[0] ?? ''),
    cond: [variables.map(({ before }) => before), [test.inputs[0]]],
    body: [variables.map(({ within }) => within), nexts],
    exits: variables.map((own) => readersOf(own.gate, 'Exit')),
  };
}

function functionOf(name: string, [taken, given]: Parts['body'], byName: ReadonlyMap<string, TfNode>): TfFunction {
  const nameOf = (text: string): string => parseReference(text).node;
  const parameters = new Set(taken.map(nameOf));
  const needed = reachedFrom(given.map(nameOf), (own) => (parameters.has(own) ? [] : sourcesOf(byName.get(own))));
  return {
    header: {
      name,
      parameters: taken.map((own) => ({ name: own })),
      results: given.map((_, at) => ({ name: `${at}` })),
    },
    nodes: [...needed].flatMap((own) => byName.get(own) ?? []),
    returned: Object.fromEntries(given.entries()),
    effects: {},
  };
}

export function withoutFrames(graph: TfGraph): TfGraph {
  const frames = grouped(graph.nodes, ({ op, attributes }) =>
    op === 'Enter' ? [toText(lookUp(attributes, 'frame_name')?.text ?? new Uint8Array())] : [],
  );
  if (frames.size === 0) return graph;
  const byName = new Map(graph.nodes.map((node) => [node.name, node]));
  const readers = grouped(graph.nodes, sourcesOf);
  const loops = [...frames.values()].flatMap((enters) => partsOfFrame(enters, byName, readers) ?? []);
  for (const { name, starts, exits } of loops) {
    const called = (part: string) => [part, { function: { name: `${name}/${part}` } } as TfAttribute];
    byName.set(name, {
      name,
      op: 'While',
      inputs: starts,
      attributes: Object.fromEntries(['cond', 'body'].map(called)),
    });
    for (const [at, own] of exits.entries()) {
      for (const exit of own) byName.set(exit.name, { ...exit, op: 'Identity', inputs: [`${name}:${at}`] });
    }
  }
  const functions = loops.flatMap((own) =>
    (['cond', 'body'] as const).map((part) => functionOf(`${own.name}/${part}`, own[part], byName)),
  );
  return {
    ...graph,
    nodes: [...byName.values()],
    library: { functions: [...(graph.library?.functions ?? []), ...functions] },
  };
}
