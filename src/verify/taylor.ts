// The Taylor test of one output. It judges each row by how its differences converge, as the step falls tenfold.
import { elementCount } from '../ffi/arrays.js';
import type { Values } from '../npy/values.js';

/** `kink`: the test fails at the inputs and passes near them. `unresolved`: rounding hides the answer. */
export type Slope = 'right' | 'kink' | 'unresolved' | 'wrong';

export interface Precision {
  readonly steps: readonly number[];
  readonly epsilon: number;
  /** A relative error that settles the matter. */
  readonly enough: number;
}

/** Sums of magnitudes over one row, at one step. */
interface Sums {
  /** Between the difference quotient and the tangent. */
  gap: number;
  /** Between that quotient and the one of the step before. */
  drift: number;
  size: number;
  rounding: number;
}

const errorOf = ({ gap, size }: Sums): number => (gap === 0 ? 0 : gap / size);

function judge(sums: readonly Sums[], enough: number): Slope {
  if (sums.some((own) => errorOf(own) <= enough)) return 'right';
  const gaps = sums.map(({ gap }) => gap);
  const least = Math.min(...gaps.filter(Number.isFinite));
  // The quotients have converged, clear of rounding, to something else; or the tangent is not finite.
  const isSettled = ({ gap, drift, rounding }: Sums): boolean =>
    gap <= 2 * least && gap > 4 * Math.max(drift, rounding);
  if (least === Infinity ? sums.some(({ drift }) => Number.isFinite(drift)) : sums.some(isSettled)) return 'wrong';
  // The error falls with the step, until rounding takes over or the steps end.
  const falls = (s: number): boolean => gaps[s - 1] > 4 * gaps[s];
  return gaps.some((_, s) => falls(s) && falls(s + 1)) ? 'right' : 'unresolved';
}

/** `moved` has the output at each step, or nothing where the call failed. The errors are those of all rows together. */
export function testRows(
  y: Values,
  dy: Values,
  moved: readonly (Values | undefined)[],
  axis: number,
  { steps, epsilon, enough }: Precision,
): { errors: number[]; slopes: Slope[] } {
  const [count, width] = [y.shape[axis] ?? 1, elementCount(y.shape.slice(axis + 1))];
  const zero = (): Sums[] => steps.map(() => ({ gap: 0, drift: 0, size: 0, rounding: 0 }));
  const [rows, whole] = [Array.from({ length: count }, zero), zero()];
  for (let at = 0; at < y.data.length; at++) {
    const [value, slope] = [y.data[at] as number, dy.data[at] as number];
    let last = Infinity;
    for (const [s, step] of steps.entries()) {
      const quotient = (Number(moved[s]?.data[at]) - value) / step;
      for (const sums of [rows[Math.floor(at / width) % count][s], whole[s]]) {
        sums.gap += Math.abs(quotient - slope);
        sums.drift += Math.abs(quotient - last);
        sums.size += Math.max(Math.abs(quotient), Math.abs(slope));
        sums.rounding += (epsilon * Math.abs(value)) / step;
      }
      last = quotient;
    }
  }
  return { errors: whole.map(errorOf), slopes: rows.map((sums) => judge(sums, enough)) };
}

/** Among many rows a few always lie on a kink, or have next to no slope. */
export function slopeOfAll(slopes: readonly Slope[]): Slope {
  const share = (slope: Slope): number => slopes.filter((own) => own === slope).length / slopes.length;
  if (slopes.includes('wrong')) return 'wrong';
  return share('unresolved') > 0.5 ? 'unresolved' : share('kink') > 0.1 ? 'kink' : 'right';
}
