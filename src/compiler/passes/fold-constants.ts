import { Evaluator } from '../graph/evaluate.js';
import { constant } from '../graph/nodes.js';
import { rewrite } from '../graph/traverse.js';
import type { Graph } from '../graph/types.js';

/** Replaces what depends on no input's values with a constant. Shape arithmetic becomes a constant of sizes. */
export function foldConstants(graph: Graph): Graph {
  const evaluator = new Evaluator();
  return rewrite(graph, (node, original) => {
    const value = node.op === 'constant' ? undefined : evaluator.valueOf(original);
    return value ? constant(value) : node;
  });
}
