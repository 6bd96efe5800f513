// Dense, row-major arrays, and their rearrangements.
import { denseStrides, elementBytes, elementCount, type TypedArray, typedView } from '../ffi/arrays.js';
import type { DType } from '../signature/types.js';

export interface Values {
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** A complex element is two numbers. */
  readonly data: TypedArray;
}

export function zeros(dtype: DType, shape: readonly number[]): Values {
  const bytes = elementCount(shape) * elementBytes(dtype);
  return { dtype, shape, data: typedView(dtype, new ArrayBuffer(bytes), 0, bytes) };
}

export function bytesOf({ data }: Values): Buffer {
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}

export function partsOf({ dtype }: Values): number {
  return dtype.startsWith('complex') ? 2 : 1;
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  return a.length === b.length && a.every((extent, axis) => extent === b[axis]);
}

export function subscriptsOf(position: number, shape: readonly number[]): number[] {
  return denseStrides(shape).map((stride, axis) => Math.floor(position / stride) % shape[axis]);
}

/** Maps a position in a dense array of this shape to the one in an array with these strides. */
export function strided(shape: readonly number[], strides: readonly number[]): (position: number) => number {
  return (position) => {
    let [rest, offset] = [position, 0];
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      offset += (rest % shape[axis]) * strides[axis];
      rest = Math.floor(rest / shape[axis]);
    }
    return offset;
  };
}

export function gather(source: Values, shape: readonly number[], from: (position: number) => number): Values {
  const [result, parts] = [zeros(source.dtype, shape), partsOf(source)];
  for (let i = 0; i < result.data.length; i++) {
    result.data[i] = source.data[from(Math.floor(i / parts)) * parts + (i % parts)];
  }
  return result;
}

export function takeRows(source: Values, rows: readonly number[], axis = 0): Values {
  const width = elementCount(source.shape.slice(axis + 1));
  return gather(source, source.shape.with(axis, rows.length), (at) => {
    const row = Math.floor(at / width);
    return (Math.floor(row / rows.length) * source.shape[axis] + rows[row % rows.length]) * width + (at % width);
  });
}

/** What NumPy's `transpose(order)` would give: its shape, and where each of its elements comes from. */
export function transposition(
  shape: readonly number[],
  order: readonly number[],
): { shape: number[]; from: (position: number) => number } {
  const [turned, strides] = [order.map((axis) => shape[axis]), denseStrides(shape)];
  const from = strided(
    turned,
    order.map((axis) => strides[axis]),
  );
  return { shape: turned, from };
}

function orders(axes: readonly number[]): number[][] {
  if (axes.length < 2) return [[...axes]];
  return axes.flatMap((first) => orders(axes.filter((axis) => axis !== first)).map((rest) => [first, ...rest]));
}

/** Every order of that many axes but their own. */
export function otherOrders(rank: number): number[][] {
  return orders([...Array(rank).keys()]).slice(1);
}
