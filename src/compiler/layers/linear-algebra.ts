/** Solves, triangular factors and determinants, of the matrices on the last two axes. Nothing here asserts. */

import { assumeEqual } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { applied, type Composite, ofMatrices } from '../graph/ops/composite.js';
import { compute, map, select, sumOf } from '../graph/ops/elementwise.js';
import { matmul } from '../graph/ops/matmul.js';
import { padAxis } from '../graph/ops/pad.js';
import { reduce } from '../graph/ops/reduce.js';
import { dropAxes } from '../graph/ops/reshape.js';
import { reverse } from '../graph/ops/slice.js';
import { sortOrder } from '../graph/ops/sort.js';
import { call, not, times, where, X, Y } from '../vocabulary/formula.js';
import { range } from '../vocabulary/shapes.js';
import { factorSymmetric, factorWithPivots, reordered, substitute, unpacked } from './elimination.js';
import { factorSymmetricValues, factorWithPivotsValues, substituteValues } from './elimination-values.js';
import { columnsIn, diagonalRow, minorOf, mirrored, orderOf, rowsIn, transposed, unitLike } from './matrices.js';
import { triangle } from './places.js';

/** They take n! products. */
const LARGEST_BY_COFACTORS = 4;

/** Which triangle of a matrix is read, and whether its diagonal is taken to be 1. */
export interface Triangle {
  readonly isUpper: boolean;
  readonly isUnit?: boolean;
}

const ofFirst = ofMatrices(({ shape }) => shape.slice(-2));
const backwards = (x: Node, ...axes: number[]): Node => axes.reduce((y, axis) => reverse(y, y.shape.length + axis), x);
const partOf = (x: Node, { isUpper, isUnit }: Triangle): Node => triangle(x, isUnit ? (isUpper ? 1 : -1) : 0, isUpper);

/** The change in b - x·a, with x held still. */
function residualChange(x: Node, ofB?: Node, ofA?: Node): Node | undefined {
  return sumOf([ofB, ofA && compute('negate', matmul(x, ofA))]);
}

/** The x for which x·t = b. */
export function rightQuotient(b: Node, t: Node, kind: Triangle): Node {
  const { isUpper, isUnit = false } = kind;
  assumeEqual(b.shape[b.shape.length - 1], orderOf(t));
  const composite: Composite = {
    name: `${isUnit ? 'unit ' : ''}${isUpper ? 'upper' : 'lower'} solve`,
    shape: ofFirst,
    expansion: (y, u) =>
      isUpper ? substitute(y, u, isUnit) : backwards(substitute(backwards(y, -1), backwards(u, -1, -2), isUnit), -1),
    ofConstants: (order, y, u) => substituteValues(order, y, u, isUpper, isUnit),
    tangent: (x, [ofB, ofT]) =>
      rightQuotient(residualChange(x, ofB, ofT && partOf(ofT, kind)) as Node, x.inputs[1], kind),
    transpose: (adjoint, u) => rightQuotient(adjoint, transposed(u), { isUpper: !isUpper, isUnit }),
  };
  return applied(composite, b, t);
}

/** The x for which t·x = b. */
export function triangularSolution(t: Node, b: Node, { isUpper, isUnit }: Triangle): Node {
  return transposed(rightQuotient(transposed(b), transposed(t), { isUpper: !isUpper, isUnit }));
}

const [UPPER, LOWER] = [{ isUpper: true }, { isUpper: false }];
const UNIT_UPPER = { isUpper: true, isUnit: true };

const CHOLESKY: Composite = {
  name: 'Cholesky factor',
  shape: ofFirst,
  expansion: factorSymmetric,
  ofConstants: factorSymmetricValues,
  tangent(u, [change]) {
    const inner = rightQuotient(triangularSolution(transposed(u), mirrored(change as Node), LOWER), u, UPPER);
    return matmul(triangle(compute('multiply', inner, map(where(X, 0.5, 1), [unitLike(u)])), 0, true), u);
  },
};

const LU: Composite = {
  name: 'LU factors',
  shape: ofMatrices((x) => [orderOf(x) + 2, orderOf(x)]),
  expansion: factorWithPivots,
  ofConstants: factorWithPivotsValues,
  tangent(factors, [change]) {
    const [packed, sources] = unpacked(factors);
    const inner = rightQuotient(
      triangularSolution(packed, reordered(change as Node, sources), LOWER),
      packed,
      UNIT_UPPER,
    );
    const upper = select(compute('equal', rowsIn(packed), columnsIn(packed)), 1, partOf(packed, UPPER));
    const parts = [matmul(partOf(packed, LOWER), partOf(inner, LOWER)), matmul(partOf(inner, UNIT_UPPER), upper)];
    return padAxis(compute('add', ...parts), packed.shape.length - 2, 0, 2, 0);
  },
};

/** The x for which x·a = b, where `factors` are those of `a` or else of its transpose. Its slopes need no new factors. */
function quotient(b: Node, a: Node, factors: Node, areOwn: boolean): Node {
  assumeEqual(b.shape[b.shape.length - 1], orderOf(a));
  const composite: Composite = {
    name: areOwn ? 'solve' : 'transposed solve',
    shape: ofFirst,
    expansion(y, _, own) {
      const [packed, sources] = unpacked(own);
      if (areOwn) return rightQuotient(rightQuotient(reordered(y, sources), packed, UNIT_UPPER), packed, LOWER);
      const x = rightQuotient(rightQuotient(y, transposed(packed), UPPER), transposed(packed), {
        ...LOWER,
        isUnit: true,
      });
      return reordered(x, sortOrder(sources, -1, false));
    },
    tangent: (x, [ofB, ofA]) => quotient(residualChange(x, ofB, ofA) as Node, x.inputs[1], x.inputs[2], areOwn),
    transpose: (adjoint, matrix, own) => quotient(adjoint, transposed(matrix), own, !areOwn),
  };
  return applied(composite, b, a, factors);
}

/** LAPACK's `info`: the first place, from 1, where `holds` is false, or else 0. */
export function infoOf(holds: Node): Node {
  const places = select(holds, 2 ** 30, compute('add', columnsIn(holds), 1));
  return cast(
    dropAxes(compute('bitAnd', compute('min', reduce('min', places, [-1]), 2 ** 30), 2 ** 30 - 1), [-2, -1]),
    'int32',
  );
}

/** `isSound` has a truth value for each pivot, as a row. */
export type Factor = Record<'packed' | 'isSound', Node>;

/** The lower factor, from the lower triangle. */
export function cholesky(x: Node): Factor {
  orderOf(x);
  const upper = applied(CHOLESKY, transposed(x));
  return { packed: transposed(upper), isSound: compute('greater', diagonalRow(upper), 0) };
}

/** Gaussian elimination with partial pivoting. */
export class LuFactors implements Factor {
  /** Both factors in one matrix, as LAPACK has them. */
  readonly packed: Node;
  readonly isSound: Node;
  readonly #factors: Node;

  constructor(private readonly a: Node) {
    this.#factors = applied(LU, transposed(a));
    this.packed = transposed(unpacked(this.#factors)[0]);
    this.isSound = compute('notEqual', this.#diagonal, 0);
  }

  get #diagonal(): Node {
    return diagonalRow(transposed(this.packed));
  }

  /** The row, from 1, that each was swapped with. */
  get pivots(): Node {
    const places = compute('add', cast(unpacked(this.#factors)[2], 'int64'), columnsIn(this.packed));
    return cast(dropAxes(compute('add', places, 1), [-2]), 'int32');
  }

  /** The p for which a = p·l·u. */
  get permutation(): Node {
    return cast(compute('equal', cast(rowsIn(this.packed), this.a.dtype), unpacked(this.#factors)[1]), this.a.dtype);
  }

  /** Numbers whose product is the determinant, as a row. */
  get signedPivots(): Node {
    return map(times(X, where(not(Y), 1, -1)), [this.#diagonal, unpacked(this.#factors)[2]]);
  }

  /** The x for which a·x = b. */
  solution(b: Node): Node {
    return transposed(quotient(transposed(b), transposed(this.a), this.#factors, true));
  }

  get inverse(): Node {
    return this.solution(broadcast(unitLike(this.a), this.a.shape));
  }
}

export function determinant(x: Node): Node {
  const lines = range(0, orderOf(x));
  if (lines.length > LARGEST_BY_COFACTORS)
    return dropAxes(reduce('product', new LuFactors(x).signedPivots, [-1]), [-2, -1]);
  // The cofactors of more than two lines cancel worse than elimination does.
  return cast(dropAxes(minorOf(lines.length > 2 ? cast(x, 'float64') : x, lines, lines), [-2, -1]), x.dtype);
}

/** The determinant's sign, and the logarithm of its size. Neither overflows. */
export function logDeterminant(x: Node): [sign: Node, logarithm: Node] {
  const pivots = new LuFactors(x).signedPivots;
  const sign = reduce('product', compute('sign', pivots), [-1]);
  return [
    dropAxes(sign, [-2, -1]),
    dropAxes(reduce('sum', map(call('log', call('abs', X)), [pivots]), [-1]), [-2, -1]),
  ];
}
