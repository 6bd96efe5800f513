/** Fourier transforms and their windows. A last axis of 2 holds complex numbers, and one of 1 real ones. */

import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { windows } from '../../graph/ops/windows.js';
import { stack } from '../../layers/axes.js';
import { complexProduct, eachPart, imaginary, type Pair } from '../../layers/complex.js';
import { cosineWindow, fourierOnAxes } from '../../layers/fourier.js';
import { entryAt } from '../../layers/python-slice.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed } from '../../vocabulary/shapes.js';
import { multiply, type Size, subtract } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

function pairIn(x: Node): Pair {
  const last = axisIn(x.shape.length, -1);
  if (x.shape[last] !== 1 && x.shape[last] !== 2) refuse('a last axis that is not 1 or 2');
  return { re: entryAt(x, last, 0), im: x.shape[last] === 2 ? entryAt(x, last, 1) : undefined };
}

function spectrum(x: Pair, axis: number, length: Size, isInverse: boolean, isHalf: boolean): Node {
  const half = isHalf ? (isInverse ? 'operand' : 'result') : undefined;
  const y = fourierOnAxes(x, { axes: [axis], lengths: [length], isInverse, half, exponent: Number(isInverse) });
  return stack('re' in y ? [y.re, imaginary(y)] : [y], -1);
}

function transform(call: OnnxCall): Node {
  const [x, isInverse, isHalf] = [pairIn(call.x), call.flag('inverse'), call.flag('onesided')];
  const along = call.has(2) ? call.number(2) : call.int('axis', call.site.version < 20 ? 1 : -2);
  const axis = axisIn(x.re.shape.length, axisIn(call.x.shape.length, along));
  const [extent, isToReals] = [call.x.shape[axis], isInverse && isHalf];
  const length = call.has(1) ? call.size(1) : isToReals ? multiply(subtract(extent, 1), 2) : extent;
  return spectrum(x, axis, length, isInverse, isHalf);
}

function shortTimeTransform(call: OnnxCall): Node {
  // PyTorch's exporter leaves out the last axis of a real signal.
  const signal = call.x.shape.length === 2 ? { re: call.x } : pairIn(call.x);
  const [stride, taps] = [call.number(1), call.has(3) ? call.number(3) : fixed(call.input(2).shape[0] ?? 0)];
  if (!(stride >= 1 && taps >= 1)) refuse(`frames of ${taps} in steps of ${stride}`);
  const frames = eachPart(signal, (part) =>
    windows(part, { axis: axisIn(part.shape.length, 1), taps, stride, dilation: 1 }),
  );
  const tapered = call.has(2) ? complexProduct(frames, { re: call.input(2) }) : frames;
  return spectrum(tapered, 2, taps, false, call.flag('onesided', true));
}

function taper(weightsOf: (call: OnnxCall) => readonly number[]): (call: OnnxCall) => Node {
  return (call) =>
    cast(
      cosineWindow(call.size(0), call.flag('periodic', true), weightsOf(call)),
      call.type('output_datatype', 'float32'),
    );
}

export const SIGNALS: Lowerings<OnnxCall> = {
  BlackmanWindow: taper(() => [0.42, -0.5, 0.08]),
  DFT: transform,
  HammingWindow: taper((call) =>
    call.site.version < 29 ? [25 / 46, -21 / 46] : [call.float('alpha', 0.54), -call.float('beta', 0.46)],
  ),
  HannWindow: taper(() => [0.5, -0.5]),
  STFT: shortTimeTransform,
};
