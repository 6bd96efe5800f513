/** Changes the extent of an axis. The frameworks differ mostly in where they put the new entries. */

import { assumeAtLeast } from '../graph/assumptions.js';
import { Evaluator } from '../graph/evaluate.js';
import type { Node } from '../graph/node.js';
import { cast } from '../graph/ops/cast.js';
import { constant } from '../graph/ops/constant.js';
import { compute, map, select, sumOf } from '../graph/ops/elementwise.js';
import { take } from '../graph/ops/gather.js';
import { iota } from '../graph/ops/iota.js';
import { refuse } from '../refusal.js';
import { call, type Formula, less, times, X, Y } from '../vocabulary/formula.js';
import type { Size } from '../vocabulary/size.js';
import { isFloat, type PlanDType } from '../vocabulary/types.js';
import { alongAxis } from './axes.js';
import { type Interpolation, neighboursOf } from './sampling.js';

export interface Resizing {
  /** Where entry `X` of the result lies in the operand. It is worked out in `dtype`, whose rounding decides ties. */
  readonly position: Formula;
  readonly dtype: PlanDType;
  readonly interpolation: Interpolation;
  /** Of the cubic, at distance 1. */
  readonly slope?: number;
  /** Entries beyond the ends are left out, and the others' weights add up to 1. Otherwise the ends repeat. */
  readonly staysInside?: boolean;
  /** A neighbour of weight 0 still passes on its NaN. */
  readonly readsAll?: boolean;
}

export function resizeAxis(x: Node, axis: number, count: Size, how: Resizing): Node {
  const { interpolation, slope, staysInside, readsAll } = how;
  const extent = x.shape[axis];
  assumeAtLeast(extent, 1);
  if (interpolation !== 'nearest' && !isFloat(x.dtype)) refuse(`interpolation of ${x.dtype}`);
  const computed = map(how.position, [cast(iota(count), how.dtype)]);
  // As constants, the positions keep their ties in a plan of higher precision.
  const known = new Evaluator().valueOf(computed);
  if (!readsAll && count === extent && known?.elements.every((position, at) => position === at)) return x;
  const positions = cast(known ? constant(known) : computed, isFloat(x.dtype) ? x.dtype : how.dtype);
  const neighbours = neighboursOf(positions, interpolation, slope);
  const entries = (places: Node): Node => take(x, cast(places, 'int64'), axis, 'lenient');
  if (interpolation === 'nearest') return entries(neighbours[0].place);
  const isInside = call('and', less(-1, Y), less(Y, { size: extent }));
  const weights = neighbours.map(({ place, weight }) =>
    map(staysInside ? times(X, isInside) : X, [weight as Node, place]),
  );
  const terms = neighbours.map(({ place }, at) => {
    const weight = staysInside ? compute('divide', weights[at], sumOf(weights) as Node) : weights[at];
    const source = readsAll ? place : select(compute('equal', weight, 0), positions, place);
    return compute('multiply', entries(source), alongAxis(weight, x, axis));
  });
  return sumOf(terms) as Node;
}
