import { add, floorDivide, type Size } from './size.js';

/** The first `count` of the sums of `z * exp(∓2πi * source * target / length)`. Absent sources are 0. */
export interface Transform {
  readonly length: Size;
  readonly count: Size;
  readonly isInverse: boolean;
  /** The sums are divided by this power of the length: 0, 0.5 or 1. */
  readonly exponent: number;
  /** The sources lie in the first half and stand for their mirror images too, so the sums are real. */
  readonly isReal: boolean;
}

/** The number of bins that a real signal's spectrum needs. */
export function halfSpectrum(length: Size): Size {
  return add(floorDivide(length, 2), 1);
}

/** The cosine and the signed sine. That has exact zeros, so that a real signal's mean has no phase. */
export function rootOfUnity(turns: number, length: number, isInverse: boolean): [number, number] {
  const angle = (2 * Math.PI * (turns % length)) / length;
  return [Math.cos(angle), (2 * turns) % length === 0 ? 0 : Math.sin(isInverse ? angle : -angle)];
}

/** In rising order. That of 1 is 1. */
export function primeFactors(length: number): number[] {
  for (let factor = 2; factor * factor <= length; factor++) {
    if (length % factor === 0) return [factor, ...primeFactors(length / factor)];
  }
  return [length];
}
