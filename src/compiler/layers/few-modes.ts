/** A Fourier operator keeps few modes, and leaves the others 0. This finds them, so that no transform meets the zeros. */

import { type Node, remake } from '../graph/node.js';
import { concat } from '../graph/ops/concat.js';
import { memoised } from '../vocabulary/order.js';
import { fixed, range, repeated } from '../vocabulary/shapes.js';
import { isFixed } from '../vocabulary/size.js';
import { piecesOf } from './overwrite.js';

/** For each entry of an axis of a fixed extent, whether it may hold anything but 0. */
function usedEntries(root: Node, axis: number): boolean[] {
  const used: (x: Node) => boolean[] = memoised((x: Node) => {
    const all = (value: boolean): boolean[] => repeated(value, fixed(x.shape[axis]));
    if (x.op === 'constant') return all(!x.value.elements.every((value) => value === 0));
    const isOpen = x.op === 'broadcast' || x.op === 'concat' || (x.op === 'slice' && x.step === 1 && isFixed(x.start));
    if (!isOpen || !x.inputs.every(({ shape }) => isFixed(shape[axis]))) return all(true);
    const parts = x.inputs.map(used);
    if (x.op === 'concat' && x.axis === axis) return parts.flat();
    if (x.op === 'slice' && x.axis === axis) return parts[0].slice(fixed(x.start), fixed(x.start) + fixed(x.count));
    return all(true).map((_, at) => parts.some((part) => part[at % part.length]));
  });
  return used(root);
}

/** A slice that is taken before the concatenations which make `root`, so that their zeros are never written. */
function sliceOfParts(root: Node, axis: number, start: number, count: number): Node {
  const sliced: (x: Node) => Node = memoised((x: Node) =>
    (x.op === 'concat' || x.op === 'slice') && x.axis !== axis
      ? remake(x, x.inputs.map(sliced))
      : concat(piecesOf(x, axis, start, count), axis),
  );
  return sliced(root);
}

/** Those of the first `count` places of an axis at which some part is not known to be 0. */
export function usedPlaces(parts: readonly Node[], axis: number, count: number): number[] {
  const used = parts.map((part) => usedEntries(part, axis));
  return range(0, count).filter((at) => used.some((part) => part[at]));
}

/** The entries at some rising places of an axis. */
export function entriesAt(x: Node, axis: number, places: readonly number[]): Node {
  const starts = places.filter((place, at) => places[at - 1] !== place - 1);
  const lasts = places.filter((place, at) => places[at + 1] !== place + 1);
  return concat(
    starts.map((start, at) => sliceOfParts(x, axis, start, lasts[at] + 1 - start)),
    axis,
  );
}
