/**
 * Convolutions work with channels last, so importers wrap them in transposes where a model has channels first. This
 * moves transposes and reshapes towards the outputs, where they meet and cancel, and leaves each product next to its
 * bias and activation.
 */
import { map, reduce } from '../graph/arithmetic.js';
import { concat, gather, moveAxis, pad, reshape, slice, transpose } from '../graph/movement.js';
import { matmul } from '../graph/products.js';
import { inverse, isFixed, isRising, permuted, product, withLeadingOnes } from '../graph/shapes.js';
import { rewrite } from '../graph/traverse.js';
import type { Graph, Node, NodeOf, Shape } from '../graph/types.js';
import { sameSize, sameSizes } from '../plan/size.js';
import { isPerChannel } from './patterns.js';

function transposed(x: Node, order: readonly number[]): Node {
  return x.op === 'transpose' ? transpose(x.inputs[0], permuted(x.order, order)) : transpose(x, order);
}

/** Looks through the rearrangements that leave the elements in their order. */
function reshaped(x: Node, shape: Shape): Node {
  const keepsOrder =
    x.op === 'transpose' ? isRising(x.order.filter((_, axis) => x.shape[axis] !== 1)) : x.op === 'reshape';
  return keepsOrder ? reshaped(x.inputs[0], shape) : reshape(x, shape);
}

/** The node, working on `inputs`, whose axis `order[i]` is its own axis `i`. */
function inOtherLayout(node: Node, inputs: readonly Node[], order: readonly number[]): Node | undefined {
  const [x] = inputs;
  switch (node.op) {
    case 'map':
      return pastReshapes(map(node.formula, inputs, node.computeAs, node.dtype));
    case 'reduce':
      return reduce(node.reduction, x, permuted(order, node.axes));
    case 'concat':
      return concat(inputs, order[node.axis]);
    case 'slice':
      return slice(x, order[node.axis], node.start, node.shape[node.axis], node.step);
    case 'gather':
      return gather(x, node.inputs[1], order[node.axis], node.negativeFromEnd);
    case 'pad':
      return pad(x, permuted(node.before, inverse(order)), permuted(node.after, inverse(order)), node.fill);
    default:
      return undefined;
  }
}

function pastTransposes(node: Node): Node | undefined {
  const operands = node.op === 'gather' ? node.inputs.slice(0, 1) : node.inputs;
  const leader = operands.find(
    (x): x is NodeOf<'transpose'> => x.op === 'transpose' && (node.op !== 'map' || sameSizes(x.shape, node.shape)),
  );
  if (!leader) return undefined;
  const inputs = operands.map((x) => transposed(x, inverse(leader.order)));
  const moved = inOtherLayout(node, inputs, leader.order);
  return moved && transposed(moved, leader.order);
}

/** True for a constant, or a rearrangement of one that is yet to be folded. */
function isStored(x: Node): boolean {
  return x.op === 'constant' || ((x.op === 'reshape' || x.op === 'transpose') && isStored(x.inputs[0]));
}

function pastReshapes(node: Node): Node {
  const leader = node.inputs.find((x) => x.op === 'reshape' && !isStored(x) && sameSizes(x.shape, node.shape));
  if (node.op !== 'map' || !leader) return node;
  const { shape } = leader.inputs[0];
  const keepsChannels = shape.length > 0 && sameSize(shape.at(-1) ?? 1, node.shape.at(-1) ?? 1);
  const inputs = node.inputs.map((x) => {
    if (product(x.shape) === 1) return reshaped(x, withLeadingOnes([], shape.length));
    if (keepsChannels && isPerChannel(x)) return reshaped(x, withLeadingOnes(x.shape.slice(-1), shape.length));
    return x.op === 'reshape' && sameSizes(x.shape, node.shape) && sameSizes(x.inputs[0].shape, shape)
      ? x.inputs[0]
      : undefined;
  });
  if (!inputs.every((x) => x !== undefined)) return node;
  return reshaped(pastTransposesOrSelf(map(node.formula, inputs, node.computeAs, node.dtype)), node.shape);
}

function pastTransposesOrSelf(node: Node): Node {
  return pastTransposes(node) ?? node;
}

/** A dense layer after a flattening reorders its weights once, and not its operand in every call. */
function withReorderedWeights([x, weights]: readonly Node[]): Node | undefined {
  const source = x.inputs[0];
  if (x.op !== 'reshape' || x.shape.length !== 2 || source.op !== 'transpose' || source.order[0] !== 0)
    return undefined;
  const features = source.shape.slice(1);
  if (!features.every(isFixed) || product(features) !== x.shape[1]) return undefined;
  const order = [...inverse(source.order).slice(1), source.order.length].map((axis) => axis - 1);
  const reordered = transpose(reshape(weights, [...features, weights.shape[1]]), order);
  return matmul(reshaped(source.inputs[0], x.shape), reshape(reordered, weights.shape));
}

function arrangeProduct(node: NodeOf<'matmul'>): Node {
  const [x, weights] = node.inputs;
  if (node.inputs.length > 2 || node.activation) return node;
  if (isStored(weights)) return (weights.shape.length === 2 && withReorderedWeights(node.inputs)) || node;
  if (!isStored(x)) return node;
  // The fast kernel wants its constant on the right.
  return moveAxis(matmul(moveAxis(weights, -1, -2), moveAxis(x, -1, -2)), -1, -2);
}

export function chooseLayouts(graph: Graph): Graph {
  return rewrite(graph, (node) => {
    if (node.op === 'transpose') return transposed(node.inputs[0], node.order);
    if (node.op === 'reshape') return reshaped(node.inputs[0], node.shape);
    if (node.op === 'matmul') return arrangeProduct(node);
    return pastTransposes(node) ?? pastReshapes(node);
  });
}
