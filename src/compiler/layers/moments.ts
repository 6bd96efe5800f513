/** Variances and norms that neither cancel nor overflow. The reduced axes stay, with extent 1. */

import type { Node } from '../graph/node.js';
import { compute, map, select } from '../graph/ops/elementwise.js';
import { reduce } from '../graph/ops/reduce.js';
import { call, less, where, X } from '../vocabulary/formula.js';
import { mean, sumOfSquares } from './arithmetic.js';

/** `x` times the power of two that brings its largest element near 1, and that power. */
export function inRange(x: Node, axes: readonly number[]): [scaled: Node, scale: Node] {
  const most = x.dtype === 'float32' ? 100 : 900;
  const exponent = call('hardTanh', call('floor', call('log2', X)), -most, most);
  const largest = reduce('max', map(call('abs', call('detach', X)), [x]), axes);
  const scale = map(where(less(0, X), call('power', 0.5, exponent), 1), [largest]);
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
