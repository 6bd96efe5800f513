import type { Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar, vector } from '../../graph/ops/constant.js';
import { pad } from '../../graph/ops/pad.js';
import { dropAxes, insertAxes, reshape } from '../../graph/ops/reshape.js';
import { reverse } from '../../graph/ops/slice.js';
import { moveAxis, transpose } from '../../graph/ops/transpose.js';
import { rolled, split, stack, tile } from '../../layers/axes.js';
import { oneHot, triangle } from '../../layers/places.js';
import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import { axesIn, axisIn, fixed, repeated, type Shape, withLength } from '../../vocabulary/shapes.js';
import { add, floorDivide, subtract } from '../../vocabulary/size.js';
import type { Padding } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import { identity, operator, sizeOf } from '../common/operators.js';
import { squeeze } from '../common/squeeze.js';
import type { TfCall } from './call.js';
import { rolledUp } from './rolling.js';
import { plainSlice, stridedSlice } from './slices.js';

/** Splits `[before, after, before, after, …]`. */
export function sidesOf(pairs: Shape): { before: Shape; after: Shape } {
  return { before: pairs.filter((_, at) => at % 2 === 0), after: pairs.filter((_, at) => at % 2 === 1) };
}

function padWith(call: TfCall, fill: Padding): Node {
  const { before, after } = sidesOf(call.shape(1));
  return pad(call.x, before, after, fill);
}

function partCount(call: TfCall, name: string): number {
  const count = call.int(name);
  return count >= 1 && count <= LIMITS.tensors ? count : refuse(`${count} parts; the limit is ${LIMITS.tensors}`);
}

function splitEvenly(call: TfCall): Node[] {
  const [x, count] = [call.input(1), partCount(call, 'num_split')];
  const axis = axisIn(x.shape.length, call.number(0));
  return split(x, axis, repeated(floorDivide(x.shape[axis], count), count));
}

function splitByCounts(call: TfCall): Node[] {
  const [axis, counts] = [axisIn(call.x.shape.length, call.number(2)), call.shape(1)];
  const rest = subtract(call.x.shape[axis], add(...counts.filter((count) => count !== -1)));
  return split(
    call.x,
    axis,
    counts.map((count) => (count === -1 ? rest : count)),
  );
}

function pack(call: TfCall): Node {
  const stacked = call.x.shape.length > 1 ? rolledUp(call.all) : undefined;
  return stacked ? moveAxis(stacked, 0, call.int('axis', 0)) : stack(call.all, call.int('axis', 0));
}

function unpack(call: TfCall): Node[] {
  const axis = axisIn(call.x.shape.length, call.int('axis', 0));
  return split(call.x, axis, repeated(1, partCount(call, 'num'))).map((part) => dropAxes(part, [axis]));
}

function roll(call: TfCall): Node {
  const axes = call.numbers(2).map((axis) => axisIn(call.x.shape.length, axis));
  const shifts = withLength(call.shape(1), axes.length, 'shifts');
  return axes.reduce((x, axis, at) => rolled(x, axis, shifts[at]), call.x);
}

/** A negative width keeps the whole of that side. */
function band(call: TfCall): Node {
  const [below, above] = [call.number(1), call.number(2)];
  const cut = below < 0 ? call.x : triangle(call.x, -below, true);
  return above < 0 ? cut : triangle(cut, above, false);
}

const filledLike =
  (value: number) =>
  ({ x }: TfCall): Node =>
    broadcast(scalar(x.dtype, value), x.shape);

export const ARRAYS: Lowerings<TfCall> = {
  BroadcastTo: (call) => broadcast(call.x, call.shape(1)),
  Concat: (call) => concat(call.all.slice(1), call.number(0)),
  ConcatV2: (call) => concat(call.all.slice(0, -1), call.number(call.all.length - 1)),
  ExpandDims: (call) => insertAxes(call.x, [call.number(1)]),
  Fill: (call) => broadcast(reshape(call.input(1), []), call.shape(0)),
  MatrixBandPart: band,
  MirrorPad: (call) => padWith(call, call.text('mode') === 'REFLECT' ? 'reflect' : 'symmetric'),
  OneHot: (call) => oneHot(call.x, fixed(call.size(1)), call.int('axis', -1), call.input(2), call.input(3)),
  OnesLike: filledLike(1),
  Pack: pack,
  Pad: (call) => padWith(call, 0),
  PadV2: (call) => padWith(call, call.number(2)),
  PlaceholderWithDefault: identity,
  PreventGradient: identity,
  Rank: ({ x }) => scalar('int32', x.shape.length),
  Reshape: (call) => reshape(call.x, call.shape(1)),
  ReverseV2: (call) => axesIn(call.x.shape.length, call.numbers(1)).reduce(reverse, call.x),
  Roll: roll,
  Shape: (call) => vector(call.type('out_type', 'int32'), call.x.shape),
  ShapeN: (call) => call.all.map((x) => vector(call.type('out_type', 'int32'), x.shape)),
  Size: (call) => sizeOf(call.x, call.type('out_type', 'int32')),
  Slice: plainSlice,
  Snapshot: identity,
  Split: splitEvenly,
  SplitV: splitByCounts,
  Squeeze: (call) => squeeze(call.x, call.ints('squeeze_dims', [])),
  StopGradient: operator('stopGradient'),
  StridedSlice: (call) => stridedSlice(call),
  Tile: (call) => tile(call.x, call.shape(1)),
  Transpose: (call) => transpose(call.x, call.numbers(1)),
  Unpack: unpack,
  ZerosLike: filledLike(0),
};
