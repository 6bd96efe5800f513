/** Variances and norms that neither cancel nor overflow. The reduced axes stay, with extent 1. */

import type { Node } from '../graph/node.js';
import { compute, map, select } from '../graph/ops/elementwise.js';
import { reduce } from '../graph/ops/reduce.js';
import { call, less, where, X } from '../vocabulary/formula.js';
import { mean, sumOfSquares } from './arithmetic.js';

/** Squares of numbers up to `large`, and of their differences, can be added up. `shrink` brings the rest in range. */
export function rangeOf({ dtype }: Node): { large: number; shrink: number } {
  return dtype === 'float32' ? { large: 2 ** 42, shrink: 2 ** -74 } : { large: 2 ** 400, shrink: 2 ** -560 };
}

/** `x` times a power of two that keeps its squares in range, and that power. It is 1 for all ordinary values. */
export function inRange(x: Node, axes: readonly number[]): [scaled: Node, scale: Node] {
  const { large, shrink } = rangeOf(x);
  const largest = reduce('max', map(call('abs', call('detach', X)), [x]), axes);
  const scale = map(where(less(large, X), shrink, where(less(X, 1e3 / large), 1 / shrink, 1)), [largest]);
  return [compute('multiply', x, scale), scale];
}

export type Moments = Record<'centre' | 'variance' | 'deviation', Node>;

/** The sum of squares is divided by `freedom`. A second mean takes away the rounding error of the first. */
export function moments(x: Node, axes: readonly number[], freedom: Node): Moments {
  const [scaled, scale] = inRange(x, axes);
  const rough = compute('detach', mean(scaled, axes));
  const shifted = compute('subtract', scaled, rough);
  const rest = mean(shifted, axes);
  const square = compute('divide', sumOfSquares(compute('subtract', shifted, rest), axes), freedom);
  const unscaled = (own: Node): Node => compute('divide', own, scale);
  return {
    centre: unscaled(select(compute('isFinite', rough), compute('add', rough, rest), rough)),
    variance: unscaled(unscaled(square)),
    deviation: unscaled(compute('rootOfSquares', square)),
  };
}
