/** Arithmetic on complex tensors, which are pairs of real ones. */

import { broadcastShape } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { broadcast, zerosLike } from '../graph/ops/broadcast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, map, sumOf } from '../graph/ops/elementwise.js';
import { call, type Formula, less, over, plus, times, where, X, Y } from '../vocabulary/formula.js';
import type { Operator } from '../vocabulary/scalar-operators.js';
import { repeated } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';

/** An absent imaginary part is 0. */
export interface Pair {
  readonly re: Node;
  readonly im?: Node;
}

const squared = (re: Formula, im: Formula): Formula => plus(call('square', re), call('square', im));

/** Formulas take the real part as X, and the imaginary one as Y. */
const MODULUS = call('hypot', X, Y);
const PHASE = call('atan2', Y, X);

export function imaginary({ re, im }: Pair): Node {
  return im ?? zerosLike(re);
}

function ofParts(formula: Formula, z: Pair): Node {
  return map(formula, [z.re, imaginary(z)]);
}

export function eachPart({ re, im }: Pair, layer: (part: Node) => Node): Pair {
  return { re: layer(re), im: im && layer(im) };
}

/** The complex form of a function that is linear in each operand: one real term for each choice of parts. */
export function multilinear<Part>(
  [first, ...rest]: readonly { readonly re: Part; readonly im?: Part }[],
  term: (parts: Part[]) => Node,
): Pair {
  if (!first) return { re: term([]) };
  const having = (part: Part): Pair => multilinear(rest, (parts) => term([part, ...parts]));
  const [a, b] = [having(first.re), first.im === undefined ? undefined : having(first.im)];
  return { re: b?.im ? compute('subtract', a.re, b.im) : a.re, im: sumOf([a.im, b?.re]) };
}

export function complexProduct(a: Pair, b: Pair, times = (x: Node, y: Node): Node => compute('multiply', x, y)): Pair {
  return multilinear([a, b], ([x, y]) => times(x, y));
}

/** Both parts, in one shape. */
export function completed(z: Pair): Required<Pair> {
  const parts = [z.re, imaginary(z)];
  const [re, im] = parts.map((part) => broadcast(part, broadcastShape(parts)));
  return { re, im };
}

export function conjugate({ re, im }: Pair): Pair {
  return { re, im: im && compute('negate', im) };
}

export function complexQuotient(a: Pair, b: Pair): Pair {
  if (!b.im) return eachPart(a, (part) => compute('divide', part, b.re));
  const size = ofParts(call('detach', call('max', call('abs', X), call('abs', Y))), b);
  const unit = eachPart(b, (part) => compute('divide', part, size));
  return complexQuotient(complexProduct(a, conjugate(unit)), {
    re: compute('multiply', ofParts(squared(X, Y), unit), size),
  });
}

const byFormulas =
  (re: Formula, im: Formula) =>
  (z: Pair): Pair => ({ re: ofParts(re, z), im: ofParts(im, z) });
const ofBoth = (first: Operator, second: Operator): Formula => times(call(first, X), call(second, Y));
const exponential = byFormulas(times(call('cos', Y), call('exp', X)), call('scale', call('sin', Y), call('exp', X)));
const logarithm = byFormulas(call('log', MODULUS), PHASE);
const tanhDivisor = plus(call('cosh', times(X, 2)), call('cos', times(Y, 2)));

export function polar(radius: Node, angle: Node): Pair {
  return complexProduct({ re: radius }, { re: compute('cos', angle), im: compute('sin', angle) });
}

/** `known` is the exponent's value, if that is one real number. */
export function complexPower(base: Pair, exponent: Pair, known?: Size): Pair {
  if (known === 1 || known === 2 || known === 3 || known === 4)
    return repeated(base, known).reduce((a, b) => complexProduct(a, b));
  if (exponent.im) return exponential(complexProduct(logarithm(base), exponent));
  return polar(
    compute('power', ofParts(MODULUS, base), exponent.re),
    compute('multiply', ofParts(PHASE, base), exponent.re),
  );
}

/** A result that is a plain node is real. */
export const COMPLEX_FUNCTIONS = {
  abs: (z) => ofParts(MODULUS, z),
  angle: (z) => ofParts(PHASE, z),
  conj_physical: conjugate,
  cos: byFormulas(ofBoth('cos', 'cosh'), call('negate', ofBoth('sin', 'sinh'))),
  exp: exponential,
  log: logarithm,
  reciprocal: (z) => complexQuotient({ re: scalar(z.re.dtype, 1) }, z),
  sgn: byFormulas(call('scale', X, over(1, MODULUS)), call('scale', Y, over(1, MODULUS))),
  sin: byFormulas(ofBoth('sin', 'cosh'), ofBoth('cos', 'sinh')),
  sqrt: (z) => complexPower(z, { re: scalar(z.re.dtype, 0.5) }),
  square: (z) => complexProduct(z, z),
  tanh: byFormulas(
    where(less(call('abs', X), 20), over(call('sinh', times(X, 2)), tanhDivisor), call('sign', X)),
    over(call('sin', times(Y, 2)), tanhDivisor),
  ),
} satisfies Record<string, (z: Pair) => Pair | Node>;
