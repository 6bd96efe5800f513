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

/** Types that no model takes, and what holds each of their values. */
export const WIDENED: Readonly<Record<string, DType>> = { f2: 'float32', u2: 'int32', u4: 'int64', u8: 'int64' };

/** NumPy puts a space before this brace. Every reader takes either, so it tells our files from the user's. */
export const OUR_HEADER_END = '),}';
