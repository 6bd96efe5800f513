// A plan's named weights, as NumPy's .npz holds them.
import AdmZip from 'adm-zip';
import { decodePlan } from '../compiler/emit/tbm/decode.js';
import { allocate, type NdArray } from '../ffi/arrays.js';
import type { DType } from '../signature/types.js';
import { encodeNpy } from './encode.js';

type Weight = NdArray & { readonly dtype: DType };

export function namedWeights(plan: Uint8Array): Map<string, Weight> {
  const arrays = new Map<string, Weight>();
  for (const { weight, dtype, bytes } of decodePlan(plan).constants) {
    if (!weight || !bytes) continue;
    const array = { ...allocate(dtype, weight.shape), dtype };
    new Uint8Array(array.data.buffer, array.data.byteOffset, array.data.byteLength).set(bytes);
    arrays.set(weight.name, array);
  }
  return arrays;
}

export function encodeNpz(arrays: ReadonlyMap<string, Weight>): Uint8Array {
  const archive = new AdmZip();
  for (const [name, array] of arrays) archive.addFile(`${name}.npy`, Buffer.from(encodeNpy(array)));
  return archive.toBuffer();
}
