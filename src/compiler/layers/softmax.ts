import type { Node } from '../graph/node.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { reduce } from '../graph/ops/reduce.js';

/** The result does not depend on this shift, so neither do its derivatives. */
function largestOf(x: Node, axes: readonly number[]): Node {
  return reduce('max', compute('detach', x), axes);
}

export function softmax(x: Node, axes: readonly number[]): Node {
  const powers = compute('exp', compute('subtract', x, largestOf(x, axes)));
  return compute('divide', powers, reduce('sum', powers, axes));
}

export function logSoftmax(x: Node, axes: readonly number[]): Node {
  const shifted = compute('subtract', x, largestOf(x, axes));
  return compute('subtract', shifted, compute('log', reduce('sum', compute('exp', shifted), axes)));
}

export function logSumExp(x: Node, axes: readonly number[]): Node {
  const largest = largestOf(x, axes);
  const shift = select(compute('isFinite', largest), largest, 0);
  const total = reduce('sum', compute('exp', compute('subtract', x, shift)), axes);
  return compute('add', compute('log', total), shift);
}
