/** The left input has rank 2 or more. The right has rank 2, or the left's, and then their leading axes broadcast. */

import { refuse } from '../../refusal.js';
import { locator, permuted, product, range, withLeadingOnes } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import { assumeEqual, commonShape } from '../assumptions.js';
import { makeNode, type Node, remake, sharedType } from '../node.js';
import { type Rules, rowsWhere, type Some } from '../rules.js';
import { numbersOf, stridesOf } from '../tensors.js';
import { broadcast } from './broadcast.js';
import { sumOf } from './elementwise.js';
import { dropAxes, insertAxes, reshape, withRank } from './reshape.js';
import { moveAxis, transpose } from './transpose.js';

declare module '../node.js' {
  interface Operations {
    matmul: object;
  }
}

const swapped = (x: Node): Node => moveAxis(x, -1, -2);

/** The product rule. */
export function bilinear(node: Node, [left, right]: Some): Node | undefined {
  const [x, y] = node.inputs;
  return sumOf([left && remake(node, [left, y]), right && remake(node, [x, right])]);
}

/** `matmul(x, y)`, added up over some leading axes, which stay with extent 1. It is one product of a greater depth. */
export function summedProduct(x: Node, y: Node, axes: readonly number[]): Node {
  const rank = x.shape.length;
  const [rows, depth, columns] = [...x.shape.slice(-2), y.shape[rank - 1]];
  const outer = commonShape([x.shape.slice(0, -2), y.shape.slice(0, -2)]);
  const kept = range(0, rank - 2).filter((axis) => !axes.includes(axis));
  const deepened = (factor: Node, width: Size): Node => {
    const spread = broadcast(
      factor,
      factor.shape.map((extent, axis) => (axes.includes(axis) ? outer[axis] : extent)),
    );
    const shape = [...permuted(factor.shape, kept), product([...permuted(outer, axes), depth]), width];
    return reshape(transpose(spread, [...kept, ...axes, rank - 2, rank - 1]), shape);
  };
  const sum = matmul(swapped(deepened(swapped(x), rows)), deepened(y, columns));
  return reshape(sum, [...outer.map((extent, axis) => (axes.includes(axis) ? 1 : extent)), rows, columns]);
}

const MATMUL: Rules<'matmul'> = {
  op: 'matmul',
  type(_, [x, y]) {
    const outer = commonShape([x.shape.slice(0, -2), withLeadingOnes(y.shape, x.shape.length).slice(0, -2)]);
    assumeEqual(x.shape[x.shape.length - 1], y.shape[y.shape.length - 2]);
    return { dtype: sharedType([x, y]), shape: [...outer, x.shape[outer.length], ...y.shape.slice(-1)] };
  },
  value(_, inputs, { shape }) {
    const [left, right] = numbersOf(inputs) ?? [];
    if (!left) return undefined;
    const [depth, columns] = inputs[1].shape.slice(-2);
    const [rowAt, columnAt] = inputs.map((x, at) =>
      locator(shape, stridesOf(withLeadingOnes(x.shape, shape.length) as number[]).with(-1 - at, 0)),
    );
    return (at) => {
      const [row, column] = [rowAt(at), columnAt(at)];
      let sum = 0;
      for (let term = 0; term < depth; term++) sum += left[row + term] * right[column + term * columns];
      return sum;
    };
  },
  work: ([x]) => 1 + x.shape[x.shape.length - 1] / 16,
  rows: rowsWhere(({ inputs, shape }, from, axis, operand) => {
    const fromEnd = inputs[operand].shape.length - from;
    return fromEnd === shape.length - axis && fromEnd !== operand + 1;
  }),
  tangent: bilinear,
  transpose({ inputs, shape }, adjoint, operand) {
    const [x, y] = inputs.map((factor) => withRank(factor, shape.length));
    const own = [x, y][operand].shape;
    const axes = range(0, shape.length - 2).filter((axis) => own[axis] === 1 && shape[axis] !== 1);
    if (axes.length === 0 && operand === 0) return matmul(adjoint, swapped(inputs[1]));
    const sum = operand === 0 ? summedProduct(adjoint, swapped(y), axes) : summedProduct(swapped(x), adjoint, axes);
    return reshape(sum, inputs[operand].shape);
  },
  batch({ inputs: [x, y] }, [left, right], count) {
    return matmul(left ?? x, right ? reshape(right, [count, ...withLeadingOnes(y.shape, x.shape.length)]) : y);
  },
};

/** NumPy's `matmul`. */
export function matmul(x: Node, y: Node): Node {
  if (x.shape.length === 0 || y.shape.length === 0) refuse('a scalar operand');
  if (y.shape.length === 1) return dropAxes(matmul(x, insertAxes(y, [1])), [-1]);
  if (x.shape.length === 1) return dropAxes(matmul(insertAxes(x, [0]), y), [-2]);
  const rank = Math.max(x.shape.length, y.shape.length);
  const isShared = y.shape.slice(0, -2).every((extent) => extent === 1);
  return makeNode(MATMUL, {}, [withRank(x, rank), isShared ? reshape(y, y.shape.slice(-2)) : withRank(y, rank)]);
}
