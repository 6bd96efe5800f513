/** Element-wise arithmetic, comparisons and logic. */

import { assertThat } from '../../../graph/effects.js';
import { Evaluator } from '../../../graph/evaluate.js';
import type { Node } from '../../../graph/node.js';
import { filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { compute, map, select } from '../../../graph/ops/elementwise.js';
import { flooredQuotient, power, remainder } from '../../../layers/arithmetic.js';
import { digamma, inverseErf, logGamma, normalQuantile } from '../../../layers/special-functions.js';
import {
  call,
  type Formula,
  less,
  minus,
  not,
  over,
  plus,
  type Term,
  times,
  where,
  X,
  Y,
  Z,
} from '../../../vocabulary/formula.js';
import type { Operator } from '../../../vocabulary/scalar-operators.js';
import { isFixed } from '../../../vocabulary/size.js';
import { boundsOf, isFloat } from '../../../vocabulary/types.js';
import type { Operand } from '../common/operands.js';
import { type Args, knownValue, type Table } from './arguments.js';
import { placesIn } from './selection.js';
import { asReals, inCommonType, nodeAs } from './types.js';

type Rule = (args: Args) => Node;

const pair = (args: Args): Operand[] => [args.at(0), args.at(1)];
const ofReal =
  (formula: Formula): Rule =>
  (args) =>
    map(formula, asReals([args.first]));
const ofReals =
  (formula: Formula): Rule =>
  (args) =>
    map(formula, asReals(pair(args)));
const ofPair =
  (formula: Formula): Rule =>
  (args) =>
    map(formula, inCommonType(pair(args)));
/** Integers are whole already. */
const rounding =
  (formula: Formula): Rule =>
  ({ x }) =>
    isFloat(x.dtype) ? map(formula, [x]) : x;
const logical =
  (operator: Operator): Rule =>
  (args) =>
    compute(operator, ...pair(args).map((operand) => nodeAs(operand, 'bool')));
const realTest =
  (formula: Formula, ofIntegers: number): Rule =>
  ({ x }) =>
    isFloat(x.dtype) ? map(formula, [x]) : filled('bool', x.shape, ofIntegers);

/** `onTruths` stands for the operator where both operands are bool. */
export function combine(operator: Operator, onTruths: Operator, operands: readonly Operand[]): Node {
  const nodes = inCommonType(operands);
  return compute(nodes[0].dtype === 'bool' ? onTruths : operator, ...nodes);
}

/** `x` times an optional argument such as `alpha`. */
export function weighted(x: Node, factor: Operand): Node {
  return factor === null || knownValue(factor) === 1 ? x : compute('multiply', x, nodeAs(factor, x.dtype));
}

function sum(operator: Operator, [first, second]: readonly Operand[], alpha: Operand): Node {
  const [x, y] = inCommonType([first, second]);
  return combine(operator, 'or', [x, weighted(y, alpha)]);
}

const truncated = (term: Formula): Formula => where(less(term, 0), call('ceil', term), call('floor', term));

function checkedDivision(args: Args): [Node, Node] {
  const [x, y] = inCommonType(pair(args));
  if (!isFloat(y.dtype) && !knownValue(y)) assertThat(compute('notEqual', y, 0), 'ZeroDivisionError', true);
  return [x, y];
}

/** Python's `//`, which agrees with its `%` even where the quotient rounds up to a whole number. */
function floorQuotient(x: Node, y: Node): Node {
  if (!isFloat(x.dtype)) return flooredQuotient(x, y);
  const rest = call('fmod', X, Y);
  const whole = minus(over(minus(X, rest), Y), less(times(call('sign', rest), call('sign', Y)), 0));
  return map(call('round', where(not(Y), over(X, Y), whole)), [x, y]);
}

function divide(args: Args): Node {
  if (!args.has('rounding_mode')) return ofReals(over(X, Y))(args);
  const [x, y] = checkedDivision(args);
  if (args.choice('rounding_mode', { floor: true, trunc: false })) return floorQuotient(x, y);
  return map(isFloat(x.dtype) ? truncated(over(X, Y)) : over(X, Y), [x, y]);
}

/** By repeated squaring, which is exact and wraps round. A negative power is 0, but for those of 1 and -1. */
function wholePower(x: Node, y: Node): Node {
  const known = new Evaluator().valueOf(y)?.elements;
  const most = [...(known ?? [Infinity])].reduce<number>((a, b) => Math.max(a, isFixed(b) ? Math.abs(b) : Infinity), 1);
  let [base, rest, result]: Term[] = [X, call('abs', Y), 1];
  for (let bit = 1; bit <= Math.min(most, boundsOf(y.dtype)[1], 2 ** 62); bit *= 2) {
    result = times(result, where(call('bitAnd', rest, 1), base, 1));
    rest = call('shiftRight', rest, 1);
    // A square that is not needed could overflow, and the power would then not be known at compile time.
    base = times(base, where(rest, base, 1));
  }
  return map(where(call('and', less(Y, 0), call('notEqual', call('abs', X), 1)), 0, result), [x, y]);
}

export function raise(x: Node, y: Node): Node {
  const known = y.shape.length === 0 ? knownValue(y) : undefined;
  const exponent = known !== undefined && isFixed(known) ? known : undefined;
  if (exponent === 0) return filled(x.dtype, x.shape, 1);
  if (isFloat(x.dtype))
    return exponent === -2 ? map(call('reciprocal', call('square', X)), [x]) : power(x, y, exponent);
  if (exponent !== undefined && exponent >= 1 && exponent <= 4) return power(x, y, exponent);
  return x.dtype === 'bool' ? compute('lessOrEqual', y, x) : wholePower(x, y);
}

function clamp(args: Args): Node {
  const limits = (['min', 'max'] as const).filter((key) => args.has(key));
  const [x, ...bounds] = inCommonType([args.first, ...limits.map((key) => args.get(key))]);
  return limits.reduce((y, key, at) => compute(key === 'min' ? 'atLeast' : 'atMost', y, bounds[at]), x);
}

function withoutSpecials(args: Args): Node {
  const { x } = args;
  if (!isFloat(x.dtype)) return x;
  const largest = x.dtype === 'float32' ? 3.4028234663852886e38 : Number.MAX_VALUE;
  const bound = where(less(0, X), args.number('posinf', largest), args.number('neginf', -largest));
  return map(where(call('isFinite', X), X, where(call('isNan', X), args.number('nan', 0), bound)), [x]);
}

function plusProduct(operator: Operator): Rule {
  return (args) => {
    const [x, y, z] = inCommonType([args.at(0), args.at(1), args.at(2)]);
    return compute('add', x, compute(operator, weighted(y, args.get('value')), z));
  };
}

function closeness(args: Args): Node {
  const gap = call('abs', minus(X, Y));
  const allowed = plus(times(call('abs', Y), args.number('rtol', 1e-5)), args.number('atol', 1e-8));
  const isNear = call('or', call('equal', X, Y), call('and', call('isFinite', gap), call('lessOrEqual', gap, allowed)));
  const areNan = call('and', call('isNan', X), call('isNan', Y));
  return ofReals(args.flag('equal_nan') ? call('or', isNear, areNan) : isNear)(args);
}

function logit(args: Args): Node {
  const least = args.number('eps', -1);
  const p = least < 0 ? X : call('atMost', call('atLeast', X, least), 1 - least);
  return ofReal(call('log', over(p, minus(1, p))))(args);
}

const negatedGap = where(call('equal', X, Y), 0, call('negate', call('abs', minus(X, Y))));
const timesUnlessZero = (factor: Formula): Formula => where(call('isNan', Y), Y, call('scale', X, factor));
/** The sign bit, which -0 has too. */
const isNegative = (term: Formula): Formula => call('or', less(term, 0), less(over(1, term), 0));
/** From X to Y by the share Z, exactly at both ends. */
export const LERP = where(
  less(call('abs', Z), 0.5),
  plus(X, times(Z, minus(Y, X))),
  minus(Y, times(minus(Y, X), minus(1, Z))),
);
const halfTurns = times(X, Math.PI);
const unlessNan = (isFirst: Formula): Formula => where(call('or', isFirst, call('isNan', Y)), X, Y);

// biome-ignore format: a list of names reads best in rows
const REAL_FUNCTIONS: Readonly<Record<string, Operator>> = {
  'acos arccos': 'acos', 'acosh arccosh': 'acosh', 'asin arcsin': 'asin', 'asinh arcsinh': 'asinh', 'atan arctan': 'atan',
  'atanh arctanh': 'atanh', cos: 'cos', cosh: 'cosh', 'erf special_erf': 'erf', 'erfc special_erfc': 'erfc', exp: 'exp',
  'expm1 special_expm1': 'expm1', log: 'log', 'log1p special_log1p': 'log1p', reciprocal: 'reciprocal', rsqrt: 'rsqrt',
  'sigmoid special_expit': 'sigmoid', sin: 'sin', sinh: 'sinh', sqrt: 'sqrt', tan: 'tan', tanh: 'tanh',
  log2: 'log2', log10: 'log10', special_ndtr: 'normalCdf',
};

export const ARITHMETIC: Table = {
  ...Object.fromEntries(Object.entries(REAL_FUNCTIONS).map(([names, own]) => [names, ofReal(call(own, X))])),
  add: (args) => sum('add', pair(args), args.get('alpha')),
  'sub subtract': (args) => sum('subtract', pair(args), args.get('alpha')),
  rsub: (args) => sum('subtract', pair(args).reverse(), args.get('alpha')),
  'mul multiply': (args) => combine('multiply', 'and', pair(args)),
  'div divide true_divide': divide,
  floor_divide: (args) => floorQuotient(...checkedDivision(args)),
  'remainder fmod': (args) => remainder(...checkedDivision(args), args.name === 'remainder'),
  pow: (args) => raise(...(inCommonType(pair(args)) as [Node, Node])),
  float_power: (args) => raise(nodeAs(args.at(0), 'float64'), nodeAs(args.at(1), 'float64')),
  'neg negative': ({ x }) => compute('negate', x),
  'abs absolute': ({ x }) => compute('abs', x),
  'sign sgn': ({ x }) => (isFloat(x.dtype) ? map(minus(less(0, X), less(X, 0)), [x]) : compute('sign', x)),
  square: ({ x }) => compute('square', x.dtype === 'bool' ? cast(x, 'int64') : x),
  floor: rounding(call('floor', X)),
  ceil: rounding(call('ceil', X)),
  'trunc fix': rounding(truncated(X)),
  frac: ofReal(minus(X, truncated(X))),
  'round special_round'(args) {
    const scale = 10 ** args.number('decimals', 0);
    return rounding(scale === 1 ? call('round', X) : over(call('round', times(X, scale)), scale))(args);
  },
  'exp2 special_exp2': ofReal(call('power', 2, X)),
  ldexp: ofReals(times(X, call('power', 2, Y))),
  deg2rad: ofReal(times(X, Math.PI / 180)),
  rad2deg: ofReal(times(X, 180 / Math.PI)),
  angle: ofReal(where(call('isNan', X), X, where(less(X, 0), Math.PI, 0))),
  'sinc special_sinc': ofReal(where(not(X), 1, over(call('sin', halfTurns), halfTurns))),
  'logit special_logit': logit,
  special_ndtri: normalQuantile,
  'erfinv special_erfinv': inverseErf,
  'lgamma special_gammaln': logGamma,
  'digamma special_digamma special_psi': digamma,
  special_entr: ofReal(where(less(X, 0), -Infinity, call('negate', call('scale', X, call('log', X))))),
  'atan2 arctan2': ofReals(call('atan2', X, Y)),
  hypot: ofReals(call('hypot', X, Y)),
  logaddexp: ofReals(plus(call('max', X, Y), call('log1p', call('exp', negatedGap)))),
  logaddexp2: ofReals(plus(call('max', X, Y), times(call('log1p', call('power', 2, negatedGap)), Math.LOG2E))),
  'xlogy special_xlogy': ofReals(timesUnlessZero(call('log', Y))),
  special_xlog1py: ofReals(timesUnlessZero(call('log1p', Y))),
  copysign: ofReals(times(call('abs', X), where(isNegative(Y), -1, 1))),
  signbit: ofReal(isNegative(X)),
  heaviside: ofPair(where(not(X), Y, where(less(0, X), 1, 0))),
  maximum: ofPair(call('max', X, Y)),
  minimum: ofPair(call('min', X, Y)),
  fmax: ofPair(unlessNan(call('lessOrEqual', Y, X))),
  fmin: ofPair(unlessNan(call('lessOrEqual', X, Y))),
  'clamp clip clamp_min clamp_max': clamp,
  lerp: (args) => map(LERP, asReals([...pair(args), args.at(2)])),
  addcmul: plusProduct('multiply'),
  addcdiv: plusProduct('divide'),
  nan_to_num: withoutSpecials,
  where: (args) =>
    args.at(1) === null
      ? placesIn(args.x)
      : select(cast(args.x, 'bool'), ...(inCommonType([args.at(1), args.at(2)]) as [Node, Node])),
  masked_fill: (args) => select(cast(args.tensor('mask'), 'bool'), nodeAs(args.need('value'), args.x.dtype), args.x),

  eq: ofPair(call('equal', X, Y)),
  'ne not_equal': ofPair(call('notEqual', X, Y)),
  'lt less': ofPair(less(X, Y)),
  'le less_equal': ofPair(call('lessOrEqual', X, Y)),
  'gt greater': ofPair(call('greater', X, Y)),
  'ge greater_equal': ofPair(call('greaterOrEqual', X, Y)),
  isclose: closeness,
  isnan: realTest(call('isNan', X), 0),
  isinf: realTest(call('isInfinite', X), 0),
  isfinite: realTest(call('isFinite', X), 1),
  isposinf: realTest(call('equal', X, Infinity), 0),
  isneginf: realTest(call('equal', X, -Infinity), 0),
  logical_and: logical('and'),
  logical_or: logical('or'),
  logical_xor: logical('notEqual'),
  logical_not: ({ x }) => compute('not', x),
  'bitwise_and __and__': (args) => combine('bitAnd', 'and', pair(args)),
  'bitwise_or __or__': (args) => combine('bitOr', 'or', pair(args)),
  'bitwise_xor __xor__': (args) => combine('bitXor', 'notEqual', pair(args)),
  bitwise_not: ({ x }) =>
    x.dtype === 'bool' ? compute('not', x) : compute('bitXor', x, x.dtype === 'uint8' ? 255 : -1),
  'bitwise_left_shift __lshift__': ofPair(call('shiftLeft', X, Y)),
  'bitwise_right_shift __rshift__': ofPair(call('shiftRight', X, Y)),
};
