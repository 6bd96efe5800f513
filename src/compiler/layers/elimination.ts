/**
 * Triangular factors and solves, on the last two axes. A large matrix is halved again and again, so that products do
 * most of the work. Vectors are rows here, as the engine works fastest along the last axis.
 */

import { broadcastShape } from '../graph/assumptions.js';
import { Loop } from '../graph/loop.js';
import type { Node } from '../graph/node.js';
import { broadcast, filled, zerosLike } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { concat } from '../graph/ops/concat.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, map, select } from '../graph/ops/elementwise.js';
import { gather, take } from '../graph/ops/gather.js';
import { matmul } from '../graph/ops/matmul.js';
import { insertAxes } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { call, less, minus, not, over, times, where, X, Y, Z } from '../vocabulary/formula.js';
import { range } from '../vocabulary/shapes.js';
import { columnsIn, cut, diagonalRow, rowsIn, sidesOf, transposed } from './matrices.js';
import { placeOfExtreme, triangle } from './places.js';

/** Up to this order the iterations are written out, which is faster, and leaves the model's own loops room to nest. */
const LARGEST_UNROLLED = 6;
const LARGEST_UNSPLIT = 16;

/** Gives this iteration's row (axis -2) or column (axis -1), which keeps its axis. */
type Pick = (x: Node, axis: number) => Node;

function iterated(count: number, start: Node, body: (state: Node, at: Node, pick: Pick) => Node): Node {
  if (count <= LARGEST_UNROLLED) {
    const unrolled = (state: Node, at: number): Node =>
      body(state, scalar('int64', at), (x, axis) => slice(x, x.shape.length + axis, at, 1));
    return range(0, count).reduce(unrolled, start);
  }
  const loop = new Loop(count);
  const [state, at] = [loop.carry(start), loop.index()];
  loop.next(
    state,
    body(state, at, (x, axis) => take(x, insertAxes(at, [0]), axis, 'lenient')),
  );
  return loop.final(state);
}

const halfOf = (order: number): number => Math.ceil(order / 2 / LARGEST_UNSPLIT) * LARGEST_UNSPLIT;
const minusProduct = (x: Node, a: Node, b: Node): Node => compute('subtract', x, matmul(a, b));
const minusOuter = (x: Node, column: Node, row: Node): Node => map(minus(X, times(Y, Z)), [x, column, row]);

/** The x for which x·u = b. It reads the upper triangle of `u`, but for the diagonal if that `isUnit`. */
export function substitute(b: Node, u: Node, isUnit: boolean): Node {
  const [order] = sidesOf(u);
  if (order > LARGEST_UNSPLIT) {
    const [[top, bottom], [early, late]] = [cut(u, -2, halfOf(order)), cut(b, -1, halfOf(order))];
    const [corner, side] = cut(top, -1, halfOf(order));
    const first = substitute(early, corner, isUnit);
    return concat([first, substitute(minusProduct(late, first, side), cut(bottom, -1, halfOf(order))[1], isUnit)], -1);
  }
  const divided = (x: Node, diagonal: Node): Node => (isUnit ? x : compute('divide', x, diagonal));
  const start = broadcast(b, broadcastShape([b, diagonalRow(u)]));
  const reduced = iterated(order - 1, start, (x, at, pick) => {
    const known = divided(pick(x, -1), pick(diagonalRow(u), -1));
    return select(compute('less', at, columnsIn(x)), minusOuter(x, known, pick(u, -2)), x);
  });
  return divided(reduced, diagonalRow(u));
}

/** The upper factor, from the upper triangle. A pivot that is not positive stays on the diagonal, as in LAPACK. */
export function factorSymmetric(a: Node): Node {
  const [order] = sidesOf(a);
  if (order > LARGEST_UNSPLIT) {
    const [[corner, side], [below, rest]] = cut(a, -2, halfOf(order)).map((rows) => cut(rows, -1, halfOf(order)));
    const first = factorSymmetric(corner);
    const solved = substitute(transposed(side), first, false);
    const second = factorSymmetric(minusProduct(rest, solved, transposed(solved)));
    return concat([concat([first, transposed(solved)], -1), concat([zerosLike(below), second], -1)], -2);
  }
  const reduced = iterated(order - 1, a, (x, at, pick) => {
    const row = pick(x, -2);
    const shares = map(over(X, where(less(0, Y), Y, Infinity)), [row, pick(row, -1)]);
    return select(compute('less', at, rowsIn(x)), minusOuter(x, transposed(shares), row), x);
  });
  const roots = map(call('sqrt', where(less(0, X), X, 1)), [transposed(diagonalRow(reduced))]);
  return triangle(compute('divide', reduced, roots), 0, true);
}

/** Of `factorWithPivots`: the factors, each column's place before the swaps, and how far ahead its pivot was. */
export function unpacked(factors: Node): [packed: Node, sources: Node, reaches: Node] {
  const [packed, notes] = cut(factors, -2, sidesOf(factors)[0] - 2);
  return [packed, ...cut(notes, -2, 1)];
}

export const reordered = (x: Node, sources: Node): Node => gather(x, cast(sources, 'int64'), -1, 'lenient');

/**
 * The transpose of LAPACK's packed LU factors of the transpose of `x`, which has no more rows than columns, with two
 * further rows for `unpacked`. A pivot of 0 divides nothing.
 */
export function factorWithPivots(x: Node): Node {
  const [count] = sidesOf(x);
  if (count > LARGEST_UNSPLIT) {
    const half = halfOf(count);
    const [upper, lower] = cut(x, -2, half);
    const [first, firstSources, firstReaches] = unpacked(factorWithPivots(upper));
    const [[corner, side], [below, rest]] = [first, reordered(lower, firstSources)].map((rows) => cut(rows, -1, half));
    const solved = substitute(below, corner, true);
    const [second, sources, reaches] = unpacked(factorWithPivots(minusProduct(rest, solved, side)));
    const [settled, moving] = cut(firstSources, -1, half);
    const left = concat([corner, solved, settled, cut(firstReaches, -1, half)[0]], -2);
    return concat([left, concat([reordered(side, sources), second, reordered(moving, sources), reaches], -2)], -1);
  }
  const [places, line] = [columnsIn(x), x.shape.with(-2, 1)];
  const start = concat([x, broadcast(cast(places, x.dtype), line), filled(x.dtype, line, 0)], -2);
  return iterated(count, start, (state, at, pick) => {
    const [isAhead, isHere] = [compute('less', at, places), compute('equal', at, places)];
    const sizes = select(compute('less', places, at), -1, compute('abs', pick(state, -2)));
    const place = placeOfExtreme('max', sizes, x.shape.length - 1, false);
    const rows = rowsIn(state);
    const reach = cast(compute('subtract', place, at), x.dtype);
    const chosen = select(compute('equal', rows, count + 1), reach, gather(state, place, -1, 'lenient'));
    const swapped = select(isHere, chosen, select(compute('equal', places, place), pick(state, -1), state));
    const shares = map(over(X, where(not(Y), 1, Y)), [pick(swapped, -2), pick(chosen, -2)]);
    const isBelow = compute('and', compute('less', at, rows), compute('less', rows, count));
    const cleared = select(
      compute('equal', rows, at),
      shares,
      select(isBelow, minusOuter(swapped, chosen, shares), swapped),
    );
    return select(isAhead, cleared, swapped);
  });
}
