/** Keras 3 writes TimeDistributed out once for each level, and stacks the results. This makes one layer of them again. */

import { Loop } from '../../graph/loop.js';
import type { Node, NodeOf } from '../../graph/node.js';
import { insertAxes } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { paired, rewriteNodes } from '../../graph/rewrite.js';
import { postOrder } from '../../vocabulary/order.js';

/** Fewer copies than this are left as they are. */
const FEWEST = 3;

function isEntry(node: Node, place: number): node is NodeOf<'slice'> {
  return node.op === 'slice' && node.start === place && node.count === 1;
}

/**
 * The slices at place 0 that `first` depends on, if `other` is the same calculation on those at `place`, and the nodes
 * that the two do not share.
 */
function compared(first: Node, other: Node, place: number): { entries: Set<Node>; own: Set<Node> } | undefined {
  const entries = new Set<Node>();
  const pairs = paired(first, other, (a, b) => {
    if (a !== b && isEntry(a, 0) && isEntry(b, place) && a.inputs[0] === b.inputs[0] && a.axis === b.axis)
      entries.add(a);
    return a === b || entries.has(a) || undefined;
  });
  return pairs && { entries, own: new Set([...pairs].flatMap(([a, b]) => (a === b ? [] : [a]))) };
}

/** The parts stacked along axis 0, if each is the same calculation on its own entry of some tensors. */
export function rolledUp([first, ...others]: readonly Node[]): Node | undefined {
  const found = others.length + 1 >= FEWEST ? compared(first, others[0], 1) : undefined;
  if (!found?.entries.size) return undefined;
  const { entries, own } = found;
  const isSame = (a: Set<Node>, b: Set<Node>): boolean => a.size === b.size && [...a].every((node) => b.has(node));
  for (const [at, other] of others.entries()) {
    const again = compared(first, other, at + 1);
    if (!again || !isSame(again.entries, entries) || !isSame(again.own, own)) return undefined;
  }
  const loop = new Loop(others.length + 1);
  const nodes = postOrder([first], (node) => (entries.has(node) ? [] : node.inputs.filter((x) => own.has(x))));
  const current = rewriteNodes(nodes, (node, original) => {
    if (original.op !== 'slice' || !entries.has(original)) return node;
    const {
      axis,
      inputs: [x],
    } = original;
    return insertAxes(loop.scanInput(moveAxis(slice(x, axis, 0, loop.tripCount), axis, 0)), [axis]);
  });
  return loop.stacked(current(first));
}
