/** Rewrites that leave less to compute. None changes the order in which constants are added or multiplied. */
import { type Graph, type Node, remake } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { isElementwise } from '../graph/ops/elementwise.js';
import { matmul, summedProduct } from '../graph/ops/matmul.js';
import { rewrite } from '../graph/rewrite.js';
import type { Operator } from '../vocabulary/scalar-operators.js';
import { sameSizes } from '../vocabulary/size.js';

/** An element-wise operation broadcasts by itself, and a product need not be repeated for equal rows. */
function beforeBroadcasts(node: Node): Node {
  const [x] = node.inputs;
  const isRepeated =
    node.op === 'matmul' && x.op === 'broadcast' && sameSizes(x.inputs[0].shape.slice(-1), x.shape.slice(-1));
  if (isRepeated) return broadcast(matmul(x.inputs[0], node.inputs[1]), node.shape);
  if (!isElementwise(node)) return node;
  return broadcast(
    remake(
      node,
      node.inputs.map((own) => (own.op === 'broadcast' ? own.inputs[0] : own)),
    ),
    node.shape,
  );
}

const NEUTRAL: Partial<Record<Operator, number>> = { add: 0, subtract: 0, multiply: 1, divide: 1, scale: 1 };

/** `x * 1`, `x / 1`, `x + 0` and `x - 0`, which exporters leave for an unused scale or bias. */
function withoutNeutral(node: Node): Node {
  if (node.op !== 'elementwise' || NEUTRAL[node.operator] === undefined) return node;
  const commutes = node.operator === 'add' || node.operator === 'multiply';
  const [x, y] = commutes && node.inputs[0].op === 'constant' ? node.inputs.toReversed() : node.inputs;
  const isNeutral = y.op === 'constant' && y.value.elements.every((value) => value === NEUTRAL[node.operator]);
  return isNeutral && sameSizes(x.shape, node.shape) ? x : node;
}

/** A sum of products, as for a recurrent weight's gradient, is one deeper product. */
function asOneProduct(node: Node): Node {
  if (node.op !== 'reduce' || node.reduction !== 'sum' || node.inputs[0].op !== 'matmul') return node;
  const [x, y] = node.inputs[0].inputs;
  return node.axes.every((axis) => axis < y.shape.length - 2) ? summedProduct(x, y, node.axes) : node;
}

export function dropRedundant(graph: Graph): Graph {
  return rewrite(graph, (node) => asOneProduct(withoutNeutral(beforeBroadcasts(node))));
}
