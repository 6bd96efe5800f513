/** The operators that a GradientTape writes. Most are the adjoint of their forward operator's own lowering. */

import { gradientsOf } from '../../derive/gradient.js';
import { broadcastShape, commonShape } from '../../graph/assumptions.js';
import type { Node } from '../../graph/node.js';
import { filled, zerosLike } from '../../graph/ops/broadcast.js';
import { vector } from '../../graph/ops/constant.js';
import { reduce } from '../../graph/ops/reduce.js';
import { dropAxes, reshape, withRank } from '../../graph/ops/reshape.js';
import { SELU } from '../../layers/formulas.js';
import { call, type Formula, less, minus, over, plus, times, where, X, Y } from '../../vocabulary/formula.js';
import { axisIn, inverse, permuted, range, withLeadingOnes, withLength } from '../../vocabulary/shapes.js';
import { add, subtract } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import { formula } from '../common/operators.js';
import { ARRAYS, sidesOf } from './arrays.js';
import type { TfCall } from './call.js';
import { MATH } from './math.js';
import { stridedSlice } from './slices.js';
import { DONE } from './values.js';
import { WINDOWS } from './windows.js';

type Lowering = (call: TfCall) => Node;

/** The gradient of `forward` at `x`, given that of its result. */
export function adjointThrough(forward: (x: Node) => Node, x: Node, adjoint: Node): Node {
  // A node of its own, as another operand may depend on `x`.
  const own = reshape(withRank(x, x.shape.length + 1), x.shape);
  const y = forward(own);
  return gradientsOf([[y, reshape(adjoint, y.shape)]], [own])[0] ?? zerosLike(x);
}

/** The gradient of one operand of a forward operator, all of whose attributes the gradient's node has too. */
function gradientOf(name: string, operand: number, adjointAt: number, operandsOf: (call: TfCall) => Node[]): Lowering {
  const lower = WINDOWS[name] ?? MATH[name] ?? ARRAYS[name];
  return (call) => {
    const operands = operandsOf(call);
    const forward = (x: Node): Node => [lower(call.on(operands.with(operand, x)))].flat()[0];
    return adjointThrough(forward, operands[operand], call.input(adjointAt));
  };
}

/** A linear operator's gradient needs only the shape of its operand. */
const shaped = (call: TfCall, shapeAt: number, adjointAt: number): Node =>
  filled(call.input(adjointAt).dtype, call.shape(shapeAt), 0);

const ofFilter = (name: string): Lowering => gradientOf(name, 1, 2, (call) => [call.x, shaped(call, 1, 2)]);
const ofMaximum = (name: string): Lowering => gradientOf(name, 0, 2, ({ all }) => all.toSpliced(1, 2));
const ofAverage = (name: string): Lowering => gradientOf(name, 0, 1, (call) => [shaped(call, 0, 1)]);
const ofActivation = (name: string): Lowering => gradientOf(name, 0, 0, (call) => [call.input(1)]);

function ofResize(name: string, imageOf: (call: TfCall) => Node): Lowering {
  return gradientOf(name, 0, 0, (call) => [imageOf(call), vector('int32', call.x.shape.slice(1, 3))]);
}

function unpadded(call: TfCall): Node[] {
  const { before, after } = sidesOf(withLength(call.shape(1), 2 * call.x.shape.length, 'widths'));
  const shape = call.x.shape.map((extent, axis) => subtract(extent, add(before[axis], after[axis])));
  return [filled(call.x.dtype, shape, 0), call.input(1)];
}

/** In inference, the operands 3 and 4 are the mean and the variance. In training they follow from `x`. */
function batchNormGradients(call: TfCall): Node[] {
  const operandsOf = ({ all: [, x, scale, mean, variance] }: TfCall): Node[] => [
    x,
    scale,
    zerosLike(scale),
    mean,
    variance,
  ];
  const gradients = [0, 1, 2].map((operand) => gradientOf('FusedBatchNorm', operand, 0, operandsOf)(call));
  return [...gradients, DONE, DONE];
}

function biasGradient(call: TfCall): Node {
  const rank = call.x.shape.length;
  const others = range(0, rank).filter((axis) => axis !== (call.hasChannelsFirst ? 1 : rank - 1));
  return dropAxes(reduce('sum', call.x, others), others);
}

/** For each operand, the axes along which it was broadcast. A free extent never is: the forward operator checks that. */
function broadcastAxes(call: TfCall): Node[] {
  const shapes = [call.shape(0), call.shape(1)];
  const rank = Math.max(...shapes.map((shape) => shape.length));
  const aligned = shapes.map((shape) => withLeadingOnes(shape, rank));
  commonShape(aligned);
  return aligned.map((shape) =>
    vector(
      call.x.dtype,
      range(0, rank).filter((axis) => shape[axis] === 1),
    ),
  );
}

function concatOffsets(call: TfCall): Node[] {
  const shapes = range(1, call.all.length).map((at) => call.shape(at));
  return shapes.map((shape, at) => {
    const axis = axisIn(shape.length, call.number(0));
    const before = add(...shapes.slice(0, at).map((own) => own[axis] ?? 0));
    return vector(
      call.input(1).dtype,
      shape.map((_, own) => (own === axis ? before : 0)),
    );
  });
}

function difference(call: TfCall): Node[] {
  const [values, dropped] = [call.numbers(0), call.numbers(1)];
  const places = range(0, values.length).filter((at) => !dropped.includes(values[at]));
  return [vector(call.x.dtype, permuted(values, places)), vector(call.type('out_idx', 'int32'), places)];
}

/** These take the forward result as X, and then its gradient. */
const fromResult = (slope: Formula): Lowering => formula(times(Y, slope));
const eluGradient = (alpha: number, scale: number): Lowering =>
  formula(times(X, where(less(Y, 0), plus(Y, alpha * scale), scale)));

export const GRADIENTS: Lowerings<TfCall> = {
  AvgPool3DGrad: ofAverage('AvgPool3D'),
  AvgPoolGrad: ofAverage('AvgPool'),
  BiasAddGrad: biasGradient,
  BroadcastArgs: (call) => vector(call.x.dtype, broadcastShape([0, 1].map((at) => ({ shape: call.shape(at) })))),
  BroadcastGradientArgs: broadcastAxes,
  ConcatOffset: concatOffsets,
  Conv2DBackpropFilter: ofFilter('Conv2D'),
  Conv3DBackpropFilterV2: ofFilter('Conv3D'),
  DepthwiseConv2dNativeBackpropFilter: ofFilter('DepthwiseConv2dNative'),
  DepthwiseConv2dNativeBackpropInput: gradientOf('DepthwiseConv2dNative', 0, 2, (call) => [
    shaped(call, 0, 2),
    call.input(1),
  ]),
  EluGrad: eluGradient(1, 1),
  FusedBatchNormGrad: batchNormGradients,
  FusedBatchNormGradV2: batchNormGradients,
  FusedBatchNormGradV3: batchNormGradients,
  InvertPermutation: (call) => vector(call.x.dtype, inverse(call.numbers(0))),
  InvGrad: fromResult(times(times(X, X), -1)),
  LeakyReluGrad: ofActivation('LeakyRelu'),
  ListDiff: difference,
  LRNGrad: ofActivation('LRN'),
  MaxPool3DGrad: ofMaximum('MaxPool3D'),
  MaxPoolGrad: ofMaximum('MaxPool'),
  MaxPoolGradV2: ofMaximum('MaxPoolV2'),
  MirrorPadGrad: gradientOf('MirrorPad', 0, 0, unpadded),
  ReciprocalGrad: fromResult(times(times(X, X), -1)),
  Relu6Grad: ofActivation('Relu6'),
  ReluGrad: formula(where(less(0, Y), X, 0)),
  ResizeBicubicGrad: ofResize('ResizeBicubic', (call) => call.input(1)),
  ResizeBilinearGrad: ofResize('ResizeBilinear', (call) => call.input(1)),
  ResizeNearestNeighborGrad: ofResize('ResizeNearestNeighbor', (call) =>
    filled(call.x.dtype, call.x.shape.toSpliced(1, 2, ...call.shape(1)), 0),
  ),
  RsqrtGrad: fromResult(times(times(X, -0.5), times(X, X))),
  SeluGrad: eluGradient(SELU.alpha, SELU.scale),
  SigmoidGrad: fromResult(times(X, minus(1, X))),
  SoftplusGrad: formula(times(X, call('sigmoid', Y))),
  SoftsignGrad: formula(over(X, call('square', plus(call('abs', Y), 1)))),
  SqrtGrad: fromResult(over(0.5, X)),
  StridedSliceGrad: (call) => adjointThrough((x) => stridedSlice(call, x), shaped(call, 0, 4), call.input(4)),
  TanhGrad: fromResult(minus(1, times(X, X))),
};
