/** Functions of complex numbers. A result that is a plain node is real. */

import type { Node } from '../../../graph/node.js';
import { keeping } from '../../../layers/axes.js';
import {
  COMPLEX_FUNCTIONS,
  complexPower,
  complexQuotient,
  conjugate,
  type Pair,
  polar,
} from '../../../layers/complex.js';
import { type Args, byName, knownValue } from './arguments.js';
import { vectorNorm } from './reductions.js';
import { namedTransform, primitiveTransform, shortTime } from './spectra.js';

interface ComplexFunction {
  /** How many of its first arguments are numbers or tensors that may be complex. */
  readonly arity: number;
  readonly compute: (args: Args, ...operands: Pair[]) => Pair | Node;
}

const unary = (compute: (z: Pair) => Pair | Node): ComplexFunction => ({ arity: 1, compute: (_, z) => compute(z) });
const binary = (compute: (a: Pair, b: Pair) => Pair | Node): ComplexFunction => ({
  arity: 2,
  compute: (_, a, b) => compute(a, b),
});

const TRANSFORMS = ['fft', 'ifft', 'rfft', 'irfft', 'hfft', 'ihfft'].flatMap((kind) =>
  ['', '2', 'n'].map((rank) => `fft_${kind}${rank}`),
);

const FUNCTIONS = byName<ComplexFunction>({
  complex: binary((a, b) => ({ re: a.re, im: b.re })),
  polar: binary((radius, angle) => polar(radius.re, angle.re)),
  ...Object.fromEntries(Object.entries(COMPLEX_FUNCTIONS).map(([name, own]) => [name, unary(own)])),
  _conj_physical: unary(conjugate),
  absolute: unary(COMPLEX_FUNCTIONS.abs),
  'div divide true_divide': binary(complexQuotient),
  pow: binary((base, { re, im }) =>
    complexPower(base, { re, im }, im || re.shape.length > 0 ? undefined : knownValue(re)),
  ),
  'norm linalg_vector_norm': {
    arity: 1,
    compute: (args, z) =>
      keeping(
        args.flag('keepdim'),
        vectorNorm(COMPLEX_FUNCTIONS.abs(z), args.axes(), args.number('ord p', 2)),
        args.axes(),
      ),
  },
  [TRANSFORMS.join(' ')]: { arity: 1, compute: namedTransform },
  '_fft_r2c _fft_c2r _fft_c2c': { arity: 1, compute: primitiveTransform },
  stft: { arity: 1, compute: shortTime },
});

export const COMPLEX_OPERATORS: readonly string[] = [...FUNCTIONS.keys(), 'imag', 'view_as_complex', 'view_as_real'];

export function complexFunction(name: string): ComplexFunction | undefined {
  return FUNCTIONS.get(name);
}
