/** Distributions, from the engine's uniform numbers. */

import type { Node } from '../graph/node.js';
import { map } from '../graph/ops/elementwise.js';
import { uniform } from '../graph/ops/random.js';
import { dropAxes, insertAxes } from '../graph/ops/reshape.js';
import { call, minus, times, X, Y } from '../vocabulary/formula.js';
import { type Shape, withLength } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import type { PlanDType } from '../vocabulary/types.js';
import { placeOfExtreme } from './places.js';

/** Standard normal numbers, by Box and Muller's method. */
export function normal(dtype: PlanDType, shape: Shape): Node {
  const radius = call('sqrt', times(call('log', X), -2));
  return map(times(radius, call('cos', times(Y, 2 * Math.PI))), [uniform(dtype, shape), uniform(dtype, shape)]);
}

/** `count` classes for each row: each is the one whose logit is largest, after Gumbel's noise is added. */
export function categorical(logits: Node, count: Size): Node {
  const [rows, classes] = withLength(logits.shape, 2, 'axes');
  const noisy = map(minus(X, call('log', call('negate', call('log', Y)))), [
    insertAxes(logits, [1]),
    uniform(logits.dtype, [rows, count, classes]),
  ]);
  return dropAxes(placeOfExtreme('max', noisy, 2, false), [2]);
}
