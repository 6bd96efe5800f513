import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { gather, take } from '../../../graph/ops/gather.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { sortOrder } from '../../../graph/ops/sort.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { alongAxis, keeping } from '../../../layers/axes.js';
import { placeOfExtreme } from '../../../layers/places.js';
import { minus, plus, times, X, Y, Z } from '../../../vocabulary/formula.js';
import { floorDivide, type Size, subtract } from '../../../vocabulary/size.js';
import type { Operand } from '../common/operands.js';
import type { Args, Table } from './arguments.js';
import { nodeAs } from './types.js';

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

/** The entries below and above a fractional place, by the method of interpolation. */
const SIDES = {
  linear: ['floor', 'ceil'],
  midpoint: ['floor', 'ceil'],
  lower: ['floor', 'floor'],
  higher: ['ceil', 'ceil'],
  nearest: ['round', 'round'],
} as const;

function quantile(args: Args): Node {
  const [x, axis] = args.has('dim') ? [args.x, args.axis()] : [reshape(args.x, [-1]), 0];
  const shares = nodeAs(args.need('q'), x.dtype);
  const place = compute('multiply', reshape(shares, [-1]), scalar(x.dtype, subtract(x.shape[axis], 1)));
  const [rising] = ranked(x, axis, false, 0, x.shape[axis]);
  const [low, high] = args
    .choice('interpolation', SIDES, 'linear')
    .map((side) => take(rising, cast(compute(side, place), 'int64'), axis, 'strict'));
  const weight =
    args.text('interpolation', 'linear') === 'midpoint'
      ? scalar(x.dtype, 0.5)
      : alongAxis(compute('subtract', place, compute('floor', place)), x, axis);
  const between = map(plus(X, times(minus(Y, X), Z)), [low, high, weight]);
  const values = moveAxis(select(reduce('max', compute('isNan', x), [axis]), Number.NaN, between), axis, 0);
  const reduced = args.axes();
  const kept = args.x.shape.flatMap((extent, own) =>
    !reduced.includes(own) ? [extent] : args.flag('keepdim') ? [1] : [],
  );
  return reshape(values, [...shares.shape, ...kept]);
}

export const SORTING: Table = {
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
  quantile,
};
