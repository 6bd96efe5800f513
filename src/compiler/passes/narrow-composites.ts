import type { Graph } from '../graph/node.js';
import { rewrite } from '../graph/rewrite.js';

/** A composite of which only a slice is read may compute less. This comes before derivatives, so that they gain too. */
export function narrowComposites(graph: Graph): Graph {
  return rewrite(graph, (node) => {
    const [x] = node.inputs;
    return (node.op === 'slice' && x.op === 'composite' && x.composite.sliced?.(node, x.inputs)) || node;
  });
}
