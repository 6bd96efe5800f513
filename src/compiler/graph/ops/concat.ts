import { axisIn, countOf, withLength } from '../../vocabulary/shapes.js';
import { add } from '../../vocabulary/size.js';
import { assumeEqual } from '../assumptions.js';
import { makeNode, type Node, sharedType } from '../node.js';
import { lifted, linear, type Rules, rowsWhere } from '../rules.js';
import { broadcast } from './broadcast.js';
import { reshape } from './reshape.js';
import { slice } from './slice.js';

declare module '../node.js' {
  interface Operations {
    concat: { readonly axis: number };
  }
}

const CONCAT: Rules<'concat'> = {
  op: 'concat',
  type({ axis }, parts) {
    const shape = parts[0].shape.with(axis, add(...parts.map((part) => part.shape[axis])));
    for (const part of parts) {
      for (const [at, extent] of part.shape.entries()) if (at !== axis) assumeEqual(extent, shape[at]);
    }
    return { dtype: sharedType(parts), shape };
  },
  value({ axis }, parts, { shape }) {
    const widths = parts.map((part) => countOf(part.shape.slice(axis)));
    const width = countOf(shape.slice(axis));
    let [part, start] = [0, 0];
    return (at) => {
      if (at % width < start) [part, start] = [0, 0];
      while ((at % width) - start >= widths[part]) start += widths[part++];
      return parts[part].elements[Math.floor(at / width) * widths[part] + (at % width) - start];
    };
  },
  rows: rowsWhere((node, from, axis) => from === axis && axis !== node.axis),
  tangent: linear,
  transpose({ axis, inputs }, adjoint, operand) {
    const extents = inputs.map((part) => part.shape[axis]);
    return reshape(slice(adjoint, axis, add(...extents.slice(0, operand)), extents[operand]), inputs[operand].shape);
  },
  batch: (node, stacks, count) =>
    concat(
      lifted(node, stacks).map((part) => broadcast(part, part.shape.with(0, count))),
      node.axis + 1,
    ),
  permute: ({ axis }, parts, order) => concat(parts, order[axis]),
};

export function concat(all: readonly Node[], along: number): Node {
  sharedType(all);
  const rank = all[0].shape.length;
  const axis = axisIn(rank, along);
  const parts = all.filter((part) => withLength(part.shape, rank, 'axes')[axis] !== 0);
  return parts.length <= 1 ? (parts[0] ?? all[0]) : makeNode(CONCAT, { axis }, parts);
}
