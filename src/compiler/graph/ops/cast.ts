import type { PlanDType } from '../../vocabulary/types.js';
import { makeNode, type Node, remake } from '../node.js';
import { lifted, linear, type Rules, rowsWhere } from '../rules.js';

declare module '../node.js' {
  interface Operations {
    cast: { readonly dtype: PlanDType };
  }
}

const CAST: Rules<'cast'> = {
  op: 'cast',
  type: ({ dtype }, [x]) => ({ dtype, shape: x.shape }),
  value:
    (_, [x]) =>
    (at) =>
      x.elements[at],
  rows: rowsWhere((_, from, axis) => from === axis),
  tangent: linear,
  transpose: (node, adjoint) => cast(adjoint, node.inputs[0].dtype),
  batch: (node, stacks) => remake(node, lifted(node, stacks)),
  permute: (node, inputs) => remake(node, inputs),
};

/** A real drops its fraction to become an integer, and whatever is not 0 is true. */
export function cast(x: Node, dtype: PlanDType): Node {
  return x.dtype === dtype ? x : makeNode(CAST, { dtype }, [x]);
}
