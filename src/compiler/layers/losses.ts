/** The loss of a classifier, on `[batch, classes, …]`. */

import type { Node } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { gather, take } from '../graph/ops/gather.js';
import { reduce } from '../graph/ops/reduce.js';
import { dropAxes, insertAxes, reshape } from '../graph/ops/reshape.js';
import { product, range } from '../vocabulary/shapes.js';

/** Each target's loss, and its weight. Both are 0 where the target is `ignored`. */
export function likelihoodLoss(logarithms: Node, given: Node, weights?: Node, ignored?: number): [Node, Node] {
  const targets = cast(given, 'int64');
  const isIgnored = ignored === undefined ? scalar('bool', 0) : compute('equal', targets, ignored);
  const classes = select(isIgnored, 0, targets);
  const shares = weights ? take(weights, classes, 0, 'strict') : filled(logarithms.dtype, classes.shape, 1);
  const picked = dropAxes(gather(logarithms, insertAxes(classes, [1]), 1, 'strict'), [1]);
  return [select(isIgnored, 0, compute('negate', compute('multiply', picked, shares))), select(isIgnored, 0, shares)];
}

/** The mean divides by the sum of the weights. */
export function reducedLoss(reduction: 'none' | 'mean' | 'sum', losses: Node, weights?: Node): Node {
  const total = (x: Node): Node => reshape(reduce('sum', x, range(0, x.shape.length)), []);
  if (reduction !== 'mean') return reduction === 'sum' ? total(losses) : losses;
  return compute('divide', total(losses), weights ? total(weights) : scalar(losses.dtype, product(losses.shape)));
}
