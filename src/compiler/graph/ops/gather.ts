/** Inputs: the data, and indices of its rank. Each index picks an entry of `axis`; along the other axes, both broadcast. */

import { refuse } from '../../refusal.js';
import { axisIn, locator, product, repeated, withLength } from '../../vocabulary/shapes.js';
import { type Size, subtract } from '../../vocabulary/size.js';
import { type Indexing, isFloat } from '../../vocabulary/types.js';
import { commonShape } from '../assumptions.js';
import { makeNode, type Node, remake } from '../node.js';
import { lifted, type Rules, rowsWhere } from '../rules.js';
import { isSymbolic, reader, stridesOf } from '../tensors.js';
import { filled } from './broadcast.js';
import { cast } from './cast.js';
import { scalar } from './constant.js';
import { compute } from './elementwise.js';
import { sumTo } from './reduce.js';
import { reshape } from './reshape.js';
import { scatter } from './scatter.js';

declare module '../node.js' {
  interface Operations {
    gather: { readonly axis: number; readonly indexing: Indexing };
  }
}

export function checkIndices(data: Node, indices: Node): void {
  if (isFloat(indices.dtype) || indices.dtype === 'bool') refuse(`indices of type ${indices.dtype}`);
  withLength(indices.shape, data.shape.length, 'axes of indices');
}

function clamped(indices: Node, extent: Size): Node {
  return compute('hardTanh', cast(indices, 'int64'), 0, scalar('int64', subtract(extent, 1)));
}

const GATHER: Rules<'gather'> = {
  op: 'gather',
  type({ axis }, [data, indices]) {
    checkIndices(data, indices);
    return { dtype: data.dtype, shape: commonShape([data.shape.with(axis, 1), indices.shape]) };
  },
  value({ axis, indexing }, [data, indices], { shape }) {
    if (isSymbolic(indices.elements)) return undefined;
    const [strides, extent] = [stridesOf(data.shape), data.shape[axis]];
    const [lineAt, indexAt] = [locator(shape, strides.with(axis, 0)), reader(indices, shape)];
    return (at) => {
      const index = indexAt(at) as number;
      const wrapped = indexing === 'fromEnd' && index < 0 ? index + extent : index;
      const place = indexing === 'lenient' ? Math.min(Math.max(index, 0), extent - 1) : wrapped;
      return place >= 0 && place < extent ? data.elements[lineAt(at) + place * strides[axis]] : undefined;
    };
  },
  rows: rowsWhere((node, from, axis, operand) => from === axis && (operand === 1 || axis !== node.axis)),
  tangent: (node, [data]) => remake(node, [data as Node, node.inputs[1]]),
  transpose({ axis, indexing, shape, dtype, inputs: [data, indices] }, adjoint) {
    const places = indexing === 'lenient' ? clamped(indices, data.shape[axis]) : indices;
    const zeros = filled(dtype, shape.with(axis, data.shape[axis]), 0);
    return sumTo(scatter('sum', zeros, places, adjoint, axis, indexing), data.shape);
  },
  batch(node, stacks) {
    const [data, indices] = lifted(node, stacks);
    return gather(data, indices, node.axis + 1, node.indexing);
  },
  permute: ({ axis, indexing }, [data, indices], order) => gather(data, indices, order[axis], indexing),
};

/** NumPy's `take_along_axis`. */
export function gather(data: Node, indices: Node, axis: number, indexing: Indexing): Node {
  return makeNode(GATHER, { axis: axisIn(data.shape.length, axis), indexing }, [data, indices]);
}

/** NumPy's `take`: the axes of `indices` stand in the place of the one that they index. */
export function take(data: Node, indices: Node, along: number, indexing: Indexing): Node {
  const axis = axisIn(data.shape.length, along);
  const line = reshape(indices, repeated<Size>(1, data.shape.length).with(axis, product(indices.shape)));
  return reshape(gather(data, line, axis, indexing), data.shape.toSpliced(axis, 1, ...indices.shape));
}
