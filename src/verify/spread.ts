// A tolerance that is relative to an output's largest value hides errors in a small feature, or on a large mean.
import { elementCount } from '../ffi/arrays.js';
import { subscriptsOf, type Values } from '../npy/values.js';

export interface SpreadWarning {
  /** The element with the error, in Python's order, from 0. */
  readonly index: number[];
  readonly error: number;
  /** From the least to the greatest expected value of that feature, over the batch. */
  readonly spread: number;
}

/** A feature may err by this many tolerances of its own spread. */
const LENIENCE = 10;
/** Two units in the last place, which no arithmetic can avoid. */
const rounding = ({ dtype }: Values): number => 2 * (dtype === 'float32' ? 2 ** -23 : Number.EPSILON);

/** The feature whose error is largest against its own spread over the batch, if that is too large. */
export function worstAgainstSpread(got: Values, expected: Values, tolerance: number, axis = 0): SpreadWarning | null {
  if (!got.dtype.startsWith('float') || got.shape.length === 0) return null;
  const [width, unavoidable] = [elementCount(got.shape.slice(axis + 1)), Math.max(rounding(got), rounding(expected))];
  let worst: SpreadWarning | null = null;
  for (let feature = 0; feature < got.data.length / got.shape[axis]; feature++) {
    let [least, greatest, error, at] = [Infinity, -Infinity, 0, 0];
    const first = Math.floor(feature / width) * width * got.shape[axis] + (feature % width);
    for (let i = first; i < first + width * got.shape[axis]; i += width) {
      const wanted = Number(expected.data[i]);
      const difference = Math.abs(Number(got.data[i]) - wanted);
      [least, greatest] = [Math.min(least, wanted), Math.max(greatest, wanted)];
      if (difference > error && difference > unavoidable * Math.abs(wanted)) [error, at] = [difference, i];
    }
    const spread = greatest - least;
    const limit: number = worst ? worst.error / worst.spread : LENIENCE * tolerance;
    if (spread > 0 && error > limit * spread) worst = { index: subscriptsOf(at, got.shape), error, spread };
  }
  return worst;
}
