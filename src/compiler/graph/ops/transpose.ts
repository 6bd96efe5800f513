/** Axis `i` of the result is axis `order[i]` of the input. */

import { axesIn, axisIn, inverse, isRising, permuted, range, withLength } from '../../vocabulary/shapes.js';
import { makeNode, type Node } from '../node.js';
import { linear, type Rules, rowsWhere } from '../rules.js';
import { reader, stridesOf } from '../tensors.js';

declare module '../node.js' {
  interface Operations {
    transpose: { readonly order: readonly number[] };
  }
}

const TRANSPOSE: Rules<'transpose'> = {
  op: 'transpose',
  type: ({ order }, [x]) => ({ dtype: x.dtype, shape: permuted(x.shape, order) }),
  value: ({ order }, [x], { shape }) => reader(x, shape, permuted(stridesOf(x.shape), order)),
  rows: rowsWhere(({ order }, from, axis) => from === order[axis]),
  tangent: linear,
  transpose: ({ order }, adjoint) => transpose(adjoint, inverse(order)),
  batch: ({ order }, [x]) => transpose(x as Node, [0, ...order.map((axis) => axis + 1)]),
};

export function transpose(x: Node, axes: readonly number[]): Node {
  const rank = x.shape.length;
  withLength(axesIn(rank, withLength(axes, rank, 'axes')), rank, 'distinct axes');
  const order = axes.map((axis) => axisIn(rank, axis));
  if (x.op === 'transpose') return transpose(x.inputs[0], permuted(x.order, order));
  return isRising(order) ? x : makeNode(TRANSPOSE, { order }, [x]);
}

export function moveAxis(x: Node, from: number, to: number): Node {
  const [source, target] = [axisIn(x.shape.length, from), axisIn(x.shape.length, to)];
  return transpose(x, range(0, x.shape.length).toSpliced(source, 1).toSpliced(target, 0, source));
}
