/** Arithmetic on complex tensors, which are pairs of real ones. */

import type { Node } from '../graph/node.js';
import { zerosLike } from '../graph/ops/broadcast.js';
import { compute, map, sumOf } from '../graph/ops/elementwise.js';
import { call, type Formula, over, plus, times, X, Y } from '../vocabulary/formula.js';

/** An absent imaginary part is 0. */
export interface Pair {
  readonly re: Node;
  readonly im?: Node;
}

const squared = (re: Formula, im: Formula): Formula => plus(call('square', re), call('square', im));
/** Parts are divided by this, so that their squares neither overflow nor vanish. */
const SIZE = call('detach', call('hardTanh', call('max', call('abs', X), call('abs', Y)), 1e-30, 1e30));

/** These take the real part as X, and the imaginary one as Y. */
export const MODULUS = times(call('rootOfSquares', squared(over(X, SIZE), over(Y, SIZE))), SIZE);
export const PHASE = call('atan2', Y, X);

export function imaginary({ re, im }: Pair): Node {
  return im ?? zerosLike(re);
}

export function ofParts(formula: Formula, z: Pair): Node {
  return map(formula, [z.re, imaginary(z)]);
}

export function eachPart({ re, im }: Pair, layer: (part: Node) => Node): Pair {
  return { re: layer(re), im: im && layer(im) };
}

/** The complex form of any product of two real tensors. */
export function complexProduct(a: Pair, b: Pair, times = (x: Node, y: Node): Node => compute('multiply', x, y)): Pair {
  const direct = times(a.re, b.re);
  return {
    re: a.im && b.im ? compute('subtract', direct, times(a.im, b.im)) : direct,
    im: sumOf([b.im && times(a.re, b.im), a.im && times(a.im, b.re)]),
  };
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

export function complexExponential(z: Pair): Pair {
  const [re, im] = (['cos', 'sin'] as const).map((wave) => ofParts(call('scale', call(wave, Y), call('exp', X)), z));
  return { re, im };
}

export function complexLogarithm(z: Pair): Pair {
  return { re: ofParts(call('log', MODULUS), z), im: ofParts(PHASE, z) };
}
