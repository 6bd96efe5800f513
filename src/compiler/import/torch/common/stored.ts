/** Both formats store a complex tensor as a real one, with its two parts as one more axis. */

import { type AnyValue, applyToAny } from '../aten/complex.js';
import type { AtenInterpreter } from './interpreter.js';
import type { Tensor } from './tensors.js';

export const COMPLEX_PARTS: ReadonlyMap<string, string> = new Map([
  ['complex64', 'float32'],
  ['complex128', 'float64'],
]);

export function asComplex(aten: AtenInterpreter, parts: Tensor): AnyValue {
  return applyToAny(aten, 'view_as_complex', '', new Map([['self', parts]]));
}
