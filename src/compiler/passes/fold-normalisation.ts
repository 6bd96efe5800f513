import { compute } from '../graph/arithmetic.js';
import { broadcast, reshape } from '../graph/movement.js';
import { scalar } from '../graph/nodes.js';
import type { Graph, Node } from '../graph/types.js';
import { absorbIntoProducts } from './absorb.js';
import { binaryWithConstant, isPerChannel, type ProductNode } from './patterns.js';

/** A factor beyond this, or below its inverse, could make a weight overflow or vanish. */
const LARGEST_FACTOR = 2 ** 40;

function isModerate(factor: number): boolean {
  return Math.abs(factor) <= LARGEST_FACTOR && Math.abs(factor) >= 1 / LARGEST_FACTOR;
}

function absorb(product: ProductNode, reader: Node, stored: Set<Node>): Node | undefined {
  const found = binaryWithConstant(reader);
  if (found?.operand !== product || !isPerChannel(found.constant)) return undefined;
  const [x, weights, bias] = product.inputs;
  const values = broadcast(reshape(found.constant, [-1]), product.shape.slice(-1));
  const combined = (own: Node): Node => compute(found.operator, own, values);
  if (found.operator === 'add' || found.operator === 'subtract') {
    return { ...product, inputs: [x, weights, combined(bias ?? scalar(product.dtype, 0))] };
  }
  if (!(weights.op === 'constant' || stored.has(weights)) || !found.values.every(isModerate)) return undefined;
  const scaled = combined(weights);
  stored.add(scaled);
  return { ...product, inputs: [x, scaled, ...(bias ? [combined(bias)] : [])] };
}

/**
 * Folds constant offsets and scales that follow a product, such as a bias and a batch normalisation, into its bias and
 * weights. Those that come before it stay: there, folding would cancel large terms, as in a pressure less its mean.
 */
export function foldNormalisation(graph: Graph): Graph {
  const scaledWeights = new Set<Node>();
  return absorbIntoProducts(graph, (product, reader) => absorb(product, reader, scaledWeights));
}
