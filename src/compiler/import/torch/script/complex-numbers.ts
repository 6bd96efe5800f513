/** Python's complex constants, as in `2j * math.pi`. */

import { refuse } from '../../../refusal.js';
import { Complex } from '../aten/complex.js';
import { Int } from '../common/operands.js';
import type { Builtin } from '../python/context.js';
import type { Held } from '../python/values.js';

type Parts = readonly [number, number];

function partsOf(value: Held): Parts {
  const parts = value instanceof Complex ? [value.re, value.im] : [value instanceof Int ? value.size : value, 0];
  return parts.every((part) => typeof part === 'number')
    ? (parts as unknown as Parts)
    : refuse('a complex number that only a call knows');
}

function operation(compute: (a: Parts, b: Parts) => Parts): Builtin {
  return (_, [a, b = 0], [type]) => (type === 'complex' ? new Complex(...compute(partsOf(a), partsOf(b))) : undefined);
}

const product = ([a, b]: Parts, [c, d]: Parts): Parts => [a * c - b * d, a * d + b * c];

export const COMPLEX_NUMBERS: Readonly<Record<string, Builtin>> = {
  Complex: operation(([a, b], [c, d]) => [a - d, b + c]),
  add: operation(([a, b], [c, d]) => [a + c, b + d]),
  sub: operation(([a, b], [c, d]) => [a - c, b - d]),
  neg: operation(([a, b]) => [-a, -b]),
  mul: operation(product),
  div: operation((a, [c, d]) => product(a, [c / (c * c + d * d), -d / (c * c + d * d)])),
};
