/** Losses of classifiers, on `[batch, classes, …]`. */

import type { Node } from '../../graph/node.js';
import { likelihoodLoss, reducedLoss } from '../../layers/losses.js';
import { logSoftmax } from '../../layers/softmax.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

function classLoss(call: OnnxCall, logarithms: Node): Node {
  const ignored = call.attribute('ignore_index') && call.int('ignore_index');
  const terms = likelihoodLoss(logarithms, call.input(1), call.has(2) ? call.input(2) : undefined, ignored);
  return reducedLoss(call.choice('reduction', 'mean', { none: 'none', sum: 'sum', mean: 'mean' } as const), ...terms);
}

export const LOSSES: Lowerings<OnnxCall> = {
  NegativeLogLikelihoodLoss: (call) => classLoss(call, call.x),
  SoftmaxCrossEntropyLoss: (call) => {
    const logarithms = logSoftmax(call.x, [1]);
    return [classLoss(call, logarithms), logarithms];
  },
};
