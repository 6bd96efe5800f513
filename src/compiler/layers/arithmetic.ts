import type { Node } from '../graph/node.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, map } from '../graph/ops/elementwise.js';
import { reduce } from '../graph/ops/reduce.js';
import { call, less, minus, plus, times, where, X, Y } from '../vocabulary/formula.js';
import { axesIn, product } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';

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
