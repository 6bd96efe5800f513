/** Shorter ways to store a constant, where they lose nothing. An encoding's code is its place here, from 1. */
import type { PlanDType } from '../../vocabulary/types.js';

interface Encoding {
  readonly dtype: PlanDType;
  /** Each is half as long as the elements themselves. */
  encode(bytes: Uint8Array): ArrayBufferView | undefined;
  decode(bytes: Uint8Array): ArrayBufferView;
}

/** A copy, as a typed array must be aligned. */
const bufferOf = (bytes: Uint8Array): ArrayBuffer => Uint8Array.from(bytes).buffer;

export const ENCODINGS: readonly Encoding[] = [
  {
    dtype: 'float64',
    encode(bytes) {
      const values = new Float64Array(bufferOf(bytes));
      return values.every((value) => Math.fround(value) === value) ? Float32Array.from(values) : undefined;
    },
    decode: (bytes) => Float64Array.from(new Float32Array(bufferOf(bytes))),
  },
  {
    // bfloat16 is the high half of a float32.
    dtype: 'float32',
    encode(bytes) {
      if (bytes.some((byte, at) => at % 4 < 2 && byte !== 0)) return undefined;
      return new Uint16Array(bufferOf(bytes)).filter((_, at) => at % 2 === 1);
    },
    decode: (bytes) => Uint32Array.from(new Uint16Array(bufferOf(bytes)), (half) => half << 16),
  },
];

export function bytesOfArray({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}
