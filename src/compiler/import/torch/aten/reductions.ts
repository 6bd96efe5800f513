/** Sums, extremes, moments and norms. */

import { assertThat } from '../../../graph/effects.js';
import type { Node } from '../../../graph/node.js';
import { zerosLike } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { reduce, sumTo } from '../../../graph/ops/reduce.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { transpose } from '../../../graph/ops/transpose.js';
import { mean, sumOfSquares } from '../../../layers/arithmetic.js';
import { keeping } from '../../../layers/axes.js';
import { singularDecomposition } from '../../../layers/decompositions.js';
import { moments } from '../../../layers/moments.js';
import { placeOfExtreme } from '../../../layers/places.js';
import { logSumExp } from '../../../layers/softmax.js';
import { call, not, where, X } from '../../../vocabulary/formula.js';
import { axisIn, permuted, product, repeated, withLeadingOnes, withLength } from '../../../vocabulary/shapes.js';
import { sameSizes } from '../../../vocabulary/size.js';
import { isFloat, type Reduction } from '../../../vocabulary/types.js';
import type { Operand } from '../common/operands.js';
import type { Args, Table } from './arguments.js';
import { combine, raise } from './arithmetic.js';
import { realType } from './types.js';

/** Integers are added up as int64. */
export function accumulated(args: Args): Node {
  return cast(args.x, args.dtype(isFloat(args.x.dtype) ? args.x.dtype : 'int64'));
}

const shaped = (args: Args, reduced: Node): Node => keeping(args.flag('keepdim'), reduced, args.axes());

function reducing(layer: (x: Node, axes: readonly number[]) => Node, operand = accumulated): (args: Args) => Node {
  return (args) => shaped(args, layer(operand(args), args.axes()));
}

const by = (reduction: Reduction, operand = accumulated): ((args: Args) => Node) =>
  reducing((x, axes) => reduce(reduction, x, axes), operand);
const itself = ({ x }: Args): Node => x;
const truths = ({ x }: Args): Node => cast(x, 'bool');
export const reals = (args: Args): Node => cast(args.x, args.dtype(realType(args.x.dtype)));
const withoutNan = (x: Node): Node => select(compute('isNan', x), 0, x);

function extreme(args: Args): Operand {
  const kind = args.name as 'min' | 'max';
  if (args.has('other')) return combine(kind, kind, [args.first, args.get('other')]);
  if (!args.has('dim')) return by(kind, itself)(args);
  return [shaped(args, reduce(kind, args.x, args.axes(), 'first')), placeOf(kind, args)];
}

function placeOf(kind: 'min' | 'max', args: Args): Node {
  if (args.has('dim') && args.rank > 0) return shaped(args, placeOfExtreme(kind, args.x, args.axis(), false));
  return shaped(args, reshape(placeOfExtreme(kind, reshape(args.x, [-1]), 0, false), repeated(1, args.rank)));
}

function spread(args: Args): Operand {
  const [{ x, name }, axes] = [args, args.axes()];
  const count = scalar(x.dtype, product(permuted(x.shape, axes)));
  const freedom = compute('relu', compute('subtract', count, args.number('correction unbiased', 1)));
  const { centre, variance, deviation } = moments(x, axes, freedom);
  const result = shaped(args, name.startsWith('std') ? deviation : variance);
  return name.endsWith('mean') ? [result, shaped(args, centre)] : result;
}

/** The axes stay. */
export function vectorNorm(x: Node, axes: readonly number[], order: number): Node {
  if (order === 2) return compute('rootOfSquares', sumOfSquares(x, axes));
  if (order === 0) return reduce('sum', cast(cast(x, 'bool'), x.dtype), axes);
  const sizes = compute('abs', x);
  if (Math.abs(order) === Infinity) return reduce(order > 0 ? 'max' : 'min', sizes, axes);
  const total = reduce('sum', raise(sizes, scalar(x.dtype, order)), axes);
  return order === 1
    ? total
    : map(order < 0 ? call('power', X, 1 / order) : where(not(X), 0, call('power', X, 1 / order)), [total]);
}

/** The two axes stay. */
function matrixNorm(x: Node, axes: readonly number[], order: number | string): Node {
  if (order === 'fro') return vectorNorm(x, axes, 2);
  const extreme = Number(order) > 0 ? 'max' : 'min';
  if (order === 'nuc' || order === 2 || order === -2) {
    assertThat(compute('equal', x, x), 'linalg.svd: the matrix holds NaN', true);
    const [, values] = singularDecomposition(
      transpose(x, [...new Set([...axes, ...x.shape.keys()])].slice(2).concat(axes)),
    );
    return reshape(
      reduce(order === 'nuc' ? 'sum' : extreme, values, [-1]),
      x.shape.map((own, axis) => (axes.includes(axis) ? 1 : own)),
    );
  }
  const [summed, compared] = Math.abs(Number(order)) === 1 ? axes : axes.toReversed();
  return reduce(extreme, vectorNorm(x, [summed], 1), [compared]);
}

function normOfMatrices(args: Args): Node {
  const axes = withLength(args.has('dim') ? args.numbers('dim') : [-2, -1], 2, 'axes').map((axis) =>
    axisIn(args.rank, axis),
  );
  const order = args.get('ord') ?? (args.name === 'nuclear_norm' ? 'nuc' : 'fro');
  const norms = matrixNorm(reals(args), axes, typeof order === 'string' ? order : args.number('ord'));
  // The largest of no sums is 0.
  return keeping(args.flag('keepdim'), axes.some((axis) => args.x.shape[axis] === 0) ? zerosLike(norms) : norms, axes);
}

function norm(args: Args): Node {
  return shaped(args, vectorNorm(reals(args), args.axes(), args.get('ord p') === 'fro' ? 2 : args.number('ord p', 2)));
}

export const REDUCTIONS: Table = {
  sum: by('sum'),
  prod: by('product'),
  nansum: by('sum', (args) => withoutNan(accumulated(args))),
  mean: reducing(mean, reals),
  nanmean: reducing((x, axes) => {
    const counts = reduce('sum', cast(compute('equal', x, x), x.dtype), axes);
    return compute('divide', reduce('sum', withoutNan(x), axes), counts);
  }, reals),
  sum_to_size(args) {
    const shape = args.sizes('size');
    return reshape(
      sumTo(sameSizes(shape, args.x.shape) ? args.x : accumulated(args), withLeadingOnes(shape, args.rank)),
      shape,
    );
  },
  count_nonzero: by('sum', (args) => cast(truths(args), 'int64')),
  'any all'(args) {
    const found = args.hasEmptyDim ? truths(args) : by(args.name === 'any' ? 'max' : 'min', truths)(args);
    return args.x.dtype === 'uint8' ? cast(found, 'uint8') : found;
  },
  amax: by('max', itself),
  amin: by('min', itself),
  aminmax: (args) => [by('min', itself)(args), by('max', itself)(args)],
  'max min': extreme,
  argmax: (args) => placeOf('max', args),
  argmin: (args) => placeOf('min', args),
  'logsumexp special_logsumexp': reducing(logSumExp, reals),
  'var std var_mean std_mean': spread,
  'norm linalg_vector_norm frobenius_norm': norm,
  'linalg_matrix_norm nuclear_norm': normOfMatrices,
  linalg_norm: (args) => (args.has('ord') && args.axes().length === 2 ? normOfMatrices : norm)(args),
};
