// A fast wrong answer must not count.
import type { DType, TensorSpec } from '../signature/types.js';

/** Relative to a tensor's largest value: room for another order of summation, and for little else. */
const TOLERANCE = { single: 1e-3, double: 1e-6 };

function realsOf(dtype: DType, bytes: ArrayBuffer): Float32Array | Float64Array | undefined {
  if (dtype === 'float32' || dtype === 'complex64') return new Float32Array(bytes);
  return dtype === 'float64' || dtype === 'complex128' ? new Float64Array(bytes) : undefined;
}

/** How an output differs from the expected one, if it does. */
export function disagreement({ name, dtype }: TensorSpec, got: ArrayBuffer, expected: ArrayBuffer): string | undefined {
  if (got.byteLength !== expected.byteLength)
    return `'${name}' has ${got.byteLength} bytes, not ${expected.byteLength}`;
  const [values, wanted] = [realsOf(dtype, got), realsOf(dtype, expected)];
  if (!values || !wanted) return Buffer.from(got).equals(Buffer.from(expected)) ? undefined : `'${name}' differs`;
  let largest = 0;
  for (const value of wanted) if (Number.isFinite(value)) largest = Math.max(largest, Math.abs(value));
  const allowed = largest * (wanted instanceof Float32Array ? TOLERANCE.single : TOLERANCE.double);
  const at = values.findIndex((value, i) => !(Object.is(value, wanted[i]) || Math.abs(value - wanted[i]) <= allowed));
  return at < 0 ? undefined : `element ${at} of '${name}' is ${values[at]}, not ${wanted[at]}`;
}
