import { sameSizes } from '../vocabulary/size.js';
import { type Graph, type Node, rulesOf, type Type } from './node.js';
import { backEdgesIn, pairsIn } from './regions.js';
import { liveNodes } from './rewrite.js';

export function sameType(a: Type, b: Type): boolean {
  return a.dtype === b.dtype && sameSizes(a.shape, b.shape);
}

/** What is wrong with a graph. A fault here is one of the compiler, never of a model. */
export function faultsOf(graph: Graph): string[] {
  const nodes = liveNodes(graph);
  const backEdges = backEdgesIn(nodes);
  const faultOf = (node: Node): string | false =>
    (!sameType(node, rulesOf(node).type(node, node.inputs)) && 'has another type than its rule gives') ||
    (node.op === 'input' && !graph.inputs.includes(node) && 'is not among the inputs') ||
    (node.op === 'carried' && !backEdges.has(node) && 'has no next value') ||
    (node.op === 'scanOutput' &&
      pairsIn(node.inputs).some(([carried, next]) => carried.op !== 'carried' || backEdges.get(carried) !== next) &&
      'disagrees with another about what its loop carries');
  return [
    ...nodes.flatMap((node) => (faultOf(node) ? [`${node.op} '${node.label}' ${faultOf(node)}`] : [])),
    ...graph.outputs.flatMap(({ name, node }) => (node.regions.length > 0 ? [`'${name}' is inside a loop`] : [])),
  ];
}
