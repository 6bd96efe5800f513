/** Fourier transforms. A result that is a plain node is real. */

import type { Node } from '../../../graph/node.js';
import { filled } from '../../../graph/ops/broadcast.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { pad } from '../../../graph/ops/pad.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { windows } from '../../../graph/ops/windows.js';
import { stack } from '../../../layers/axes.js';
import { eachPart, imaginary, type Pair } from '../../../layers/complex.js';
import { fourierOnAxes } from '../../../layers/fourier.js';
import { halves } from '../../../layers/pooling.js';
import { refuse } from '../../../refusal.js';
import { axisIn, permuted, range } from '../../../vocabulary/shapes.js';
import { multiply, subtract } from '../../../vocabulary/size.js';
import type { Args } from './arguments.js';

/** `fft_irfft2` and its many relatives. */
export function namedTransform(args: Args, z: Pair): Pair | Node {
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
  return fourierOnAxes(z, { axes, lengths, isInverse, half, exponent });
}

/** `_fft_r2c`, `_fft_c2r` and `_fft_c2c`. */
export function primitiveTransform(args: Args, z: Pair): Pair | Node {
  const axes = args.numbers('dim').map((axis) => axisIn(args.rank, axis));
  const [extents, toReal] = [permuted(args.x.shape, axes), args.name === '_fft_c2r'];
  return fourierOnAxes(z, {
    axes,
    lengths: toReal ? extents.with(-1, args.size('last_dim_size')) : extents,
    isInverse: toReal || !args.flag('forward', true),
    half: toReal ? 'operand' : args.flag('onesided') ? 'result' : undefined,
    exponent: args.number('normalization') / 2,
  });
}

export function shortTime(args: Args, z: Pair): Pair | Node {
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
  const spectra = fourierOnAxes(frames, {
    axes: [args.rank - 1],
    lengths: [taps],
    isInverse: false,
    half,
    exponent,
  }) as Pair;
  return args.flag('return_complex', z.im !== undefined) ? spectra : stack([spectra.re, imaginary(spectra)], -1);
}
