import { Evaluator } from '../graph/evaluate.js';
import type { Graph } from '../graph/node.js';
import { constant } from '../graph/ops/constant.js';
import { dependentsOf } from '../graph/regions.js';
import { liveNodes, rewrite } from '../graph/rewrite.js';

/** Replaces what depends on no input's values with a constant. Shape arithmetic becomes a constant of sizes. */
export function foldConstants(graph: Graph): Graph {
  const [evaluator, nodes] = [new Evaluator(), liveNodes(graph)];
  const varying = dependentsOf(
    nodes,
    nodes.filter(({ op }) => op === 'input' || op === 'weight' || op === 'random'),
  );
  // A product packs its weights from any view, so a layer and its adjoint can share one copy of them.
  const weights = new Set(nodes.flatMap(({ op, inputs }) => (op === 'matmul' || op === 'convolve' ? [inputs[1]] : [])));
  return rewrite(graph, (node, original) => {
    const stays = node.op === 'constant' || varying.has(original) || (node.op === 'transpose' && weights.has(original));
    const value = stays ? undefined : evaluator.valueOf(original);
    return value ? constant(value) : node;
  });
}
