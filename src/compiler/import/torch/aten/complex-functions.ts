/** Functions of complex numbers. A result that is a plain node is real. */

import type { Node } from '../../../graph/node.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { keeping } from '../../../layers/axes.js';
import {
  complexExponential,
  complexLogarithm,
  complexProduct,
  complexQuotient,
  conjugate,
  MODULUS,
  ofParts,
  type Pair,
  PHASE,
} from '../../../layers/complex.js';
import { call, type Formula, less, over, plus, times, where, X, Y } from '../../../vocabulary/formula.js';
import type { Operator } from '../../../vocabulary/scalar-operators.js';
import { repeated } from '../../../vocabulary/shapes.js';
import { type Args, byName, knownValue } from './arguments.js';
import { vectorNorm } from './reductions.js';
import { namedTransform, primitiveTransform, shortTime } from './spectra.js';

interface ComplexFunction {
  /** How many of its first arguments are numbers or tensors that may be complex. */
  readonly arity: number;
  readonly compute: (args: Args, ...operands: Pair[]) => Pair | Node;
}

const polar = (radius: Node, angle: Node): Pair =>
  complexProduct({ re: radius }, { re: compute('cos', angle), im: compute('sin', angle) });

function raisedTo(base: Pair, exponent: Pair): Pair {
  const known = exponent.im || exponent.re.shape.length > 0 ? undefined : knownValue(exponent.re);
  if (known === 1 || known === 2 || known === 3 || known === 4)
    return repeated(base, known).reduce((a, b) => complexProduct(a, b));
  if (exponent.im) return complexExponential(complexProduct(complexLogarithm(base), exponent));
  return polar(
    compute('power', ofParts(MODULUS, base), exponent.re),
    compute('multiply', ofParts(PHASE, base), exponent.re),
  );
}

const unary = (compute: (z: Pair) => Pair | Node): ComplexFunction => ({ arity: 1, compute: (_, z) => compute(z) });
const binary = (compute: (a: Pair, b: Pair) => Pair | Node): ComplexFunction => ({
  arity: 2,
  compute: (_, a, b) => compute(a, b),
});
const byFormulas = (re: Formula, im: Formula): ComplexFunction =>
  unary((z) => ({ re: ofParts(re, z), im: ofParts(im, z) }));
const ofBoth = (first: Operator, second: Operator): Formula => times(call(first, X), call(second, Y));
const tanhDivisor = plus(call('cosh', times(X, 2)), call('cos', times(Y, 2)));

const TRANSFORMS = ['fft', 'ifft', 'rfft', 'irfft', 'hfft', 'ihfft'].flatMap((kind) =>
  ['', '2', 'n'].map((rank) => `fft_${kind}${rank}`),
);

const FUNCTIONS = byName<ComplexFunction>({
  complex: binary((a, b) => ({ re: a.re, im: b.re })),
  polar: binary((radius, angle) => polar(radius.re, angle.re)),
  'conj _conj conj_physical _conj_physical': unary(conjugate),
  'abs absolute': unary((z) => ofParts(MODULUS, z)),
  angle: unary((z) => ofParts(PHASE, z)),
  sgn: byFormulas(call('scale', X, over(1, MODULUS)), call('scale', Y, over(1, MODULUS))),
  'div divide true_divide': binary(complexQuotient),
  reciprocal: unary((z) => complexQuotient({ re: scalar(z.re.dtype, 1) }, z)),
  pow: binary(raisedTo),
  sqrt: unary((z) => raisedTo(z, { re: scalar(z.re.dtype, 0.5) })),
  exp: unary(complexExponential),
  log: unary(complexLogarithm),
  sin: byFormulas(ofBoth('sin', 'cosh'), ofBoth('cos', 'sinh')),
  cos: byFormulas(ofBoth('cos', 'cosh'), call('negate', ofBoth('sin', 'sinh'))),
  tanh: byFormulas(
    where(less(call('abs', X), 20), over(call('sinh', times(X, 2)), tanhDivisor), call('sign', X)),
    over(call('sin', times(Y, 2)), tanhDivisor),
  ),
  'norm linalg_vector_norm': {
    arity: 1,
    compute: (args, z) =>
      keeping(args.flag('keepdim'), vectorNorm(ofParts(MODULUS, z), args.axes(), args.number('ord p', 2)), args.axes()),
  },
  [TRANSFORMS.join(' ')]: { arity: 1, compute: namedTransform },
  '_fft_r2c _fft_c2r _fft_c2c': { arity: 1, compute: primitiveTransform },
  stft: { arity: 1, compute: shortTime },
});

export const COMPLEX_OPERATORS: readonly string[] = [...FUNCTIONS.keys(), 'imag', 'view_as_complex', 'view_as_real'];

export function complexFunction(name: string): ComplexFunction | undefined {
  return FUNCTIONS.get(name);
}
