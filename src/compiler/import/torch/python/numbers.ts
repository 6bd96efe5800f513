/** Python's arithmetic and comparisons. Whole numbers may be sizes, and any number may be known only in a call. */

import type { Assumption } from '../../../graph/assumptions.js';
import { cast } from '../../../graph/ops/cast.js';
import { refuse } from '../../../refusal.js';
import { quotient } from '../../../vocabulary/shapes.js';
import {
  add,
  evaluateSize,
  extentsIn,
  isFixed,
  max,
  min,
  multiply,
  provablyAtLeast,
  type Size,
  sameSize,
  substituteExtents,
  subtract,
  TYPICAL_EXTENT,
  termsOf,
} from '../../../vocabulary/size.js';
import type { PlanDType } from '../../../vocabulary/types.js';
import { progressionIn } from '../../common/iterations.js';
import { Int, Scalar } from '../common/operands.js';
import type { Builtin, Context } from './context.js';
import { Condition, type Held, List } from './values.js';

const NUMBER_TYPES: Readonly<Record<string, PlanDType>> = { int: 'int64', float: 'float64', bool: 'bool' };

function isNumber(value: Held): boolean {
  return value instanceof Int || value instanceof Scalar || typeof value === 'number' || typeof value === 'boolean';
}

function knownNumber(value: Held): number | undefined {
  if (value instanceof Int) return isFixed(value.size) ? value.size : undefined;
  return typeof value === 'number' || typeof value === 'boolean' ? Number(value) : undefined;
}

/** Whether the size is 0 or more in each iteration of the loops around it. */
function isNatural({ tripCount }: Context, size: Size): boolean {
  const least = substituteExtents(size, (name) => {
    const slope = tripCount.has(name) ? progressionIn(size, name)?.step : undefined;
    return slope !== undefined && slope < 0 ? subtract(tripCount.get(name) as Size, 1) : name;
  });
  return provablyAtLeast(least, 0);
}

export function holdsTypically({ left, relation, right }: Assumption): boolean {
  const excess = evaluateSize(subtract(left, right), () => TYPICAL_EXTENT);
  return relation === 'equal' ? excess === 0 : relation === 'differ from' ? excess !== 0 : excess >= 0;
}

export function mentionsIteration({ tripCount }: Context, ...sizes: readonly Size[]): boolean {
  return sizes.flatMap(extentsIn).some((name) => tripCount.has(name));
}

/** The table's operator of this name, on tensors of rank 0. */
function inCall(context: Context, name: string, operands: readonly Held[], type = 'float'): Held {
  const isReal = type === 'float' || operands.some((operand) => context.nodeOf(operand).dtype === 'float64');
  const [self, other] = operands.map((operand) => {
    const node = context.nodeOf(operand);
    return context.aten.tensor(isReal ? cast(node, 'float64') : node);
  });
  const result = context.call(name, other ? { self, [name === 'pow' ? 'exponent' : 'other']: other } : { self }).read();
  return context.numberIn(cast(result, NUMBER_TYPES[type] ?? result.dtype));
}

export function negated(context: Context, truth: Held): Held {
  if (typeof truth === 'boolean') return !truth;
  const opposite = inCall(context, 'logical_not', [truth], 'bool');
  if (!(truth instanceof Condition && opposite instanceof Scalar)) return opposite;
  return new Condition(opposite.node, truth.whenFalse, truth.whenTrue);
}

function atLeast(context: Context, a: Held, b: Held): Held {
  const [x, y] = [a, b].map(knownNumber);
  if (x !== undefined && y !== undefined) return x >= y;
  if (!(a instanceof Int && b instanceof Int)) return inCall(context, 'ge', [a, b], 'bool');
  const [left, right, relation] = [a.size, b.size, 'be at least'] as const;
  if (isNatural(context, subtract(left, right))) return true;
  if (isNatural(context, subtract(right, add(left, 1)))) return false;
  const node = context.call('ge', { self: context.tensorOf(a), other: context.tensorOf(b) }).read();
  return new Condition(node, { left, relation, right }, { left: right, relation, right: add(left, 1) });
}

function greater(context: Context, a: Held, b: Held): Held {
  const [x, y] = [a, b].map(knownNumber);
  if (x !== undefined && y !== undefined) return x > y;
  if (a instanceof Int && b instanceof Int) return atLeast(context, a, new Int(add(b.size, 1)));
  return inCall(context, 'gt', [a, b], 'bool');
}

export function allOf(context: Context, truths: readonly Held[]): Held {
  if (truths.includes(false)) return false;
  const open: Held[] = truths.filter((truth) => truth !== true);
  return open.length === 0 ? true : open.reduce((a, b) => inCall(context, 'logical_and', [a, b], 'bool'));
}

/** As `32*n - 1`, whose other terms share a factor that the constant lacks. */
function isNeverZero(size: Size): boolean {
  const common = (a: number, b: number): number => (b === 0 ? a : common(b, a % b));
  const factor = termsOf(size).reduce(
    (sofar, term) => (term.factors.length > 0 ? common(term.coefficient, sofar) : sofar),
    0,
  );
  return termsOf(size).some((term) => term.coefficient % factor !== 0);
}

export function equal(context: Context, a: Held, b: Held): Held {
  if (a instanceof List || Array.isArray(a)) {
    const [some, others] = [context.itemsOf(a), context.itemsOf(b)];
    const pairs = (): Held[] => some.map((item, at) => equal(context, item, others[at]));
    return some.length === others.length && allOf(context, pairs());
  }
  if (!isNumber(a) || !isNumber(b)) return a === b;
  const [x, y] = [a, b].map(knownNumber);
  if (x !== undefined && y !== undefined) return x === y;
  if (!(a instanceof Int && b instanceof Int)) return inCall(context, 'eq', [a, b], 'bool');
  const [left, right] = [a.size, b.size];
  if (sameSize(left, right)) return true;
  if (isNeverZero(subtract(left, right))) return false;
  if ([subtract(left, right), subtract(right, left)].some((gap) => isNatural(context, add(gap, -1)))) return false;
  const node = context.call('eq', { self: context.tensorOf(a), other: context.tensorOf(b) }).read();
  return new Condition(node, { left, relation: 'equal', right }, { left, relation: 'differ from', right });
}

interface Arithmetic {
  readonly known: (a: number, b: number) => number;
  /** Nothing if no size can express the result. */
  readonly onSizes?: (a: Size, b: Size) => Size | undefined;
  /** In the table, if it has another name there. */
  readonly operator?: string;
}

/** TorchScript gives `while` and `enumerate` about 2^63 iterations. */
export const isEndless = (size: Size): boolean => isFixed(size) && size >= 2 ** 62;
const isPositive = (size: Size): boolean => !isFixed(size) || size > 0;

function roundToEven(x: number): number {
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

const IN_MATH = 'floor ceil trunc sqrt exp expm1 log1p log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh';

const ARITHMETIC: Readonly<Record<string, Arithmetic>> = {
  add: { known: (a, b) => a + b, onSizes: add },
  sub: { known: (a, b) => a - b, onSizes: subtract },
  mul: { known: (a, b) => a * b, onSizes: multiply },
  div: { known: (a, b) => a / b },
  pow: { known: (a, b) => a ** b },
  neg: { known: (a) => -a, onSizes: (a) => subtract(0, a) },
  abs: { known: Math.abs, onSizes: (a) => max(a, subtract(0, a)) },
  min: { known: Math.min, onSizes: (a, b) => (isEndless(a) ? b : isEndless(b) ? a : min(a, b)), operator: 'minimum' },
  max: { known: Math.max, onSizes: max, operator: 'maximum' },
  floordiv: {
    known: (a, b) => Math.floor(a / b),
    onSizes: (a, b) => (isPositive(b) ? quotient([a], [b]) : undefined),
    operator: 'floor_divide',
  },
  remainder: {
    known: (a, b) => (a % b !== 0 && a % b < 0 !== b < 0 ? (a % b) + b : a % b),
    onSizes: (a, b) => (isPositive(b) ? subtract(a, multiply(b, quotient([a], [b]))) : undefined),
  },
  round: { known: roundToEven },
  fabs: { known: Math.abs, operator: 'abs' },
  isnan: { known: (a) => Number(Number.isNaN(a)) },
  isinf: { known: (a) => Number(Math.abs(a) === Infinity) },
  isfinite: { known: (a) => Number(Number.isFinite(a)) },
  radians: { known: (a) => (a * Math.PI) / 180, operator: 'deg2rad' },
  degrees: { known: (a) => (a * 180) / Math.PI, operator: 'rad2deg' },
  __and__: { known: (a, b) => Number(BigInt(a) & BigInt(b)) },
  __or__: { known: (a, b) => Number(BigInt(a) | BigInt(b)) },
  __xor__: { known: (a, b) => Number(BigInt(a) ^ BigInt(b)) },
  __lshift__: { known: (a, b) => a * 2 ** b },
  __rshift__: { known: (a, b) => Math.floor(a / 2 ** b) },
  ...Object.fromEntries(IN_MATH.split(' ').map((name) => [name, { known: Math[name as 'atan2'] }])),
};

function typed(value: number, type: string, operands: readonly Held[]): Held {
  const isWhole = type === 'int' || (type === 'Scalar' && operands.every((operand) => operand instanceof Int));
  if (isWhole && !Number.isFinite(value)) refuse(`${value} as a whole number`);
  return isWhole ? new Int(Math.trunc(value) + 0) : type === 'bool' ? value !== 0 : value;
}

function arithmetic(name: string, { known, onSizes, operator = name }: Arithmetic): Builtin {
  return (context, operands, [type]) => {
    if (!operands.every(isNumber)) return undefined;
    const numbers = operands.map(knownNumber);
    if (!numbers.includes(undefined)) return typed(known(...(numbers as [number, number])), type, operands);
    const sizes = operands.flatMap((operand) => (operand instanceof Int ? [operand.size] : []));
    const size = sizes.length === operands.length ? onSizes?.(...(sizes as [Size, Size])) : undefined;
    return size === undefined ? inCall(context, operator, operands, type) : new Int(size);
  };
}

function comparison(compare: (context: Context, a: Held, b: Held) => Held): Builtin {
  return (context, [a, b], [type]) => (type === 'bool' ? compare(context, a, b) : undefined);
}

/** `int`, `float` or `bool` of a number. */
export function converted(context: Context, number: Held, type: string): Held {
  if (typeof number === 'string') return typed(Number(number.replace(/inf(inity)?$/i, 'Infinity')), type, []);
  const known = knownNumber(number);
  if (known !== undefined) return typed(known, type, [number]);
  if (number instanceof Int && type === 'bool') return negated(context, equal(context, number, new Int(0)));
  const node = context.nodeOf(number);
  return node.dtype === NUMBER_TYPES[type] ? number : context.numberIn(cast(node, NUMBER_TYPES[type]));
}

const computed = Object.fromEntries(Object.entries(ARITHMETIC).map(([name, rule]) => [name, arithmetic(name, rule)]));
const logarithm = arithmetic('log', { known: Math.log });

export const NUMBERS: Readonly<Record<string, Builtin>> = {
  ...computed,
  log(context, operands, types) {
    const [x, base] = operands.map((operand) => logarithm(context, [operand], types));
    return x === undefined || base === undefined ? x : computed.div(context, [x, base], types);
  },
  divmod: (context, operands, [type]) =>
    ['floordiv', 'remainder'].map(
      (name) => computed[name](context, operands, [type.includes('int') ? 'int' : 'float']) as Held,
    ),
  __and__: (context, operands, types) =>
    types[0] === 'bool' ? allOf(context, operands) : computed.__and__(context, operands, types),
  eq: comparison(equal),
  ne: comparison((context, a, b) => negated(context, equal(context, a, b))),
  ge: comparison(atLeast),
  le: comparison((context, a, b) => atLeast(context, b, a)),
  gt: comparison(greater),
  lt: comparison((context, a, b) => greater(context, b, a)),
  __not__: (context, [truth]) => negated(context, truth),
};
