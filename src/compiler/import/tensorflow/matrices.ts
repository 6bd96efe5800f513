/** Diagonals, and the small matrices of continuum mechanics. Each works on the last axes. */

import type { Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { placesAlong } from '../../graph/ops/iota.js';
import { matmul } from '../../graph/ops/matmul.js';
import { padAxis } from '../../graph/ops/pad.js';
import { dropAxes, insertAxes } from '../../graph/ops/reshape.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { crossProduct, diagonalOf, minorOf } from '../../layers/matrices.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed, range } from '../../vocabulary/shapes.js';
import { type Size, subtract } from '../../vocabulary/size.js';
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
  return diagonalOf(call.x, 0, -2, -1);
}

function setDiagonal(call: TfCall): Node {
  onMainDiagonal(call, 2);
  return withDiagonal(call.x, call.input(1));
}

/** The numbers of a square's rows, which are those of its columns too. */
function linesOf(x: Node): number[] {
  const [rows, columns] = sidesOfMatrix(x).map(fixed);
  if (rows !== columns || rows < 1 || rows > LARGEST_SIDE)
    refuse(`a matrix of ${rows} by ${columns}; the limit is a square of ${LARGEST_SIDE}`);
  return range(0, rows);
}

/** These work in double precision, as the terms of a determinant cancel. */
function determinant(x: Node): Node {
  return minorOf(cast(x, 'float64'), linesOf(x), linesOf(x));
}

function cofactorMatrix(x: Node): Node {
  const [wide, lines] = [cast(x, 'float64'), linesOf(x)];
  const cofactor = (row: number, column: number): Node => {
    const minor = minorOf(wide, lines.toSpliced(row, 1), lines.toSpliced(column, 1));
    return (row + column) % 2 === 0 ? minor : compute('negate', minor);
  };
  const rows = lines.map((row) => lines.map((column) => cofactor(row, column)));
  return concat(
    rows.map((entries) => concat(entries, -1)),
    -2,
  );
}

export function cofactorsOf(x: Node): Node {
  return cast(cofactorMatrix(x), x.dtype);
}

function inverseOf(call: TfCall): Node {
  const transposed = call.flag('adjoint') ? call.x : moveAxis(call.x, -2, -1);
  return compute('divide', cofactorMatrix(transposed), determinant(transposed));
}

function ofRank(rank: number, lower: (call: TfCall) => Node): (call: TfCall) => Node {
  return (call) => (call.x.shape.length === rank ? lower(call) : refuse(`an operand of rank ${call.x.shape.length}`));
}

export const MATRICES: Lowerings<TfCall> = {
  Cross: (call) => crossProduct(call.x, call.input(1), -1),
  Diag: ofRank(1, diagonalMatrix),
  DiagPart: ofRank(2, diagonalPart),
  MatrixDeterminant: ({ x }) => cast(dropAxes(determinant(x), [-2, -1]), x.dtype),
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
