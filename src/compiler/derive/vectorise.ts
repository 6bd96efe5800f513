import { Loop } from '../graph/loop.js';
import { labelled, type Node, remake, rulesOf } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { dependentsOf } from '../graph/regions.js';
import { ancestorsOf } from '../graph/rewrite.js';
import type { Some } from '../graph/rules.js';
import type { Size } from '../vocabulary/size.js';

function oneByOne(node: Node, stacks: Some, count: Size): Node {
  const loop = new Loop(count);
  return loop.stacked(
    remake(
      node,
      stacks.map((stack, at) => (stack ? loop.scanInput(stack) : node.inputs[at])),
    ),
  );
}

/** The `results` for `count` versions of some nodes at once. Versions and results are stacked along a new axis 0. */
export function vectorise(results: readonly Node[], given: ReadonlyMap<Node, Node>, count: Size): Node[] {
  const nodes = ancestorsOf(results);
  const [varying, stacks] = [dependentsOf(nodes, given.keys()), new Map(given)];
  for (const node of nodes.filter((own) => varying.has(own) && !given.has(own))) {
    const own = node.inputs.map((x) => stacks.get(x));
    stacks.set(
      node,
      labelled(node.label, () => rulesOf(node).batch(node, own, count) ?? oneByOne(node, own, count)),
    );
  }
  return results.map((result) => stacks.get(result) ?? broadcast(result, [count, ...result.shape]));
}
