import { rulesOf, sameType } from '../../src/compiler/graph/node.js';
import { backEdgesIn, pairsIn } from '../../src/compiler/graph/regions.js';
import { liveNodes } from '../../src/compiler/graph/rewrite.js';

/** What is wrong with a graph. A fault here is one of the compiler, never of a model. */
export function faultsOf(graph) {
  const nodes = liveNodes(graph);
  const backEdges = backEdgesIn(nodes);
  const faultOf = (node) =>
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
