/** Finds a product of a softmax of a product, which one step computes without storing the scores. */

import type { Graph, Node } from '../graph/node.js';
import { readersIn } from '../graph/rewrite.js';
import type { ProgramBuilder } from '../plan/builder.js';
import { MAX_ATTENTION_FEATURES, MAX_MAP_INPUTS, type View } from '../plan/steps.js';
import { transpose } from '../plan/view.js';
import { type Formula, X } from '../vocabulary/formula.js';
import type { Operator } from '../vocabulary/scalar-operators.js';
import { range } from '../vocabulary/shapes.js';
import { isFixed, sameSizes } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import type { Fused } from './fuse.js';

/** Queries lie along a vector's lanes, and fewer would leave most of them idle. */
const FEWEST_QUERIES = 12;

export interface Attention {
  /** The queries, the keys, the values, and then the formula's inputs from 1. */
  readonly operands: readonly Node[];
  /** Gives a score, from a query's product with a key. */
  readonly formula: Formula;
  /** A query whose scores are all minus infinity has shares of 0. */
  readonly sparesBlind: boolean;
  /** An einsum may compute the transposed scores, or the transposed result, from transposed factors. */
  readonly swapsScores: boolean;
  readonly swapsResult: boolean;
}

const swappedOrder = (rank: number): number[] => [...range(0, rank - 2), rank - 1, rank - 2];

/** By the second product. Derivatives read the softmax again, so their entries have none. */
export function fuseAttention(graph: Graph, chains: ReadonlyMap<Node, Fused>): Map<Node, Attention> {
  const readers = readersIn(graph);
  const isRead = (x: Node | undefined, times: number): x is Node => readers.get(x as Node)?.length === times;
  const operandsOf = (x: Node | undefined, operator: Operator, times = 1): readonly (Node | undefined)[] =>
    isRead(x, times) && x.op === 'elementwise' && x.operator === operator ? x.inputs : [];
  const reduced = (x: Node | undefined, reduction: string, axis: number): Node | undefined =>
    isRead(x, 1) && x.op === 'reduce' && x.reduction === reduction && `${x.axes}` === `${axis}`
      ? x.inputs[0]
      : undefined;
  const is = (x: Node | undefined, value: number): boolean =>
    x?.op === 'constant' && x.value.elements.every((own) => own === value);

  function underSoftmax(shares: Node | undefined, axis: number): Node | undefined {
    const [powers, total] = operandsOf(shares, 'divide');
    const [scores, largest] = operandsOf(operandsOf(powers, 'exp', 2)[0], 'subtract');
    const fits = reduced(total, 'sum', axis) === powers && reduced(largest, 'max', axis) === scores;
    return fits && isRead(scores, 2) ? scores : undefined;
  }

  /** As layers/attention.ts writes it. */
  function underSoftmaxOrZero(shares: Node, axis: number): Node | undefined {
    const [isBlind, zero, plain] = operandsOf(shares, 'select');
    const [same, other, scores] = operandsOf(underSoftmax(plain, axis), 'select', 2);
    const [largest, least] = operandsOf(isBlind, 'equal', 2);
    const fits = same === isBlind && is(zero, 0) && is(other, 0) && is(least, -Infinity);
    return fits && reduced(largest, 'max', axis) === scores && isRead(scores, 2) ? scores : undefined;
  }

  function attentionAt(node: Node, swapsResult: boolean): Attention | undefined {
    const rank = node.shape.length;
    const [factor, values] = swapsResult ? node.inputs.toReversed() : node.inputs;
    const isTurned = isRead(factor, 1) && factor.op === 'transpose' && `${factor.order}` === `${swappedOrder(rank)}`;
    const [shares, swapsScores] = [isTurned ? factor.inputs[0] : factor, isTurned !== swapsResult];
    const keyAxis = rank - (swapsScores ? 2 : 1);
    const plain = underSoftmax(shares, keyAxis);
    const scores = plain ?? underSoftmaxOrZero(shares, keyAxis);
    const { product = scores, sources = [], formula = X } = chains.get(scores as Node) ?? {};
    if (product?.op !== 'matmul' || !sameSizes(shares.shape.slice(0, -2), node.shape.slice(0, -2))) return undefined;
    const [queries, keys] = swapsScores ? product.inputs.toReversed() : product.inputs;
    const [count, width] = swapsResult ? node.shape.slice(-2).reverse() : node.shape.slice(-2);
    const operands = [queries, keys, values, ...sources];
    const fits =
      [queries.shape[keyAxis], width].every((size) => isFixed(size) && size > 0 && size <= MAX_ATTENTION_FEATURES) &&
      // A factor of rank 2 is a layer's weights, which a product packs ahead.
      [queries, keys, values].every(({ shape }) => shape.length > 2) &&
      !(isFixed(count) && count < FEWEST_QUERIES) &&
      product.regions.length === node.regions.length &&
      operands.length <= MAX_MAP_INPUTS;
    return fits ? { operands, formula, sparesBlind: !plain, swapsScores, swapsResult } : undefined;
  }

  const products = [...readers.keys()].filter(({ op, dtype }) => op === 'matmul' && isFloat(dtype));
  return new Map(
    products.flatMap((node) => {
      const attention = attentionAt(node, false) ?? attentionAt(node, true);
      return attention ? [[node, attention] as const] : [];
    }),
  );
}

/** `operands` are the views of the attention's own. */
export function lowerAttention(
  builder: ProgramBuilder,
  { dtype, shape }: Node,
  { formula, sparesBlind, swapsScores, swapsResult }: Attention,
  operands: readonly View[],
): View {
  const swapped = (view: View, swaps: boolean): View => (swaps ? transpose(view, swappedOrder(shape.length)) : view);
  const [queries, keys, values, ...others] = operands.map((view, at) =>
    swapped(view.storage.dtype === dtype ? view : builder.copy(view, dtype), at === 2 ? swapsResult : swapsScores),
  );
  const batch = shape.slice(0, -2);
  const [count, width] = swapsResult ? shape.slice(-2).reverse() : shape.slice(-2);
  const [features, keyCount] = keys.shape.slice(-2);
  const output = builder.allocate(dtype, [...batch, count, width]);
  builder.addStep({ kind: 'attention', formula, sparesBlind }, output, [
    builder.broadcastTo(queries, [...batch, count, features]),
    builder.broadcastTo(keys, [...batch, features, keyCount]),
    builder.broadcastTo(values, [...batch, keyCount, width]),
    ...others.map((view) => builder.broadcastTo(view, [...batch, count, keyCount])),
  ]);
  return swapped(output, swapsResult);
}
