/** Boolean masks as subscripts. A selection is worked on whole; where that is refused, it is compacted instead. */

import { type Assumption, assumeEqual } from '../../../graph/assumptions.js';
import { attributesOf, type Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { reshape, withRank } from '../../../graph/ops/reshape.js';
import { ancestorsOf } from '../../../graph/rewrite.js';
import { refuse } from '../../../refusal.js';
import { product, type Shape } from '../../../vocabulary/shapes.js';
import { extentsIn, type Size } from '../../../vocabulary/size.js';
import type { Selection } from './tensors.js';
import { placeholder } from './views.js';

/** No flag can give a free extent this name. */
const SELECTED = '#selected';

/** Whether the two are computed alike, as `x > 0` is each time that it is written. */
export function sameValue(a: Node, b: Node, depth = 0): boolean {
  if (a === b) return true;
  const isLarge = (node: Node): boolean => node.op === 'constant' && node.value.elements.length > 64;
  if (a.op !== b.op || a.op === 'carried' || depth > 12 || isLarge(a) || (a.op !== 'constant' && a.inputs.length === 0))
    return false;
  const text = (node: Node): string =>
    JSON.stringify([attributesOf(node), node.dtype, node.inputs.length], (_, part) =>
      typeof part === 'number' ? `${part}` : part,
    );
  return text(a) === text(b) && a.inputs.every((source, at) => sameValue(source, b.inputs[at], depth + 1));
}

export function commonMask(selections: readonly Selection[]): Node {
  const { mask } = selections[0];
  return selections.every((other) => sameValue(other.mask, mask)) ? mask : refuse('selections by different masks');
}

/** `x` with the axes that `mask` covers, from `axis` on, made into one. */
export function selectFrom(x: Node, axis: number, mask: Node): { whole: Node; selection: Selection } {
  if (axis + mask.shape.length > x.shape.length) refuse('a mask with more axes than its tensor');
  const count = product(mask.shape);
  for (const [at, extent] of mask.shape.entries()) assumeEqual(extent, x.shape[axis + at]);
  const whole = reshape(x, x.shape.toSpliced(axis, mask.shape.length, count));
  return { whole, selection: { mask: reshape(mask, [count]), axis } };
}

/** The mask, with the axes to broadcast against a selected tensor of this shape. */
export function maskAlong({ mask, axis }: Selection, shape: Shape): Node {
  return reshape(
    mask,
    shape.map((extent, at) => (at === axis ? extent : 1)),
  );
}

/** `x[mask] = value`, or `+=`. A value that is no selection must be the same for each selected row. */
export function putWhere(
  x: Node,
  axis: number,
  mask: Node,
  value: Node,
  from: Selection | undefined,
  adds: boolean,
): Node {
  const { whole, selection } = selectFrom(x, axis, mask);
  const rank = whole.shape.length;
  const aligned = value.shape.length > rank ? reshape(value, value.shape.slice(-rank)) : withRank(value, rank);
  const linesUp = from ? from.axis + rank - value.shape.length === axis : aligned.shape[axis] === 1;
  if (!linesUp) refuse('values whose number must match that of the selected elements');
  if (from) commonMask([selection, from]);
  const values = broadcast(aligned, whole.shape);
  const written = select(maskAlong(selection, whole.shape), adds ? compute('add', whole, values) : values, whole);
  return reshape(written, x.shape);
}

/** A stand-in for a selected tensor, on which an operator shows what it does to the rows. */
export function probeFor(whole: Node, { axis }: Selection): Node {
  return placeholder({ dtype: whole.dtype, shape: whole.shape.with(axis, SELECTED) });
}

/** The selected axis of what an operator made of probes. It refuses unless each row comes from that row alone. */
export function selectedAxisOf(result: Node, assumptions: readonly Assumption[]): number {
  const counts = (size: Size): boolean => extentsIn(size).includes(SELECTED);
  const axesOf = ({ shape }: Node): number[] => shape.flatMap((extent, axis) => (counts(extent) ? [axis] : []));
  const worksAlong = (node: Node, axis: number): boolean =>
    ('axis' in node && node.axis === axis) || ('axes' in node && node.axes.includes(axis));
  const mixesRows = (node: Node): boolean => {
    const [x] = node.inputs;
    if (node.op === 'constant') return Array.isArray(node.value.elements) && node.value.elements.some(counts);
    if (x && axesOf(x).some((axis) => worksAlong(node, axis))) return true;
    return node.inputs.some((source) => axesOf(source).length > 0)
      ? axesOf(node).length !== 1
      : axesOf(node).length > 1;
  };
  const axis = result.shape.indexOf(SELECTED);
  const isBound = assumptions.some(
    ({ left, relation, right }) => relation !== 'differ from' && [left, right].some(counts),
  );
  if (axis < 0 || isBound || ancestorsOf([result]).some(mixesRows)) {
    refuse('an operator that mixes the selected rows');
  }
  return axis;
}
