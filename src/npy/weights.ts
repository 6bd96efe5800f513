// A plan's named weights and state.
import { decodePlan } from '../compiler/emit/tbm/decode.js';
import { typedView } from '../ffi/arrays.js';
import type { NpyArray } from './read.js';

export function namedWeights(plan: Uint8Array): Map<string, NpyArray> {
  const arrays = new Map<string, NpyArray>();
  for (const { weight, dtype, bytes } of decodePlan(plan).constants) {
    if (!weight || !bytes) continue;
    const data = typedView(dtype, new Uint8Array(bytes).buffer, 0, bytes.length);
    arrays.set(weight.name, { dtype, shape: weight.shape, data });
  }
  return arrays;
}
