/** The calls of LAPACK that `jnp.linalg` makes on the CPU. None fails: JAX itself reads `info`, and gives NaN. */

import { Loop } from '../../graph/loop.js';
import type { Node } from '../../graph/node.js';
import { broadcast, filled, zerosLike } from '../../graph/ops/broadcast.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { matmul } from '../../graph/ops/matmul.js';
import { padAxis } from '../../graph/ops/pad.js';
import { reduce } from '../../graph/ops/reduce.js';
import { dropAxes, insertAxes, reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { eigenDecomposition, singularDecomposition } from '../../layers/decompositions.js';
import { cholesky, infoOf, LuFactors, rightQuotient, triangularSolution } from '../../layers/linear-algebra.js';
import { columnsIn, rowsIn, sidesOf, transposed, unitLike } from '../../layers/matrices.js';
import { axisIn } from '../../vocabulary/shapes.js';
import { subtract } from '../../vocabulary/size.js';
import { type HloCall, type HloLowerings, real } from './call.js';

/** LAPACK's settings are letters. */
const letter = (call: HloCall, name: string): string => String.fromCharCode(Number(call.setting(name)));
const success = ({ shape }: Node): Node => filled('int32', shape.slice(0, -2), 0);
const lowerOf = (call: HloCall): Node => (letter(call, 'uplo') === 'U' ? transposed(call.x) : call.x);

function solved(t: Node, b: Node, isLeft: boolean, isUpper: boolean, isTransposed: boolean, isUnit: boolean): Node {
  const [matrix, kind] = [isTransposed ? transposed(t) : t, { isUpper: isUpper !== isTransposed, isUnit }];
  return isLeft ? triangularSolution(matrix, b, kind) : rightQuotient(b, matrix, kind);
}

/** `a` after the reflection whose vector is 1 in row `at`, and `below` under that. */
function reflected(a: Node, below: Node, at: Node, factor: Node): Node {
  const vector = select(compute('equal', rowsIn(a), at), 1, below);
  return compute(
    'subtract',
    a,
    compute('multiply', compute('multiply', vector, factor), matmul(transposed(vector), a)),
  );
}

const under = (a: Node, at: Node): Node => select(compute('greater', rowsIn(a), at), take(a, at, -1, 'lenient'), 0);

/** R with Householder's vectors under it, and their factors. JAX takes them apart itself, so Q and R would not do. */
function householder(x: Node): Node[] {
  const loop = new Loop(Math.min(...sidesOf(x)));
  const [a, at] = [loop.carry(x), reshape(loop.index(), [1])];
  const [below, top] = [under(a, at), take(take(a, at, -1, 'lenient'), at, -2, 'lenient')];
  const rest = reduce('sum', compute('square', below), [-2]);
  const isIdle = compute('equal', rest, 0);
  const length = compute('sqrt', compute('add', compute('square', top), select(isIdle, 1, rest)));
  const signed = select(compute('less', top, 0), compute('negate', length), length);
  const pivot = compute('add', top, signed);
  const [vector, factor] = [compute('divide', below, pivot), select(isIdle, 0, compute('divide', pivot, signed))];
  const turned = select(compute('less', columnsIn(a), at), a, reflected(a, vector, at, factor));
  const isStored = compute('and', compute('equal', columnsIn(a), at), compute('greater', rowsIn(a), at));
  loop.next(a, select(isStored, vector, turned));
  return [loop.final(a), moveAxis(loop.stacked(dropAxes(factor, [-2, -1])), 0, -1)];
}

function productOfReflections(vectors: Node, factors: Node): Node {
  const loop = new Loop(factors.shape.at(-1) ?? 0, true);
  const [q, at] = [loop.carry(broadcast(unitLike(vectors), vectors.shape)), reshape(loop.index(), [1])];
  loop.next(q, reflected(q, under(vectors, at), at, insertAxes(loop.scanInput(moveAxis(factors, -1, 0)), [-2, -1])));
  return loop.final(q);
}

/** By elimination with partial pivoting, in two sweeps. The diagonals are as long as each other, with a 0 at one end. */
function tridiagonalSolution(lower: Node, diagonal: Node, upper: Node, b: Node): Node[] {
  const count = b.shape[axisIn(b.shape.length, -2)];
  const columns = [...[lower, diagonal, upper].map((own) => insertAxes(own, [-1])), b].map((own) =>
    moveAxis(own, -2, 0),
  );
  const [down, up] = [new Loop(count), new Loop(count, true)];
  // A row is its entries from the pivot's column on, and its right side. One of zeros follows the last.
  const below = columns.map((own) => down.scanInput(padAxis(slice(own, 0, 1, subtract(count, 1)), 0, 0, 1, 0)));
  const states = columns.slice(1).map((own) => down.carry(dropAxes(slice(own, 0, 0, 1), [0])));
  const row = states.toSpliced(2, 0, zerosLike(states[0]));
  const swaps = compute('greater', compute('abs', below[0]), compute('abs', row[0]));
  const [pivots, others] = [
    [below, row],
    [row, below],
  ].map(([first, second]) => first.map((own, at) => select(swaps, own, second[at])));
  const factor = compute('divide', others[0], pivots[0]);
  const less = (x: Node, scale: Node, y: Node): Node => compute('subtract', x, compute('multiply', scale, y));
  for (const [at, state] of states.entries()) down.next(state, less(others[at + 1], factor, pivots[at + 1]));
  const stacks = pivots.map((own) => down.stacked(own));
  const [pivot, first, second, right] = stacks.map((own) => up.scanInput(own));
  const [next, later] = [up.carry(zerosLike(right)), up.carry(zerosLike(right))];
  const x = compute('divide', less(less(right, first, next), second, later), pivot);
  up.next(next, x);
  up.next(later, next);
  const isSound = transposed(moveAxis(compute('notEqual', stacks[0], 0), 0, -2));
  return [lower, diagonal, upper, moveAxis(up.stacked(x), 0, -2), infoOf(isSound)];
}

export const MATRICES: HloLowerings = {
  cholesky: real((call) =>
    call.int('lower') ? cholesky(call.x).packed : transposed(cholesky(transposed(call.x)).packed),
  ),
  triangular_solve: real((call) =>
    solved(
      call.x,
      call.input(1),
      call.int('left_side') === 1,
      !call.int('lower'),
      call.int('transpose_a') > 1,
      call.int('unit_diagonal') === 1,
    ),
  ),
  lapack_geqrf_ffi: real(({ x }) => householder(x)),
  lapack_orgqr_ffi: real((call) => productOfReflections(call.x, call.input(1))),
  lapack_gtsv_ffi: real((call) => tridiagonalSolution(call.x, call.input(1), call.input(2), call.input(3))),
  lapack_getrf_ffi: real(({ x }) => {
    const { packed, pivots, isSound } = new LuFactors(x);
    return [packed, pivots, infoOf(isSound)];
  }),
  lapack_potrf_ffi: real((call) => {
    const { packed, isSound } = cholesky(lowerOf(call));
    // The other triangle stays as it was.
    const both = select(compute('less', rowsIn(packed), columnsIn(packed)), lowerOf(call), packed);
    return [letter(call, 'uplo') === 'U' ? transposed(both) : both, infoOf(isSound)];
  }),
  lapack_trsm_ffi: real((call) => {
    const [side, triangle, way, diagonal] = ['side', 'uplo', 'trans_x', 'diag'].map((name) => letter(call, name));
    return solved(call.x, call.input(1), side === 'L', triangle === 'U', way !== 'N', diagonal === 'U');
  }),
  lapack_syevd_ffi: real((call) => {
    const [values, vectors] = eigenDecomposition(lowerOf(call));
    return [vectors, values, success(call.x)];
  }),
  lapack_gesdd_ffi: real((call) => {
    const [u, values, v] = singularDecomposition(call.x, letter(call, 'mode') === 'A');
    return [call.x, values, u, transposed(v), success(call.x)];
  }),
};
