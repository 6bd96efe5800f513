/** Reductions, running sums and orderings. */

import { Loop } from '../../../graph/loop.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { concat } from '../../../graph/ops/concat.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { gather } from '../../../graph/ops/gather.js';
import { identityOf, reduce, sumTo } from '../../../graph/ops/reduce.js';
import { dropAxes, reshape, withRank } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { sortOrder } from '../../../graph/ops/sort.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { cumulative, mean, sumOfSquares } from '../../../layers/arithmetic.js';
import { alongAxis, keeping, stack } from '../../../layers/axes.js';
import { placeOfExtreme } from '../../../layers/places.js';
import { logSumExp } from '../../../layers/softmax.js';
import { LIMITS } from '../../../limits.js';
import { refuse } from '../../../refusal.js';
import { call, not, plus, times, where, X, Y, Z } from '../../../vocabulary/formula.js';
import { axisIn, permuted, product, range, repeated, withLeadingOnes, withLength } from '../../../vocabulary/shapes.js';
import { floorDivide, type Size, subtract } from '../../../vocabulary/size.js';
import { isFloat, type Reduction } from '../../../vocabulary/types.js';
import type { Operand } from '../common/operands.js';
import type { Args, Table } from './arguments.js';
import { combine, raise } from './arithmetic.js';
import { asReals, inCommonType, realType } from './types.js';

/** Integers are added up as int64. */
function accumulated(args: Args): Node {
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
const reals = (args: Args): Node => cast(args.x, args.dtype(realType(args.x.dtype)));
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
  const centre = mean(x, axes);
  const count = scalar(x.dtype, product(permuted(x.shape, axes)));
  const freedom = compute('relu', compute('subtract', count, args.number('correction unbiased', 1)));
  const variance = compute('divide', sumOfSquares(compute('subtract', x, centre), axes), freedom);
  const result = shaped(args, name.startsWith('std') ? compute('rootOfSquares', variance) : variance);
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

function matrixNorm(args: Args, plane: readonly number[]): Node {
  const [x, order] = [reals(args), args.get('ord p') ?? 'fro'];
  const axes = withLength(plane, 2, 'axes').map((axis) => axisIn(args.rank, axis));
  if (order === 'fro') return keeping(args.flag('keepdim'), vectorNorm(x, axes, 2), axes);
  const p = typeof order === 'string' ? 2 : args.number('ord');
  if (Math.abs(p) !== 1 && Math.abs(p) !== Infinity) refuse('a norm that needs singular values');
  const [summed, compared] = Math.abs(p) === 1 ? axes : axes.toReversed();
  return keeping(args.flag('keepdim'), reduce(p > 0 ? 'max' : 'min', vectorNorm(x, [summed], 1), [compared]), axes);
}

function norm(args: Args): Node {
  return shaped(args, vectorNorm(reals(args), args.axes(), args.get('ord p') === 'fro' ? 2 : args.number('ord p', 2)));
}

function running(reduction: 'sum' | 'product'): Table[string] {
  return (args) =>
    args.rank === 0 ? accumulated(args) : cumulative(reduction, accumulated(args), args.axis(), false, false);
}

/** Each entry along the axis, merged with all that came before it. `merge` gets the state, and then the entries. */
function scanned(args: Args, starts: readonly Node[], merge: (state: Node[], x: Node, place: Node) => Node[]): Node[] {
  const axis = axisIn(args.rank, args.number('dim'));
  const loop = new Loop(args.x.shape[axis]);
  const entry = loop.each(moveAxis(args.x, axis, 0));
  const state = starts.map((start) => loop.carry(broadcast(start, entry.shape)));
  const merged = merge(state, entry, loop.index());
  for (const [at, own] of state.entries()) loop.next(own, merged[at]);
  return merged.map((own) => moveAxis(loop.stacked(own), 0, axis));
}

function runningExtreme(args: Args): Node[] {
  const kind = args.name === 'cummax' ? 'max' : 'min';
  const starts = [scalar(args.x.dtype, identityOf(kind, args.x.dtype)), scalar('int64', 0)];
  return scanned(args, starts, ([best, where], x, place) => {
    const wins = compute(
      'or',
      compute(kind === 'max' ? 'greaterOrEqual' : 'lessOrEqual', x, best),
      compute('isNan', x),
    );
    return [select(wins, x, best), select(wins, place, where)];
  });
}

/** The values and places of `count` entries of the sorted axis. */
function ranked(x: Node, axis: number, isFalling: boolean, start: Size, count: Size): Node[] {
  const places = slice(sortOrder(x, axis, isFalling), axis, start, count);
  return [gather(x, places, axis, 'lenient'), places];
}

function sorted(args: Args): Node[] {
  const axis = args.axis('dim', -1);
  return ranked(args.x, axis, args.flag('descending'), 0, args.x.shape[axis]);
}

function median(args: Args): Operand {
  const [x, axis] = args.has('dim') ? [args.x, args.axis()] : [reshape(args.x, [-1]), 0];
  const [, middle] = ranked(x, axis, false, floorDivide(subtract(x.shape[axis], 1), 2), 1);
  const isNan = compute('isNan', x);
  const place = select(reduce('max', isNan, [axis]), placeOfExtreme('max', isNan, axis, false), middle);
  const results = [gather(x, place, axis, 'lenient'), place].map((own) => keeping(args.flag('keepdim'), own, [axis]));
  return args.has('dim') ? results : results[0];
}

/** Each entry of the axis but the first, and each but the last. */
function neighbours(x: Node, axis: number): Node[] {
  return [1, 0].map((start) => slice(x, axis, start, subtract(x.shape[axis], 1)));
}

function differences(args: Args): Node {
  const axis = args.axis('dim', -1);
  const parts = [args.optional('prepend'), args.x, args.optional('append')].filter((part) => part !== undefined);
  const count = args.number('n', 1);
  if (count > LIMITS.tensors) refuse(`${count} rounds`);
  return range(0, count).reduce(
    (x) => combine('subtract', 'notEqual', neighbours(x, axis)),
    concat(inCommonType(parts), axis),
  );
}

function trapezoids(args: Args): Node {
  const [y, axis, places] = [reals(args), args.axis('dim', -1), args.optional('x')];
  const aligned = places && (places.shape.length === 1 ? alongAxis(places, y, axis) : withRank(places, args.rank));
  const widths = aligned ? compute('subtract', ...neighbours(aligned, axis)) : (args.get('dx') ?? 1);
  const areas = map(times(times(plus(X, Y), Z), 0.5), asReals([...neighbours(y, axis), widths]));
  return args.name === 'cumulative_trapezoid'
    ? cumulative('sum', areas, axis, false, false)
    : dropAxes(reduce('sum', areas, [axis]), [axis]);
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
    return reshape(sumTo(args.x, withLeadingOnes(shape, args.rank)), shape);
  },
  count_nonzero: by('sum', (args) => cast(truths(args), 'int64')),
  any: by('max', truths),
  all: by('min', truths),
  amax: by('max', itself),
  amin: by('min', itself),
  aminmax: (args) => [by('min', itself)(args), by('max', itself)(args)],
  'max min': extreme,
  argmax: (args) => placeOf('max', args),
  argmin: (args) => placeOf('min', args),
  'logsumexp special_logsumexp': reducing(logSumExp, reals),
  'var std var_mean std_mean': spread,
  'norm linalg_vector_norm frobenius_norm': norm,
  linalg_matrix_norm: (args) => matrixNorm(args, args.has('dim') ? args.numbers('dim') : [-2, -1]),
  linalg_norm: (args) =>
    args.has('ord') && args.axes().length === 2
      ? matrixNorm(args, args.has('dim') ? args.numbers('dim') : [0, 1])
      : norm(args),
  cumsum: running('sum'),
  cumprod: running('product'),
  'cummax cummin': runningExtreme,
  logcumsumexp: (args) =>
    scanned(args, [scalar(args.x.dtype, -Infinity)], ([total], x) => [
      dropAxes(logSumExp(stack([total, x], 0), [0]), [0]),
    ])[0],
  diff: differences,
  'trapezoid trapz cumulative_trapezoid': trapezoids,
  sort: sorted,
  argsort: (args) => sorted(args)[1],
  topk: (args) => ranked(args.x, args.axis('dim', -1), args.flag('largest', true), 0, args.size('k')),
  kthvalue(args) {
    const axis = args.axis('dim', -1);
    return ranked(args.x, axis, false, subtract(args.size('k'), 1), 1).map((x) =>
      keeping(args.flag('keepdim'), x, [axis]),
    );
  },
  median,
};
