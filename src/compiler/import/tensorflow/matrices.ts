/** Diagonals, and the small matrices of continuum mechanics. Each works on the last axes. */

import type { Node } from '../../graph/node.js';
import { broadcast, filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select, sumOf } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { iota, placesAlong } from '../../graph/ops/iota.js';
import { matmul } from '../../graph/ops/matmul.js';
import { padAxis } from '../../graph/ops/pad.js';
import { insertAxes, reshape } from '../../graph/ops/reshape.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { stack } from '../../layers/axes.js';
import { entryAt } from '../../layers/python-slice.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed, range } from '../../vocabulary/shapes.js';
import { add, min, multiply, type Size, subtract } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import type { TfCall } from './call.js';

/** Cofactors take n! products. */
const LARGEST_SIDE = 4;

function sidesOfMatrix(x: Node): [rows: Size, columns: Size] {
  return [x.shape[axisIn(x.shape.length, -2)], x.shape[x.shape.length - 1]];
}

function onMainDiagonal(call: TfCall, offsetAt: number): void {
  if (call.has(offsetAt) && call.numbers(offsetAt).some((offset) => offset !== 0))
    refuse('another diagonal than the main one');
}

/** Each matrix of `base`, with `values` on its diagonal. */
function withDiagonal(base: Node, values: Node): Node {
  const rank = base.shape.length;
  const [rows] = sidesOfMatrix(base);
  const column = padAxis(insertAxes(values, [-1]), rank - 2, 0, subtract(rows, values.shape[rank - 2]), 0);
  return select(compute('equal', placesAlong(base.shape, rank - 2), placesAlong(base.shape, rank - 1)), column, base);
}

function diagonalMatrix(call: TfCall): Node {
  onMainDiagonal(call, 1);
  const { x } = call;
  const count = x.shape[axisIn(x.shape.length, -1)];
  const sides = [2, 3].map((at) => (call.has(at) && call.size(at) !== -1 ? call.size(at) : count));
  return withDiagonal(
    broadcast(call.has(4) ? call.input(4) : scalar(x.dtype, 0), [...x.shape.slice(0, -1), ...sides]),
    x,
  );
}

function diagonalPart(call: TfCall): Node {
  onMainDiagonal(call, 1);
  const [rows, columns] = sidesOfMatrix(call.x);
  const flat = reshape(call.x, [...call.x.shape.slice(0, -2), multiply(rows, columns)]);
  const places = compute('multiply', iota(min(rows, columns)), scalar('int64', add(columns, 1)));
  return take(flat, places, -1, 'lenient');
}

function setDiagonal(call: TfCall): Node {
  onMainDiagonal(call, 2);
  return withDiagonal(call.x, call.input(1));
}

const entriesOf = (x: Node, count: number): Node[] => range(0, count).map((at) => entryAt(x, x.shape.length - 1, at));

/** The entries by row and column, in double precision, as the terms of a determinant cancel. */
function gridOf(x: Node): Node[][] {
  const [rows, columns] = sidesOfMatrix(x).map(fixed);
  if (rows !== columns || rows < 1 || rows > LARGEST_SIDE)
    refuse(`a matrix of ${rows} by ${columns}; the limit is a square of ${LARGEST_SIDE}`);
  return entriesOf(moveAxis(cast(x, 'float64'), -2, -1), rows).map((row) => entriesOf(row, columns));
}

function cofactor(grid: readonly Node[][], row: number, column: number): Node {
  if (grid.length === 1) return filled('float64', grid[0][0].shape, 1);
  const minor = determinant(grid.toSpliced(row, 1).map((own) => own.toSpliced(column, 1)));
  return (row + column) % 2 === 0 ? minor : compute('negate', minor);
}

function determinant(grid: readonly Node[][]): Node {
  if (grid.length === 1) return grid[0][0];
  return sumOf(grid[0].map((entry, column) => compute('multiply', entry, cofactor(grid, 0, column)))) as Node;
}

function cofactorMatrix(grid: readonly Node[][]): Node {
  const rowOf = (row: number): Node[] => grid.map((_, column) => cofactor(grid, row, column));
  return stack(
    grid.map((_, row) => stack(rowOf(row), -1)),
    -2,
  );
}

export function cofactorsOf(x: Node): Node {
  return cast(cofactorMatrix(gridOf(x)), x.dtype);
}

function inverseOf(call: TfCall): Node {
  const transposed = gridOf(call.flag('adjoint') ? call.x : moveAxis(call.x, -2, -1));
  return compute('divide', cofactorMatrix(transposed), insertAxes(determinant(transposed), [-1, -2]));
}

function cross(call: TfCall): Node {
  const [a, b] = [0, 1].map((at) =>
    entriesOf(reshape(call.input(at), call.x.shape.with(axisIn(call.x.shape.length, -1), 3)), 3),
  );
  const term = (i: number, j: number): Node => compute('multiply', a[i % 3], b[j % 3]);
  return stack(
    [1, 2, 3].map((at) => compute('subtract', term(at, at + 1), term(at + 1, at))),
    -1,
  );
}

function ofRank(rank: number, lower: (call: TfCall) => Node): (call: TfCall) => Node {
  return (call) => (call.x.shape.length === rank ? lower(call) : refuse(`an operand of rank ${call.x.shape.length}`));
}

export const MATRICES: Lowerings<TfCall> = {
  Cross: cross,
  Diag: ofRank(1, diagonalMatrix),
  DiagPart: ofRank(2, diagonalPart),
  MatrixDeterminant: ({ x }) => cast(determinant(gridOf(x)), x.dtype),
  MatrixDiag: diagonalMatrix,
  MatrixDiagPart: diagonalPart,
  MatrixDiagPartV2: diagonalPart,
  MatrixDiagPartV3: diagonalPart,
  MatrixDiagV2: diagonalMatrix,
  MatrixDiagV3: diagonalMatrix,
  MatrixInverse: (call) => cast(inverseOf(call), call.x.dtype),
  MatrixSetDiag: setDiagonal,
  MatrixSetDiagV2: setDiagonal,
  MatrixSetDiagV3: setDiagonal,
  MatrixSolve: (call) => cast(matmul(inverseOf(call), cast(call.input(1), 'float64')), call.x.dtype),
};
