/** Element-wise operations. */

import type { Node } from '../../graph/node.js';
import { broadcast, zerosLike } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { withRank } from '../../graph/ops/reshape.js';
import { power, remainder } from '../../layers/arithmetic.js';
import {
  COMPLEX_FUNCTIONS,
  completed,
  complexPower,
  complexProduct,
  complexQuotient,
  type Pair,
} from '../../layers/complex.js';
import { refuse } from '../../refusal.js';
import type { Operator } from '../../vocabulary/scalar-operators.js';
import { withLength } from '../../vocabulary/shapes.js';
import { isFloat } from '../../vocabulary/types.js';
import { lookUp } from '../common/operands.js';
import { inSignedOrder, unsignedQuotient } from './bits.js';
import { byParts, type HloCall, type HloLowerings, type Lowering, real } from './call.js';
import { recognisedChoice, recognisedQuotient } from './functions.js';
import { bitsOf, compactly, holderOf, type Item, literalIn, partsOf, wrapped } from './values.js';

type Kernel = (element: string, ...operands: Node[]) => Node;

export function pairOf(item: Item): Pair {
  const [re, im] = partsOf(item);
  return { re, im };
}

export function wholeItem(z: Pair | Node): Item {
  return 're' in z ? completed(z) : z;
}

function applying(kernel: Kernel): (call: HloCall) => Node {
  return ({ all, element }) =>
    compactly(withLength(all, Math.max(kernel.length - 1, 0) || all.length, 'operands'), (...operands) =>
      kernel(element, ...operands),
    );
}

/** `onComplex` takes the operands as pairs. */
function lowering(kernel: Kernel, onComplex?: (...operands: Pair[]) => Pair | Node): Lowering {
  if (!onComplex) return real(applying(kernel));
  return (call) =>
    call.hasComplex
      ? wholeItem(onComplex(...withLength(call.items, onComplex.length, 'operands').map(pairOf)))
      : applying(kernel)(call);
}

const NEUTRAL = { add: 0, multiply: 1 };

function plain(operator: Operator, onTruths = operator): Kernel {
  return (element, ...operands) => {
    // `arange` is `0 + 1 * iota`, which must still be seen to run through an axis.
    const idle = /^int/.test(element)
      ? operands.findIndex((x) => operator in NEUTRAL && literalIn(x) === lookUp(NEUTRAL, operator))
      : -1;
    if (idle >= 0) return operands[1 - idle];
    const result = compute(element === 'bool' ? onTruths : operator, ...operands);
    return element.startsWith('uint') ? wrapped(result, element) : result;
  };
}

const ordered = (element: string, x: Node): Node => (element === 'uint64' ? inSignedOrder(x) : x);

function extreme(operator: 'min' | 'max'): Kernel {
  return (element, x, y) => {
    const [idle, other] = literalIn(x) === undefined ? [y, x] : [x, y];
    if (literalIn(idle) === (operator === 'max' ? -Infinity : Infinity)) return other;
    return ordered(element, compute(operator, ordered(element, x), ordered(element, y)));
  };
}

/** An integer that is divided by 0 gives -1, and leaves itself. */
function division(isRemainder: boolean): Kernel {
  return (element, x, y) => {
    const divide = (by: Node): Node => {
      if (element !== 'uint64') return isRemainder ? remainder(x, by, false) : compute('divide', x, by);
      return isRemainder
        ? compute('subtract', x, compute('multiply', unsignedQuotient(x, by), by))
        : unsignedQuotient(x, by);
    };
    if (isFloat(x.dtype)) return (isRemainder ? undefined : recognisedQuotient(x, y)) ?? divide(y);
    if (literalIn(y)) return divide(y);
    const isZero = compute('equal', y, 0);
    return wrapped(select(isZero, isRemainder ? x : -1, divide(select(isZero, 1, y))), element);
  };
}

const DIRECTIONS = ['equal', 'notEqual', 'greaterOrEqual', 'greater', 'lessOrEqual', 'less'] as const;
const TOTAL_ORDER = 2;

function isPlace(x: Node): boolean {
  return (
    x.op === 'iota' || (['reshape', 'cast'].includes(x.op) && /^int(32|64)$/.test(x.dtype) && isPlace(x.inputs[0]))
  );
}

function comparison(call: HloCall): Node {
  const operator = DIRECTIONS[call.int('comparison_direction')] ?? refuse('an unknown direction');
  if (call.hasComplex) {
    const [re, im] = partsOf(byParts((part) => compute(operator, ...part.all))(call) as Item);
    return operator === 'equal' || operator === 'notEqual'
      ? compute(operator === 'equal' ? 'and' : 'or', re, im)
      : refuse('complex operands');
  }
  return compactly(call.all, (x, y) => {
    // An index that may count from the end would otherwise seem to mix the rows that it runs through.
    if (operator === 'less' && literalIn(y) === 0 && isPlace(x)) return withRank(scalar('bool', 0), x.shape.length);
    if (operator === 'notEqual' && literalIn(y) === 0 && x.dtype === 'bool') return x;
    const result = compute(operator, ordered(call.element, x), ordered(call.element, y));
    if (call.int('compare_type') !== TOTAL_ORDER) return result;
    // JAX has made every NaN positive, and so the greatest.
    const [a, b] = [x, y].map((own) => compute('isNan', own));
    return select(compute('or', a, b), compute(operator, cast(a, 'int8'), cast(b, 'int8')), result);
  });
}

/** A real that an integer does not hold becomes the nearest that it does, and NaN becomes 0. */
function converted(x: Node, from: string, to: string): Node {
  const dtype = holderOf(to);
  if (from === 'uint64' && isFloat(dtype)) {
    const [high, low] = [
      compute('bitAnd', compute('shiftRight', x, 32), 2 ** 32 - 1),
      compute('bitAnd', x, 2 ** 32 - 1),
    ];
    return cast(compute('add', compute('multiply', cast(high, 'float64'), 2 ** 32), cast(low, 'float64')), dtype);
  }
  if (isFloat(dtype) || to === 'bool' || from === to) return cast(x, dtype);
  if (!isFloat(x.dtype)) return wrapped(x, to);
  const [span, number] = [2 ** bitsOf(to), select(compute('isNan', x), 0, cast(x, 'float64'))];
  const [least, end] = to.startsWith('uint') ? [0, span] : [-span / 2, span / 2];
  if (span < 2 ** 64) return cast(cast(compute('hardTanh', number, least, end - 1), 'int64'), dtype);
  const bounded = compute('max', number, least);
  const bits = cast(select(compute('less', bounded, 2 ** 63), bounded, compute('subtract', bounded, 2 ** 64)), 'int64');
  return select(compute('less', number, end), bits, to === 'uint64' ? -1 : 2 ** 63);
}

function conversion({ items: [item], element, resultElement }: HloCall): Item {
  const [re, im] = partsOf(item).map((part) => compactly([part], (x) => converted(x, element, resultElement)));
  if (resultElement.startsWith('complex')) return { re, im: im ?? zerosLike(re) };
  return re;
}

/** A scalar operand goes with tensors. */
function spread({ all }: HloCall, at: number): Node[] {
  return all.map((x) => broadcast(x, all[at]?.shape ?? []));
}

const choice = byParts((call) =>
  compactly(spread(call, 1), (condition, x, y) => {
    const known = literalIn(condition);
    return known === undefined ? recognisedChoice(select(condition, x, y)) : known ? x : y;
  }),
);

const unary = (operator: Operator): Lowering =>
  lowering(plain(operator), lookUp(COMPLEX_FUNCTIONS, operator === 'sign' ? 'sgn' : operator));

export const ARITHMETIC: HloLowerings = {
  abs: unary('abs'),
  add: byParts(applying(plain('add', 'or'))),
  atan2: unary('atan2'),
  cbrt: lowering((_, x) => compute('multiply', compute('sign', x), compute('power', compute('abs', x), 1 / 3))),
  ceil: unary('ceil'),
  clamp: real((call) =>
    compactly(spread(call, 1), (low, x, high) =>
      call.element === 'uint64' ? refuse('operands of type uint64') : compute('hardTanh', x, low, high),
    ),
  ),
  compare: comparison,
  complex: ({ all: [re, im] }) => ({ re, im: im ?? refuse('no imaginary part') }),
  convert: conversion,
  cosine: unary('cos'),
  divide: lowering(division(false), complexQuotient),
  exponential: unary('exp'),
  exponential_minus_one: unary('expm1'),
  floor: unary('floor'),
  imag: ({ items: [z], x }) => partsOf(z)[1] ?? zerosLike(x),
  is_finite: unary('isFinite'),
  log: unary('log'),
  log_plus_one: unary('log1p'),
  logistic: unary('sigmoid'),
  maximum: lowering(extreme('max')),
  minimum: lowering(extreme('min')),
  multiply: lowering(plain('multiply', 'and'), (a, b) => complexProduct(a, b)),
  negate: byParts(applying(plain('negate'))),
  power: lowering(
    (element, x, y) => (isFloat(x.dtype) ? power(x, y, literalIn(y)) : refuse(`operands of type ${element}`)),
    (a, b) => complexPower(a, b),
  ),
  real: ({ x }) => x,
  remainder: lowering(division(true)),
  round_nearest_afz: lowering((_, x) => {
    const [size, whole] = [compute('abs', x), compute('floor', compute('abs', x))];
    const up = cast(compute('greaterOrEqual', compute('subtract', size, whole), 0.5), x.dtype);
    return compute('multiply', compute('sign', x), compute('add', whole, up));
  }),
  round_nearest_even: unary('round'),
  rsqrt: unary('rsqrt'),
  select: choice,
  sign: unary('sign'),
  sine: unary('sin'),
  sqrt: unary('sqrt'),
  subtract: byParts(applying(plain('subtract'))),
  tan: unary('tan'),
  tanh: unary('tanh'),
};
