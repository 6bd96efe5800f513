/**
 * Every scalar operator. `make generated` writes the engine's list and the manual's from this table.
 * Each keeps a NaN a NaN, unless it gives a truth value. At a kink, the slope is PyTorch's.
 */
import { call, type Formula, less, minus, not, over, plus, type Term, times, where, X, Y, Z } from './formula.js';

import { erf, erfc } from './special-functions.js';

// biome-ignore format: a list of names reads best in rows
export type PrimitiveName =
  | 'negate' | 'abs' | 'sign' | 'relu' | 'add' | 'subtract' | 'multiply' | 'divide' | 'min' | 'max' | 'equal' | 'less'
  | 'lessOrEqual' | 'select' | 'floor' | 'ceil' | 'round' | 'sqrt' | 'exp' | 'expm1' | 'log' | 'log1p' | 'tanh'
  | 'sigmoid' | 'softplus' | 'erf' | 'erfc' | 'sin' | 'cos' | 'power' | 'atan2' | 'scale' | 'fmod' | 'bitAnd' | 'bitOr'
  | 'bitXor' | 'shiftLeft' | 'shiftRight' | 'log2' | 'log10' | 'hypot' | 'gelu' | 'silu' | 'sigmoidSlope' | 'tanhSlope';

// biome-ignore format: a list of names reads best in rows
export type Operator =
  | PrimitiveName | 'acos' | 'acosh' | 'asin' | 'asinh' | 'atan' | 'atanh' | 'cosh' | 'sinh' | 'tan' | 'normalCdf'
  | 'geluByTanh' | 'mish' | 'hardSwish' | 'hardTanh' | 'softsign' | 'square' | 'reciprocal' | 'rsqrt' | 'rootOfSquares'
  | 'atLeast' | 'atMost' | 'detach' | 'stopGradient' | 'floorDivide' | 'floorDivideIntegers' | 'and' | 'or' | 'not' | 'notEqual'
  | 'greater' | 'greaterOrEqual' | 'isNan' | 'isFinite' | 'isInfinite';

/** In a slope: the operator's own result, and the change in one operand. */
export const [RESULT, CHANGE]: readonly Formula[] = [{ input: 3 }, { input: 4 }];

/** The change in the result. It is linear in `CHANGE`, so it serves tangents and adjoints alike. */
type Slope = Formula | typeof FLAT;
const FLAT = undefined;

/** A `test` takes any type, and gives bool. */
type Types = 'any' | 'reals' | 'integers' | 'test';

interface Differentiable {
  readonly types: Types;
  /** One for each operand. */
  readonly slopes: readonly Slope[];
}

/** The engine computes it. */
interface Primitive extends Differentiable {
  readonly code: number;
  readonly value: (x: number, y: number, z: number) => number;
}

/** It keeps its name until derivatives have been taken. */
interface Named extends Differentiable {
  readonly expansion: Formula;
}

type Table = { readonly [Name in Operator]: Name extends PrimitiveName ? Primitive : Named };

function primitive(code: number, types: Types, value: Primitive['value'], ...slopes: Slope[]): Primitive {
  return { code, types, value, slopes };
}

function named(types: Types, expansion: Formula, ...slopes: Slope[]): Named {
  return { types, expansion, slopes };
}

/** With `scale`, a branch that is not taken stays 0 even where its slope is not finite. */
const by = (slope: Term): Formula => call('scale', CHANGE, slope);
const only = (condition: Formula): Formula => where(condition, CHANGE, 0);
const unless = (condition: Formula): Formula => where(condition, 0, CHANGE);
const negated = (term: Term): Formula => call('negate', term);
const atMost = (a: Term, b: Term): Formula => call('lessOrEqual', a, b);
/** Equal operands share the change. */
const unlessBeaten = (a: Term, b: Term): Formula => by(where(less(a, b), 0, where(call('equal', a, b), 0.5, 1)));

const onBits =
  (operation: (x: bigint, y: bigint) => bigint) =>
  (x: number, y: number): number =>
    Number(BigInt.asIntN(64, operation(BigInt(x), BigInt(y))));
const sigmoid = (x: number): number => Math.exp(Math.min(x, 0)) / (1 + Math.exp(-Math.abs(x)));
const shiftBy = (count: bigint): bigint => (count < 0n || count > 64n ? 64n : count);

const square = times(X, X);
const magnitude = call('abs', X);
const logistic = call('sigmoid', X);
const bell = times(call('exp', negated(square)), 2 / Math.sqrt(Math.PI));
const radius = call('hypot', X, Y);
const overRadiusSquared = (side: Formula): Formula => where(not(radius), 0, over(over(side, radius), radius));
const overResult = (side: Formula): Formula => where(not(RESULT), 0, over(side, RESULT));
const cosineOfAsin = call('sqrt', times(minus(1, X), plus(1, X)));
const sinhOfAcosh = times(call('sqrt', minus(X, 1)), call('sqrt', plus(X, 1)));
/** Beyond this, `1 + x * x` is `x * x` in either precision. */
const isLarge = less(2 ** 28, magnitude);
const logOfTwice = plus(call('log', magnitude), Math.LN2);
const coshOfAsinh = call('sqrt', plus(1, square));
const halfExp = call('exp', times(magnitude, 0.5));
const halfOfExp = times(times(halfExp, 0.5), halfExp);
const normalDensity = times(call('exp', times(square, -0.5)), 1 / Math.sqrt(2 * Math.PI));
const [GELU_SLOPE, GELU_CUBE] = [Math.sqrt(8 / Math.PI), 0.044715];
const geluLogit = times(plus(X, times(times(square, X), GELU_CUBE)), GELU_SLOPE);
const geluGate = call('sigmoid', geluLogit);
const mishGate = call('tanh', call('softplus', X));
const truncated = over(X, Y);
const remainder = minus(X, times(truncated, Y));
const isRoundedUp = call('and', call('notEqual', remainder, 0), call('notEqual', less(remainder, 0), less(Y, 0)));

// biome-ignore format: one operator to a line, where it fits
export const SCALAR_OPERATORS: Table = {
  negate: primitive(0, 'any', (x) => -x, negated(CHANGE)),
  abs: primitive(1, 'any', Math.abs, by(call('sign', X))),
  sign: primitive(2, 'any', Math.sign, FLAT),
  relu: primitive(3, 'any', (x) => Math.max(x, 0), unless(atMost(RESULT, 0))),
  add: primitive(4, 'any', (x, y) => x + y, CHANGE, CHANGE),
  subtract: primitive(5, 'any', (x, y) => x - y, CHANGE, negated(CHANGE)),
  multiply: primitive(6, 'any', (x, y) => x * y, by(Y), by(X)),
  divide: primitive(7, 'any', (x, y) => x / y, by(over(1, Y)), by(negated(over(RESULT, Y)))),
  min: primitive(8, 'any', (x, y) => Math.min(x, y), unlessBeaten(Y, X), unlessBeaten(X, Y)),
  max: primitive(9, 'any', (x, y) => Math.max(x, y), unlessBeaten(X, Y), unlessBeaten(Y, X)),
  equal: primitive(10, 'test', (x, y) => Number(x === y), FLAT, FLAT),
  less: primitive(11, 'test', (x, y) => Number(x < y), FLAT, FLAT),
  lessOrEqual: primitive(12, 'test', (x, y) => Number(x <= y), FLAT, FLAT),
  select: primitive(13, 'any', (x, y, z) => (x === 0 ? z : y), FLAT, only(X), unless(X)),
  floor: primitive(14, 'reals', Math.floor, FLAT),
  ceil: primitive(15, 'reals', Math.ceil, FLAT),
  round: primitive(16, 'reals', (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)), FLAT),
  sqrt: primitive(17, 'reals', Math.sqrt, by(over(0.5, RESULT))),
  exp: primitive(18, 'reals', Math.exp, by(RESULT)),
  expm1: primitive(19, 'reals', Math.expm1, by(call('exp', X))),
  log: primitive(20, 'reals', Math.log, by(over(1, X))),
  log1p: primitive(21, 'reals', Math.log1p, by(over(1, plus(X, 1)))),
  tanh: primitive(22, 'reals', Math.tanh, by(call('tanhSlope', X))),
  sigmoid: primitive(23, 'reals', sigmoid, by(call('sigmoidSlope', X))),
  softplus: primitive(24, 'reals', (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))), by(logistic)),
  erf: primitive(25, 'reals', erf, by(bell)),
  erfc: primitive(26, 'reals', erfc, by(negated(bell))),
  sin: primitive(27, 'reals', Math.sin, by(call('cos', X))),
  cos: primitive(28, 'reals', Math.cos, by(negated(call('sin', X)))),
  power: primitive(29, 'reals', (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
    by(call('scale', Y, call('power', X, minus(Y, 1)))),
    by(where(call('and', not(X), atMost(0, Y)), 0, times(RESULT, call('log', X))))),
  atan2: primitive(30, 'reals', Math.atan2, by(overRadiusSquared(Y)), by(overRadiusSquared(negated(X)))),
  scale: primitive(31, 'reals', (x, y) => (x === 0 ? 0 : x * y), by(Y), where(not(X), 0, by(X))),
  fmod: primitive(32, 'reals', (x, y) => x % y, CHANGE, by(call('round', over(minus(RESULT, X), Y)))),
  bitAnd: primitive(33, 'integers', onBits((x, y) => x & y), FLAT, FLAT),
  bitOr: primitive(34, 'integers', onBits((x, y) => x | y), FLAT, FLAT),
  bitXor: primitive(35, 'integers', onBits((x, y) => x ^ y), FLAT, FLAT),
  shiftLeft: primitive(36, 'integers', onBits((x, y) => x << shiftBy(y)), FLAT, FLAT),
  shiftRight: primitive(37, 'integers', onBits((x, y) => x >> shiftBy(y)), FLAT, FLAT),
  log2: primitive(38, 'reals', Math.log2, by(over(Math.LOG2E, X))),
  log10: primitive(39, 'reals', Math.log10, by(over(Math.LOG10E, X))),
  hypot: primitive(40, 'reals', (x, y) => Math.hypot(x, y), by(overResult(X)), by(overResult(Y))),
  gelu: primitive(41, 'reals', (x) => (x / 2) * erfc(-x * Math.SQRT1_2), by(plus(call('normalCdf', X), times(X, normalDensity)))),
  silu: primitive(42, 'reals', (x) => x * sigmoid(x), by(times(logistic, plus(1, times(X, minus(1, logistic)))))),
  /** A saturated result has lost the digits that its slope needs, so these two start from the operand. */
  sigmoidSlope: primitive(43, 'reals', (x) => sigmoid(x) * sigmoid(-x), by(times(RESULT, call('tanh', times(X, -0.5))))),
  tanhSlope: primitive(44, 'reals', (x) => Math.cosh(x) ** -2, by(times(RESULT, times(call('tanh', X), -2)))),

  acos: named('reals', call('atan2', cosineOfAsin, X), by(over(-1, cosineOfAsin))),
  asin: named('reals', call('atan2', X, cosineOfAsin), by(over(1, cosineOfAsin))),
  atan: named('reals', call('atan2', X, 1), by(over(1, plus(square, 1)))),
  acosh: named('reals', where(less(2 ** 28, X), logOfTwice, call('log1p', plus(minus(X, 1), sinhOfAcosh))),
    by(over(1, sinhOfAcosh))),
  asinh: named('reals',
    times(call('sign', X), where(isLarge, logOfTwice, call('log1p', plus(magnitude, over(square, plus(1, coshOfAsinh)))))),
    by(over(1, where(isLarge, magnitude, coshOfAsinh)))),
  atanh: named('reals', times(minus(call('log1p', X), call('log1p', negated(X))), 0.5),
    by(over(1, times(minus(1, X), plus(1, X))))),
  cosh: named('reals', plus(halfOfExp, over(0.25, halfOfExp)), by(call('sinh', X))),
  sinh: named('reals',
    where(less(magnitude, 40), times(minus(call('expm1', X), call('expm1', negated(X))), 0.5), times(call('sign', X), halfOfExp)),
    by(call('cosh', X))),
  tan: named('reals', over(call('sin', X), call('cos', X)), by(plus(1, times(RESULT, RESULT)))),
  normalCdf: named('reals', times(call('erfc', times(X, -Math.SQRT1_2)), 0.5), by(normalDensity)),
  geluByTanh: named('reals', times(X, geluGate),
    by(plus(geluGate, call('scale', call('sigmoidSlope', geluLogit),
      times(X, plus(times(square, 3 * GELU_CUBE * GELU_SLOPE), GELU_SLOPE)))))),
  mish: named('reals', times(X, mishGate), by(plus(mishGate, times(times(X, logistic), call('tanhSlope', call('softplus', X)))))),
  hardSwish: named('reals', times(X, times(call('min', call('relu', plus(X, 3)), 6), 1 / 6)),
    by(where(atMost(X, -3), 0, where(atMost(3, X), 1, plus(times(X, 1 / 3), 0.5))))),
  /** Flat at its bounds, unlike `atLeast` and `atMost`. */
  hardTanh: named('any', call('min', call('max', X, Y), Z), unless(call('or', atMost(X, Y), atMost(Z, X))),
    only(atMost(X, Y)), only(atMost(Z, X))),
  atLeast: named('any', call('max', X, Y), unless(less(X, Y)), only(less(X, Y))),
  atMost: named('any', call('min', X, Y), unless(less(Y, X)), only(less(Y, X))),
  softsign: named('reals', over(X, plus(magnitude, 1)), by(over(1, call('square', plus(magnitude, 1))))),
  square: named('any', square, by(plus(X, X))),
  reciprocal: named('any', over(1, X), by(negated(times(RESULT, RESULT)))),
  rsqrt: named('reals', over(1, call('sqrt', X)), by(times(times(RESULT, -0.5), times(RESULT, RESULT)))),
  /** The last step of a norm, which is flat at 0. */
  rootOfSquares: named('reals', call('sqrt', X), by(overResult({ constant: 0.5 }))),
  detach: named('any', X, FLAT),
  /** The model's own `detach`, which may cut a derivative that the user wants. Ours never do. */
  stopGradient: named('any', X, FLAT),
  floorDivide: named('reals', call('floor', truncated), FLAT, FLAT),
  floorDivideIntegers: named('integers', where(isRoundedUp, minus(truncated, 1), truncated), FLAT, FLAT),

  /** These two are for truth values. */
  and: named('test', call('min', X, Y), FLAT, FLAT),
  or: named('test', call('max', X, Y), FLAT, FLAT),
  not: named('test', not(X), FLAT),
  notEqual: named('test', not(call('equal', X, Y)), FLAT, FLAT),
  greater: named('test', less(Y, X), FLAT, FLAT),
  greaterOrEqual: named('test', atMost(Y, X), FLAT, FLAT),
  isNan: named('test', call('notEqual', X, X), FLAT),
  isFinite: named('test', less(magnitude, Infinity), FLAT),
  isInfinite: named('test', call('equal', magnitude, Infinity), FLAT),
};

export function arityOf(operator: Operator): number {
  return SCALAR_OPERATORS[operator].slopes.length;
}

/** The operators that the engine computes, by their codes. */
export const PRIMITIVES: ReadonlyMap<number, Operator> = new Map(
  Object.entries(SCALAR_OPERATORS).flatMap(([name, own]) => ('code' in own ? [[own.code, name as Operator]] : [])),
);
