/** The value of a scalar operator at compile time; `undefined` where it is not known, or could not be exact. */

import { LIMITS } from '../limits.js';
import type { Formula } from './formula.js';
import { type Operator, SCALAR_OPERATORS } from './scalar-operators.js';
import {
  add,
  floorDivide,
  isFixed,
  max,
  min,
  multiply,
  provablyAtLeast,
  type Size,
  sameSize,
  sizeKey,
  subtract,
} from './size.js';
import { isFloat, type PlanDType } from './types.js';

type Known = Size | undefined;

function isLess(a: Size, b: Size): Known {
  if (provablyAtLeast(a, b)) return 0;
  return provablyAtLeast(b, add(a, 1)) ? 1 : undefined;
}

const isDivisor = (size: Size): boolean => size !== 0 && provablyAtLeast(size, 0);

const flooredQuotient = (a: Size, b: Size): Known => (isDivisor(b) ? floorDivide(a, b) : undefined);

const ON_SIZES: Partial<Record<Operator, (a: Size, b: Size, dtype: PlanDType) => Known>> = {
  negate: (a) => multiply(a, -1),
  abs: (a) => max(a, multiply(a, -1)),
  relu: (a) => max(a, 0),
  add: (a, b) => add(a, b),
  subtract,
  multiply: (a, b) => multiply(a, b),
  divide: sizeQuotient,
  floorDivide: flooredQuotient,
  floorDivideIntegers: flooredQuotient,
  min,
  max,
  equal: (a, b) => (sameSize(a, b) ? 1 : isLess(a, b) || isLess(b, a) ? 0 : undefined),
  less: isLess,
  lessOrEqual: (a, b) => isLess(a, add(b, 1)),
  floor: (a) => a,
  ceil: (a) => a,
  round: (a) => a,
};

function sizeQuotient(a: Size, b: Size, dtype: PlanDType): Known {
  if (!isDivisor(b)) return undefined;
  const down = floorDivide(a, b);
  if (sameSize(multiply(down, b), a)) return down;
  if (isFloat(dtype)) return undefined;
  // Integers round towards 0, and `a` may be negative.
  return subtract(floorDivide(max(a, 0), b), floorDivide(max(multiply(a, -1), 0), b));
}

const isWhole = (value: Size): boolean => !isFixed(value) || Number.isSafeInteger(value);

function onNumbers(operator: Operator, operands: readonly number[], dtype: PlanDType): Known {
  const own = SCALAR_OPERATORS[operator];
  if (!('value' in own)) return formulaValue(own.expansion, operands, dtype);
  const result = own.value(operands[0], operands[1], operands[2]);
  if (isFloat(dtype)) return dtype === 'float32' ? Math.fround(result) : result;
  const isChoice = own.types === 'test' || ['min', 'max', 'select'].includes(operator);
  return isChoice || [...operands, Math.trunc(result)].every(Number.isSafeInteger) ? Math.trunc(result) + 0 : undefined;
}

/** `dtype` is that of the operands. */
export function applyOperator(operator: Operator, operands: readonly Size[], dtype: PlanDType): Known {
  if (operands.every(isFixed)) return onNumbers(operator, operands, dtype);
  const [[a, b], own, rule] = [operands, SCALAR_OPERATORS[operator], ON_SIZES[operator]];
  if (operator === 'select') return isFixed(a) ? operands[a === 0 ? 2 : 1] : undefined;
  if (!rule) return 'expansion' in own ? formulaValue(own.expansion, operands, dtype) : undefined;
  const result = operands.every(isWhole) ? rule(a, b, dtype) : undefined;
  return result !== undefined && sizeKey(result).length <= LIMITS.sizeText ? result : undefined;
}

function formulaValue(formula: Formula, inputs: readonly Size[], dtype: PlanDType): Known {
  if ('input' in formula) return inputs[formula.input];
  if ('size' in formula) return formula.size;
  if ('constant' in formula) return convert(Number(formula.constant), dtype === 'float32' ? dtype : 'float64');
  const operands = formula.operands.map((operand) => formulaValue(operand, inputs, dtype));
  return operands.every((operand) => operand !== undefined)
    ? applyOperator(formula.operator, operands, dtype)
    : undefined;
}

const UNUSED_BITS = { int8: 24, int16: 16, int32: 0 };

export function convert(value: Size, dtype: PlanDType): Known {
  if (!isFixed(value)) return isFloat(dtype) || dtype === 'int32' || dtype === 'int64' ? value : undefined;
  if (dtype === 'float64') return value;
  if (dtype === 'float32') return Math.fround(value);
  if (dtype === 'bool') return Number(value !== 0);
  const whole = Math.trunc(value) + 0;
  if (dtype === 'int64') return Math.abs(whole) <= 2 ** 63 ? whole : undefined;
  if (!Number.isSafeInteger(whole)) return undefined;
  return dtype === 'uint8' ? whole & 0xff : (whole << UNUSED_BITS[dtype]) >> UNUSED_BITS[dtype];
}
