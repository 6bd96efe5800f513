import { postOrder } from '../vocabulary/order.js';
import { type Graph, labelled, type Node, type NodeOf, remake } from './node.js';

/** All that the roots depend on, each after its inputs. */
export function ancestorsOf(roots: readonly Node[]): Node[] {
  return postOrder(roots, (node) => node.inputs);
}

/** The inputs, and then the nodes that an output needs. */
export function liveNodes({ inputs, outputs }: Graph): Node[] {
  return ancestorsOf([...inputs, ...outputs.map((output) => output.node)]);
}

/** Who reads each node, once for each reading. `undefined` stands for the caller, who reads the outputs. */
export function readersIn(graph: Graph): Map<Node, (Node | undefined)[]> {
  const nodes = liveNodes(graph);
  const readers = new Map<Node, (Node | undefined)[]>(nodes.map((node) => [node, []]));
  for (const node of nodes) for (const source of node.inputs) readers.get(source)?.push(node);
  for (const { node } of graph.outputs) readers.get(node)?.push(undefined);
  return readers;
}

/** Gets a node with its inputs replaced already, and the node as it was. */
export type Replacer = (node: Node, original: Node) => Node;

/** Replaces each of the nodes, which are in order. The result finds what a node has become. */
export function rewriteNodes(nodes: readonly Node[], replace: Replacer): (original: Node) => Node {
  const replacements = new Map<Node, Node>();
  const current = (node: Node): Node => replacements.get(node) ?? node;
  for (const node of nodes) {
    replacements.set(
      node,
      labelled(node.label, () => replace(remake(node, node.inputs.map(current)), node)),
    );
  }
  return current;
}

/** The graph with `current(node)` for each input and output. */
export function withNodes(graph: Graph, current: (original: Node) => Node): Graph {
  return {
    ...graph,
    inputs: graph.inputs.map(current) as NodeOf<'input'>[],
    outputs: graph.outputs.map((output) => ({ ...output, node: current(output.node) })),
  };
}

export function rewrite(graph: Graph, replace: Replacer): Graph {
  return withNodes(graph, rewriteNodes(liveNodes(graph), replace));
}
