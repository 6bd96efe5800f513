import { broadcastShape } from '../../graph/assumptions.js';
import { checkShape, type Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar, vector } from '../../graph/ops/constant.js';
import { pad, padAxis } from '../../graph/ops/pad.js';
import { insertAxes, reshape } from '../../graph/ops/reshape.js';
import { transpose } from '../../graph/ops/transpose.js';
import { depthToSpace, onChannelsFirst, spaceToDepth, split, tile } from '../../layers/axes.js';
import { triangle } from '../../layers/places.js';
import { sliceAsPython } from '../../layers/python-slice.js';
import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed, product, range, repeated, type Shape, withLength } from '../../vocabulary/shapes.js';
import { ceilDivide, multiply, type Size, subtract } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import { sizeOf } from '../common/operators.js';
import { toNumber } from '../common/protobuf.js';
import { squeeze } from '../common/squeeze.js';
import type { OnnxCall } from './call.js';

function constant(call: OnnxCall): Node {
  const [tensor, floats, ints] = ['value', 'value_floats', 'value_ints'].map((name) => call.attribute(name));
  if (tensor?.tensor) return call.site.readConstant(tensor.tensor);
  if (floats) return vector('float32', floats.floats);
  if (ints) return vector('int64', ints.ints.map(toNumber));
  if (call.attribute('value_float')) return scalar('float32', call.float('value_float', 0));
  return call.attribute('value_int') ? scalar('int64', call.int('value_int')) : refuse('a sparse or text value');
}

function constantOfShape(call: OnnxCall): Node {
  const value = call.attribute('value')?.tensor;
  return broadcast(value ? reshape(call.site.readConstant(value), []) : scalar('float32', 0), call.shape(0));
}

const hasSlowChannels = (call: OnnxCall): boolean => call.choice('mode', 'DCR', { DCR: false, CRD: true });

function expand(call: OnnxCall): Node {
  const shape = call.shape(1);
  checkShape(shape);
  return broadcast(call.x, broadcastShape([call.x, { shape }]));
}

function flatten(call: OnnxCall): Node {
  const { shape } = call.x;
  const axis = call.int('axis', 1);
  if (axis !== shape.length) axisIn(shape.length, axis);
  return reshape(call.x, [product(shape.slice(0, axis)), product(shape.slice(axis))]);
}

function padded(call: OnnxCall): Node {
  const { x } = call;
  const axes = call.has(3) ? call.numbers(3).map((axis) => axisIn(x.shape.length, axis)) : range(0, x.shape.length);
  const widths = withLength<Size>(call.has(1) ? call.shape(1) : call.ints('pads'), 2 * axes.length, 'pad widths');
  const [before, after] = [0, axes.length].map((first) =>
    x.shape.map((_, axis) => (axes.includes(axis) ? widths[first + axes.indexOf(axis)] : 0)),
  );
  const value = call.has(2) ? call.number(2) : call.float('value', 0);
  return pad(
    x,
    before,
    after,
    call.choice('mode', 'constant', { constant: value, reflect: 'reflect', edge: 'edge', wrap: 'wrap' } as const),
  );
}

function centred(call: OnnxCall): Node {
  const axes = call.ints('axes', range(0, call.x.shape.length)).map((axis) => axisIn(call.x.shape.length, axis));
  return withLength(call.shape(1), axes.length, 'extents').reduce<Node>((x, extent, at) => {
    const growth = fixed(subtract(extent, x.shape[axes[at]]));
    return padAxis(x, axes[at], Math.trunc(growth / 2), growth - Math.trunc(growth / 2), 0);
  }, call.x);
}

function reshaped(call: OnnxCall): Node {
  const copiesZeros = !call.flag('allowzero');
  const wanted: Shape = call.has(1) ? call.shape(1) : call.ints('shape');
  const ownExtent = (axis: number): Size => call.x.shape[axisIn(call.x.shape.length, axis)];
  return reshape(
    call.x,
    wanted.map((extent, axis) => (extent === 0 && copiesZeros ? ownExtent(axis) : extent)),
  );
}

function sliced(call: OnnxCall): Node {
  const starts: Shape = call.has(1) ? call.shape(1) : call.ints('starts');
  const ends = withLength<Size>(call.has(2) ? call.shape(2) : call.ints('ends'), starts.length, 'ends');
  const axes = withLength(call.list('axes', 3) ?? range(0, starts.length), starts.length, 'axes');
  const steps = withLength(call.has(4) ? call.numbers(4) : repeated(1, starts.length), starts.length, 'steps');
  return axes.reduce((x, own, at) => {
    const axis = axisIn(x.shape.length, own);
    const [start, extent] = [starts[at], x.shape[axis]];
    // Unlike Python, ONNX starts a backward slice from before the axis at its first entry.
    const isBefore = typeof start === 'number' && typeof extent === 'number' && start < -extent;
    return sliceAsPython(x, axis, isBefore ? 0 : start, ends[at], steps[at]);
  }, call.x);
}

function parts(call: OnnxCall): Node[] {
  const axis = axisIn(call.x.shape.length, call.int('axis', 0));
  const count = call.int('num_outputs', call.site.outputCount);
  if (call.has(1) || call.attribute('split'))
    return split(call.x, axis, call.has(1) ? call.shape(1) : call.ints('split'));
  if (!(count >= 1 && count <= LIMITS.tensors)) refuse(`${count} parts`);
  const each = ceilDivide(call.x.shape[axis], count);
  return split(call.x, axis, [...repeated(each, count - 1), subtract(call.x.shape[axis], multiply(each, count - 1))]);
}

export const ARRAYS: Lowerings<OnnxCall> = {
  CenterCropPad: centred,
  Concat: (call) => concat(call.all, call.int('axis')),
  Constant: constant,
  ConstantOfShape: constantOfShape,
  DepthToSpace: (call) => onChannelsFirst(call.x, (x) => depthToSpace(x, call.int('blocksize'), hasSlowChannels(call))),
  Expand: expand,
  Flatten: flatten,
  Pad: padded,
  Reshape: reshaped,
  Shape: (call) => vector('int64', call.x.shape.slice(call.int('start', 0), call.int('end', call.x.shape.length))),
  Size: ({ x }) => sizeOf(x, 'int64'),
  Slice: sliced,
  SpaceToDepth: (call) => onChannelsFirst(call.x, (x) => spaceToDepth(x, call.int('blocksize'), hasSlowChannels(call))),
  Split: parts,
  Squeeze: (call) => squeeze(call.x, call.list('axes', 1)),
  Tile: (call) => tile(call.x, call.shape(1)),
  Transpose: (call) => transpose(call.x, call.ints('perm', range(0, call.x.shape.length).reverse())),
  Trilu: (call) => triangle(call.x, call.has(1) ? call.number(1) : 0, call.flag('upper', true)),
  Unsqueeze: (call) => insertAxes(call.x, call.list('axes', 1) ?? refuse('no axes')),
};
