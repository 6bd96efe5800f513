import { ARRAY_TYPES } from '../compiler/vocabulary/types.js';
import { TensorbridgeError } from '../errors.js';
import { DTYPES, type DType } from '../signature/types.js';
import { check, DTYPE, SIZES } from './checks.js';
import { addressOf, type CArray } from './shim.js';

export type TypedArray = Float32Array | Float64Array | Int8Array | Int16Array | Int32Array | BigInt64Array | Uint8Array;

/** A view of a typed array, in the model's own axis order. */
export interface NdArray {
  readonly data: TypedArray;
  readonly shape: readonly number[];
  /** In elements, and not negative. Row-major by default. */
  readonly strides?: readonly number[];
  /** Needed only for `bool` (a Uint8Array) and for complex types (real and imaginary parts alternate). */
  readonly dtype?: DType;
}

const STORAGE = { ...ARRAY_TYPES, complex64: Float32Array, complex128: Float64Array } as const;

const ALIGNMENT = 64;

export function elementBytes(dtype: DType): number {
  return STORAGE[dtype].BYTES_PER_ELEMENT * (dtype.startsWith('complex') ? 2 : 1);
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((product, extent) => product * extent, 1);
}

export function denseStrides(shape: readonly number[]): number[] {
  return shape.map((_, axis) => elementCount(shape.slice(axis + 1)));
}

export function typedView(dtype: DType, buffer: ArrayBuffer, offset: number, bytes: number): TypedArray {
  return new STORAGE[dtype](buffer, offset, bytes / STORAGE[dtype].BYTES_PER_ELEMENT);
}

function newBuffer(bytes: number): ArrayBuffer {
  try {
    return new ArrayBuffer(bytes);
  } catch {
    throw new TensorbridgeError(`out of memory for an array of ${bytes} bytes. Use a smaller one.`);
  }
}

/** A zeroed array that every runtime can borrow. The garbage collector frees it. */
export function allocate(dtype: DType, shape: readonly number[]): NdArray {
  check('the type', dtype, DTYPE);
  check('the shape', shape, SIZES);
  const bytes = elementCount(shape) * elementBytes(dtype);
  const buffer = newBuffer(bytes + ALIGNMENT);
  const offset = Number(BigInt.asUintN(6, -addressOf(new Uint8Array(buffer))));
  return { data: typedView(dtype, buffer, offset, bytes), shape: [...shape], dtype };
}

function dtypeOf(array: NdArray): DType | undefined {
  return DTYPES.find((dtype) => array?.data instanceof STORAGE[dtype] && (array.dtype ?? dtype) === dtype);
}

/** Describes the array to C, having checked that every element lies inside its data. */
export function toCArray(array: NdArray, label: string): CArray {
  const dtype = dtypeOf(array);
  if (!dtype) throw new TensorbridgeError(`${label} must be { data, shape }, with a typed array that suits its dtype`);
  const { data, shape } = array;
  check(`the shape of ${label}`, shape, SIZES);
  const strides = array.strides ?? denseStrides(shape);
  check(`the strides of ${label}`, strides, SIZES);
  if (strides.length !== shape.length) throw new TensorbridgeError(`${label} needs a stride for each extent`);
  const element = elementBytes(dtype);
  const needed = elementCount(shape) && shape.reduce((last, extent, axis) => last + (extent - 1) * strides[axis], 1);
  const held = data.byteLength / element;
  if (array.strides ? needed > held : needed !== held) {
    throw new TensorbridgeError(
      `${label} has shape [${shape.join(', ')}], which needs ${needed} elements, but holds ${held}`,
    );
  }
  return {
    data: addressOf(data),
    dtype: DTYPES.indexOf(dtype) + 1,
    rank: shape.length,
    shape: [...shape],
    strides: strides.map((stride) => stride * element),
  };
}
