import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import {
  axesIn,
  exactQuotient,
  product,
  quotient,
  type Shape,
  withLeadingOnes,
  withLength,
} from '../../vocabulary/shapes.js';
import { sameSizes } from '../../vocabulary/size.js';
import { assumeEqual } from '../assumptions.js';
import { checkShape, makeNode, type Node } from '../node.js';
import { linear, type Rules } from '../rules.js';

declare module '../node.js' {
  interface Operations {
    reshape: { readonly shape: Shape };
  }
}

const RESHAPE: Rules<'reshape'> = {
  op: 'reshape',
  type({ shape }, [x]) {
    assumeEqual(product(x.shape), product(shape));
    return { dtype: x.dtype, shape };
  },
  value: (_, [x]) => x.elements,
  // It keeps the number of elements that come before the rows.
  rows: ({ inputs: [x], shape }, _, from, axis) =>
    exactQuotient(product([...x.shape.slice(0, from.axis), from.rounds]), product(shape.slice(0, axis))),
  tangent: linear,
  transpose: (node, adjoint) => reshape(adjoint, node.inputs[0].shape),
  batch: ({ shape }, [x], count) => reshape(x as Node, [count, ...shape]),
};

/** One extent may be -1, for whatever is left. */
export function reshape(x: Node, wanted: Shape): Node {
  const known = wanted.includes(-1) ? wanted.toSpliced(wanted.indexOf(-1), 1) : wanted;
  checkShape(known);
  if (wanted.includes(-1) && known.includes(0)) refuse('a shape with both 0 and -1');
  const shape = wanted.map((extent) => (extent === -1 ? quotient(x.shape, known) : extent));
  return sameSizes(shape, x.shape) ? x : makeNode(RESHAPE, { shape }, [x]);
}

export function withRank(x: Node, rank: number): Node {
  return reshape(x, withLeadingOnes(x.shape, rank));
}

/** The axes count in the result. */
export function insertAxes(x: Node, axes: readonly number[]): Node {
  if (axes.length > LIMITS.rank) refuse(`${axes.length} new axes`);
  const places = withLength(axesIn(x.shape.length + axes.length, axes), axes.length, 'distinct axes');
  return reshape(
    x,
    places.reduce((shape, axis) => shape.toSpliced(axis, 0, 1), x.shape),
  );
}

export function dropAxes(x: Node, axes: readonly number[]): Node {
  const dropped = axesIn(x.shape.length, axes);
  for (const axis of dropped) assumeEqual(x.shape[axis], 1);
  return reshape(
    x,
    x.shape.filter((_, axis) => !dropped.includes(axis)),
  );
}
