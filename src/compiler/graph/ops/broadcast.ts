/** Repeats axes of extent 1. The input has the node's rank. */

import { type Shape, withLength } from '../../vocabulary/shapes.js';
import { type Size, sameSizes } from '../../vocabulary/size.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { assumeEqual } from '../assumptions.js';
import { checkShape, makeNode, type Node, type Type } from '../node.js';
import { linear, type Rules, rowsWhere } from '../rules.js';
import { reader } from '../tensors.js';
import { scalar } from './constant.js';
import { sumTo } from './reduce.js';
import { withRank } from './reshape.js';

declare module '../node.js' {
  interface Operations {
    broadcast: { readonly shape: Shape };
  }
}

const BROADCAST: Rules<'broadcast'> = {
  op: 'broadcast',
  type({ shape }, [x]) {
    for (const [axis, extent] of withLength(x.shape, shape.length, 'axes').entries()) {
      if (extent !== 1) assumeEqual(extent, shape[axis]);
    }
    return { dtype: x.dtype, shape };
  },
  value: (_, [x], { shape }) => reader(x, shape),
  rows: rowsWhere((_, from, axis) => from === axis),
  makesRows: true,
  tangent: linear,
  transpose: (node, adjoint) => sumTo(adjoint, node.inputs[0].shape),
  batch: ({ shape }, [x], count) => broadcast(x as Node, [count, ...shape]),
};

export function broadcast(x: Node, shape: Shape): Node {
  checkShape(shape);
  const aligned = withRank(x, shape.length);
  if (sameSizes(aligned.shape, shape)) return aligned;
  return makeNode(BROADCAST, { shape }, [aligned]);
}

export function filled(dtype: PlanDType, shape: Shape, value: Size): Node {
  return broadcast(scalar(dtype, value), shape);
}

export function zerosLike({ dtype, shape }: Type): Node {
  return filled(dtype, shape, 0);
}
