/** Bit operations, and what tells unsigned integers from signed ones. */

import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { vector } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { refuse } from '../../refusal.js';
import type { Operator } from '../../vocabulary/scalar-operators.js';
import { range, withLength } from '../../vocabulary/shapes.js';
import { isFloat } from '../../vocabulary/types.js';
import { type HloCall, type HloLowerings, real } from './call.js';
import { bitsOf, compactly, holderOf, wrapped } from './values.js';

const wide = (x: Node): Node => cast(x, 'int64');
const shiftedLeft = (x: Node, count: Node | number): Node => compute('shiftLeft', x, count);
const topBit = (like: Node): Node => shiftedLeft(compute('bitOr', compute('bitAnd', like, 0), 1), 63);

/** Signed numbers that are in the same order as these uint64 ones. */
export function inSignedOrder(x: Node): Node {
  return compute('bitXor', x, topBit(x));
}

/** An integer's bits in an int64, with zeros above them. */
function unsignedOf(x: Node, bits: number): Node {
  return bits < 64 ? compute('bitAnd', wide(x), 2 ** bits - 1) : x;
}

function shiftedRight(x: Node, count: Node | number, bits: number): Node {
  const shifted = compute('shiftRight', unsignedOf(x, bits), count);
  if (bits < 64) return shifted;
  const signs = shiftedLeft(compute('shiftRight', topBit(x), count), 1);
  const kept = compute('bitAnd', shifted, compute('bitXor', signs, -1));
  return typeof count === 'number' ? kept : select(compute('less', unsignedCount(count), 64), kept, 0);
}

/** Of uint64 numbers. Half of the dividend is a signed number, which gives all of the quotient but its last bit. */
export function unsignedQuotient(x: Node, y: Node): Node {
  const even = select(compute('less', y, 0), 0, shiftedLeft(compute('divide', shiftedRight(x, 1, 64), y), 1));
  const rest = compute('subtract', x, compute('multiply', even, y));
  return compute('add', even, wide(compute('greaterOrEqual', inSignedOrder(rest), inSignedOrder(y))));
}

/** A negative count is a large one. */
const unsignedCount = (count: Node): Node => select(compute('less', count, 0), 64, count);

const FORMATS = { float32: { fraction: 23, bias: 127 }, float64: { fraction: 52, bias: 1023 } };

/** By the exponent's bits, the real that a fraction of 0 gives, were there no subnormal numbers and no infinities. */
function scaleOf(exponent: Node, dtype: keyof typeof FORMATS): Node {
  const { bias } = FORMATS[dtype];
  const scales = range(0, 2 * bias + 2).map((code) => 2 ** (Math.min(Math.max(code, 1), 2 * bias) - bias));
  return take(vector(dtype, scales), exponent, 0, 'lenient');
}

function realFromBits(x: Node, dtype: keyof typeof FORMATS): Node {
  const { fraction, bias } = FORMATS[dtype];
  const exponent = compute('bitAnd', compute('shiftRight', wide(x), fraction), 2 * bias + 1);
  const digits = compute('multiply', cast(compute('bitAnd', wide(x), 2 ** fraction - 1), dtype), 2 ** -fraction);
  const size = compute(
    'multiply',
    compute('add', digits, cast(compute('greater', exponent, 0), dtype)),
    scaleOf(exponent, dtype),
  );
  const beyond = select(compute('equal', digits, 0), Infinity, compute('add', digits, Number.NaN));
  const magnitude = select(compute('equal', exponent, 2 * bias + 1), beyond, size);
  const isNegative = compute('bitAnd', compute('shiftRight', wide(x), bitsOf(dtype) - 1), 1);
  return select(cast(isNegative, 'bool'), compute('negate', magnitude), magnitude);
}

/** Every NaN gives the same bits. */
function bitsOfReal(x: Node, dtype: keyof typeof FORMATS): Node {
  const { fraction, bias } = FORMATS[dtype];
  const isNumber = compute('isFinite', x);
  const size = select(isNumber, compute('abs', x), 0);
  // The nearest power of 2 is the right one, or one too large.
  const nearest = compute('round', compute('multiply', compute('log', size), Math.LOG2E));
  const guess = wide(compute('hardTanh', compute('add', nearest, bias), 1, 2 * bias));
  const exponent = compute('max', compute('subtract', guess, wide(compute('less', size, scaleOf(guess, dtype)))), 1);
  const digits = wide(compute('multiply', compute('divide', size, scaleOf(exponent, dtype)), 2 ** fraction));
  const finite = compute('add', shiftedLeft(compute('subtract', exponent, 1), fraction), digits);
  const beyond = shiftedLeft(compute('add', wide(compute('isNan', x)), 4 * bias + 2), fraction - 1);
  const isNegative = compute('or', compute('less', x, 0), compute('less', compute('reciprocal', x), 0));
  return compute('bitOr', select(isNumber, finite, beyond), shiftedLeft(wide(isNegative), bitsOf(dtype) - 1));
}

function reinterpreted(x: Node, from: string, to: string): Node {
  if (bitsOf(from) !== bitsOf(to)) refuse(`${from} as ${to}`);
  const [source, target] = [from, to].map(holderOf);
  if (from === to) return x;
  if (isFloat(target)) return realFromBits(x, target as keyof typeof FORMATS);
  return wrapped(isFloat(source) ? bitsOfReal(x, source as keyof typeof FORMATS) : x, to);
}

function ones(x: Node, bits: number): Node {
  const digits = range(0, bits).map((place) => compute('bitAnd', compute('shiftRight', x, place), 1));
  return digits.reduce((sum, digit) => compute('add', sum, digit));
}

function onIntegers(apply: (bits: number, ...operands: Node[]) => Node) {
  return real(({ all, element }: HloCall) =>
    compactly(withLength(all, apply.length - 1, 'operands'), (...operands) =>
      wrapped(apply(bitsOf(element), ...operands.map(wide)), element),
    ),
  );
}

const logic = (onTruths: Operator, onBits: Operator) =>
  real(({ all }) => compactly(all, (x, y) => compute(x.dtype === 'bool' ? onTruths : onBits, x, y)));

export const BITS: HloLowerings = {
  and: logic('and', 'bitAnd'),
  or: logic('or', 'bitOr'),
  xor: logic('notEqual', 'bitXor'),
  not: real(({ all, element }) =>
    compactly(all, (x) => (x.dtype === 'bool' ? compute('not', x) : wrapped(compute('bitXor', wide(x), -1), element))),
  ),
  shift_left: onIntegers((_, x, count) => shiftedLeft(x, count)),
  shift_right_logical: onIntegers((bits, x, count) => shiftedRight(x, count, bits)),
  shift_right_arithmetic: onIntegers((bits, x, count) =>
    compute('shiftRight', bits < 64 ? wide(wrapped(x, `int${bits}`)) : x, count),
  ),
  popcnt: onIntegers((bits, x) => ones(x, bits)),
  count_leading_zeros: onIntegers((bits, x) => {
    const smeared = [1, 2, 4, 8, 16, 32].reduce((y, count) => compute('bitOr', y, shiftedRight(y, count, bits)), x);
    return compute('subtract', bits, ones(smeared, bits));
  }),
  bitcast_convert: real(({ all, element, resultElement }) =>
    compactly(all, (x) => reinterpreted(x, element, resultElement)),
  ),
};
