// A fast wrong answer must not count.

import { partsOf, type Values } from '../npy/values.js';
import type { TensorSpec } from '../signature/types.js';
import { compare } from '../verify/compare.js';

/** Relative to a tensor's largest value: room for another order of summation, and for little else. */
const TOLERANCE = 1e-3;

/** Made-up inputs may lie outside a model's domain, so a NaN that both sides give is no fault. */
function withoutSharedNaNs(values: Values, other: Values): Values {
  const data = values.data.slice();
  for (let i = 0; i < data.length; i++) if (Number.isNaN(data[i]) && Number.isNaN(other.data[i])) data[i] = 0;
  return { ...values, shape: [values.data.length / partsOf(values)], data };
}

/** How the outputs, taken flat, differ from the expected ones, if they do. */
export function disagreement(
  specs: readonly TensorSpec[],
  got: readonly Values[],
  expected: readonly Values[],
): string | undefined {
  for (const [i, { name }] of specs.entries()) {
    const [ours, theirs] = [withoutSharedNaNs(got[i], expected[i]), withoutSharedNaNs(expected[i], got[i])];
    const { matches, worst } = compare(ours, theirs, TOLERANCE);
    if (matches) continue;
    return worst
      ? `element ${worst.index} of '${name}' is ${worst.got}, not ${worst.expected}`
      : `'${name}' has ${ours.shape} elements, not ${theirs.shape}`;
  }
  return undefined;
}
