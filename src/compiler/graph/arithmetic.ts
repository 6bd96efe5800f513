/** Element-wise operations and reductions. */
import {
  type Formula,
  isFloat,
  OPERATOR_ARITY,
  type Operator,
  type PlanDType,
  type Reduction,
} from '../plan/program.js';
import type { Size } from '../plan/size.js';
import { refuse } from '../refusal.js';
import { BINARY, call, partsOf, X, Y, Z } from './formulas.js';
import { withRank } from './movement.js';
import { makeNode, scalar, sharedType } from './nodes.js';
import { axesIn, commonShape, product } from './shapes.js';
import type { Node } from './types.js';

const OPERATORS = Object.keys(OPERATOR_ARITY);
const FLOAT_OPERATORS = new Set(OPERATORS.slice(OPERATORS.indexOf('floor')));

function needsFloats(part: Formula): boolean {
  return 'operator' in part
    ? FLOAT_OPERATORS.has(part.operator)
    : 'constant' in part && !Number.isInteger(part.constant);
}

/** The inputs broadcast, and are converted to `computeAs`; the result is converted to `dtype`. */
export function map(
  formula: Formula,
  inputs: readonly Node[],
  computeAs = sharedType(inputs),
  dtype = computeAs,
): Node {
  const parts = [...partsOf(formula)];
  if (parts.some((part) => 'input' in part && part.input >= inputs.length)) refuse('too few operands');
  if (!isFloat(computeAs) && parts.some(needsFloats)) refuse(`operands of type ${computeAs}`);
  const rank = Math.max(...inputs.map((x) => x.shape.length));
  const aligned = inputs.map((x) => withRank(x, rank));
  const { shape, assumptions } = commonShape(aligned.map((x) => x.shape));
  return makeNode({ op: 'map', formula, computeAs }, aligned, dtype, shape, assumptions);
}

/** One operator. A size stands for a scalar of the first operand's type. */
export function compute(operator: Operator, first: Node, ...others: readonly (Node | number)[]): Node {
  const operands = [first, ...others.map((x) => (typeof x === 'number' ? scalar(first.dtype, x) : x))];
  return map(call(operator, ...[X, Y, Z].slice(0, OPERATOR_ARITY[operator])), operands);
}

export function test(formula: Formula, inputs: readonly Node[]): Node {
  return map(formula, inputs, sharedType(inputs), 'bool');
}

export function select(condition: Node, whereTrue: Node, whereFalse: Node): Node {
  if (condition.dtype !== 'bool') refuse(`a condition of type ${condition.dtype}`);
  return map(call('select', X, Y, Z), [condition, whereTrue, whereFalse], sharedType([whereTrue, whereFalse]));
}

export function cast(x: Node, dtype: PlanDType): Node {
  return x.dtype === dtype ? x : map(X, [x], x.dtype === 'bool' ? dtype : x.dtype, dtype);
}

export function flooredQuotient(x: Node, y: Node): Node {
  const dtype = sharedType([x, y]);
  if (dtype === 'int64') return map(BINARY.flooredIntegerQuotient, [x, y]);
  return map(BINARY.flooredQuotient, [x, y], isFloat(dtype) ? dtype : 'float64', dtype);
}

/** With the sign of the divisor or, unless `floored`, of the dividend. */
export function remainder(x: Node, y: Node, floored: boolean): Node {
  // On floats, x - y * floor(x / y) can be wrong by a whole y.
  if (isFloat(x.dtype)) refuse(`operands of type ${x.dtype}`);
  if (!floored) return map(BINARY.integerRemainder, [x, y]);
  return compute('subtract', x, compute('multiply', flooredQuotient(x, y), y));
}

/** The axes stay, with extent 1. */
export function reduce(reduction: Reduction, x: Node, along: readonly number[]): Node {
  const axes = axesIn(x.shape.length, along).filter((axis) => x.shape[axis] !== 1);
  if (axes.length === 0) return x;
  const shape = x.shape.map((extent, axis) => (axes.includes(axis) ? 1 : extent));
  return makeNode({ op: 'reduce', reduction, axes }, [x], x.dtype, shape);
}

export function divideBySize(x: Node, size: Size): Node {
  return compute('divide', x, scalar(x.dtype, size));
}

export function mean(x: Node, along: readonly number[]): Node {
  const count = product(axesIn(x.shape.length, along).map((axis) => x.shape[axis]));
  // The sum of narrow integers need not fit their type.
  const wide = isFloat(x.dtype) ? x : cast(x, 'int64');
  return cast(divideBySize(reduce('sum', wide, along), count), x.dtype);
}
