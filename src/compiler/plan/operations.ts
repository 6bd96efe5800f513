/** Tensor operations, in terms of the engine's steps. Axes count from 0, and every operand may be any view. */
import { TensorbridgeError } from '../../errors.js';
import { FIRST_INPUT, type ProgramBuilder } from './builder.js';
import { BYTES_PER_ELEMENT, type Formula, isFloat, type Operator, type Reduction, type View } from './program.js';
import { add, formatSize, min, multiply, type Size, subtract } from './size.js';
import { broadcast, insertAxis, slice, transpose } from './view.js';

export function apply(operator: Operator, ...operands: readonly Formula[]): Formula {
  return { operator, operands };
}

const SECOND_INPUT: Formula = { input: 1 };

/** What follows a product: `activation(product + bias)`. */
export interface Epilogue {
  /** One value for each column of the result. */
  readonly bias?: View;
  /** A formula of input 0 alone. */
  readonly activation?: Formula;
}

function isRelu(formula: Formula | undefined): boolean {
  return (
    formula !== undefined && 'operator' in formula && formula.operator === 'relu' && 'input' in formula.operands[0]
  );
}

function isPackable({ storage, shape, strides, offset }: View): boolean {
  const isFixed = [...shape, ...strides, offset].every((size) => typeof size === 'number');
  const count = multiply(...shape) as number;
  return storage.bytes !== undefined && isFixed && count > 0 && count <= (storage.length as number);
}

export function finishProduct(builder: ProgramBuilder, output: View, { bias, activation }: Epilogue): void {
  if (bias) builder.mapInto(output, apply('add', FIRST_INPUT, SECOND_INPUT), [output, bias]);
  if (activation) builder.mapInto(output, activation, [output]);
}

/** `output[r…, n] = Σ input[r…, d…] * weights[d…, n]`, and then the epilogue. */
export function contractInto(builder: ProgramBuilder, output: View, input: View, weights: View, after: Epilogue): void {
  const { dtype } = output.storage;
  const rowRank = output.shape.length - 1;
  const depth = weights.shape.slice(0, -1);
  const columns = output.shape[rowRank];
  for (const [axis, extent] of depth.entries()) builder.requireEqual(input.shape[rowRank + axis], extent);
  const shaped = { ...input, shape: [...output.shape.slice(0, -1), ...depth] };
  if (!isFloat(dtype) || !isPackable(weights)) {
    const left = insertAxis(shaped, rowRank, columns);
    const right = broadcast(transpose(weights, [depth.length, ...depth.keys()]), left.shape);
    builder.addStep({ kind: 'reduce', reduction: 'sum', inputs: [left, right], output });
    finishProduct(builder, output, after);
    return;
  }
  const fusesBias = after.bias !== undefined && isPackable(after.bias);
  const bias = fusesBias ? after.bias : builder.constant(dtype, [1], new Uint8Array(BYTES_PER_ELEMENT[dtype]));
  const relu = isRelu(after.activation) && (fusesBias || !after.bias);
  const row = builder.reshape(bias, [multiply(...bias.shape)]);
  builder.addStep({ kind: 'dense', relu, inputs: [shaped, weights, builder.broadcastTo(row, [columns])], output });
  finishProduct(builder, output, {
    bias: fusesBias ? undefined : after.bias,
    activation: relu ? undefined : after.activation,
  });
}

/** The view, or a copy of it, with neighbours along the last axis next to each other. */
export function withUnitStride(builder: ProgramBuilder, view: View): View {
  return view.strides.at(-1) === 1 || view.shape.at(-1) === 1 ? view : builder.copy(view);
}

/** `[…, m, k] × […, k, n]`, with the leading axes broadcast. A constant `right` of rank 2 takes the fast path. */
export function matmul(builder: ProgramBuilder, left: View, right: View, after: Epilogue = {}): View {
  const [rows, depth] = left.shape.slice(-2);
  const columns = right.shape[right.shape.length - 1];
  const batch = builder.commonShape([left.shape.slice(0, -2), right.shape.slice(0, -2)]);
  const output = builder.allocate(left.storage.dtype, [...batch, rows, columns]);
  if (right.shape.length === 2 && right.storage.bytes) {
    contractInto(builder, output, withUnitStride(builder, left), right, after);
    return output;
  }
  const rank = batch.length;
  const spreadLeft = builder.broadcastTo(left, [...batch, rows, depth]);
  const spreadRight = builder.broadcastTo(right, [...batch, depth, columns]);
  const inputs = [
    insertAxis(spreadLeft, rank + 1, columns),
    insertAxis(transpose(spreadRight, [...batch.keys(), rank + 1, rank]), rank, rows),
  ];
  builder.addStep({ kind: 'reduce', reduction: 'sum', inputs, output });
  finishProduct(builder, output, after);
  return output;
}

/** Reduced axes are kept, with extent 1. For bool, `min` is "all" and `max` is "any". */
export function reduce(builder: ProgramBuilder, kind: Reduction, view: View, axes: readonly number[]): View {
  const { dtype } = view.storage;
  if (!isFloat(dtype) && dtype !== 'int64') {
    return builder.copy(reduce(builder, kind, builder.copy(view, 'int64'), axes), dtype);
  }
  const all = [...view.shape.keys()];
  const [kept, reduced] = [all.filter((axis) => !axes.includes(axis)), all.filter((axis) => axes.includes(axis))];
  const rows = transpose(view, kept);
  const output = builder.allocateLike(rows, dtype, rows.shape);
  const inputs = [transpose(view, [...kept, ...reduced])];
  builder.addStep({ kind: 'reduce', reduction: kind, inputs, output });
  return reduced.reduce((result, axis) => insertAxis(result, axis), output);
}

export function concat(builder: ProgramBuilder, parts: readonly View[], axis: number): View {
  const shape = parts[0].shape.with(axis, add(...parts.map((part) => part.shape[axis])));
  const output = builder.allocateLike(parts[0], parts[0].storage.dtype, shape);
  let start: Size = 0;
  for (const part of parts) {
    builder.mapInto(slice(output, axis, start, part.shape[axis]), FIRST_INPUT, [part]);
    start = add(start, part.shape[axis]);
  }
  return output;
}

/** Takes entries of `axis`; the indices' axes stand in its place. */
export function gather(
  builder: ProgramBuilder,
  data: View,
  indices: View,
  axis: number,
  negativeFromEnd: boolean,
): View {
  const [before, after] = [data.shape.slice(0, axis), data.shape.slice(axis + 1)];
  const [outer, count, inner] = [before, indices.shape, after].map((shape) => multiply(...shape));
  const wide = indices.storage.dtype === 'int64' ? indices : builder.copy(indices, 'int64');
  const inputs = [builder.reshape(data, [outer, data.shape[axis], inner]), builder.reshape(wide, [count])] as const;
  const output = builder.allocate(data.storage.dtype, [outer, count, inner]);
  builder.addStep({ kind: 'gather', negativeFromEnd, inputs, output });
  return builder.reshape(output, [...before, ...indices.shape, ...after]);
}

/** A constant, or a mirror without (`reflect`) or with (`symmetric`) the edge, or the edge repeated, or the far end. */
export type Padding = number | bigint | 'reflect' | 'symmetric' | 'edge' | 'wrap';

/** Adds `before[axis]` and `after[axis]` entries, none negative, to each axis. See `allocateLike` on order. */
export function pad(
  builder: ProgramBuilder,
  view: View,
  before: readonly Size[],
  after: readonly Size[],
  fill: Padding,
  keepsOrder = true,
): View {
  if ([...before, ...after].every((size) => size === 0)) return view;
  const output = builder.allocateLike(
    keepsOrder ? view : undefined,
    view.storage.dtype,
    view.shape.map((extent, axis) => add(before[axis], extent, after[axis])),
  );
  /** The part of the output that is padded along the axes from `first` on, and not along the others. */
  const paddedFrom = (first: number): View =>
    view.shape.slice(0, first).reduce<View>((part, extent, axis) => slice(part, axis, before[axis], extent), output);
  builder.mapInto(paddedFrom(view.shape.length), FIRST_INPUT, [view]);
  for (let axis = view.shape.length - 1; axis >= 0; axis--) {
    padAxis(builder, paddedFrom(axis), axis, before[axis], view.shape[axis], fill);
    // The far side is the near side of the reversed axis.
    const reversed = slice(paddedFrom(axis), axis, subtract(output.shape[axis], 1), output.shape[axis], -1);
    padAxis(builder, reversed, axis, after[axis], view.shape[axis], fill);
  }
  return output;
}

/** Fills the first `width` entries of an axis from the `extent` entries that follow them. */
function padAxis(builder: ProgramBuilder, line: View, axis: number, width: Size, extent: Size, fill: Padding): void {
  if (width === 0) return;
  if (typeof fill !== 'string') {
    builder.mapInto(slice(line, axis, 0, width), { constant: fill }, []);
    return;
  }
  const reach = fill === 'reflect' ? subtract(extent, 1) : extent;
  if (fill === 'edge' || (fill === 'reflect' && extent === 1)) {
    builder.requireEqual(min(extent, 1), 1, `${formatSize(extent)} must be at least 1, to be padded`);
    builder.mapInto(slice(line, axis, 0, width), FIRST_INPUT, [slice(line, axis, width, 1)]);
    return;
  }
  if (typeof width === 'number' && typeof reach === 'number' && width > reach) {
    if (reach <= 0 || width > 64 * reach)
      throw new TensorbridgeError(`an axis of ${extent} cannot be padded by ${width}.`);
    padAxis(builder, slice(line, axis, width - reach, add(reach, extent)), axis, reach, extent, fill);
    padAxis(builder, line, axis, width - reach, extent, fill);
    return;
  }
  builder.requireEqual(
    min(width, reach),
    width,
    `${formatSize(reach)} must be at least ${formatSize(width)}, to be padded`,
  );
  const source =
    fill === 'wrap'
      ? slice(line, axis, extent, width)
      : slice(line, axis, add(width, width, fill === 'reflect' ? 0 : -1), width, -1);
  builder.mapInto(slice(line, axis, 0, width), FIRST_INPUT, [source]);
}
