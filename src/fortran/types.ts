import type { DType, Extent } from '../signature/types.js';

/** `reversed` is the same memory as Python's; `same` keeps Python's subscripts. */
export type Axes = 'reversed' | 'same';

const TYPES: Readonly<Record<DType, string>> = {
  float32: 'real(c_float)',
  float64: 'real(c_double)',
  int8: 'integer(c_int8_t)',
  int16: 'integer(c_int16_t)',
  int32: 'integer(c_int32_t)',
  int64: 'integer(c_int64_t)',
  uint8: 'integer(c_int8_t)',
  bool: 'logical(c_bool)',
  complex64: 'complex(c_float)',
  complex128: 'complex(c_double)',
};

export function fortranType(dtype: DType): string {
  return TYPES[dtype];
}

/** `(40, :)`, or nothing for a scalar. */
export function fortranShape(shape: readonly Extent[], axes: Axes): string {
  const extents = (axes === 'reversed' ? shape.toReversed() : shape).map((extent) => extent ?? ':');
  return extents.length ? `(${extents.join(', ')})` : '';
}

/** `(:, :)`, or nothing for a scalar. */
export function deferredShape(rank: number): string {
  return fortranShape(Array(rank).fill(null), 'same');
}

/** `real(c_float) :: wind(40, :)` */
export function declaration(tensor: { dtype: DType; shape: readonly Extent[]; argument: string }, axes: Axes): string {
  return `${fortranType(tensor.dtype)} :: ${tensor.argument}${fortranShape(tensor.shape, axes)}`;
}
