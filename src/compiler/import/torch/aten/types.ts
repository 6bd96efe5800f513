/** PyTorch's element types, and its rules for the type of a result. */

import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { refuse } from '../../../refusal.js';
import { isFixed } from '../../../vocabulary/size.js';
import { isFloat, type PlanDType } from '../../../vocabulary/types.js';
import { Int, isNode, type Operand, Scalar } from '../common/operands.js';

/** By c10's `ScalarType` code. */
// biome-ignore format: a list of names reads best in rows
export const SCALAR_TYPES: readonly string[] = [
  'uint8', 'int8', 'int16', 'int32', 'int64', 'float16', 'float32', 'float64', 'complex32', 'complex64', 'complex128',
  'bool', 'qint8', 'quint8', 'qint32', 'bfloat16',
];

const WIDENING: readonly PlanDType[] = ['bool', 'uint8', 'int8', 'int16', 'int32', 'int64', 'float32', 'float64'];

function promoted(a: PlanDType, b: PlanDType): PlanDType {
  if ([a, b].includes('uint8') && [a, b].includes('int8')) return 'int16';
  return WIDENING[Math.max(WIDENING.indexOf(a), WIDENING.indexOf(b))];
}

const kindOf = (dtype: PlanDType): number => (isFloat(dtype) ? 2 : Number(dtype !== 'bool'));

let defaultDtype: PlanDType = 'float32';

/** As under `torch.set_default_dtype`, which PyTorch's files do not record. */
export function withDefaultDtype<Result>(dtype: PlanDType, build: () => Result): Result {
  const outer = defaultDtype;
  defaultDtype = dtype;
  try {
    return build();
  } finally {
    defaultDtype = outer;
  }
}

/** The type itself if it is real, and otherwise the default one. */
export function realType(dtype: PlanDType = defaultDtype): PlanDType {
  return isFloat(dtype) ? dtype : defaultDtype;
}

function typeOfOperand(operand: Operand): PlanDType {
  if (isNode(operand)) return operand.dtype;
  if (operand instanceof Scalar) return isFloat(operand.node.dtype) ? defaultDtype : operand.node.dtype;
  if (operand instanceof Int) return 'int64';
  if (typeof operand === 'boolean') return 'bool';
  return typeof operand === 'number' ? defaultDtype : refuse('an operand that is neither a tensor nor a number');
}

/** Tensors with axes outrank those without, which outrank numbers. A lower rank counts only if its kind is higher. */
export function resultType(operands: readonly Operand[]): PlanDType {
  const standing = (operand: Operand): number => (isNode(operand) ? Number(operand.shape.length === 0) : 2);
  const types = [0, 1, 2]
    .map((own) => operands.filter((operand) => standing(operand) === own).map(typeOfOperand))
    .flatMap((group) => (group.length > 0 ? [group.reduce(promoted)] : []));
  if (types.length === 0) refuse('no operands');
  return types.reduce((higher, lower) => (kindOf(lower) > kindOf(higher) ? lower : higher));
}

/** A tensor or a number, converted as PyTorch converts it. */
export function nodeAs(operand: Operand, dtype: PlanDType): Node {
  if (isNode(operand)) return cast(operand, dtype);
  if (operand instanceof Scalar) return cast(operand.node, dtype);
  typeOfOperand(operand);
  const value = operand instanceof Int ? operand.size : Number(operand);
  if (isFloat(dtype)) return scalar(dtype, value);
  if (dtype === 'bool' && isFixed(value)) return scalar(dtype, Number(value !== 0));
  return cast(scalar('int64', isFixed(value) ? Math.trunc(value) : value), dtype);
}

export function inCommonType(operands: readonly Operand[]): Node[] {
  const dtype = resultType(operands);
  return operands.map((operand) => nodeAs(operand, dtype));
}

/** In their common type or, if that holds integers, in the default one. */
export function asReals(operands: readonly Operand[]): Node[] {
  const dtype = realType(resultType(operands));
  return operands.map((operand) => nodeAs(operand, dtype));
}
