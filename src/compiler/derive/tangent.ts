import { labelled, type Node, rulesOf } from '../graph/node.js';
import { sumOf } from '../graph/ops/elementwise.js';
import { dependentsOf } from '../graph/regions.js';
import { ancestorsOf } from '../graph/rewrite.js';
import { isFloat } from '../vocabulary/types.js';

/**
 * The tangents of `results`, given those of some nodes that they depend on. An absent one is zero. The result is linear
 * in the given tangents, and shares every other node with the graph that it came from.
 */
export function tangentsOf(results: readonly Node[], given: ReadonlyMap<Node, Node>): (Node | undefined)[] {
  const nodes = ancestorsOf(results);
  const active = dependentsOf(nodes, given.keys(), (node) => isFloat(node.dtype));
  const tangents = new Map<Node, Node | undefined>();
  for (const node of nodes) {
    const own = node.inputs.map((x) => tangents.get(x));
    // What a loop carries may get its tangent only in a later iteration.
    const isMoved = active.has(node) && (own.some(Boolean) || node.op === 'carried');
    const tangent = (): Node | undefined =>
      sumOf([given.get(node), isMoved ? rulesOf(node).tangent(node, own) : undefined]);
    tangents.set(node, labelled(node.label, tangent));
  }
  return results.map((result) => tangents.get(result));
}
