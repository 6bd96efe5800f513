/** Matrix products, and other sums of products. */

import { broadcastShape } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { compute, map } from '../../../graph/ops/elementwise.js';
import { matmul } from '../../../graph/ops/matmul.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { dropAxes, insertAxes, reshape, withRank } from '../../../graph/ops/reshape.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { keeping, repeat, tile } from '../../../layers/axes.js';
import { einsum } from '../../../layers/einsum.js';
import { crossProduct, diagonalOf } from '../../../layers/matrices.js';
import { sparseOrDenseProduct } from '../../../layers/sparse.js';
import { call, X } from '../../../vocabulary/formula.js';
import { axesIn, axisIn, withLength } from '../../../vocabulary/shapes.js';
import { type Args, knownValue, type Table, tensorOf } from './arguments.js';
import { combine, weighted } from './arithmetic.js';
import { accumulated, vectorNorm } from './reductions.js';
import { asReals, inCommonType } from './types.js';

const productOf = (x: Node, y: Node): Node => compute('multiply', x, y);

function summedOver(x: Node, axis: number): Node {
  return dropAxes(reduce('sum', x, [axis]), [axis]);
}

export function linear(x: Node, weight: Node, bias: Node | undefined): Node {
  const y = sparseOrDenseProduct(x, moveAxis(weight, 0, -1));
  return bias ? compute('add', y, bias) : y;
}

function outer(x: Node, y: Node): Node {
  return combine('multiply', 'and', [insertAxes(x, [-1]), y]);
}

/** `beta * self + alpha * product`, where a `beta` of 0 leaves out even a NaN. */
function added(multiplied: (x: Node, y: Node) => Node): Table[string] {
  return (args) => {
    const term = weighted(multiplied(tensorOf(args.at(1)), tensorOf(args.at(2))), args.get('alpha'));
    return knownValue(args.get('beta')) === 0 ? term : compute('add', term, weighted(args.x, args.get('beta')));
  };
}

function tensordot(x: Node, y: Node, ownAxes: readonly number[], otherAxes: readonly number[]): Node {
  const [left, right] = [x, y].map(({ shape }, side) =>
    shape.map((_, axis) => String.fromCharCode([65, 97][side] + axis)),
  );
  withLength(otherAxes, ownAxes.length, 'axes');
  for (const [at, axis] of ownAxes.entries())
    right[axisIn(right.length, otherAxes[at])] = left[axisIn(left.length, axis)];
  const kept = [...left, ...right].filter((label) => left.includes(label) !== right.includes(label));
  return einsum(`${left.join('')},${right.join('')}->${kept.join('')}`, [x, y]);
}

function trilinear(args: Args): Node {
  const labels = [...'abcdefghij'].slice(0, args.rank + args.list('expand1').length);
  const without = (key: string): string =>
    labels.filter((_, axis) => !axesIn(labels.length, args.numbers(key)).includes(axis)).join('');
  return einsum(
    `${['expand1', 'expand2', 'expand3'].map(without)}->${without('sumdim')}`,
    ['i1', 'i2', 'i3'].map(args.tensor, args),
  );
}

function kronecker(x: Node, y: Node): Node {
  const rank = Math.max(x.shape.length, y.shape.length);
  const [left, right] = [x, y].map((own) => withRank(own, rank));
  return productOf(
    right.shape.reduce<Node>((own, times, axis) => repeat(own, axis, times, false), left),
    tile(right, left.shape),
  );
}

function distances(x: Node, y: Node, order: number): Node {
  const gaps = compute('subtract', x, y);
  // Unlike the norm of order 0, this keeps a NaN.
  return order === 0
    ? summedOver(map(call('abs', call('sign', X)), [gaps]), -1)
    : dropAxes(vectorNorm(gaps, [-1], order), [-1]);
}

function cosineSimilarity(args: Args): Node {
  const pair = asReals([args.at(0), args.at(1)]);
  const shape = broadcastShape(pair);
  const axis = args.axis('dim', 1, shape.length);
  const [x, y] = pair.map((own) => {
    const whole = broadcast(own, shape);
    return compute('divide', whole, compute('atLeast', vectorNorm(whole, [axis], 2), args.number('eps', 1e-8)));
  });
  return summedOver(productOf(x, y), axis);
}

const onPair =
  (layer: (x: Node, y: Node, args: Args) => Node): Table[string] =>
  (args) =>
    layer(args.x, tensorOf(args.at(1)), args);

export const PRODUCTS: Table = {
  linear: (args) => linear(args.x, args.tensor('weight'), args.optional('bias')),
  'matmul linalg_matmul mm bmm mv dot vdot': onPair(sparseOrDenseProduct),
  'addmm addmv baddbmm': added(sparseOrDenseProduct),
  addbmm: added((x, y) => summedOver(matmul(x, y), 0)),
  addr: added(outer),
  'outer ger': onPair(outer),
  inner: onPair((x, y) => (x.shape.length * y.shape.length === 0 ? productOf(x, y) : tensordot(x, y, [-1], [-1]))),
  linalg_vecdot: onPair((x, y, args) => summedOver(productOf(x, y), args.number('dim', -1))),
  'linalg_multi_dot chain_matmul': (args) =>
    inCommonType(args.tensors('tensors matrices')).reduce((x, y) => matmul(x, y)),
  einsum: (args) => einsum(args.text('equation'), inCommonType(args.tensors('tensors'))),
  tensordot: onPair((x, y, args) => tensordot(x, y, args.numbers('dims_self'), args.numbers('dims_other'))),
  bilinear: onPair((x, y, args) => {
    const [result, bias] = [einsum('...i,oij,...j->...o', [x, args.tensor('weight'), y]), args.optional('bias')];
    return bias ? compute('add', result, bias) : result;
  }),
  _trilinear: trilinear,
  kron: onPair(kronecker),
  linalg_cross: onPair((x, y, args) => crossProduct(x, y, args.number('dim', -1))),
  cross: onPair((x, y, args) => crossProduct(x, y, args.number('dim', x.shape.indexOf(3)))),
  trace: (args) => summedOver(diagonalOf(accumulated(args), 0, 0, 1), 0),
  'cdist _cdist_forward _euclidean_dist': onPair((x, y, args) =>
    distances(insertAxes(x, [-2]), insertAxes(y, [-3]), args.number('p', 2)),
  ),
  pairwise_distance: onPair((x, y, args) => {
    const gaps = compute('add', compute('subtract', x, y), args.number('eps', 1e-6));
    return keeping(args.flag('keepdim'), vectorNorm(gaps, [-1], args.number('p', 2)), [-1]);
  }),
  dist: onPair((x, y, args) =>
    reshape(vectorNorm(reshape(compute('subtract', x, y), [-1]), [0], args.number('p', 2)), []),
  ),
  cosine_similarity: cosineSimilarity,
};
