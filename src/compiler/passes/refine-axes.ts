/** A reshape is a split of some axes and then a merge of others. A transposition can pass the split, and often the merge. */

import type { Node, NodeOf } from '../graph/node.js';
import { reshape } from '../graph/ops/reshape.js';
import { transpose } from '../graph/ops/transpose.js';
import { LIMITS } from '../limits.js';
import { exactQuotient, inverse, permuted, type Shape } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';

/** For each axis of a shape, the finer axes that make it up. */
export type Groups = readonly (readonly number[])[];

export interface Refinement {
  /** The extents of the finer axes, none of which is 1. */
  readonly fine: Shape;
  readonly from: Groups;
  readonly to: Groups;
}

/** The coarsest axes that both shapes are merges of, if there are any. */
export function refine(...shapes: readonly [Shape, Shape]): Refinement | undefined {
  const fine: Size[] = [];
  const [from, to] = shapes.map((shape) => shape.map((): number[] => []));
  const [left, right] = shapes.map((shape) => [...shape]);
  for (;;) {
    const [a, b] = [left, right].map((rest) => rest.findIndex((extent) => extent !== 1));
    if (a < 0 || b < 0) return a === b && fine.length < LIMITS.rank - 1 ? { fine, from, to } : undefined;
    const extent = [left[a], right[b]].find(
      (own) => own !== 0 && [left[a], right[b]].every((whole) => exactQuotient(whole, own)),
    );
    if (extent === undefined) return undefined;
    [left[a], right[b]] = [left[a], right[b]].map((whole) => exactQuotient(whole, extent) as Size);
    from[a].push(fine.length);
    to[b].push(fine.length);
    fine.push(extent);
  }
}

/** `reshape(x, shape)` with the transposition last, or else under a reshape that only merges axes. */
export function reshapeTransposed(
  x: NodeOf<'transpose'>,
  shape: Shape,
  reshaped: (x: Node, shape: Shape) => Node,
): Node {
  const refinement = refine(x.shape, shape);
  if (!refinement) return reshape(x, shape);
  const { fine, from, to } = refinement;
  const stored = permuted(from, inverse(x.order)).flat();
  const places = to.map((group) => group.map((axis) => stored.indexOf(axis)));
  if (!places.every((group) => group.every((place, at) => place === group[0] + at))) {
    return reshape(transpose(reshaped(x.inputs[0], permuted(fine, stored)), inverse(stored)), shape);
  }
  // An axis of extent 1 stays where it is.
  const moving = [...shape.keys()].filter((axis) => shape[axis] !== 1).sort((a, b) => places[a][0] - places[b][0]);
  const order = shape.map((extent, axis) => (extent === 1 ? axis : (moving.shift() as number)));
  return transpose(reshaped(x.inputs[0], permuted(shape, order)), inverse(order));
}
