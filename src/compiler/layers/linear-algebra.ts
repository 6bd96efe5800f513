/** Small matrices, one for each cell of a simulation. The steps are written out, so their order must be fixed. */

import { assumeEqual, broadcastShape } from '../graph/assumptions.js';
import { Loop } from '../graph/loop.js';
import type { Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { concat } from '../graph/ops/concat.js';
import { literal } from '../graph/ops/constant.js';
import { compute, map, select } from '../graph/ops/elementwise.js';
import { gather } from '../graph/ops/gather.js';
import { placesAlong } from '../graph/ops/iota.js';
import { matmul } from '../graph/ops/matmul.js';
import { reduce } from '../graph/ops/reduce.js';
import { dropAxes } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { sortOrder } from '../graph/ops/sort.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { refuse } from '../refusal.js';
import { call, type Formula, less, plus, times, where, X, Y, Z } from '../vocabulary/formula.js';
import { fixed, range } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import { columnOf, diagonalOf, minorOf, rowOf } from './matrices.js';
import { placeOfExtreme } from './places.js';

const LARGEST_ORDER = 32;
/** They take n! products. */
export const LARGEST_BY_COFACTORS = 4;

export function orderOf({ shape }: Node): number {
  const order = fixed(shape.at(-1) ?? refuse('a scalar for a matrix'));
  assumeEqual(shape.at(-2) ?? refuse('a vector for a matrix'), order);
  return order >= 1 && order <= LARGEST_ORDER
    ? order
    : refuse(`matrices of order ${order}; the limit is ${LARGEST_ORDER}`);
}

const rowsIn = (x: Node): Node => placesAlong(x.shape, x.shape.length - 2);
const columnsIn = (x: Node): Node => placesAlong(x.shape, x.shape.length - 1);
export const transposed = (x: Node): Node => moveAxis(x, -1, -2);
export const unitLike = (x: Node): Node => cast(compute('equal', rowsIn(x), columnsIn(x)), x.dtype);

/** Gauss and Jordan's method, with partial pivoting. The pivots' product is the determinant. */
function eliminated(order: number, augmented: Node): { reduced: Node; pivots: Node[] } {
  const [rows, pivots] = [rowsIn(augmented), [] as Node[]];
  const reduced = range(0, order).reduce((x, at) => {
    const sizes = select(compute('less', rows, at), -1, compute('abs', columnOf(x, at)));
    const place = placeOfExtreme('max', sizes, x.shape.length - 2, false);
    const isChosen = compute('equal', rows, place);
    const chosen = reduce('sum', select(isChosen, x, 0), [-2]);
    const [swapped, pivot] = [select(isChosen, rowOf(x, at), x), columnOf(chosen, at)];
    pivots.push(select(compute('equal', place, at), pivot, compute('multiply', pivot, -1)));
    const unit = compute('divide', chosen, pivot);
    const cleared = compute('subtract', swapped, compute('multiply', columnOf(swapped, at), unit));
    return select(compute('equal', rows, at), unit, cleared);
  }, augmented);
  return { reduced, pivots };
}

/** A singular matrix gives values that are not finite, where the frameworks raise an error. */
export function solution(a: Node, b: Node): Node {
  const order = orderOf(a);
  const batch = broadcastShape([a, b].map((x) => rowOf(columnOf(x, 0), 0))).slice(0, -2);
  const parts = [a, b].map((x) => broadcast(x, [...batch, ...x.shape.slice(-2)]));
  return slice(eliminated(order, concat(parts, -1)).reduced, batch.length + 1, order, b.shape.at(-1) as Size);
}

export function determinant(x: Node): Node {
  const order = orderOf(x);
  // After a pivot of 0, the later ones are NaN.
  const times = (sofar: Node, pivot: Node): Node =>
    select(compute('equal', sofar, 0), 0, compute('multiply', sofar, pivot));
  return dropAxes(
    order <= LARGEST_BY_COFACTORS
      ? minorOf(x, range(0, order), range(0, order))
      : eliminated(order, x).pivots.reduce(times),
    [-2, -1],
  );
}

/** The lower factor. */
export function cholesky(x: Node): Node {
  let rest = x;
  const columns = range(0, orderOf(rest)).map((at) => {
    const scaled = compute('divide', columnOf(rest, at), compute('sqrt', columnOf(rowOf(rest, at), at)));
    const column = select(compute('less', rowsIn(rest), at), 0, scaled);
    rest = compute('subtract', rest, compute('multiply', column, transposed(column)));
    return column;
  });
  return concat(columns, -1);
}

/** Each sweep squares what is left off the diagonal, once that is small. */
const sweepsFor = (order: number): number => (order <= 2 ? 1 : order <= 4 ? 7 : 12);

/** The angle that clears an entry X between diagonal entries that differ by Y, in a matrix whose largest entry is Z. */
const JACOBI_ANGLE = ((): Formula => {
  const sign = where(less(Y, 0), -1, 1);
  const angle = times(call('atan2', times(plus(X, X), sign), times(Y, sign)), 0.5);
  // Between eigenvalues that nearly meet, the angle's slope is only rounding error, and no first derivative needs it.
  return where(less(times(Z, 1e-8), plus(call('abs', X), call('abs', Y))), angle, call('detach', angle));
})();

/** Of the symmetric matrix that has this lower triangle, from the least. By Jacobi's rotations, in float64. */
export function eigenvalues(x: Node): Node {
  const [order, wide] = [orderOf(x), cast(x, 'float64')];
  const symmetric = select(compute('less', rowsIn(x), columnsIn(x)), transposed(wide), wide);
  const largest = reduce('max', compute('abs', symmetric), [-2, -1]);
  const pairs = range(0, order).flatMap((p) => range(p + 1, order).map((q) => [p, q]));
  const tripCount = range(0, sweepsFor(order)).flatMap(() => pairs);
  const loop = new Loop(tripCount.length);
  const [p, q] = [0, 1].map((side) =>
    loop.scanInput(
      literal(
        'int64',
        [tripCount.length],
        tripCount.map((pair) => pair[side]),
      ),
    ),
  );
  const a = loop.carry(symmetric);
  const isAt = (row: Node, column: Node): Node =>
    compute('and', compute('equal', rowsIn(x), row), compute('equal', columnsIn(x), column));
  const entry = (row: Node, column: Node): Node => reduce('sum', select(isAt(row, column), a, 0), [-2, -1]);
  const angle = map(JACOBI_ANGLE, [entry(p, q), compute('subtract', entry(q, q), entry(p, p)), largest]);
  const [sine, cosine] = [compute('sin', angle), compute('cos', angle)];
  const offDiagonal = select(isAt(p, q), sine, select(isAt(q, p), compute('negate', sine), unitLike(a)));
  const rotation = select(compute('or', isAt(p, p), isAt(q, q)), cosine, offDiagonal);
  loop.next(a, matmul(transposed(rotation), matmul(a, rotation)));
  const values = diagonalOf(loop.final(a), 0, -2, -1);
  const last = values.shape.length - 1;
  return cast(gather(values, sortOrder(values, last, false), last, 'lenient'), x.dtype);
}
