import { assertThat } from '../../../graph/effects.js';
import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { gather } from '../../../graph/ops/gather.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { reshape, withRank } from '../../../graph/ops/reshape.js';
import { sortOrder } from '../../../graph/ops/sort.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { alongAxis, keeping } from '../../../layers/axes.js';
import { topK } from '../../../layers/indexing.js';
import { placeOfExtreme } from '../../../layers/places.js';
import { call, minus, X, Y } from '../../../vocabulary/formula.js';
import { subtract } from '../../../vocabulary/size.js';
import type { Operand } from '../common/operands.js';
import type { Args, Table } from './arguments.js';
import { LERP } from './arithmetic.js';
import { nodeAs } from './types.js';

function sorted(args: Args): Node[] {
  const axis = args.axis('dim', -1);
  return topK(args.x, args.x.shape[axis], axis, args.flag('descending'));
}

/** The last place of the sorted axis or, with `skipsNan`, the last that holds a number. The axis stays. */
function lastCounted(x: Node, axis: number, skipsNan: boolean): Node {
  const last = withRank(scalar('int64', subtract(x.shape[axis], 1)), x.shape.length);
  return skipsNan
    ? map(call('relu', minus(X, Y)), [last, reduce('sum', cast(compute('isNan', x), 'int64'), [axis])])
    : last;
}

function median(args: Args): Operand {
  const [x, axis] = args.has('dim') ? [args.x, args.axis()] : [reshape(args.x, [-1]), 0];
  const isNan = compute('isNan', x);
  const [order, skipsNan] = [sortOrder(x, axis, false), args.name === 'nanmedian'];
  const middle = gather(order, compute('divide', lastCounted(x, axis, skipsNan), 2), axis, 'lenient');
  const place = skipsNan
    ? middle
    : select(reduce('max', isNan, [axis]), placeOfExtreme('max', isNan, axis, false), middle);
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
  const [x, axis] = args.has('dim') && args.rank > 0 ? [args.x, args.axis()] : [reshape(args.x, [-1]), 0];
  const shares = nodeAs(args.need('q'), x.dtype);
  assertThat(
    map(call('equal', call('hardTanh', X, 0, 1), X), [shares]),
    'quantile() q values must be in the range [0, 1]',
  );
  const skipsNan = args.name === 'nanquantile';
  const place = compute('multiply', alongAxis(shares, x, axis), cast(lastCounted(x, axis, skipsNan), x.dtype));
  const [rising] = topK(x, x.shape[axis], axis, false);
  const [low, high] = args
    .choice('interpolation', SIDES, 'linear')
    .map((side) => gather(rising, cast(compute(side, place), 'int64'), axis, 'lenient'));
  const weight =
    args.text('interpolation', 'linear') === 'midpoint'
      ? scalar(x.dtype, 0.5)
      : compute('subtract', place, compute('floor', place));
  const between = map(LERP, [low, high, weight]);
  const values = moveAxis(
    skipsNan ? between : select(reduce('max', compute('isNan', x), [axis]), Number.NaN, between),
    axis,
    0,
  );
  const reduced = args.axes();
  const kept = args.x.shape.flatMap((extent, own) =>
    !reduced.includes(own) ? [extent] : args.flag('keepdim') ? [1] : [],
  );
  return reshape(values, [...shares.shape, ...kept]);
}

export const SORTING: Table = {
  sort: sorted,
  msort: ({ x }) => topK(x, x.shape[0], 0, false)[0],
  argsort: (args) => sorted(args)[1],
  topk: (args) => topK(args.x, args.size('k'), args.axis('dim', -1), args.flag('largest', true)),
  kthvalue(args) {
    const axis = args.axis('dim', -1);
    return topK(args.x, 1, axis, false, subtract(args.size('k'), 1)).map((x) =>
      keeping(args.flag('keepdim'), x, [axis]),
    );
  },
  'median nanmedian': median,
  'quantile nanquantile': quantile,
};
