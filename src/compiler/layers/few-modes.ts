/** A Fourier operator keeps the lowest modes, and leaves the others 0. No transform need meet those zeros. */

import { type Node, remake } from '../graph/node.js';
import { concat } from '../graph/ops/concat.js';
import { slice } from '../graph/ops/slice.js';
import { memoised } from '../vocabulary/order.js';
import { add, max, min, type Size, sameSize, subtract } from '../vocabulary/size.js';
import { piecesOf } from './overwrite.js';

/** How many entries of an axis come before those that are known to be 0. */
export function usedExtent(root: Node, axis: number): Size {
  const used: (x: Node) => Size = memoised((x: Node): Size => {
    const extent = x.shape[axis];
    if (x.op === 'constant') return x.value.elements.every((value) => value === 0) ? 0 : extent;
    if (x.op === 'broadcast') return used(x.inputs[0]) === 0 ? 0 : extent;
    if (x.op === 'pad' && x.fill === 0) return add(x.before[axis], used(x.inputs[0]));
    if (x.op !== 'concat' && x.op !== 'slice') return extent;
    const parts = x.inputs.map(used);
    const last = parts.findLastIndex((own) => own !== 0);
    if (last < 0 || x.axis !== axis) return parts.reduce(max);
    if (x.op === 'concat') return add(...x.inputs.slice(0, last).map(({ shape }) => shape[axis]), parts[last]);
    return x.step === 1 ? min(max(subtract(parts[0], x.start), 0), extent) : extent;
  });
  return used(root);
}

/** A slice that is taken before the concatenations which make `root`, so that their zeros are never written. */
export function firstEntries(root: Node, axis: number, count: Size): Node {
  if (count === 0 || sameSize(count, root.shape[axis])) return slice(root, axis, 0, count);
  const sliced: (x: Node) => Node = memoised((x: Node) => {
    if ((x.op === 'concat' || x.op === 'slice') && x.axis !== axis) return remake(x, x.inputs.map(sliced));
    const isFirstPart = x.op === 'concat' && sameSize(x.inputs[0].shape[axis], count);
    return isFirstPart ? x.inputs[0] : concat(piecesOf(x, axis, 0, count), axis);
  });
  return sliced(root);
}
