import { assumeEqual } from '../../graph/assumptions.js';
import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { scalar } from '../../graph/ops/constant.js';
import { convolve, fullExtents, kernelOf, type Sweep, spaceOf, spansOf } from '../../graph/ops/convolve.js';
import { compute } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { iota } from '../../graph/ops/iota.js';
import { reduce } from '../../graph/ops/reduce.js';
import { reshape } from '../../graph/ops/reshape.js';
import { scatter } from '../../graph/ops/scatter.js';
import { moveAxis, transpose } from '../../graph/ops/transpose.js';
import { mean, power } from '../../layers/arithmetic.js';
import { alongAxis, filtersOf, onChannelsFirst } from '../../layers/axes.js';
import {
  averagePool,
  halves,
  paddedPatches,
  placesOfMaxima,
  pool,
  samePadding,
  sumOfPatches,
} from '../../layers/pooling.js';
import { refuse } from '../../refusal.js';
import { product, range, repeated, type Shape, withLength } from '../../vocabulary/shapes.js';
import { add, ceilDivide, max, min, multiply, provablyAtLeast, sameSizes, subtract } from '../../vocabulary/size.js';
import type { Window } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

const AUTO_PADS = {
  NOTSET: 'given',
  '': 'given',
  VALID: 'none',
  SAME_UPPER: 'oddLast',
  SAME_LOWER: 'oddFirst',
} as const;

function sweepOf(call: OnnxCall, x: Node, kernel: readonly number[]): Sweep {
  const ones = repeated(1, spaceOf(x).length);
  if (call.ints('kernel_shape', kernel).join() !== kernel.join()) refuse('a kernel_shape that its weights do not have');
  return { kernel, strides: call.ints('strides', ones), dilations: call.ints('dilations', ones) };
}

function windowOf(call: OnnxCall, x: Node, sweep: Sweep): Window {
  const { strides, dilations } = sweep;
  const spans = spansOf(x, sweep);
  const pads = withLength(call.ints('pads', repeated(0, 2 * spans.length)), 2 * spans.length, 'pads');
  const mode = call.choice('auto_pad', 'NOTSET', AUTO_PADS);
  if (mode === 'given')
    return { strides, dilations, before: pads.slice(0, spans.length), after: pads.slice(spans.length) };
  const totals = mode === 'none' ? spans.map(() => 0) : samePadding(spaceOf(x), spans, strides);
  return { strides, dilations, ...halves(totals, mode === 'oddFirst') };
}

function withBias(call: OnnxCall, y: Node): Node {
  return call.has(2) ? compute('add', y, alongAxis(call.input(2), y, -1)) : y;
}

function convolution(x: Node, call: OnnxCall): Node {
  const weights = filtersOf(call.input(1), 1, false);
  const window = windowOf(call, x, sweepOf(call, x, kernelOf(weights)));
  return withBias(call, convolve(x, weights, window, call.int('group', 1)));
}

function transposedConvolution(x: Node, call: OnnxCall): Node {
  const groups = call.int('group', 1);
  const weights = filtersOf(call.input(1), groups, true);
  const sweep = sweepOf(call, x, kernelOf(weights));
  const [given, full] = [windowOf(call, x, sweep), fullExtents(x, sweep)];
  const extra = withLength(call.ints('output_padding', repeated(0, full.length)), full.length, 'output pads');
  const mode = call.choice('auto_pad', 'NOTSET', AUTO_PADS);
  const isSame = mode === 'oddFirst' || mode === 'oddLast';
  const stated =
    call.attribute('output_shape') && withLength(call.ints('output_shape').slice(-full.length), full.length, 'extents');
  const space: Shape | undefined =
    stated ?? (isSame ? spaceOf(x).map((extent, axis) => multiply(extent, sweep.strides[axis])) : undefined);
  let { before } = given;
  let after = given.after.map((cut, axis) => subtract(cut, extra[axis]));
  if (space) {
    const totals = full.map((extent, axis) => subtract(add(extent, extra[axis]), space[axis]));
    // The standard and ONNX Runtime give these two different shapes.
    if (!stated && (extra.some(Boolean) || !totals.every((total) => provablyAtLeast(total, 0)))) {
      refuse('auto_pad, and output_padding or a stride beyond the kernel');
    }
    before = halves(
      totals.map((total) => max(total, 0)),
      mode !== 'oddLast',
    ).before;
    after = full.map((extent, axis) => subtract(extent, add(before[axis], space[axis])));
  }
  return withBias(call, convolve(x, weights, { ...given, before, after }, groups, true));
}

/** Pads the end, so that a last window that hangs over it counts, as long as it does not start in the padding. */
function roundedUp(x: Node, sweep: Sweep, window: Window): Window {
  const after = spansOf(x, sweep).map((span, axis) => {
    const [stride, reached] = [sweep.strides[axis], add(x.shape[axis + 1], window.before[axis])];
    const steps = min(
      ceilDivide(subtract(add(reached, window.after[axis]), span), stride),
      subtract(ceilDivide(reached, stride), 1),
    );
    return max(window.after[axis], subtract(add(multiply(steps, stride), span), reached));
  });
  return { ...window, after };
}

function pooling(over: (x: Node, kernel: readonly number[], window: Window, stated: Window, call: OnnxCall) => Node) {
  return (call: OnnxCall): Node =>
    onChannelsFirst(call.x, (x) => {
      const sweep = sweepOf(call, x, call.ints('kernel_shape'));
      const stated = windowOf(call, x, sweep);
      return over(x, sweep.kernel, call.flag('ceil_mode') ? roundedUp(x, sweep, stated) : stated, stated, call);
    });
}

/** The `p`-norm, given how to add up. */
function norm(call: OnnxCall, x: Node, sum: (powers: Node) => Node): Node {
  const order = call.int('p', 2);
  const raised = (base: Node, exponent: number): Node => power(base, scalar(x.dtype, exponent), exponent);
  return raised(sum(raised(compute('abs', x), order)), 1 / order);
}

function averaged(x: Node, kernel: readonly number[], window: Window, stated: Window, call: OnnxCall): Node {
  const countsPadding = call.flag('count_include_pad');
  // Before version 19, what hangs over the end counts as padding too. PyTorch writes these, and means the later kind.
  if (countsPadding && call.site.version < 19 && !call.site.isFromTorch) return averagePool(x, kernel, window, window);
  if (countsPadding && window.dilations.some((dilation) => dilation > 1) && !sameSizes(window.after, stated.after)) {
    // The standard and ONNX Runtime divide these by different counts.
    refuse('count_include_pad, dilations, and a window that hangs over the end');
  }
  return averagePool(x, kernel, window, countsPadding ? stated : undefined);
}

/** The place of each window's first maximum, in its own plane of the operand. */
function placesInPlane(x: Node, kernel: readonly number[], window: Window, _: Window, call: OnnxCall): Node {
  const [places, space] = [placesOfMaxima(x, (own, fill) => paddedPatches(own, kernel, window, fill)), spaceOf(x)];
  if (!call.flag('storage_order')) return places;
  const numbered = transpose(reshape(iota(product(space)), space.toReversed()), range(0, space.length).reverse());
  return take(reshape(numbered, [product(space)]), places, 0, 'lenient');
}

/** The places count through the whole operand, batch and all. */
function maximumPooled(call: OnnxCall): Node[] {
  const values = pooling((x, kernel, window) => pool('max', x, kernel, window))(call);
  if (call.site.outputCount < 2) return [values];
  const { shape } = call.x;
  const planes = reshape(
    iota(product(shape.slice(0, 2))),
    shape.map((extent, axis) => (axis < 2 ? extent : 1)),
  );
  const starts = compute('multiply', planes, scalar('int64', product(shape.slice(2))));
  return [values, compute('add', pooling(placesInPlane)(call), starts)];
}

function unpooled(call: OnnxCall): Node {
  const x = moveAxis(call.x, 1, -1);
  const sweep = sweepOf(call, x, call.ints('kernel_shape'));
  const { before, after } = windowOf(call, x, sweep);
  const space = fullExtents(x, sweep).map((extent, axis) => subtract(extent, add(before[axis], after[axis])));
  const shape = [...call.x.shape.slice(0, 2), ...space];
  // The standard and ONNX Runtime count the places of a larger result in different ways.
  if (call.has(2))
    for (const [axis, extent] of withLength(call.shape(2), shape.length, 'extents').entries())
      assumeEqual(extent, shape[axis]);
  const [values, places] = [0, 1].map((at) => reshape(call.input(at), [product(call.x.shape)]));
  return reshape(scatter('replace', filled(x.dtype, [product(shape)], 0), places, values, 0, 'strict'), shape);
}

function foldedPatches(call: OnnxCall): Node {
  const [space, kernel] = [call.shape(1), call.numbers(2)];
  const like = filled(call.x.dtype, [1, ...space, 1], 0);
  return sumOfPatches(call.x, space, kernel, windowOf(call, like, sweepOf(call, like, kernel)));
}

const spatialAxes = (x: Node): number[] => range(2, x.shape.length);

export const WINDOWS: Lowerings<OnnxCall> = {
  AveragePool: pooling(averaged),
  Col2Im: foldedPatches,
  Conv: (call) => onChannelsFirst(call.x, (x) => convolution(x, call)),
  ConvTranspose: (call) => onChannelsFirst(call.x, (x) => transposedConvolution(x, call)),
  GlobalAveragePool: ({ x }) => mean(x, spatialAxes(x)),
  GlobalLpPool: (call) => norm(call, call.x, (powers) => reduce('sum', powers, spatialAxes(powers))),
  GlobalMaxPool: ({ x }) => reduce('max', x, spatialAxes(x)),
  LpPool: pooling((x, kernel, window, _, call) => norm(call, x, (powers) => pool('sum', powers, kernel, window))),
  MaxPool: maximumPooled,
  MaxUnpool: unpooled,
};
