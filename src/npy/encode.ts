import type { Ownership } from '../files.js';
import { MAGIC, OUR_HEADER_END, TYPE_CODES } from './format.js';
import type { NpyArray } from './read.js';

const PREAMBLE_BYTES = 10;

export const OUR_NPY: Ownership = {
  kind: 'a result of `tensorbridge run`',
  isOurs: (present) =>
    present.subarray(0, MAGIC.length).equals(MAGIC) && present.subarray(0, 256).includes(`${OUR_HEADER_END} `),
};

/** The bytes of a version 1 .npy file that holds a dense, row-major array. */
export function encodeNpy({ data, shape, dtype }: Omit<NpyArray, 'strides'>): Uint8Array {
  const descriptor = `${data.BYTES_PER_ELEMENT === 1 ? '|' : '<'}${TYPE_CODES[dtype]}`;
  const extents = shape.length === 1 ? `${shape[0]},` : shape.join(', ');
  const fields = `{'descr': '${descriptor}', 'fortran_order': False, 'shape': (${extents}${OUR_HEADER_END}`;
  const length = Math.ceil((PREAMBLE_BYTES + fields.length + 2) / 64) * 64 - PREAMBLE_BYTES;
  return Buffer.concat([
    MAGIC,
    Uint8Array.of(1, 0, length & 0xff, length >> 8),
    Buffer.from(`${fields.padEnd(length - 1)}\n`),
    new Uint8Array(data.buffer, data.byteOffset, data.byteLength),
  ]);
}
