import { map } from '../graph/arithmetic.js';
import { broadcast } from '../graph/movement.js';
import { rewrite } from '../graph/traverse.js';
import type { Graph, Node, NodeOf } from '../graph/types.js';
import { sameSizes } from '../plan/size.js';
import { binaryWithConstant } from './patterns.js';

/** A map broadcasts by itself. */
function withoutBroadcasts(node: NodeOf<'map'>): Node {
  const isSpare = (x: Node): boolean => x.op === 'broadcast' && x.assumptions.length === 0;
  if (!node.inputs.some(isSpare)) return node;
  const inputs = node.inputs.map((x) => (isSpare(x) ? x.inputs[0] : x));
  return broadcast(map(node.formula, inputs, node.computeAs, node.dtype), node.shape);
}

/** `x * 1`, `x / 1`, `x + 0` and `x - 0`, which exporters leave for an unused scale or bias. */
function withoutNeutral(node: Node): Node {
  const found = binaryWithConstant(node);
  if (!found || !sameSizes(found.operand.shape, node.shape)) return node;
  const neutral = found.operator === 'multiply' || found.operator === 'divide' ? 1 : 0;
  return found.values.every((value) => value === neutral) ? found.operand : node;
}

/** Drops the nodes that no output needs, as every rewrite does, and those that change nothing. */
export function dropDeadNodes(graph: Graph): Graph {
  return rewrite(graph, (node) => (node.op === 'map' ? withoutNeutral(withoutBroadcasts(node)) : node));
}
