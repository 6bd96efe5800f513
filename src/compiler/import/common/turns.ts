/** Sizes in which an extent stands for the number of a loop's iteration, from 0. */

import {
  add,
  ceilDivide,
  isFixed,
  max,
  multiply,
  type Size,
  sameSize,
  substituteExtents,
  subtract,
} from '../../vocabulary/size.js';
import { lookUp } from './operands.js';

/** No model's extent can have this name. */
export const ITERATION = '\0turn';

/** The values `start`, `start + step`, … in the iterations of a loop. */
export interface Sweep {
  readonly start: Size;
  readonly step: number;
}

export function atIteration(size: Size, iteration: string, value: Size): Size {
  return substituteExtents(size, (name) => (name === iteration ? value : name));
}

/** How a size changes from iteration to iteration, if that is by a fixed step. */
export function sweepIn(size: Size, iteration: string): Sweep | undefined {
  const start = atIteration(size, iteration, 0);
  const step = subtract(atIteration(size, iteration, 1), start);
  return isFixed(step) && sameSize(size, add(start, multiply(step, iteration))) ? { start, step } : undefined;
}

/** For each comparison: the sign of `right - left` while it holds, and 1 if it still holds at 0. */
const COMPARISONS = { less: [1, 0], lessOrEqual: [1, 1], greater: [-1, 0], greaterOrEqual: [-1, 1] };

export function isComparison(operator: string): boolean {
  return lookUp(COMPARISONS, operator) !== undefined;
}

/** A size that is positive exactly while the comparison of two integers holds. */
export function marginOf(comparison: string, left: Size, right: Size): Size {
  const [sign, slack] = lookUp(COMPARISONS, comparison) as number[];
  return add(multiply(subtract(right, left), sign), slack);
}

/** Nothing unless the margin, which is in terms of `TURN`, falls by a fixed step. */
export function turnsWhilePositive(margin: Size): Size | undefined {
  const sweep = sweepIn(margin, ITERATION);
  return sweep && sweep.step < 0 ? max(ceilDivide(sweep.start, -sweep.step), 0) : undefined;
}
