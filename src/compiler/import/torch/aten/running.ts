/** Running totals, differences and integrals along an axis. */

import { Loop } from '../../../graph/loop.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { concat } from '../../../graph/ops/concat.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { identityOf, reduce } from '../../../graph/ops/reduce.js';
import { dropAxes, withRank } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { alongAxis } from '../../../layers/axes.js';
import { cumulative, cumulativeLogSumExp } from '../../../layers/running.js';
import { LIMITS } from '../../../limits.js';
import { refuse } from '../../../refusal.js';
import { minus, over, plus, times, X, Y, Z } from '../../../vocabulary/formula.js';
import { axisIn, range } from '../../../vocabulary/shapes.js';
import { type Size, subtract } from '../../../vocabulary/size.js';
import { isNode, type Operand } from '../common/operands.js';
import type { Args, Table } from './arguments.js';
import { combine } from './arithmetic.js';
import { accumulated, reals } from './reductions.js';
import { asReals, inCommonType } from './types.js';

function running(reduction: 'sum' | 'product'): Table[string] {
  return (args) => (args.rank === 0 ? accumulated(args) : cumulative(reduction, accumulated(args), args.axis()));
}

function runningExtreme(args: Args): Node[] {
  if (args.rank === 0) return [args.x, scalar('int64', 0)];
  const [kind, axis] = [args.name === 'cummax' ? 'max' : 'min', axisIn(args.rank, args.number('dim'))] as const;
  const loop = new Loop(args.x.shape[axis]);
  const x = loop.scanInput(moveAxis(args.x, axis, 0));
  const starts = [scalar(x.dtype, identityOf(kind, x.dtype)), scalar('int64', 0)];
  const state = starts.map((start) => loop.carry(broadcast(start, x.shape)));
  const isNoWorse = compute(kind === 'max' ? 'greaterOrEqual' : 'lessOrEqual', x, state[0]);
  const wins = compute('or', isNoWorse, compute('isNan', x));
  const merged = [x, loop.index()].map((own, at) => select(wins, own, state[at]));
  for (const [at, own] of state.entries()) loop.next(own, merged[at]);
  return merged.map((own) => moveAxis(loop.stacked(own), 0, axis));
}

/** Each entry of the axis but the first, and each but the last. */
function neighbours(x: Node, axis: number): Node[] {
  return [1, 0].map((start) => (x.shape[axis] === 0 ? x : slice(x, axis, start, subtract(x.shape[axis], 1))));
}

function differences(args: Args): Node {
  const axis = args.axis('dim', -1);
  const parts = [args.optional('prepend'), args.x, args.optional('append')].filter((part) => part !== undefined);
  const count = args.number('n', 1);
  if (count === 0) return args.x;
  if (count > LIMITS.tensors) refuse(`${count} rounds`);
  return range(0, count).reduce(
    (x) => combine('subtract', 'notEqual', neighbours(x, axis)),
    concat(inCommonType(parts), axis),
  );
}

function betweenSlopes([later, earlier]: readonly Node[], [after, before]: readonly Node[]): Node {
  return map(plus(X, times(minus(Y, X), Z)), [earlier, later, map(over(X, plus(X, Y)), [before, after])]);
}

/** Central differences, and one-sided ones at the ends. They are of second order on uneven coordinates too. */
function slopeAlong(y: Node, axis: number, spacing: Operand, edgeOrder: number): Node {
  const length = y.shape[axis];
  const isUneven = isNode(spacing) && spacing.shape.length > 0;
  const [, gaps] = asReals([
    y,
    isUneven
      ? compute('subtract', ...neighbours(withRank(alongAxis(spacing, y, axis), y.shape.length), axis))
      : spacing,
  ]);
  const slopes = compute('divide', compute('subtract', ...neighbours(y, axis)), gaps);
  const part = (x: Node, start: Size, count: Size = 1): Node => slice(x, axis, start, count);
  const inside = isUneven
    ? betweenSlopes(neighbours(slopes, axis), neighbours(gaps, axis))
    : map(over(times(minus(Y, X), 0.5), Z), [...[0, 2].map((start) => part(y, start, subtract(length, 2))), gaps]);
  const ends = [1, -1].map((inwards) => {
    const fromEnd = (x: Node, steps = 0): Node => part(x, inwards > 0 ? steps : subtract(x.shape[axis], 1 + steps));
    if (edgeOrder === 1) return fromEnd(slopes);
    if (isUneven) return map(minus(plus(X, X), Y), [fromEnd(slopes), fromEnd(inside)]);
    const change = times(plus(times(minus(Y, X), 1.5), times(minus(Y, Z), 0.5)), inwards);
    return compute(
      'divide',
      map(
        change,
        [0, 1, 2].map((steps) => fromEnd(y, steps)),
      ),
      gaps,
    );
  });
  return concat([ends[0], inside, ends[1]], axis);
}

function gradient(args: Args): Node[] {
  const axes = args.has('dim') ? args.numbers('dim').map((axis) => axisIn(args.rank, axis)) : range(0, args.rank);
  const spacings = args.list('spacing');
  return axes.map((axis, at) =>
    slopeAlong(reals(args), axis, spacings[at] ?? spacings[0] ?? 1, args.number('edge_order', 1)),
  );
}

function trapezoids(args: Args): Node {
  const [y, axis, places] = [reals(args), args.axis('dim', -1), args.optional('x')];
  const aligned = places && (places.shape.length === 1 ? alongAxis(places, y, axis) : withRank(places, args.rank));
  const widths = aligned ? compute('subtract', ...neighbours(aligned, axis)) : (args.get('dx') ?? 1);
  const areas = map(times(times(plus(X, Y), Z), 0.5), asReals([...neighbours(y, axis), widths]));
  return args.name === 'cumulative_trapezoid'
    ? cumulative('sum', areas, axis)
    : dropAxes(reduce('sum', areas, [axis]), [axis]);
}

export const RUNNING: Table = {
  cumsum: running('sum'),
  cumprod: running('product'),
  'cummax cummin': runningExtreme,
  logcumsumexp: (args) =>
    args.rank === 0 ? args.x : cumulativeLogSumExp(args.x, axisIn(args.rank, args.number('dim'))),
  diff: differences,
  gradient,
  'trapezoid trapz cumulative_trapezoid': trapezoids,
};
