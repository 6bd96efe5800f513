/** Losses of classifiers, on `[batch, classes, …]`. */

import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { gather, take } from '../../graph/ops/gather.js';
import { reduce } from '../../graph/ops/reduce.js';
import { dropAxes, insertAxes, reshape } from '../../graph/ops/reshape.js';
import { logSoftmax } from '../../layers/softmax.js';
import { range } from '../../vocabulary/shapes.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

function likelihoodLoss(call: OnnxCall, logarithms: Node): Node {
  const targets = cast(call.input(1), 'int64');
  const isIgnored = call.attribute('ignore_index')
    ? compute('equal', targets, call.int('ignore_index'))
    : scalar('bool', 0);
  const classes = select(isIgnored, 0, targets);
  const shares = call.has(2) ? take(call.input(2), classes, 0, 'strict') : filled(logarithms.dtype, classes.shape, 1);
  const picked = dropAxes(gather(logarithms, insertAxes(classes, [1]), 1, 'strict'), [1]);
  const [losses, weights] = [compute('negate', compute('multiply', picked, shares)), shares].map((own) =>
    select(isIgnored, 0, own),
  );
  const total = (x: Node): Node => reshape(reduce('sum', x, range(0, x.shape.length)), []);
  return call.choice('reduction', 'mean', {
    none: losses,
    sum: total(losses),
    mean: compute('divide', total(losses), total(weights)),
  });
}

export const LOSSES: Lowerings<OnnxCall> = {
  NegativeLogLikelihoodLoss: (call) => likelihoodLoss(call, call.x),
  SoftmaxCrossEntropyLoss: (call) => {
    const logarithms = logSoftmax(call.x, [1]);
    return [likelihoodLoss(call, logarithms), logarithms];
  },
};
