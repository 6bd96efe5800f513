/** TensorFlow writes a dilated convolution as SpaceToBatchND, a plain convolution and BatchToSpaceND. */

import type { Node } from '../../graph/node.js';
import { convolve } from '../../graph/ops/convolve.js';
import { pad } from '../../graph/ops/pad.js';
import { dropAxes, reshape } from '../../graph/ops/reshape.js';
import { transpose } from '../../graph/ops/transpose.js';
import { refuse } from '../../refusal.js';
import { countOf, range, repeated, type Shape, withLength } from '../../vocabulary/shapes.js';
import { floorDivide, multiply, sameSizes, subtract } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import { sidesOf } from './arrays.js';
import type { TfCall } from './call.js';

interface Blocking {
  readonly blocks: readonly number[];
  /** Padding, or cropping. */
  readonly before: Shape;
  readonly after: Shape;
}

/** What each result of SpaceToBatchND was made from. */
const spread = new WeakMap<Node, Blocking & { readonly source: Node }>();

function blockingOf(call: TfCall): Blocking {
  const blocks = call.numbers(1);
  if (blocks.length >= call.x.shape.length || blocks.some((block) => !(block >= 1)))
    refuse(`blocks of ${blocks.join(', ')}`);
  return { blocks, ...sidesOf(withLength(call.shape(2), 2 * blocks.length, 'widths')) };
}

function padBlocked(x: Node, { before, after }: Blocking, sign: 1 | -1): Node {
  const rest = repeated(0, x.shape.length - 1 - before.length);
  const [first, last] = [before, after].map((side) => [0, ...side.map((width) => multiply(width, sign)), ...rest]);
  return pad(x, first, last, 0);
}

function spaceToBatch(call: TfCall): Node {
  const blocking = blockingOf(call);
  const { blocks } = blocking;
  const padded = padBlocked(call.x, blocking, 1);
  const [batch, rest] = [padded.shape[0], padded.shape.slice(1 + blocks.length)];
  const space = blocks.map((block, axis) => floorDivide(padded.shape[axis + 1], block));
  const parted = reshape(padded, [batch, ...space.flatMap((extent, axis) => [extent, blocks[axis]]), ...rest]);
  const [places, phases] = [1, 2].map((first) => blocks.map((_, axis) => first + 2 * axis));
  const moved = transpose(parted, [...phases, 0, ...places, ...range(1 + 2 * blocks.length, parted.shape.length)]);
  const result = reshape(moved, [multiply(batch, countOf(blocks)), ...space, ...rest]);
  spread.set(result, { ...blocking, source: call.x });
  return result;
}

/** The one convolution that does the work of the three operators, if `x` is the result of the first two. */
function asDilated(x: Node, crop: Blocking): Node | undefined {
  // A 1-D convolution runs as a 2-D one of height 1.
  const isLine = x.op === 'reshape' && sameSizes(x.inputs[0].shape, x.shape.toSpliced(1, 0, 1));
  const plain = isLine ? x.inputs[0] : x;
  if (plain.op !== 'convolve' || plain.transposed) return undefined;
  const [operand, weights] = plain.inputs;
  const blocked = isLine && operand.op === 'reshape' ? operand.inputs[0] : operand;
  const padding = spread.get(blocked);
  const { strides, dilations, before, after } = plain.window;
  const isPlain =
    [...strides, ...dilations].every((step) => step === 1) && [...before, ...after].every((width) => width === 0);
  if (!padding || !isPlain || !sameSizes(padding.blocks, crop.blocks) || crop.blocks.length !== x.shape.length - 2)
    return undefined;
  if (!sameSizes(operand.shape, isLine ? blocked.shape.toSpliced(1, 0, 1) : blocked.shape)) return undefined;
  const widths = [padding.before, padding.after].map((side, at) =>
    side.map((width, axis) => subtract(width, [crop.before, crop.after][at][axis])),
  );
  if (widths.flat().some((width) => typeof width === 'number' && width < 0)) return undefined;
  const window = { strides: crop.blocks.map(() => 1), dilations: crop.blocks, before: widths[0], after: widths[1] };
  return convolve(padding.source, isLine ? dropAxes(weights, [0]) : weights, window, plain.groups);
}

function batchToSpace(call: TfCall): Node {
  const { x } = call;
  const crop = blockingOf(call);
  const { blocks } = crop;
  const dilated = asDilated(x, crop);
  if (dilated) return dilated;
  const batch = floorDivide(x.shape[0], countOf(blocks));
  const parted = reshape(x, [...blocks, batch, ...x.shape.slice(1)]);
  const woven = blocks.flatMap((_, axis) => [blocks.length + 1 + axis, axis]);
  const moved = transpose(parted, [blocks.length, ...woven, ...range(1 + 2 * blocks.length, parted.shape.length)]);
  const space = x.shape.slice(1).map((extent, axis) => multiply(extent, blocks[axis] ?? 1));
  return padBlocked(reshape(moved, [batch, ...space]), crop, -1);
}

export const DILATION: Lowerings<TfCall> = { BatchToSpaceND: batchToSpace, SpaceToBatchND: spaceToBatch };
