import { assertThat } from '../../../graph/effects.js';
import type { Node } from '../../../graph/node.js';
import { broadcast, filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { matmul } from '../../../graph/ops/matmul.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { dropAxes, insertAxes } from '../../../graph/ops/reshape.js';
import { eigenDecomposition, qrDecomposition, singularDecomposition } from '../../../layers/decompositions.js';
import {
  cholesky,
  determinant,
  type Factor,
  infoOf,
  LuFactors,
  logDeterminant,
  triangularSolution,
} from '../../../layers/linear-algebra.js';
import { cut, mirrored, sidesOf, transposed, unitLike } from '../../../layers/matrices.js';
import { triangle } from '../../../layers/places.js';
import { sparseMatrix, sparseOrDenseProduct } from '../../../layers/sparse.js';
import { refuse } from '../../../refusal.js';
import { withLength } from '../../../vocabulary/shapes.js';
import { sameSizes } from '../../../vocabulary/size.js';
import { type Args, type Table, tensorOf } from './arguments.js';
import { nodeAs } from './types.js';

const transposedIf = (condition: boolean, x: Node): Node => (condition ? transposed(x) : x);

/** The operators that end in `_ex` report a failure, and the others raise it. */
function checked<Own extends Factor>(args: Args, factor: Own, fault = 'singular'): Own {
  if (!args.name.endsWith('_ex') || args.flag('check_errors'))
    assertThat(factor.isSound, `${args.name.replace(/^_?linalg_/, 'linalg.')}: the matrix is ${fault}`);
  return factor;
}

function solve(args: Args): Node[] {
  const [b, isRight] = [args.tensor('B'), !args.flag('left', true)];
  const lu = checked(args, new LuFactors(transposedIf(isRight, args.x)));
  const isVector = b.shape.length === 1 || sameSizes(b.shape, args.x.shape.slice(0, -1));
  const x = isVector
    ? dropAxes(lu.solution(insertAxes(b, [-1])), [-1])
    : transposedIf(isRight, lu.solution(transposedIf(isRight, b)));
  return [x, infoOf(lu.isSound)];
}

function invert(args: Args): Node[] {
  const lu = checked(args, new LuFactors(args.x));
  return [lu.inverse, infoOf(lu.isSound)];
}

function factorSymmetric(args: Args): Node[] {
  const { packed, isSound } = checked(
    args,
    cholesky(transposedIf(args.flag('upper'), args.x)),
    'not positive definite',
  );
  return [transposedIf(args.flag('upper'), packed), infoOf(isSound)];
}

function factorsOf(args: Args): LuFactors {
  return args.flag('pivot', true) ? new LuFactors(args.x) : refuse('elimination without pivoting');
}

function solveTriangular(args: Args, a: Node, b: Node, isTransposed: boolean): Node {
  const isUpper = args.flag('upper', true) !== isTransposed;
  return triangularSolution(transposedIf(isTransposed, a), b, { isUpper, isUnit: args.flag('unitriangular') });
}

function solveByCholesky(args: Args, factor: Node, b: Node): Node {
  const lower = transposedIf(args.flag('upper'), factor);
  return triangularSolution(transposed(lower), triangularSolution(lower, b, { isUpper: false }), { isUpper: true });
}

function spectrum(args: Args): Node[] {
  return eigenDecomposition(transposedIf(args.choice('UPLO', { L: false, U: true }, 'L'), args.x));
}

function singular(x: Node, isFull = false): Node[] {
  assertThat(compute('equal', x, x), 'linalg.svd: the matrix holds NaN');
  return singularDecomposition(x, isFull);
}

/** The singular vectors and values, and which of the values count. */
function significant(args: Args): Node[] {
  const [u, values, v] = singular(args.flag('hermitian') ? mirrored(transposed(args.x)) : args.x);
  const usual = args.has('atol tol') ? 0 : Math.max(...sidesOf(args.x)) * (u.dtype === 'float32' ? 2 ** -23 : 2 ** -52);
  const [absolute, relative] = [args.get('atol tol') ?? 0, args.get('rtol rcond') ?? usual].map((own) =>
    insertAxes(nodeAs(own, u.dtype), [-1]),
  );
  const least = compute('max', absolute, compute('multiply', relative, reduce('max', values, [-1])));
  return [u, values, v, compute('greater', values, least)];
}

function matrixPower(args: Args): Node {
  const exponent = args.number('n');
  const raised = (x: Node, times: number): Node => {
    if (times <= 1) return times === 1 ? x : broadcast(unitLike(x), x.shape);
    const even = raised(matmul(x, x), Math.floor(times / 2));
    return times % 2 === 0 ? even : matmul(even, x);
  };
  return raised(exponent < 0 ? invert(args)[0] : args.x, Math.abs(exponent));
}

function fromCoordinates(args: Args): Node {
  const [rows, columns] = cut(args.tensor('indices'), -2, 1).map((own) => dropAxes(own, [0]));
  const values = cast(args.tensor('values'), args.dtype(args.tensor('values').dtype));
  return sparseMatrix({ rows, columns, values }, withLength(args.sizes('size'), 2, 'axes of a sparse tensor'));
}

export const LINEAR_ALGEBRA: Table = {
  'sparse_coo_tensor _sparse_coo_tensor_unsafe _sparse_coo_tensor_with_dims_and_tensors': fromCoordinates,
  'coalesce _coalesce to_dense _to_dense': ({ x }) => x,
  _sparse_mm: (args) =>
    args.text('reduce', 'sum') === 'sum'
      ? sparseOrDenseProduct(args.x, tensorOf(args.at(1)))
      : refuse('another reduction than a sum'),
  'det linalg_det': ({ x }) => determinant(x),
  _linalg_det: (args) => [determinant(args.x), null, null],
  logdet({ x }) {
    const [sign, logarithm] = logDeterminant(x);
    return compute('add', logarithm, compute('log', sign));
  },
  'slogdet linalg_slogdet': ({ x }) => logDeterminant(x),
  _linalg_slogdet: ({ x }) => [...logDeterminant(x), null, null],
  'inverse linalg_inv': (args) => invert(args)[0],
  linalg_inv_ex: invert,
  linalg_solve: (args) => solve(args)[0],
  linalg_solve_ex: solve,
  _linalg_solve_ex(args) {
    const [x, info] = solve(args);
    return [x, null, null, info];
  },
  'cholesky linalg_cholesky': (args) => factorSymmetric(args)[0],
  linalg_cholesky_ex: factorSymmetric,
  cholesky_solve: (args) => solveByCholesky(args, args.tensor('input2'), args.x),
  cholesky_inverse: (args) => solveByCholesky(args, args.x, unitLike(args.x)),
  linalg_solve_triangular(args) {
    const isRight = !args.flag('left', true);
    return transposedIf(isRight, solveTriangular(args, args.x, transposedIf(isRight, args.tensor('B')), isRight));
  },
  triangular_solve(args) {
    const [a, x] = [args.tensor('A'), solveTriangular(args, args.tensor('A'), args.x, args.flag('transpose'))];
    return [x, broadcast(a, [...x.shape.slice(0, -2), ...a.shape.slice(-2)])];
  },
  'linalg_lu_factor linalg_lu_factor_ex'(args) {
    const lu = checked(args, factorsOf(args));
    return [lu.packed, lu.pivots, ...(args.name.endsWith('_ex') ? [infoOf(lu.isSound)] : [])];
  },
  linalg_lu(args) {
    const { permutation, packed } = factorsOf(args);
    return [permutation, compute('add', triangle(packed, -1, false), unitLike(packed)), triangle(packed, 0, true)];
  },
  linalg_eigvalsh: (args) => spectrum(args)[0],
  'linalg_eigh _linalg_eigh': spectrum,
  linalg_svdvals: ({ x }) => singular(x)[1],
  'linalg_svd _linalg_svd'(args) {
    const [u, values, v] = singular(args.x, args.flag('full_matrices', args.name === 'linalg_svd'));
    return [u, values, transposed(v)];
  },
  svd(args) {
    const hasVectors = args.flag('compute_uv', true);
    const parts = singular(args.x, !hasVectors || !args.flag('some', true));
    return parts.map((part, at) => (hasVectors || at === 1 ? part : filled(part.dtype, part.shape, 0)));
  },
  linalg_qr(args) {
    const [q, r] = qrDecomposition(
      args.x,
      args.choice('mode', { reduced: false, r: false, complete: true }, 'reduced'),
    );
    return [args.get('mode') === 'r' ? filled(q.dtype, [0], 0) : q, r];
  },
  qr: (args) => qrDecomposition(args.x, !args.flag('some', true)),
  'linalg_pinv pinverse'(args) {
    const [u, values, v, counts] = significant(args);
    return matmul(compute('divide', v, insertAxes(select(counts, values, Infinity), [-2])), transposed(u));
  },
  linalg_matrix_rank: (args) => dropAxes(reduce('sum', cast(significant(args)[3], 'int64'), [-1]), [-1]),
  'matrix_power linalg_matrix_power': matrixPower,
};
