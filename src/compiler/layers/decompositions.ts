/**
 * Orthogonal decompositions of the matrices on the last two axes, worked out in float64. The signs of eigenvectors and
 * singular vectors are our own, and as in the frameworks, those of a repeated value have no derivative.
 */

import { Loop } from '../graph/loop.js';
import type { Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { applied, type Composite, ofMatrices } from '../graph/ops/composite.js';
import { concat } from '../graph/ops/concat.js';
import { compute, map, select } from '../graph/ops/elementwise.js';
import { gather, take } from '../graph/ops/gather.js';
import { matmul } from '../graph/ops/matmul.js';
import { padAxis } from '../graph/ops/pad.js';
import { reduce } from '../graph/ops/reduce.js';
import { dropAxes, insertAxes } from '../graph/ops/reshape.js';
import { sortOrder } from '../graph/ops/sort.js';
import { call, type Formula, less, minus, not, over, plus, times, where, X, Y, Z } from '../vocabulary/formula.js';
import { sumOfSquares } from './arithmetic.js';
import { rightQuotient } from './linear-algebra.js';
import { columnsIn, cut, diagonalRow, mirrored, orderOf, rowsIn, sidesOf, transposed, unitLike } from './matrices.js';
import { triangle } from './places.js';

const unitOf = ({ dtype, shape }: Node, rows: number, columns: number): Node => {
  const wanted = [...shape.slice(0, -2), rows, columns];
  return broadcast(unitLike({ dtype, shape: wanted }), wanted);
};
const dotsOf = (x: Node, y: Node): Node => reduce('sum', compute('multiply', x, y), [-1]);
const inFloat64 =
  (expansion: (x: Node) => Node) =>
  (x: Node): Node =>
    cast(expansion(cast(x, 'float64')), x.dtype);

/** Each cycle through the pairs squares what is left off the diagonal, once that is small. */
const cyclesFor = (order: number): number => (order <= 2 ? 2 : order <= 4 ? 6 : 8 + Math.ceil(Math.log2(order)));

/** Of the angle that clears an entry X / 2 between diagonal entries that differ by Y. The sign Z settles a tie. */
const JACOBI_TANGENT = ((): Formula => {
  const size = plus(call('abs', Y), call('hypot', X, Y));
  return over(times(X, call('sign', where(not(Y), Z, Y))), where(not(size), 1, size));
})();

/**
 * Jacobi's rotations make a symmetric matrix diagonal, or else the rows of any matrix orthogonal. Each iteration rotates
 * every row with one partner. It gives what is left of `x`, and the product of the rotations.
 */
function rotated(x: Node, isSymmetric: boolean): [Node, Node] {
  const [[order], places] = [sidesOf(x), rowsIn(x)];
  const loop = new Loop(cyclesFor(order) * order);
  const [a, turned, partners] = [x, unitOf(x, order, order), compute('subtract', order - 1, places)].map((start) =>
    loop.carry(start),
  );
  const across = (y: Node): Node => gather(y, partners, -2, 'lenient');
  const diagonal = isSymmetric ? transposed(diagonalRow(a)) : sumOfSquares(a, [-1]);
  const shared = isSymmetric ? gather(a, partners, -1, 'lenient') : dotsOf(a, across(a));
  const tangent = map(JACOBI_TANGENT, [
    compute('add', shared, across(shared)),
    compute('subtract', across(diagonal), diagonal),
    cast(compute('subtract', partners, places), x.dtype),
  ]);
  const cosine = map(call('rsqrt', plus(times(X, X), 1)), [tangent]);
  const rotate = (y: Node): Node => compute('multiply', map(minus(X, times(Y, Z)), [y, across(y), tangent]), cosine);
  loop.next(a, isSymmetric ? rotate(transposed(rotate(a))) : rotate(a));
  loop.next(turned, rotate(turned));
  loop.next(partners, map(where(less(X, order - 1), plus(X, 1), 0), [partners]));
  return [loop.final(a), loop.final(turned)];
}

/** The rows of each part, in the order of the `keys`. */
function sortedBy(keys: Node, isFalling: boolean, parts: readonly Node[]): Node[] {
  const order = sortOrder(keys, -2, isFalling);
  return parts.map((part) => gather(part, order, -2, 'lenient'));
}

/** Householder's reflections, with LAPACK's signs, for a matrix that is not wide. It gives `width` columns of q, and r. */
function reflected(x: Node, width: number): [Node, Node] {
  const [rows, columns] = sidesOf(x);
  const [forwards, backwards] = [new Loop(columns), new Loop(columns, true)];
  const reflect = (y: Node, normal: Node): Node => map(minus(X, times(Y, Z)), [y, dotsOf(y, normal), normal]);
  const [a, at] = [forwards.carry(transposed(x)), insertAxes(forwards.index(), [0])];
  const line = take(a, at, -2, 'lenient');
  const [head, tail] = [take(line, at, -1, 'lenient'), select(compute('less', at, columnsIn(a)), line, 0)];
  const rest = sumOfSquares(tail, [-1]);
  const length = map(times(call('hypot', X, call('sqrt', Y)), where(less(X, 0), -1, 1)), [head, rest]);
  const tip = compute('add', head, length);
  const size = map(where(not(Z), Infinity, call('sqrt', times(X, Y))), [tip, length, rest]);
  const normal = compute('divide', select(compute('equal', at, columnsIn(a)), tip, tail), size);
  forwards.next(a, reflect(a, normal));
  const q = backwards.carry(unitOf(x, width, rows));
  backwards.next(q, reflect(q, backwards.scanInput(forwards.stacked(normal))));
  return [transposed(backwards.final(q)), triangle(cut(transposed(forwards.final(a)), -2, columns)[0], 0, true)];
}

/** Orthonormal columns, and as many more as make a square. Those follow the first ones only as far as they must. */
function completed(q: Node): Node {
  const [rows, columns] = sidesOf(q);
  if (rows === columns) return q;
  const [, more] = cut(reflected(compute('detach', q), rows)[0], -1, columns);
  return concat([q, compute('subtract', more, matmul(q, matmul(transposed(q), more)))], -1);
}

/** Each entry off the diagonal over a formula of its column's and its row's value, which are given as a row. */
function overPairs(x: Node, values: Node, divisor: Formula): Node {
  const isDiagonal = compute('equal', rowsIn(x), columnsIn(x));
  const divisors = select(isDiagonal, Infinity, map(divisor, [values, transposed(values)]));
  return compute('scale', x, compute('reciprocal', divisors));
}

/** The vectors, and under them the values. */
const EIGEN: Composite = {
  name: 'eigenvectors',
  shape: ofMatrices((x) => [orderOf(x) + 1, orderOf(x)]),
  expansion: inFloat64((x) => {
    const [diagonal, turned] = rotated(x, true);
    const values = transposed(diagonalRow(diagonal));
    return transposed(concat(sortedBy(values, false, [turned, values]), -1));
  }),
  tangent(node, [change]) {
    const [vectors, values] = cut(node, -2, sidesOf(node)[1]);
    const inner = matmul(transposed(vectors), matmul(change as Node, vectors));
    return concat([matmul(vectors, overPairs(inner, values, minus(X, Y))), diagonalRow(inner)], -2);
  },
};

/** Of the symmetric matrix that has this lower triangle, from the least value. */
export function eigenDecomposition(x: Node): [values: Node, vectors: Node] {
  const [vectors, values] = cut(applied(EIGEN, mirrored(transposed(x))), -2, orderOf(x));
  return [dropAxes(values, [-2]), vectors];
}

function singularParts(node: Node): [u: Node, values: Node, v: Node] {
  const [u, rest] = cut(node, -2, sidesOf(node.inputs[0])[0]);
  return [u, ...cut(rest, -2, 1)];
}

/** For a matrix that is not wide: u, then the values, and then v. */
const SINGULAR: Composite = {
  name: 'singular vectors',
  shape: ofMatrices((x) => [sidesOf(x)[0] + 1 + sidesOf(x)[1], sidesOf(x)[1]]),
  expansion: inFloat64((x) => {
    const [orthogonal, turned] = rotated(transposed(x), false);
    const lengths = compute('sqrt', sumOfSquares(orthogonal, [-1]));
    const [scaled, values, v] = sortedBy(lengths, true, [orthogonal, lengths, turned]).map(transposed);
    // Reflections give a direction even where the value is 0.
    const [q, r] = reflected(scaled, sidesOf(x)[1]);
    return concat([map(times(X, where(less(Y, 0), -1, 1)), [q, diagonalRow(r)]), values, v], -2);
  }),
  tangent(node, [change]) {
    const [u, values, v] = singularParts(node);
    const moved = matmul(change as Node, v);
    const inner = matmul(transposed(u), moved);
    const together = overPairs(compute('add', inner, transposed(inner)), values, times(minus(X, Y), 2));
    const apart = overPairs(compute('subtract', inner, transposed(inner)), values, times(plus(X, Y), 2));
    const within = matmul(u, compute('add', together, apart));
    const outside = map(call('scale', minus(X, Y), over(1, Z)), [moved, matmul(u, inner), values]);
    const ofU = sidesOf(u)[0] === sidesOf(u)[1] ? within : compute('add', within, outside);
    return concat([ofU, diagonalRow(inner), matmul(v, compute('subtract', together, apart))], -2);
  },
};

/** x = u·diag(values)·vᵀ, from the greatest value. If `isFull`, u and v are square. */
export function singularDecomposition(x: Node, isFull = false): [u: Node, values: Node, v: Node] {
  const [rows, columns] = sidesOf(x);
  if (rows < columns) return singularDecomposition(transposed(x), isFull).reverse() as [Node, Node, Node];
  const [u, values, v] = singularParts(applied(SINGULAR, x));
  return [isFull ? completed(u) : u, dropAxes(values, [-2]), v];
}

/** For a matrix that is not wide: q, and under it r. */
const QR: Composite = {
  name: 'QR factors',
  shape: ofMatrices((x) => [sidesOf(x)[0] + sidesOf(x)[1], sidesOf(x)[1]]),
  expansion: inFloat64((x) => concat(reflected(x, sidesOf(x)[1]), -2)),
  tangent(node, [change]) {
    const [q, r] = cut(node, -2, sidesOf(node.inputs[0])[0]);
    const moved = rightQuotient(change as Node, r, { isUpper: true });
    const inner = matmul(transposed(q), moved);
    const upper = compute('add', triangle(inner, 0, true), triangle(transposed(inner), 1, true));
    return concat([compute('subtract', moved, matmul(q, upper)), matmul(upper, r)], -2);
  },
};

/** If `isFull`, q is square. */
export function qrDecomposition(x: Node, isFull = false): [q: Node, r: Node] {
  const [rows, columns] = sidesOf(x);
  const [first, others] = cut(x, -1, Math.min(rows, columns));
  const [q, r] = cut(applied(QR, first), -2, rows);
  if (rows < columns) return [q, concat([r, matmul(transposed(q), others)], -1)];
  return isFull ? [completed(q), padAxis(r, r.shape.length - 2, 0, rows - columns, 0)] : [q, r];
}
