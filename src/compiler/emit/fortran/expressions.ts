/** A formula as Fortran. */

import { fortranType } from '../../../fortran/types.js';
import { type Formula, partsOf, times } from '../../vocabulary/formula.js';
import { type Operator, SCALAR_OPERATORS } from '../../vocabulary/scalar-operators.js';
import type { Size } from '../../vocabulary/size.js';
import { type Arithmetic, arithmeticOf, isFloat, type PlanDType } from '../../vocabulary/types.js';
import type { Body } from './body.js';
import { type Spelled, spellingOf, truncation } from './functions.js';
import { kindOf, type ModuleScope } from './scope.js';

/** A `bool` one is logical, and a `uint8` one is stored as int8. */
export interface Expression {
  readonly text: string;
  readonly dtype: PlanDType;
  /** It needs brackets to be an operand. */
  readonly isCompound?: boolean;
}

const bracketed = ({ text, isCompound }: Expression): string =>
  isCompound || text.startsWith('-') ? `(${text})` : text;

/** By the engine's rules. */
export function converted(scope: ModuleScope, x: Expression, dtype: PlanDType): Expression {
  if (x.dtype === dtype) return x;
  const as = (text: string): Expression => ({ text, dtype });
  if (dtype === 'bool') return { text: `${bracketed(x)} /= 0`, dtype, isCompound: true };
  if (x.dtype === 'bool' && arithmeticOf(dtype) === dtype)
    return as(`merge(${scope.number(1, dtype)}, ${scope.number(0, dtype)}, ${x.text})`);
  if (x.dtype === 'bool') return converted(scope, converted(scope, x, 'int64'), dtype);
  const value = x.dtype === 'uint8' ? `iand(int(${x.text}), 255)` : x.text;
  if (isFloat(dtype)) return as(`real(${value}, ${kindOf(dtype)})`);
  const whole = isFloat(x.dtype)
    ? `${truncation(scope, arithmeticOf(x.dtype), dtype === 'int64' ? 64 : 32)}(${value})`
    : value;
  return as(`int(${whole}, ${kindOf(dtype)})`);
}

const ON_LOGICALS: Readonly<Partial<Record<Operator, string>>> = { min: '.and.', max: '.or.', equal: '.eqv.' };
/** These may raise an exception on finite operands, so a branch that has one is computed only where it is taken. */
const MAY_TRAP = /^(divide|sqrt|exp|log|power|fmod)/;

/** Writes any statements that the formula needs, and gives its value. */
export function expressionOf(
  body: Body,
  formula: Formula,
  type: Arithmetic,
  inputs: readonly Expression[],
  numberOf: (size: Size) => number,
): Expression {
  const { scope } = body;
  const readings = partsOf(formula).flatMap((part) => ('operands' in part ? part.operands : []));
  let count = 0;
  const temporary = (dtype: PlanDType): Expression => ({
    text: body.scalar(`${dtype === 'bool' ? 'is' : `v${scope.kind(type)}`}${++count}`, fortranType(dtype)),
    dtype,
  });

  function choice([condition, ...branches]: readonly Formula[], known: Map<Formula, Expression>): Expression {
    const test = converted(scope, written(condition, known), 'bool').text;
    if (
      !branches.flatMap(partsOf).some((part) => 'operator' in part && MAY_TRAP.test(part.operator) && !known.has(part))
    ) {
      return {
        text: `merge(${branches.map((branch) => converted(scope, written(branch, known), type).text).join(', ')}, ${test})`,
        dtype: type,
      };
    }
    const result = temporary(type);
    const [whereTrue, whereFalse] = branches.map(
      (branch) => () => body.line(`${result.text} = ${converted(scope, written(branch, new Map(known)), type).text}`),
    );
    body.either(test, whereTrue, whereFalse);
    return result;
  }

  function applied(operator: Operator, operands: readonly Formula[], known: Map<Formula, Expression>): Expression {
    if (operator === 'select') return choice(operands, known);
    if (operator === 'scale') {
      if ('operator' in operands[0] && !known.has(operands[0]))
        known.set(operands[0], held(written(operands[0], known)));
      return choice([operands[0], times(operands[0], operands[1]), { constant: 0 }], known);
    }
    const values = operands.map((operand) => written(operand, known));
    if (ON_LOGICALS[operator] && values.every(({ dtype }) => dtype === 'bool')) {
      return { text: values.map(bracketed).join(` ${ON_LOGICALS[operator]} `), dtype: 'bool', isCompound: true };
    }
    const numbers = values.map((value) => converted(scope, value, type));
    const spelling = spellingOf(scope, operator as Spelled, type);
    const dtype = SCALAR_OPERATORS[operator].types === 'test' ? 'bool' : type;
    if (/^\w/.test(spelling)) return { text: `${spelling}(${numbers.map(({ text }) => text).join(', ')})`, dtype };
    if (operator === 'negate') return { text: spelling + bracketed(numbers[0]), dtype };
    return { text: numbers.map(bracketed).join(` ${spelling} `), dtype, isCompound: true };
  }

  function held(value: Expression): Expression {
    const result = temporary(value.dtype);
    body.line(`${result.text} = ${value.text}`);
    return result;
  }

  function written(part: Formula, known: Map<Formula, Expression>): Expression {
    if (known.has(part)) return known.get(part) as Expression;
    if ('input' in part)
      return inputs[part.input].dtype === 'bool' ? inputs[part.input] : converted(scope, inputs[part.input], type);
    if (!('operator' in part))
      return { text: scope.number('size' in part ? numberOf(part.size) : part.constant, type), dtype: type };
    const value = applied(part.operator, part.operands, known);
    if (readings.indexOf(part) !== readings.lastIndexOf(part)) known.set(part, held(value));
    return known.get(part) ?? value;
  }

  return written(formula, new Map());
}
