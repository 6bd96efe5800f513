/** Small matrices, one for each cell of a simulation. The steps are written out, so their order must be fixed. */

import { assumeEqual, broadcastShape } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { broadcast, filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { concat } from '../../../graph/ops/concat.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { placesAlong } from '../../../graph/ops/iota.js';
import { matmul } from '../../../graph/ops/matmul.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { dropAxes, insertAxes } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { columnOf, minorOf, rowOf } from '../../../layers/matrices.js';
import { placeOfExtreme, triangle } from '../../../layers/places.js';
import { refuse } from '../../../refusal.js';
import { fixed, range } from '../../../vocabulary/shapes.js';
import { type Size, sameSizes } from '../../../vocabulary/size.js';
import type { Args, Table } from './arguments.js';

const LARGEST_ORDER = 32;

function orderOf({ shape }: Node): number {
  const order = fixed(shape.at(-1) ?? refuse('a scalar for a matrix'));
  assumeEqual(shape.at(-2) ?? refuse('a vector for a matrix'), order);
  return order >= 1 && order <= LARGEST_ORDER
    ? order
    : refuse(`matrices of order ${order}; the limit is ${LARGEST_ORDER}`);
}

const rowsIn = (x: Node): Node => placesAlong(x.shape, x.shape.length - 2);
const columnsIn = (x: Node): Node => placesAlong(x.shape, x.shape.length - 1);
const transposed = (x: Node): Node => moveAxis(x, -1, -2);
const unitLike = (x: Node): Node => cast(compute('equal', rowsIn(x), columnsIn(x)), x.dtype);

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

/** A singular matrix gives values that are not finite, where PyTorch raises an error. */
function solution(a: Node, b: Node): Node {
  const order = orderOf(a);
  const batch = broadcastShape([a, b].map((x) => rowOf(columnOf(x, 0), 0))).slice(0, -2);
  const parts = [a, b].map((x) => broadcast(x, [...batch, ...x.shape.slice(-2)]));
  return slice(eliminated(order, concat(parts, -1)).reduced, batch.length + 1, order, b.shape.at(-1) as Size);
}

function solve(args: Args, a: Node): Node {
  const b = args.tensor('B');
  if (b.shape.length === 1 || (!args.name.endsWith('triangular') && sameSizes(b.shape, a.shape.slice(0, -1)))) {
    return dropAxes(solution(a, insertAxes(b, [-1])), [-1]);
  }
  return args.flag('left', true) ? solution(a, b) : transposed(solution(transposed(a), transposed(b)));
}

function determinant({ x }: Args): Node {
  const order = orderOf(x);
  // After a pivot of 0, the later ones are NaN.
  const times = (sofar: Node, pivot: Node): Node =>
    select(compute('equal', sofar, 0), 0, compute('multiply', sofar, pivot));
  return dropAxes(
    order <= 3 ? minorOf(x, range(0, order), range(0, order)) : eliminated(order, x).pivots.reduce(times),
    [-2, -1],
  );
}

function cholesky(args: Args): Node {
  const isUpper = args.flag('upper');
  let rest = isUpper ? transposed(args.x) : args.x;
  const columns = range(0, orderOf(rest)).map((at) => {
    const scaled = compute('divide', columnOf(rest, at), compute('sqrt', columnOf(rowOf(rest, at), at)));
    const column = select(compute('less', rowsIn(rest), at), 0, scaled);
    rest = compute('subtract', rest, compute('multiply', column, transposed(column)));
    return column;
  });
  return isUpper ? transposed(concat(columns, -1)) : concat(columns, -1);
}

function matrixPower(args: Args): Node {
  const exponent = args.number('n');
  const raised = (x: Node, times: number): Node => {
    if (times <= 1) return times === 1 ? x : broadcast(unitLike(x), x.shape);
    const even = raised(matmul(x, x), Math.floor(times / 2));
    return times % 2 === 0 ? even : matmul(even, x);
  };
  return raised(exponent < 0 ? solution(args.x, unitLike(args.x)) : args.x, Math.abs(exponent));
}

const succeeded = ({ shape }: Node): Node => filled('int32', shape.slice(0, -2), 0);

export const LINEAR_ALGEBRA: Table = {
  'det linalg_det': determinant,
  _linalg_det: (args) => [determinant(args), null, null],
  logdet: (args) => compute('log', determinant(args)),
  'inverse linalg_inv': ({ x }) => solution(x, unitLike(x)),
  linalg_inv_ex: ({ x }) => [solution(x, unitLike(x)), succeeded(x)],
  _linalg_solve_ex: (args) => [solve(args, args.x), null, null, succeeded(args.x)],
  linalg_cholesky_ex: (args) => [cholesky(args), succeeded(args.x)],
  'slogdet linalg_slogdet _linalg_slogdet'(args) {
    const x = determinant(args);
    return [compute('sign', x), compute('log', compute('abs', x))];
  },
  linalg_solve: (args) => solve(args, args.x),
  linalg_solve_triangular(args) {
    const [isUnit, isUpper] = [args.flag('unitriangular'), args.flag('upper')];
    const part = triangle(args.x, Number(isUnit) * (isUpper ? 1 : -1), isUpper);
    return solve(args, isUnit ? compute('add', part, unitLike(part)) : part);
  },
  'cholesky linalg_cholesky': cholesky,
  'matrix_power linalg_matrix_power': matrixPower,
};
