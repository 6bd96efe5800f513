import { isDeepStrictEqual } from 'node:util';
import { postOrder } from '../vocabulary/order.js';
import { attributesOf, type Graph, labelled, type Node, type NodeOf, remake, sameType } from './node.js';

/** All that the roots depend on, each after its inputs. */
export function ancestorsOf(roots: readonly Node[]): Node[] {
  return postOrder(roots, (node) => node.inputs);
}

/** What a call must compute: the effects, so that an assertion fails before what it guards, and the outputs. */
export function resultsOf({ effects = [], outputs }: Graph): Node[] {
  return [...effects, ...outputs].map(({ node }) => node);
}

/** The inputs, and then the nodes that a result needs. */
export function liveNodes(graph: Graph): Node[] {
  return ancestorsOf([...graph.inputs, ...resultsOf(graph)]);
}

/** Who reads each node, once for each reading. `undefined` stands for the caller, who reads the results. */
export function readersIn(graph: Graph): Map<Node, (Node | undefined)[]> {
  const nodes = liveNodes(graph);
  const readers = new Map<Node, (Node | undefined)[]>(nodes.map((node) => [node, []]));
  for (const node of nodes) for (const source of node.inputs) readers.get(source)?.push(node);
  for (const node of resultsOf(graph)) readers.get(node)?.push(undefined);
  return readers;
}

/** Pairs the nodes of two calculations, if they are the same. `judge` may settle a pair without its inputs. */
export function paired(
  a: Node,
  b: Node,
  judge: (x: Node, y: Node) => boolean | undefined,
): Map<Node, Node> | undefined {
  const pairs = new Map([[a, b]]);
  for (const [x, y] of pairs) {
    const verdict = judge(x, y);
    if (verdict) continue;
    const isAlike = verdict === undefined && x.op === y.op && sameType(x, y) && x.inputs.length === y.inputs.length;
    if (!isAlike || !isDeepStrictEqual(attributesOf(x), attributesOf(y))) return undefined;
    for (const [at, source] of x.inputs.entries()) {
      if ((pairs.get(source) ?? y.inputs[at]) !== y.inputs[at]) return undefined;
      pairs.set(source, y.inputs[at]);
    }
  }
  return pairs;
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

/** The graph with `current(node)` for each input and result. */
export function withNodes(graph: Graph, current: (original: Node) => Node): Graph {
  return {
    ...graph,
    inputs: graph.inputs.map(current) as NodeOf<'input'>[],
    outputs: graph.outputs.map((output) => ({ ...output, node: current(output.node) })),
    effects: graph.effects?.map((effect) => ({ ...effect, node: current(effect.node) })),
  };
}

export function rewrite(graph: Graph, replace: Replacer): Graph {
  return withNodes(graph, rewriteNodes(liveNodes(graph), replace));
}
