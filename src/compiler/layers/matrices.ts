/** Parts of the matrices on the last two axes, and the small ones of continuum mechanics. */

import { assumeEqual } from '../graph/assumptions.js';
import type { Node, Type } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { concat } from '../graph/ops/concat.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, select, sumOf } from '../graph/ops/elementwise.js';
import { take } from '../graph/ops/gather.js';
import { iota, placesAlong } from '../graph/ops/iota.js';
import { insertAxes, reshape } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { moveAxis, transpose } from '../graph/ops/transpose.js';
import { refuse } from '../refusal.js';
import { axisIn, fixed, permuted, range } from '../vocabulary/shapes.js';
import { add, isFixed, max, min, multiply, type Size, subtract } from '../vocabulary/size.js';
import { split } from './axes.js';

const LARGEST_ORDER = 2048;

/** Of a matrix that is to be factored. */
export function sidesOf({ shape }: Node): number[] {
  const sides = shape.length < 2 ? refuse('a scalar or a vector for a matrix') : shape.slice(-2).map(fixed);
  const order = Math.min(...sides);
  return order <= LARGEST_ORDER ? sides : refuse(`matrices of order ${order}; the limit is ${LARGEST_ORDER}`);
}

export function orderOf(x: Node): number {
  const [rows, columns] = sidesOf(x);
  assumeEqual(rows, columns);
  return columns;
}

export const rowsIn = ({ shape }: Type): Node => placesAlong(shape, shape.length - 2);
export const columnsIn = ({ shape }: Type): Node => placesAlong(shape, shape.length - 1);
export const transposed = (x: Node): Node => moveAxis(x, -1, -2);
export const unitLike = (x: Type): Node => cast(compute('equal', rowsIn(x), columnsIn(x)), x.dtype);
export const diagonalRow = (x: Node): Node => insertAxes(diagonalOf(x, 0, -2, -1), [-2]);

/** The symmetric matrix that has this upper triangle. */
export const mirrored = (x: Node): Node => select(compute('less', columnsIn(x), rowsIn(x)), transposed(x), x);

/** The first `count` entries of an axis that is counted from the end, and the others. */
export function cut(x: Node, axis: number, count: number): [Node, Node] {
  return split(x, x.shape.length + axis, [count, subtract(x.shape[x.shape.length + axis], count)]) as [Node, Node];
}

export function diagonalOf(x: Node, offset: number, first: number, second: number): Node {
  const plane = [first, second].map((axis) => axisIn(x.shape.length, axis));
  const others = range(0, x.shape.length).filter((axis) => !plane.includes(axis));
  const [rows, columns] = permuted(x.shape, plane);
  const flat = reshape(transpose(x, [...others, ...plane]), [...permuted(x.shape, others), multiply(rows, columns)]);
  const count = max(offset < 0 ? min(add(rows, offset), columns) : min(rows, subtract(columns, offset)), 0);
  const start = count === 0 ? 0 : offset < 0 ? multiply(columns, -offset) : offset;
  if (isFixed(columns)) return slice(flat, others.length, start, count, columns + 1);
  return take(flat, steps(start, count, add(columns, 1)), -1, 'lenient');
}

function steps(start: Size, count: Size, step: Size): Node {
  return compute('add', compute('multiply', iota(count), scalar('int64', step)), scalar('int64', start));
}

export function crossProduct(x: Node, y: Node, along: number): Node {
  const [left, right] = [x, y].map((own) => split(own, axisIn(own.shape.length, along), [1, 1, 1]));
  const part = (a: number, b: number): Node =>
    compute('subtract', compute('multiply', left[a], right[b]), compute('multiply', left[b], right[a]));
  return concat([part(1, 2), part(2, 0), part(0, 1)], along);
}

const rowOf = (x: Node, at: number): Node => slice(x, x.shape.length - 2, at, 1);
const columnOf = (x: Node, at: number): Node => slice(x, x.shape.length - 1, at, 1);

/**
 * The determinant of some rows and columns of the last two axes, which stay with extent 1. It is a sum of cofactors,
 * which has the right slopes at a singular matrix too, and takes n! products.
 */
export function minorOf(x: Node, [row, ...rows]: readonly number[], columns: readonly number[]): Node {
  if (row === undefined) return filled(x.dtype, [...x.shape.slice(0, -2), 1, 1], 1);
  const terms = columns.map((column, at) => {
    const element = columnOf(rowOf(x, row), column);
    const term = rows.length > 0 ? compute('multiply', element, minorOf(x, rows, columns.toSpliced(at, 1))) : element;
    return at % 2 === 0 ? term : compute('multiply', term, -1);
  });
  return sumOf(terms) as Node;
}
