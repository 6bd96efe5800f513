import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { gather, take } from '../../../graph/ops/gather.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { alongAxis, keeping } from '../../../layers/axes.js';
import { topK } from '../../../layers/indexing.js';
import { placeOfExtreme } from '../../../layers/places.js';
import { minus, plus, times, X, Y, Z } from '../../../vocabulary/formula.js';
import { floorDivide, subtract } from '../../../vocabulary/size.js';
import type { Operand } from '../common/operands.js';
import type { Args, Table } from './arguments.js';
import { nodeAs } from './types.js';

function sorted(args: Args): Node[] {
  const axis = args.axis('dim', -1);
  return topK(args.x, args.x.shape[axis], axis, args.flag('descending'));
}

function median(args: Args): Operand {
  const [x, axis] = args.has('dim') ? [args.x, args.axis()] : [reshape(args.x, [-1]), 0];
  const [, middle] = topK(x, 1, axis, false, floorDivide(subtract(x.shape[axis], 1), 2));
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
  const [rising] = topK(x, x.shape[axis], axis, false);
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
  topk: (args) => topK(args.x, args.size('k'), args.axis('dim', -1), args.flag('largest', true)),
  kthvalue(args) {
    const axis = args.axis('dim', -1);
    return topK(args.x, 1, axis, false, subtract(args.size('k'), 1)).map((x) =>
      keeping(args.flag('keepdim'), x, [axis]),
    );
  },
  median,
  quantile,
};
