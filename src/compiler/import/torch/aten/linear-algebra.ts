import type { Node } from '../../../graph/node.js';
import { broadcast, filled } from '../../../graph/ops/broadcast.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { matmul } from '../../../graph/ops/matmul.js';
import { dropAxes, insertAxes } from '../../../graph/ops/reshape.js';
import { cholesky, determinant, eigenvalues, solution, transposed, unitLike } from '../../../layers/linear-algebra.js';
import { triangle } from '../../../layers/places.js';
import { sameSizes } from '../../../vocabulary/size.js';
import type { Args, Table } from './arguments.js';

function solve(args: Args, a: Node): Node {
  const b = args.tensor('B');
  if (b.shape.length === 1 || (!args.name.endsWith('triangular') && sameSizes(b.shape, a.shape.slice(0, -1)))) {
    return dropAxes(solution(a, insertAxes(b, [-1])), [-1]);
  }
  return args.flag('left', true) ? solution(a, b) : transposed(solution(transposed(a), transposed(b)));
}

function factor(args: Args): Node {
  return args.flag('upper') ? transposed(cholesky(transposed(args.x))) : cholesky(args.x);
}

function spectrum(args: Args): Node {
  return eigenvalues(args.choice('UPLO', { L: false, U: true }, 'L') ? transposed(args.x) : args.x);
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
  'det linalg_det': ({ x }) => determinant(x),
  _linalg_det: (args) => [determinant(args.x), null, null],
  logdet: (args) => compute('log', determinant(args.x)),
  'inverse linalg_inv': ({ x }) => solution(x, unitLike(x)),
  linalg_inv_ex: ({ x }) => [solution(x, unitLike(x)), succeeded(x)],
  _linalg_solve_ex: (args) => [solve(args, args.x), null, null, succeeded(args.x)],
  linalg_cholesky_ex: (args) => [factor(args), succeeded(args.x)],
  'slogdet linalg_slogdet _linalg_slogdet'(args) {
    const x = determinant(args.x);
    return [compute('sign', x), compute('log', compute('abs', x))];
  },
  linalg_solve: (args) => solve(args, args.x),
  linalg_solve_triangular(args) {
    const [isUnit, isUpper] = [args.flag('unitriangular'), args.flag('upper')];
    const part = triangle(args.x, Number(isUnit) * (isUpper ? 1 : -1), isUpper);
    return solve(args, isUnit ? compute('add', part, unitLike(part)) : part);
  },
  'cholesky linalg_cholesky': factor,
  linalg_eigvalsh: spectrum,
  // The eigenvectors' signs are LAPACK's own choice.
  'linalg_eigh _linalg_eigh': (args) => [spectrum(args), null],
  'matrix_power linalg_matrix_power': matrixPower,
};
