/** Random numbers. They follow PyTorch's distributions, and not its sequence. */

import { broadcastShape } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { compute, map } from '../../../graph/ops/elementwise.js';
import { uniform } from '../../../graph/ops/random.js';
import { reshape, withRank } from '../../../graph/ops/reshape.js';
import { sortOrder } from '../../../graph/ops/sort.js';
import { SELU } from '../../../layers/formulas.js';
import { topK } from '../../../layers/indexing.js';
import { categorical, normal } from '../../../layers/random.js';
import { call, type Formula, minus, over, plus, times, where, X, Y, Z } from '../../../vocabulary/formula.js';
import type { Shape } from '../../../vocabulary/shapes.js';
import type { PlanDType } from '../../../vocabulary/types.js';
import type { Args, Table } from './arguments.js';
import { formOf } from './creation.js';
import { asReals, nodeAs, realType } from './types.js';

/** `formula` takes a draw and the two parameters. */
function drawn(
  formula: Formula,
  parameters: Readonly<Record<string, number>>,
  draw: (dtype: PlanDType, shape: Shape) => Node = uniform,
): Table[string] {
  return (args) => {
    const { dtype, shape } = formOf(args);
    const given = Object.entries(parameters).map(([key, fallback]) =>
      nodeAs(args.get(key) ?? fallback, realType(dtype)),
    );
    return cast(map(formula, [draw(realType(dtype), shape), ...given]), dtype);
  };
}

function gaussian(args: Args): Node {
  const [centre, spread] = asReals([args.get('mean') ?? 0, args.get('std') ?? 1]);
  const { dtype, shape } =
    args.has('self') || args.has('size')
      ? formOf(args)
      : { dtype: centre.dtype, shape: broadcastShape([centre, spread]) };
  return map(plus(Y, times(X, Z)), [normal(dtype, shape), cast(centre, dtype), cast(spread, dtype)]);
}

function bernoulli(args: Args): Node {
  const [chance] = asReals([args.get('p') ?? (['', 'default'].includes(args.overload) ? args.x : 0.5)]);
  return cast(compute('less', uniform(chance.dtype, args.x.shape), chance), args.x.dtype);
}

/** Without replacement, the winners of a race between exponential clocks, which is how PyTorch draws too. */
function multinomial(args: Args): Node {
  const [{ x }, count] = [args, args.size('num_samples')];
  if (args.flag('replacement'))
    return reshape(categorical(withRank(compute('log', x), 2), count), x.shape.with(-1, count));
  return topK(map(over(X, call('negate', call('log', Y))), [x, uniform(x.dtype, x.shape)]), count, -1, true)[1];
}

function keptBy(args: Args, shape: Shape): Node {
  return compute('greater', uniform(args.x.dtype, shape), args.number('p'));
}

function dropped(args: Args, kept: Node): Node {
  const share = 1 - args.number('p');
  return compute('multiply', args.x, compute('multiply', cast(kept, args.x.dtype), share === 0 ? 0 : 1 / share));
}

function dropout(args: Args): Node {
  const { x, name } = args;
  const rate = args.number('p');
  if (!args.flag('train') || rate === 0) return x;
  const kept = keptBy(args, name.startsWith('feature') ? x.shape.map((own, axis) => (axis < 2 ? own : 1)) : x.shape);
  if (!name.includes('alpha') || rate === 1) return dropped(args, kept);
  const floor = SELU.alpha * SELU.scale;
  const gain = 1 / Math.sqrt((floor * floor * rate + 1) * (1 - rate));
  return map(times(plus(where(Y, X, -floor), floor * rate), gain), [x, kept]);
}

export const RANDOM: Table = {
  'rand rand_like': drawn(X, {}),
  'randn randn_like': drawn(X, {}, normal),
  uniform: drawn(plus(Y, times(X, minus(Z, Y))), { from: 0, to: 1 }),
  'normal normal_functional': gaussian,
  log_normal: drawn(call('exp', plus(Y, times(X, Z))), { mean: 1, std: 2 }, normal),
  exponential: drawn(over(call('negate', call('log', X)), Y), { lambd: 1 }),
  cauchy: drawn(plus(Y, times(Z, call('tan', times(minus(X, 0.5), Math.PI)))), { median: 0, sigma: 1 }),
  geometric: drawn(call('ceil', over(call('log', X), call('log1p', call('negate', Y)))), { p: 0.5 }),
  'randint randint_like'(args) {
    const { dtype, shape } = formOf(args, 'int64');
    const bounds = [args.get('low') ?? 0, args.need('high')].map((bound) => nodeAs(bound, 'float64'));
    return cast(map(plus(Y, call('floor', times(X, minus(Z, Y)))), [uniform('float64', shape), ...bounds]), dtype);
  },
  randperm: (args) => cast(sortOrder(uniform('float64', [args.size('n')]), 0, false), args.dtype('int64')),
  bernoulli,
  multinomial,
  'dropout feature_dropout alpha_dropout feature_alpha_dropout': dropout,
  native_dropout(args) {
    if (!args.flag('train', true)) return [args.x, filled('bool', args.x.shape, 1)];
    const kept = keptBy(args, args.x.shape);
    return [dropped(args, kept), kept];
  },
};
