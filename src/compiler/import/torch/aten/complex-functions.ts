/** Functions of complex numbers, Fourier transforms among them. A result that is a plain node is real. */

import type { Node } from '../../../graph/node.js';
import { filled, zerosLike } from '../../../graph/ops/broadcast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, map } from '../../../graph/ops/elementwise.js';
import { pad } from '../../../graph/ops/pad.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { windows } from '../../../graph/ops/windows.js';
import { keeping, stack } from '../../../layers/axes.js';
import { complexProduct, eachPart, fourier, fourierOfHalf, halfSpectrum, type Pair } from '../../../layers/fourier.js';
import { halves } from '../../../layers/pooling.js';
import { refuse } from '../../../refusal.js';
import { call, type Formula, less, over, plus, times, where, X, Y } from '../../../vocabulary/formula.js';
import type { Operator } from '../../../vocabulary/scalar-operators.js';
import { axisIn, permuted, product, range, repeated, type Shape } from '../../../vocabulary/shapes.js';
import { multiply, type Size, subtract } from '../../../vocabulary/size.js';
import { type Args, byName, knownValue } from './arguments.js';
import { vectorNorm } from './reductions.js';

export interface ComplexFunction {
  /** How many of its first arguments are numbers or tensors that may be complex. */
  readonly arity: number;
  readonly compute: (args: Args, ...operands: Pair[]) => Pair | Node;
}

const imaginary = ({ re, im }: Pair): Node => im ?? zerosLike(re);
const ofParts = (formula: Formula, z: Pair): Node => map(formula, [z.re, imaginary(z)]);
const SQUARED = plus(call('square', X), call('square', Y));
const MODULUS = call('rootOfSquares', SQUARED);
const PHASE = call('atan2', Y, X);

const conjugate = ({ re, im }: Pair): Pair => ({ re, im: im && compute('negate', im) });
const polar = (radius: Node, angle: Node): Pair =>
  complexProduct({ re: radius }, { re: compute('cos', angle), im: compute('sin', angle) });
const exponential = (z: Pair): Pair => polar(compute('exp', z.re), imaginary(z));
const logarithm = (z: Pair): Pair => ({ re: ofParts(call('log', MODULUS), z), im: ofParts(PHASE, z) });

function ratio(a: Pair, b: Pair): Pair {
  if (!b.im) return eachPart(a, (part) => compute('divide', part, b.re));
  // Scaled, so that the divisor's square neither overflows nor vanishes.
  const size = ofParts(call('detach', call('max', call('abs', X), call('abs', Y))), b);
  const unit = eachPart(b, (part) => compute('divide', part, size));
  return ratio(complexProduct(a, conjugate(unit)), { re: compute('multiply', ofParts(SQUARED, unit), size) });
}

function raisedTo(base: Pair, exponent: Pair): Pair {
  const known = exponent.im || exponent.re.shape.length > 0 ? undefined : knownValue(exponent.re);
  if (known === 1 || known === 2 || known === 3 || known === 4)
    return repeated(base, known).reduce((a, b) => complexProduct(a, b));
  if (exponent.im) return exponential(complexProduct(logarithm(base), exponent));
  return polar(
    compute('power', ofParts(MODULUS, base), exponent.re),
    compute('multiply', ofParts(PHASE, base), exponent.re),
  );
}

interface Transform {
  readonly axes: readonly number[];
  readonly lengths: Shape;
  readonly isInverse: boolean;
  /** Which side holds only half of the last axis's bins. */
  readonly half?: 'operand' | 'result';
  /** The result is divided by this power of the number of entries. */
  readonly exponent: number;
}

function transformed(z: Pair, { axes, lengths, isInverse, half, exponent }: Transform): Pair | Node {
  const last = axes.length - 1;
  const along = (y: Pair, at: number, count?: Size): Pair => fourier(y, axes[at], lengths[at], isInverse, count);
  const others = (y: Pair): Pair => range(0, last).reduce((sofar, at) => along(sofar, at), y);
  const factor = compute('power', scalar(z.re.dtype, product(lengths)), -exponent);
  const scaled = (part: Node): Node => (exponent === 0 ? part : compute('multiply', part, factor));
  if (half === 'operand') return scaled(fourierOfHalf(others(z), axes[last], lengths[last], isInverse));
  return eachPart(others(along(z, last, half && halfSpectrum(lengths[last]))), scaled);
}

/** `fft_irfft2` and its many relatives. */
function namedTransform(args: Args, z: Pair): Pair | Node {
  const [, inverse, kind, dimensions] = /^fft_(i?)([rh]?)fft([2n]?)$/.exec(args.name) ?? [];
  const [isInverse, given] = [inverse === 'i', args.sizes('n s')];
  const count = dimensions === 'n' ? given.length || args.rank : Number(dimensions || 1);
  const axes = (args.has('dim') ? args.numbers('dim') : range(-count, 0)).map((axis) => axisIn(args.rank, axis));
  const half = kind === '' ? undefined : (kind === 'r') === isInverse ? 'operand' : 'result';
  const lengths = axes.map((axis, at) => {
    const extent = args.x.shape[axis];
    if ((given[at] ?? -1) !== -1) return given[at];
    return half === 'operand' && at === axes.length - 1 ? multiply(subtract(extent, 1), 2) : extent;
  });
  const exponent = args.choice(
    'norm',
    { backward: Number(isInverse), ortho: 0.5, forward: Number(!isInverse) },
    'backward',
  );
  return transformed(z, { axes, lengths, isInverse, half, exponent });
}

/** `_fft_r2c`, `_fft_c2r` and `_fft_c2c`. */
function primitiveTransform(args: Args, z: Pair): Pair | Node {
  const axes = args.numbers('dim').map((axis) => axisIn(args.rank, axis));
  const [extents, toReal] = [permuted(args.x.shape, axes), args.name === '_fft_c2r'];
  return transformed(z, {
    axes,
    lengths: toReal ? extents.with(-1, args.size('last_dim_size')) : extents,
    isInverse: toReal || !args.flag('forward', true),
    half: toReal ? 'operand' : args.flag('onesided') ? 'result' : undefined,
    exponent: args.number('normalization') / 2,
  });
}

function shortTime(args: Args, z: Pair): Pair | Node {
  const taps = args.number('n_fft');
  const window = args.optional('window') ?? filled(z.re.dtype, [args.number('win_length', taps)], 1);
  const { before, after } = halves([subtract(taps, window.shape[0])]);
  const sliding = { axis: args.rank - 1, taps, stride: args.number('hop_length', Math.floor(taps / 4)), dilation: 1 };
  if (args.flag('center') || args.flag('align_to_window')) refuse('centred frames');
  const frames = eachPart(z, (part) =>
    moveAxis(compute('multiply', windows(part, sliding), pad(window, before, after, 0)), -1, -2),
  );
  const half = args.flag('onesided', !z.im) ? 'result' : undefined;
  const exponent = args.flag('normalized') ? 0.5 : 0;
  const spectra = transformed(frames, {
    axes: [args.rank - 1],
    lengths: [taps],
    isInverse: false,
    half,
    exponent,
  }) as Pair;
  return args.flag('return_complex', z.im !== undefined) ? spectra : stack([spectra.re, imaginary(spectra)], -1);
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
  'div divide true_divide': binary(ratio),
  reciprocal: unary((z) => ratio({ re: scalar(z.re.dtype, 1) }, z)),
  pow: binary(raisedTo),
  sqrt: unary((z) => raisedTo(z, { re: scalar(z.re.dtype, 0.5) })),
  exp: unary(exponential),
  log: unary(logarithm),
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
