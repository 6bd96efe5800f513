/**
 * Convolutions work with channels last, so importers wrap them in transposes where a model has channels first. This
 * moves transposes and reshapes towards the outputs, where they meet and cancel, and leaves each product next to its
 * bias and activation.
 */

import { type Graph, type Node, type NodeOf, remake, rulesOf } from '../graph/node.js';
import { isElementwise } from '../graph/ops/elementwise.js';
import { matmul } from '../graph/ops/matmul.js';
import { reduce } from '../graph/ops/reduce.js';
import { reshape } from '../graph/ops/reshape.js';
import { moveAxis, transpose } from '../graph/ops/transpose.js';
import { rewrite } from '../graph/rewrite.js';
import { inverse, isRising, permuted, product, type Shape, withLeadingOnes } from '../vocabulary/shapes.js';
import { isFixed, sameSize, sameSizes } from '../vocabulary/size.js';
import { refine, reshapeTransposed } from './refine-axes.js';

/** True if the node has one value for each entry of the last axis, or one for all. */
function isPerChannel(node: Node): boolean {
  return node.shape.slice(0, -1).every((extent) => extent === 1);
}

/** Looks through the rearrangements that leave the elements in their order. */
function reshaped(x: Node, shape: Shape): Node {
  const keepsOrder =
    x.op === 'transpose' ? isRising(x.order.filter((_, axis) => x.shape[axis] !== 1)) : x.op === 'reshape';
  if (keepsOrder) return reshaped(x.inputs[0], shape);
  return x.op === 'transpose' && !isStored(x) && !sameSizes(x.shape, shape)
    ? reshapeTransposed(x, shape, reshaped)
    : reshape(x, shape);
}

/** Works on the axes of a transposition before they are merged, which would copy it. Group normalisation has this form. */
function pastMerges(node: Node): Node | undefined {
  const isWhole = (x: Node): boolean => node.op === 'reduce' || (isElementwise(node) && sameSizes(x.shape, node.shape));
  const leader = node.inputs.find(
    (x) => x.op === 'reshape' && x.inputs[0].op === 'transpose' && !isStored(x) && isWhole(x),
  );
  const refinement = leader && refine(leader.inputs[0].shape, leader.shape);
  if (!refinement || !sameSizes(refinement.fine, leader.inputs[0].shape)) return undefined;
  const { fine, to } = refinement;
  const inputs = node.inputs.map((x) =>
    reshaped(
      x,
      to.flatMap((group, axis) => group.map((own) => (x.shape[axis] === 1 ? 1 : fine[own]))),
    ),
  );
  const moved =
    node.op === 'reduce'
      ? reduce(node.reduction, inputs[0], permuted(to, node.axes).flat(), node.ties)
      : remake(node, inputs);
  return reshaped(pastTransposes(moved) ?? moved, node.shape);
}

function pastTransposes(node: Node): Node | undefined {
  const { permute } = rulesOf(node);
  const leader = node.inputs.find(
    (x): x is NodeOf<'transpose'> => x.op === 'transpose' && (!isElementwise(node) || sameSizes(x.shape, node.shape)),
  );
  if (!leader || !permute) return undefined;
  const inputs = node.inputs.map((x) => transpose(x, inverse(leader.order)));
  return transpose(pastReshapes(permute(node, inputs, leader.order)), leader.order);
}

/** True for a constant, or a rearrangement of one that is yet to be folded. */
function isStored(x: Node): boolean {
  return (
    x.op === 'constant' || x.op === 'weight' || ((x.op === 'reshape' || x.op === 'transpose') && isStored(x.inputs[0]))
  );
}

function pastReshapes(node: Node): Node {
  const leader = node.inputs.find((x) => x.op === 'reshape' && !isStored(x) && sameSizes(x.shape, node.shape));
  if (!isElementwise(node) || !leader) return node;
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
  const moved = remake(node, inputs);
  return reshaped(pastTransposes(moved) ?? moved, node.shape);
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

function isTrained(stored: Node): boolean {
  return stored.op === 'weight' || stored.inputs.some(isTrained);
}

function arrangeProduct(node: NodeOf<'matmul'>): Node {
  const [x, weights] = node.inputs;
  if (isStored(weights))
    return (weights.shape.length === 2 && !isTrained(weights) && withReorderedWeights(node.inputs)) || node;
  if (!isStored(x)) return node;
  // The fast kernel wants its constant on the right.
  return moveAxis(matmul(moveAxis(weights, -1, -2), moveAxis(x, -1, -2)), -1, -2);
}

export function chooseLayouts(graph: Graph): Graph {
  return rewrite(graph, (node) => {
    if (node.op === 'transpose') return transpose(node.inputs[0], node.order);
    if (node.op === 'reshape') return reshaped(node.inputs[0], node.shape);
    if (node.op === 'matmul') return arrangeProduct(node);
    return pastTransposes(node) ?? pastMerges(node) ?? pastReshapes(node);
  });
}
