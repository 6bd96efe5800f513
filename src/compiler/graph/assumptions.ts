/** What must hold of the free extents for a graph to be right. Each reaches the plan as a check. */

import { refuse } from '../refusal.js';
import type { Shape } from '../vocabulary/shapes.js';
import { withLeadingOnes } from '../vocabulary/shapes.js';
import {
  add,
  formatSize,
  isFixed,
  max,
  min,
  provablyAtLeast,
  type Size,
  sameSize,
  sizeKey,
  subtract,
} from '../vocabulary/size.js';

export interface Assumption {
  readonly left: Size;
  readonly relation: 'equal' | 'be at least' | 'differ from';
  readonly right: Size;
  /** The model's own words for it. */
  readonly message?: string;
}

let noted: Map<string, Assumption> | undefined;

/** What `build` gives, and all that it assumes, even of nodes that only lend their shapes. */
export function withAssumptions<Result>(build: () => Result): [Result, Assumption[]] {
  const [outer, own] = [noted, new Map<string, Assumption>()];
  noted = own;
  try {
    return [build(), [...own.values()]];
  } finally {
    noted = outer;
  }
}

/** A size that is 0 exactly when the assumption holds. */
export function breachOf({ left, relation, right }: Assumption): Size {
  const excess = subtract(left, right);
  if (relation === 'equal') return excess;
  return relation === 'be at least' ? min(excess, 0) : min(subtract(max(excess, subtract(0, excess)), 1), 0);
}

export function assumptionText({ left, relation, right, message }: Assumption): string {
  return `${formatSize(left)} must ${relation} ${formatSize(right)}${message ? ` (${message})` : ''}`;
}

export function assume(assumption: Assumption): void {
  noted?.set(`${assumption.relation} ${sizeKey(subtract(assumption.left, assumption.right))}`, assumption);
}

/** Adopts what a trial assumed. */
export function assumeAll(assumptions: readonly Assumption[]): void {
  for (const assumption of assumptions) assume(assumption);
}

/** Nothing if the sizes are equal, a refusal if they cannot be, and otherwise a check for each call. */
export function assumeEqual(left: Size, right: Size): void {
  if (sameSize(left, right)) return;
  if (isFixed(subtract(left, right))) refuse(`the extents ${formatSize(left)} and ${formatSize(right)} differ`);
  assume({ left, relation: 'equal', right });
}

export function assumeAtLeast(left: Size, right: Size): void {
  if (provablyAtLeast(left, right)) return;
  if (isFixed(subtract(left, right))) refuse(`the extent ${formatSize(left)} is less than ${formatSize(right)}`);
  assume({ left, relation: 'be at least', right });
}

export function assumeDifferent(left: Size, right: Size): void {
  if (provablyAtLeast(left, add(right, 1)) || provablyAtLeast(right, add(left, 1))) return;
  if (sameSize(left, right)) refuse(`the extent ${formatSize(left)} where it must be another`);
  assume({ left, relation: 'differ from', right });
}

/** NumPy's rule on shapes of one rank. A free extent is taken not to be 1, unless the other is 1 too. */
export function commonShape(shapes: readonly Shape[]): Shape {
  return shapes[0].map((_, axis) => {
    const extents = shapes.map((own) => own[axis]).filter((extent) => extent !== 1);
    const common = extents.find(isFixed) ?? extents[0] ?? 1;
    for (const extent of extents) assumeEqual(extent, common);
    return common;
  });
}

/** The shape to which tensors of any ranks broadcast. */
export function broadcastShape(tensors: readonly { readonly shape: Shape }[]): Shape {
  const rank = Math.max(...tensors.map(({ shape }) => shape.length));
  return tensors.length > 0 ? commonShape(tensors.map(({ shape }) => withLeadingOnes(shape, rank))) : [];
}
