import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { convolve, fullExtents, kernelOf, type Sweep, spaceOf, spansOf } from '../../graph/ops/convolve.js';
import { reshape } from '../../graph/ops/reshape.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { depthToSpace, onChannelsFirst, spaceToDepth } from '../../layers/axes.js';
import { averagePool, halves, paddedPatches, pool, samePadding } from '../../layers/pooling.js';
import { resizeAxis } from '../../layers/resize.js';
import type { Interpolation } from '../../layers/sampling.js';
import { quoted, refuse } from '../../refusal.js';
import { call as apply, minus, over, plus, times, X } from '../../vocabulary/formula.js';
import { fixed, product, repeated, type Shape, withLength } from '../../vocabulary/shapes.js';
import { add, type Size, subtract } from '../../vocabulary/size.js';
import type { Window } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import { sidesOf } from './arrays.js';
import type { TfCall } from './call.js';

function withChannelsLast(lower: (x: Node, call: TfCall) => Node, operand = 0): (call: TfCall) => Node {
  return (call) => {
    const x = call.input(operand);
    return call.hasChannelsFirst ? onChannelsFirst(x, (last) => lower(last, call)) : lower(x, call);
  };
}

/** From a list with an entry for every axis, those of the spatial axes. The others must be `neutral`, if that is given. */
function spatial<Item>(call: TfCall, x: Node, list: readonly Item[], neutral?: Item): Item[] {
  withLength(list, spaceOf(x).length + 2, 'window extents');
  const others = [list[0], list.at(call.hasChannelsFirst ? 1 : -1)];
  if (neutral !== undefined && others.some((item) => item !== neutral))
    refuse('a window across the batch or the channels');
  return call.hasChannelsFirst ? list.slice(2) : list.slice(1, -1);
}

function sweepOf(call: TfCall, x: Node, kernel: readonly number[], strides = call.ints('strides')): Sweep {
  const dilations = call.ints('dilations', repeated(1, x.shape.length));
  return { kernel, strides: spatial(call, x, strides, 1), dilations: spatial(call, x, dilations, 1) };
}

/** `space` is what the window moves over. */
function windowOf(call: TfCall, x: Node, sweep: Sweep, space = spaceOf(x)): Window {
  const { strides, dilations } = sweep;
  const [padding, spans] = [call.text('padding'), spansOf(x, sweep)];
  if (padding === 'VALID') return { strides, dilations, ...halves(spans.map(() => 0)) };
  if (padding === 'SAME') return { strides, dilations, ...halves(samePadding(space, spans, strides)) };
  if (padding !== 'EXPLICIT') refuse(`the padding ${quoted(padding)}`);
  const { before, after } = sidesOf(call.ints('explicit_paddings'));
  return { strides, dilations, before: spatial(call, x, before, 0), after: spatial(call, x, after, 0) };
}

function convolveWith(call: TfCall, x: Node, weights: Node): Node {
  const window = windowOf(call, x, sweepOf(call, x, kernelOf(weights)));
  const [inputsEach, channels] = [weights.shape[weights.shape.length - 2], x.shape[x.shape.length - 1]];
  return convolve(x, weights, window, typeof channels === 'number' ? channels / fixed(inputsEach) : 1);
}

function depthwise(x: Node, call: TfCall): Node {
  const weights = call.input(1);
  const [height, width, channels] = withLength(weights.shape, 4, 'axes of weights');
  return convolveWith(call, reshape(x, x.shape.with(-1, channels)), reshape(weights, [height, width, 1, -1]));
}

/** The gradient of a convolution with respect to its input, whose shape is the first operand. */
function transposed(x: Node, call: TfCall): Node {
  const weights = moveAxis(call.input(1), -1, -2);
  const sizes = call.shape(0);
  const space: Shape = sizes.length === spaceOf(x).length ? sizes : spatial(call, x, sizes);
  const sweep = sweepOf(call, x, kernelOf(weights));
  const forward = windowOf(call, x, sweep, space);
  const after = fullExtents(x, sweep).map((full, axis) => subtract(full, add(forward.before[axis], space[axis])));
  const result = convolve(x, weights, { ...forward, after }, 1, true);
  const channels = sizes.at(call.hasChannelsFirst ? 1 : -1);
  return sizes === space || typeof channels !== 'number' || channels === result.shape.at(-1)
    ? result
    : refuse('groups');
}

function pooling(kind: 'max' | 'average'): (call: TfCall) => Node {
  return withChannelsLast((x, call) => {
    const [extents, strides] = call.has(1)
      ? [call.numbers(1), call.numbers(2)]
      : [call.ints('ksize'), call.ints('strides')];
    const kernel = spatial(call, x, extents, 1);
    const window = windowOf(call, x, sweepOf(call, x, kernel, strides));
    return kind === 'max' ? pool('max', x, kernel, window) : averagePool(x, kernel, window);
  });
}

/** TensorFlow looks cubic weights up in a table of this many steps. */
const CUBIC_TABLE = 1024;

function resize(call: TfCall, interpolation: Interpolation): Node {
  const [corners, centres] = [call.flag('align_corners'), call.flag('half_pixel_centers')];
  withLength(call.x.shape, 4, 'axes');
  const along = (x: Node, count: Size, at: number): Node => {
    const [from, to] = [x.shape[at + 1], count].map((size) => ({ size: subtract(size, Number(corners)) }));
    const scaled = times(centres ? plus(X, 0.5) : X, over(from, apply('max', to, 1)));
    const linear = centres ? minus(scaled, 0.5) : scaled;
    const position = {
      nearest: apply('floor', corners ? plus(scaled, 0.5) : scaled),
      linear,
      cubic: over(apply('round', times(linear, CUBIC_TABLE)), CUBIC_TABLE),
    }[interpolation];
    const cubic = centres && interpolation === 'cubic' ? { slope: -0.5, staysInside: true } : {};
    return resizeAxis(x, at + 1, count, { position, dtype: 'float32', interpolation, ...cubic });
  };
  return withLength(call.shape(1), 2, 'sizes').reduceRight(
    along,
    interpolation === 'nearest' ? call.x : cast(call.x, 'float32'),
  );
}

/** Each window's entries become channels. */
function extractPatches(call: TfCall): Node {
  const { x } = call;
  const [kernel, strides, dilations] = ['ksizes', 'strides', 'rates'].map((name) =>
    spatial(call, x, call.ints(name, repeated(1, x.shape.length)), 1),
  );
  const window = windowOf(call, x, { kernel, strides, dilations });
  const patches = paddedPatches(x, kernel, window, 0);
  const outer = patches.shape.slice(0, x.shape.length - 1);
  return reshape(moveAxis(patches, outer.length, -1), [...outer, product(patches.shape.slice(outer.length))]);
}

const convolution = withChannelsLast((x, call) => convolveWith(call, x, call.input(1)));

export const WINDOWS: Lowerings<TfCall> = {
  AvgPool: pooling('average'),
  AvgPool3D: pooling('average'),
  Conv2D: convolution,
  Conv2DBackpropInput: withChannelsLast(transposed, 2),
  Conv3D: convolution,
  Conv3DBackpropInputV2: withChannelsLast(transposed, 2),
  DepthToSpace: withChannelsLast((x, call) => depthToSpace(x, call.int('block_size'), false)),
  DepthwiseConv2dNative: withChannelsLast(depthwise),
  ExtractImagePatches: extractPatches,
  ExtractVolumePatches: extractPatches,
  MaxPool: pooling('max'),
  MaxPool3D: pooling('max'),
  MaxPoolV2: pooling('max'),
  ResizeBicubic: (call) => resize(call, 'cubic'),
  ResizeBilinear: (call) => resize(call, 'linear'),
  ResizeNearestNeighbor: (call) => resize(call, 'nearest'),
  SpaceToDepth: withChannelsLast((x, call) => spaceToDepth(x, call.int('block_size'))),
};
