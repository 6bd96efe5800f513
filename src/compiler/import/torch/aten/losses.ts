/** Loss functions. */

import type { Node } from '../../../graph/node.js';
import { map } from '../../../graph/ops/elementwise.js';
import { reshape, withRank } from '../../../graph/ops/reshape.js';
import { BINARY } from '../../../layers/formulas.js';
import { likelihoodLoss, reducedLoss } from '../../../layers/losses.js';
import { logSoftmax } from '../../../layers/softmax.js';
import { refuse } from '../../../refusal.js';
import { call, type Formula, less, minus, over, plus, times, where, X, Y } from '../../../vocabulary/formula.js';
import { isFloat } from '../../../vocabulary/types.js';
import type { Args, Table } from './arguments.js';
import { weighted } from './arithmetic.js';
import { asReals } from './types.js';

const reductionOf = (args: Args) => args.choice('reduction', { 0: 'none', 1: 'mean', 2: 'sum' } as const, '1');

/** The formula takes the input and the target. */
function loss(formulaFor: (args: Args) => Formula): Table[string] {
  return (args) => {
    if (args.has('pos_weight')) refuse('pos_weight');
    const errors = map(formulaFor(args), asReals([args.at(0), args.at(1)]));
    return reducedLoss(reductionOf(args), weighted(errors, args.get('weight')));
  };
}

function classLoss(args: Args): Node {
  if (isFloat(args.tensor('target').dtype) || args.number('label_smoothing', 0) > 0)
    refuse('targets that are not one class');
  const [x, targets] = [args.x, args.tensor('target')].map((own) =>
    args.rank === 1 ? withRank(own, own === args.x ? 2 : 1) : own,
  );
  const logarithms = args.name === 'cross_entropy_loss' ? logSoftmax(x, [1]) : x;
  const [losses, weights] = likelihoodLoss(
    logarithms,
    targets,
    args.optional('weight'),
    args.number('ignore_index', -100),
  );
  return reducedLoss(reductionOf(args), args.rank === 1 ? reshape(losses, []) : losses, weights);
}

const error = call('abs', minus(X, Y));
const huber = (width: number): Formula =>
  where(less(error, width), times(call('square', error), 0.5), times(minus(error, width / 2), width));

export const LOSSES: Table = {
  mse_loss: loss(() => BINARY.squaredDifference),
  l1_loss: loss(() => error),
  huber_loss: loss((args) => huber(args.number('delta', 1))),
  smooth_l1_loss: loss((args) =>
    args.number('beta', 1) === 0 ? error : over(huber(args.number('beta', 1)), args.number('beta', 1)),
  ),
  binary_cross_entropy_with_logits: loss(() => plus(times(minus(1, Y), X), call('softplus', call('negate', X)))),
  'nll_loss nll_loss_nd cross_entropy_loss': classLoss,
};
