import { refuse } from '../refusal.js';
import type { Assumption, Graph, Node } from './types.js';

/** Everything that the roots reach, each after its children. It keeps its own stack, as models can be deep. */
export function postOrder<Item>(roots: readonly Item[], childrenOf: (item: Item) => readonly Item[]): Item[] {
  const finished = new Set<Item>();
  const open = new Set<Item>();
  const stack: { item?: Item; waiting: Item[] }[] = [{ waiting: roots.toReversed() }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const item = top.waiting.pop();
    if (item === undefined) {
      if (top.item !== undefined) finished.add(top.item);
      stack.pop();
    } else if (!finished.has(item)) {
      if (open.has(item)) refuse('a node depends on itself');
      open.add(item);
      stack.push({ item, waiting: childrenOf(item).toReversed() });
    }
  }
  return [...finished];
}

/** The nodes that an output needs, in an order in which they can run. */
export function liveNodes(graph: Graph): Node[] {
  return postOrder(
    graph.outputs.map((output) => output.node),
    (node) => node.inputs,
  );
}

/** Take these from a graph as it was imported: a pass may rebuild a node without them. */
export function assumptionsIn(graph: Graph): Assumption[] {
  return liveNodes(graph).flatMap((node) => node.assumptions);
}

/** Who reads each node, once for each reading. `undefined` stands for the caller, who reads the outputs. */
export function readersIn(graph: Graph): Map<Node, (Node | undefined)[]> {
  const nodes = liveNodes(graph);
  const readers = new Map<Node, (Node | undefined)[]>(nodes.map((node) => [node, []]));
  for (const node of nodes) for (const source of node.inputs) readers.get(source)?.push(node);
  for (const { node } of graph.outputs) readers.get(node)?.push(undefined);
  return readers;
}

/**
 * Replaces each node with one of the same type, shape and value. `replace` gets the node with its inputs replaced
 * already, the node as it was, and a way to find what any earlier node has become.
 */
export function rewrite(
  graph: Graph,
  replace: (node: Node, original: Node, current: (earlier: Node) => Node) => Node,
): Graph {
  const replacements = new Map<Node, Node>();
  const current = (node: Node): Node => replacements.get(node) ?? node;
  for (const node of liveNodes(graph)) {
    const inputs = node.inputs.map(current);
    const isSame = inputs.every((source, at) => source === node.inputs[at]);
    replacements.set(node, replace(isSame ? node : { ...node, inputs }, node, current));
  }
  return { ...graph, outputs: graph.outputs.map(({ name, node }) => ({ name, node: current(node) })) };
}
