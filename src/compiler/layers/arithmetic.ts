import { Loop } from '../graph/loop.js';
import type { Node } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, map } from '../graph/ops/elementwise.js';
import { uniform } from '../graph/ops/random.js';
import { identityOf, reduce } from '../graph/ops/reduce.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { call, less, minus, plus, times, where, X, Y } from '../vocabulary/formula.js';
import { axesIn, product, type Shape } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import { isFloat, type PlanDType } from '../vocabulary/types.js';

/** `exponent` is the value of `y`, if that is one known number. Small powers are products, which are far faster. */
export function power(x: Node, y: Node, exponent: number | undefined): Node {
  const square = call('square', X);
  const shortcuts = new Map([
    [1, X],
    [2, square],
    [3, times(square, X)],
    [4, call('square', square)],
  ]);
  if (isFloat(x.dtype)) shortcuts.set(0.5, call('sqrt', X)).set(-0.5, call('rsqrt', X)).set(-1, call('reciprocal', X));
  const formula = exponent && shortcuts.get(exponent);
  return formula && y.shape.length <= x.shape.length ? map(formula, [x]) : compute('power', x, cast(y, x.dtype));
}

export function flooredQuotient(x: Node, y: Node): Node {
  return compute(isFloat(x.dtype) ? 'floorDivide' : 'floorDivideIntegers', x, y);
}

/** With the sign of the divisor or, unless `floored`, of the dividend. */
export function remainder(x: Node, y: Node, floored: boolean): Node {
  if (!isFloat(x.dtype)) return map(minus(X, times(call(floored ? 'floorDivideIntegers' : 'divide', X, Y), Y)), [x, y]);
  const rest = call('fmod', X, Y);
  const hasOtherSign = less(times(call('sign', rest), call('sign', Y)), 0);
  return map(floored ? where(hasOtherSign, plus(rest, Y), rest) : rest, [x, y]);
}

export function divideBySize(x: Node, size: Size): Node {
  return compute('divide', x, scalar(x.dtype, size));
}

/** The axes stay, with extent 1. */
export function mean(x: Node, along: readonly number[]): Node {
  const count = product(axesIn(x.shape.length, along).map((axis) => x.shape[axis]));
  // The sum of narrow integers need not fit their type.
  const wide = isFloat(x.dtype) ? x : cast(x, 'int64');
  return cast(divideBySize(reduce('sum', wide, along), count), x.dtype);
}

export function sumOfSquares(x: Node, axes: readonly number[]): Node {
  return reduce('sum', compute('square', x), axes);
}

/** The running sum or product along an axis. An `exclusive` one leaves out each entry's own value. */
export function cumulative(
  reduction: 'sum' | 'product',
  x: Node,
  axis: number,
  exclusive: boolean,
  backwards: boolean,
): Node {
  const loop = new Loop(x.shape[axis], backwards);
  const entry = loop.each(moveAxis(x, axis, 0));
  const before = loop.carry(filled(x.dtype, entry.shape, identityOf(reduction, x.dtype)));
  const after = compute(reduction === 'sum' ? 'add' : 'multiply', before, entry);
  loop.next(before, after);
  return moveAxis(loop.stacked(exclusive ? before : after), 0, axis);
}

/** Standard normal numbers, by Box and Muller's method. */
export function normal(dtype: PlanDType, shape: Shape): Node {
  const radius = call('sqrt', times(call('log', X), -2));
  return map(times(radius, call('cos', times(Y, 2 * Math.PI))), [uniform(dtype, shape), uniform(dtype, shape)]);
}
