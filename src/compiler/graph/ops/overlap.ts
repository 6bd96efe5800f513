/** The transpose of `windows`: adds each tap of each window to its place on an axis of `extent`. */

import { countOf, locator } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import { assumeEqual } from '../assumptions.js';
import { makeNode, type Node } from '../node.js';
import { linear, type Rules, rowsWhere } from '../rules.js';
import { numbersOf, stridesOf } from '../tensors.js';
import { positionCount, type Sliding, windowStrides, windows } from './windows.js';

declare module '../node.js' {
  interface Operations {
    overlap: Sliding & { readonly extent: Size };
  }
}

const OVERLAP: Rules<'overlap'> = {
  op: 'overlap',
  type({ axis, taps, stride, dilation, extent }, [x]) {
    assumeEqual(x.shape[axis], positionCount(extent, taps, stride, dilation));
    assumeEqual(x.shape[x.shape.length - 1], taps);
    return { dtype: x.dtype, shape: x.shape.slice(0, -1).with(axis, extent) };
  },
  value(node, inputs, { shape }) {
    const [terms] = numbersOf(inputs) ?? [];
    if (!terms) return undefined;
    const sums = new Float64Array(countOf(shape));
    const placeOf = locator(inputs[0].shape, windowStrides(node, stridesOf(shape)));
    for (const [at, term] of terms.entries()) sums[placeOf(at)] += term;
    return (at) => sums[at];
  },
  rows: rowsWhere((node, from, axis) => from === axis && axis !== node.axis),
  tangent: linear,
  transpose: (node, adjoint) => windows(adjoint, node),
  batch: (node, [x]) => overlap(x as Node, { ...node, axis: node.axis + 1 }, node.extent),
};

export function overlap(x: Node, { axis, taps, stride, dilation }: Sliding, extent: Size): Node {
  return makeNode(OVERLAP, { axis, taps, stride, dilation, extent }, [x]);
}
