import { checkShape } from '../../graph/node.js';
import { makeTensor, type Tensor } from '../../graph/tensors.js';
import { refuse } from '../../refusal.js';
import { countOf } from '../../vocabulary/shapes.js';
import { ARRAY_TYPES, BYTES_PER_ELEMENT, type PlanDType } from '../../vocabulary/types.js';

/** Reads little-endian elements. Nothing is allocated unless the shape fits the bytes. */
export function tensorFromBytes(dtype: PlanDType, shape: readonly number[], bytes: Uint8Array): Tensor {
  checkShape(shape);
  const [count, width] = [countOf(shape), BYTES_PER_ELEMENT[dtype]];
  if (count * width !== bytes.length)
    refuse(`a ${dtype} tensor of ${count} elements is stored in ${bytes.length} bytes`);
  // A copy, as a typed array must be aligned.
  const stored = new ARRAY_TYPES[dtype](new Uint8Array(bytes).buffer);
  if (stored instanceof Float32Array || stored instanceof Float64Array) return makeTensor(dtype, shape, stored);
  const numberOf = (value: number | bigint): number => Number(dtype === 'bool' ? value !== 0 : value);
  return makeTensor(dtype, shape, Float64Array.from<number | bigint>(stored, numberOf));
}

/** Looks up a format's code for a type, among its names for them. */
export function dtypeNamed(name: string | undefined): PlanDType {
  return name && Object.hasOwn(ARRAY_TYPES, name)
    ? (name as PlanDType)
    : refuse(`the type ${name ?? 'of an unknown code'}`);
}
