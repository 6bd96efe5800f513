/** Element-wise functions, in terms of the engine's operators. Each keeps a NaN a NaN, unless it gives a truth value. */
import type { Formula, Operator } from '../plan/program.js';

type Term = Formula | number;

export const [X, Y, Z]: readonly Formula[] = [{ input: 0 }, { input: 1 }, { input: 2 }];

export function call(operator: Operator, ...terms: readonly Term[]): Formula {
  return { operator, operands: terms.map((term) => (typeof term === 'number' ? { constant: term } : term)) };
}

const plus = (a: Term, b: Term): Formula => call('add', a, b);
const minus = (a: Term, b: Term): Formula => call('subtract', a, b);
const times = (a: Term, b: Term): Formula => call('multiply', a, b);
const over = (a: Term, b: Term): Formula => call('divide', a, b);
const less = (a: Term, b: Term): Formula => call('less', a, b);
const not = (a: Term): Formula => call('equal', a, 0);
const where = (condition: Term, a: Term, b: Term): Formula => call('select', condition, a, b);

const square = times(X, X);
const magnitude = call('abs', X);
const difference = minus(X, Y);

export function clip(x: Term, low: Term, high: Term): Formula {
  return call('min', call('max', x, low), high);
}

export function leakyRelu(slope: Term): Formula {
  return where(less(X, 0), times(X, slope), X);
}

/** `scale * alpha * (exp(x / width) - 1)` below 0, and `scale * x` above. */
export function elu(alpha: number, scale = 1, width = 1): Formula {
  const scaled = (term: Formula, by: number): Formula => (by === 1 ? term : times(term, by));
  return where(less(X, 0), scaled(call('expm1', scaled(X, 1 / width)), alpha * scale), scaled(X, scale));
}

export function hardSigmoid(slope: number, offset: number): Formula {
  return clip(plus(times(X, slope), offset), 0, 1);
}

export function thresholdedRelu(threshold: number): Formula {
  return where(call('lessOrEqual', X, threshold), 0, X);
}

export function shrink(threshold: number, bias: number): Formula {
  return where(call('lessOrEqual', magnitude, threshold), 0, minus(X, times(call('sign', X), bias)));
}

export function swish(slope: number): Formula {
  return times(X, call('sigmoid', slope === 1 ? X : times(X, slope)));
}

/** Small powers as products, which are exact and far faster. */
export function smallPower(exponent: number): Formula | undefined {
  return new Map([
    [1, X],
    [2, square],
    [3, times(square, X)],
    [4, times(square, square)],
  ]).get(exponent);
}

/** Beyond this, `1 + x * x` is `x * x` in either precision. */
const LARGE = 2 ** 28;
const smallAsinh = call('log1p', plus(magnitude, over(square, plus(1, call('sqrt', plus(1, square))))));
const halfExp = call('exp', times(magnitude, 0.5));
const halfOfExp = times(times(halfExp, 0.5), halfExp);
const smallSinh = times(minus(call('expm1', X), call('expm1', call('negate', X))), 0.5);

const cosineOfAsin = call('sqrt', times(minus(1, X), plus(1, X)));

export const UNARY = {
  acos: call('atan2', cosineOfAsin, X),
  asin: call('atan2', X, cosineOfAsin),
  atan: call('atan2', X, 1),
  acosh: call('log', plus(X, times(call('sqrt', minus(X, 1)), call('sqrt', plus(X, 1))))),
  asinh: times(call('sign', X), where(less(magnitude, LARGE), smallAsinh, plus(call('log', magnitude), Math.LN2))),
  atanh: times(minus(call('log1p', X), call('log1p', call('negate', X))), 0.5),
  cosh: plus(halfOfExp, over(0.25, halfOfExp)),
  gelu: times(times(X, 0.5), call('erfc', times(X, -Math.SQRT1_2))),
  geluByTanh: times(X, call('sigmoid', times(plus(X, times(times(square, X), 0.044715)), Math.sqrt(8 / Math.PI)))),
  hardSwish: times(X, hardSigmoid(1 / 6, 0.5)),
  mish: times(X, call('tanh', call('softplus', X))),
  reciprocal: over(1, X),
  relu6: clip(X, 0, 6),
  rsqrt: over(1, call('sqrt', X)),
  sinh: where(less(magnitude, 40), smallSinh, times(call('sign', X), halfOfExp)),
  softsign: over(X, plus(magnitude, 1)),
  square,
  tan: over(call('sin', X), call('cos', X)),
} satisfies Record<string, Formula>;

const truncated = over(X, Y);
const remainder = minus(X, times(truncated, Y));

export const BINARY = {
  divideOrZero: where(not(Y), 0, over(X, Y)),
  multiplyOrZero: where(not(Y), 0, times(X, Y)),
  squaredDifference: times(difference, difference),
  timesLog: where(not(X), 0, times(X, call('log', Y))),
  flooredQuotient: call('floor', over(X, Y)),
  flooredIntegerQuotient: where(less(times(X, call('sign', Y)), 0), minus(truncated, not(not(remainder))), truncated),
  integerRemainder: remainder,
} satisfies Record<string, Formula>;

/** Formulas whose result is a truth value. */
export const TESTS = {
  and: call('min', X, Y),
  equal: call('equal', X, Y),
  greater: less(Y, X),
  greaterOrEqual: call('lessOrEqual', Y, X),
  isFinite: less(magnitude, Infinity),
  isInfinite: call('equal', magnitude, Infinity),
  isNan: not(call('equal', X, X)),
  less: less(X, Y),
  lessOrEqual: call('lessOrEqual', X, Y),
  not: not(X),
  notEqual: not(call('equal', X, Y)),
  or: call('max', X, Y),
} satisfies Record<string, Formula>;

/** Every distinct part of a formula, itself included. */
export function partsOf(formula: Formula, parts = new Set<Formula>()): Set<Formula> {
  if (parts.has(formula)) return parts;
  if ('operands' in formula) for (const operand of formula.operands) partsOf(operand, parts);
  return parts.add(formula);
}

/** The formula with `inputs[i]` in the place of input `i`. A part that was shared stays shared. */
export function substitute(formula: Formula, inputs: readonly Formula[]): Formula {
  const replaced = new Map<Formula, Formula>();
  const current = (part: Formula): Formula => replaced.get(part) ?? part;
  for (const part of partsOf(formula)) {
    if ('input' in part) replaced.set(part, inputs[part.input]);
    if ('operands' in part) replaced.set(part, { ...part, operands: part.operands.map(current) });
  }
  return current(formula);
}
