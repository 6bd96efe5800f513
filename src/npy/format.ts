import type { DType } from '../signature/types.js';

export const MAGIC: Buffer = Buffer.from('\x93NUMPY', 'latin1');

/** NumPy's code for each type, without the byte order. */
export const TYPE_CODES: Readonly<Record<DType, string>> = {
  float32: 'f4',
  float64: 'f8',
  int8: 'i1',
  int16: 'i2',
  int32: 'i4',
  int64: 'i8',
  uint8: 'u1',
  bool: 'b1',
  complex64: 'c8',
  complex128: 'c16',
};
