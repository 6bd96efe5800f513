import { TensorbridgeError } from '../errors.js';
import type { DType, FoundSpec } from '../signature/types.js';
import type { NpyArray } from './read.js';
import { zeros } from './values.js';

type Family = 'float' | 'int' | 'bool' | 'complex';

function familyOf(dtype: DType): Family {
  return dtype.replace(/^u|\d+$/g, '') as Family;
}

/**
 * NumPy's defaults are float64, int64 and complex128, whatever the model takes. Reals are rounded; an integer must
 * keep its value.
 */
export function convertForModel(array: NpyArray, { name, dtype }: FoundSpec, path: string): NpyArray {
  if (array.dtype === dtype) return array;
  const [from, to] = [familyOf(array.dtype), familyOf(dtype)];
  if (from !== to && !(from === 'int' && to === 'float')) {
    throw new TensorbridgeError(`'${path}' holds ${array.dtype}, but '${name}' is ${dtype}. Save it as ${dtype}.`);
  }
  const { data } = zeros(dtype, array.shape);
  for (let i = 0; i < data.length; i++) {
    const value = array.data[i];
    data[i] = dtype === 'int64' ? BigInt(value) : Number(value);
    if (from === 'int' ? BigInt(data[i]) !== BigInt(value) : Number.isFinite(value) && !Number.isFinite(data[i])) {
      throw new TensorbridgeError(`'${path}' holds ${value}, which the ${dtype} of '${name}' cannot hold exactly.`);
    }
  }
  return { ...array, data, dtype };
}
