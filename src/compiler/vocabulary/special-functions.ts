/** What JavaScript's Math lacks, to about 1e-14. */

/** Below this the series converges quickly, and above it the continued fraction does. */
const CROSSOVER = 1.5;
const TERMS = 120;

const bell = (x: number): number => Math.exp(-x * x) / Math.sqrt(Math.PI);

export function erf(x: number): number {
  if (Math.abs(x) >= CROSSOVER) return Math.sign(x) * (1 - erfc(Math.abs(x)));
  let sum = 1;
  for (let term = TERMS; term > 0; term--) sum = 1 + (sum * 2 * x * x) / (2 * term + 1);
  return 2 * x * bell(x) * sum;
}

export function erfc(x: number): number {
  if (!(x >= CROSSOVER)) return 1 - erf(x);
  let fraction = x;
  for (let term = TERMS; term > 0; term--) fraction = x + term / 2 / fraction;
  return bell(x) / fraction;
}
