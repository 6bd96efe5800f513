/** The value of a formula at compile time; `undefined` where it is not known, or could not be exact. */
import { LIMITS } from '../limits.js';
import { type Formula, isFloat, type Operator, type PlanDType } from '../plan/program.js';
import {
  add,
  floorDivide,
  max,
  min,
  multiply,
  provablyAtLeast,
  type Size,
  sameSize,
  sizeKey,
  subtract,
} from '../plan/size.js';
import { isFixed } from './shapes.js';

type Known = Size | undefined;

const ON_NUMBERS: Partial<Record<Operator, (a: number, b: number) => number>> = {
  negate: (a) => -a,
  abs: Math.abs,
  sign: Math.sign,
  relu: (a) => Math.max(a, 0),
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  min: Math.min,
  max: Math.max,
  equal: (a, b) => Number(a === b),
  less: (a, b) => Number(a < b),
  lessOrEqual: (a, b) => Number(a <= b),
  floor: Math.floor,
  ceil: Math.ceil,
  round: (a) => (Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a)),
  sqrt: Math.sqrt,
  exp: Math.exp,
  expm1: Math.expm1,
  log: Math.log,
  log1p: Math.log1p,
  tanh: Math.tanh,
  sigmoid: (a) => 1 / (1 + Math.exp(-a)),
  softplus: (a) => Math.max(a, 0) + Math.log1p(Math.exp(-Math.abs(a))),
  sin: Math.sin,
  cos: Math.cos,
  atan2: Math.atan2,
  power: (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b),
};

function isLess(a: Size, b: Size): Known {
  if (provablyAtLeast(a, b)) return 0;
  return provablyAtLeast(b, add(a, 1)) ? 1 : undefined;
}

const isDivisor = (size: Size): boolean => size !== 0 && provablyAtLeast(size, 0);

const ON_SIZES: Partial<Record<Operator, (a: Size, b: Size) => Known>> = {
  negate: (a) => multiply(a, -1),
  abs: (a) => max(a, multiply(a, -1)),
  relu: (a) => max(a, 0),
  add: (a, b) => add(a, b),
  subtract,
  multiply: (a, b) => multiply(a, b),
  min,
  max,
  equal: (a, b) => (sameSize(a, b) ? 1 : isLess(a, b) || isLess(b, a) ? 0 : undefined),
  less: isLess,
  lessOrEqual: (a, b) => isLess(a, add(b, 1)),
  floor: (a) => a,
  ceil: (a) => a,
  round: (a) => a,
};

function sizeQuotient(a: Size, b: Size, computeAs: PlanDType): Known {
  if (!isDivisor(b)) return undefined;
  const down = floorDivide(a, b);
  if (sameSize(multiply(down, b), a)) return down;
  if (isFloat(computeAs)) return undefined;
  // Integers round towards 0, and `a` may be negative.
  return subtract(floorDivide(max(a, 0), b), floorDivide(max(multiply(a, -1), 0), b));
}

const isWhole = (value: Size): boolean => !isFixed(value) || Number.isSafeInteger(value);

export function applyOperator(operator: Operator, a: Size, b: Size, computeAs: PlanDType): Known {
  if (isFixed(a) && isFixed(b)) {
    const result = ON_NUMBERS[operator]?.(a, b);
    if (result === undefined || computeAs === 'float64') return result;
    if (computeAs === 'float32') return Math.fround(result);
    const isChoice = ['min', 'max', 'equal', 'less', 'lessOrEqual'].includes(operator);
    return isChoice || [a, b, Math.trunc(result)].every(Number.isSafeInteger) ? Math.trunc(result) + 0 : undefined;
  }
  if (!isWhole(a) || !isWhole(b)) return undefined;
  const result = operator === 'divide' ? sizeQuotient(a, b, computeAs) : ON_SIZES[operator]?.(a, b);
  return result !== undefined && sizeKey(result).length <= LIMITS.sizeText ? result : undefined;
}

export function formulaValue(formula: Formula, inputs: readonly Size[], computeAs: PlanDType): Known {
  if ('input' in formula) return inputs[formula.input];
  if ('size' in formula) return formula.size;
  if ('constant' in formula) return convert(Number(formula.constant), computeAs === 'float32' ? computeAs : 'float64');
  const { operator, operands } = formula;
  const a = formulaValue(operands[0], inputs, computeAs);
  if (a === undefined) return operator === 'floor' ? flooredQuotientOf(operands[0], inputs, computeAs) : undefined;
  if (operator === 'select') return isFixed(a) ? formulaValue(operands[a === 0 ? 2 : 1], inputs, computeAs) : undefined;
  const b = operands.length > 1 ? formulaValue(operands[1], inputs, computeAs) : 0;
  return b === undefined ? undefined : applyOperator(operator, a, b, computeAs);
}

/** A quotient of sizes is not a size, but its floor is. */
function flooredQuotientOf(quotient: Formula, inputs: readonly Size[], computeAs: PlanDType): Known {
  if (!('operator' in quotient) || quotient.operator !== 'divide') return undefined;
  const [a, b] = quotient.operands.map((operand) => formulaValue(operand, inputs, computeAs));
  return a !== undefined && b !== undefined && isWhole(a) && isWhole(b) && isDivisor(b) ? floorDivide(a, b) : undefined;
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
