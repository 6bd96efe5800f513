/** Diagonals, and the small matrices of continuum mechanics. Each works on the last axes. */

import { assertThat } from '../../graph/effects.js';
import type { Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { padAxis } from '../../graph/ops/pad.js';
import { reduce } from '../../graph/ops/reduce.js';
import { dropAxes, insertAxes } from '../../graph/ops/reshape.js';
import { eigenDecomposition, qrDecomposition, singularDecomposition } from '../../layers/decompositions.js';
import { cholesky, determinant, LuFactors, logDeterminant, triangularSolution } from '../../layers/linear-algebra.js';
import { columnsIn, crossProduct, cut, diagonalOf, rowsIn, transposed, unitLike } from '../../layers/matrices.js';
import { triangle } from '../../layers/places.js';
import { sparseMatrix, sparseOrDenseProduct } from '../../layers/sparse.js';
import { refuse } from '../../refusal.js';
import { axisIn } from '../../vocabulary/shapes.js';
import { subtract } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import type { TfCall } from './call.js';

/** Each matrix of `base`, with `values` on its diagonal. */
function withDiagonal(base: Node, values: Node): Node {
  const rank = base.shape.length;
  const column = padAxis(
    insertAxes(values, [-1]),
    rank - 2,
    0,
    subtract(base.shape[axisIn(rank, -2)], values.shape[rank - 2]),
    0,
  );
  return select(compute('equal', rowsIn(base), columnsIn(base)), column, base);
}

function diagonalMatrix(call: TfCall): Node {
  const { x } = call;
  const count = x.shape[axisIn(x.shape.length, -1)];
  const sides = [2, 3].map((at) => (call.has(at) && call.size(at) !== -1 ? call.size(at) : count));
  return withDiagonal(
    broadcast(call.has(4) ? call.input(4) : scalar(x.dtype, 0), [...x.shape.slice(0, -1), ...sides]),
    x,
  );
}

/** Determinants and solves work in double precision, as their terms cancel. */
const widened = (x: Node): Node => cast(x, 'float64');

export const wideDeterminant = ({ x }: { x: Node }): Node => cast(determinant(widened(x)), x.dtype);

function solved(call: TfCall, right?: Node): Node {
  const matrix = widened(call.flag('adjoint') ? transposed(call.x) : call.x);
  const lu = new LuFactors(matrix);
  assertThat(lu.isSound, 'the matrix is not invertible');
  return cast(lu.solution(right ? widened(right) : unitLike(matrix)), call.x.dtype);
}

function solvedTriangular(call: TfCall): Node {
  const isAdjoint = call.flag('adjoint');
  return triangularSolution(isAdjoint ? transposed(call.x) : call.x, call.input(1), {
    isUpper: call.flag('lower', true) === isAdjoint,
  });
}

/** TensorFlow raises nothing for a matrix that is not positive definite, and fills the triangle with NaN. */
function lowerFactor({ x }: TfCall): Node {
  const { packed, isSound } = cholesky(x);
  return triangle(select(reduce('min', isSound, [-1]), packed, NaN), 0, false);
}

function singular(call: TfCall): Node[] {
  const [u, values, v] = singularDecomposition(call.x, call.flag('full_matrices'));
  return [values, u, v];
}

function timesSparse(call: TfCall): Node {
  const [rows, columns] = cut(call.x, -1, 1).map((own) => dropAxes(own, [1]));
  const factors = [sparseMatrix({ rows, columns, values: call.input(1) }, call.shape(2)), call.input(3)];
  const [x, y] = ['adjoint_a', 'adjoint_b'].map((flag, at) =>
    call.flag(flag) ? transposed(factors[at]) : factors[at],
  );
  return sparseOrDenseProduct(x, y);
}

function ofRank(rank: number, lower: (call: TfCall) => Node): (call: TfCall) => Node {
  return (call) => (call.x.shape.length === rank ? lower(call) : refuse(`an operand of rank ${call.x.shape.length}`));
}

/** The three versions of an operator. The later ones take the diagonal's offset, as operand `offsetAt`. */
function onMainDiagonal(name: string, offsetAt: number, lower: (call: TfCall) => Node): Lowerings<TfCall> {
  const checked = (call: TfCall): Node =>
    call.has(offsetAt) && call.numbers(offsetAt).some(Boolean)
      ? refuse('another diagonal than the main one')
      : lower(call);
  return Object.fromEntries(['', 'V2', 'V3'].map((version) => [name + version, checked]));
}

const diagonalPart = ({ x }: TfCall): Node => diagonalOf(x, 0, -2, -1);

export const MATRICES: Lowerings<TfCall> = {
  ...onMainDiagonal('MatrixDiag', 1, diagonalMatrix),
  ...onMainDiagonal('MatrixDiagPart', 1, diagonalPart),
  ...onMainDiagonal('MatrixSetDiag', 2, (call) => withDiagonal(call.x, call.input(1))),
  Cholesky: lowerFactor,
  Cross: (call) => crossProduct(call.x, call.input(1), -1),
  Diag: ofRank(1, diagonalMatrix),
  DiagPart: ofRank(2, diagonalPart),
  LogMatrixDeterminant: ({ x }) => logDeterminant(x),
  MatrixDeterminant: wideDeterminant,
  MatrixInverse: (call) => solved(call),
  MatrixSolve: (call) => solved(call, call.input(1)),
  MatrixTriangularSolve: solvedTriangular,
  Qr: (call) => qrDecomposition(call.x, call.flag('full_matrices')),
  SelfAdjointEigV2: ({ x }) => eigenDecomposition(x),
  SparseTensorDenseMatMul: timesSparse,
  Svd: singular,
};
