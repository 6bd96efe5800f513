import { LIMITS } from '../limits.js';
import { ceilDivide, min, type Size } from '../plan/size.js';
import { refuse } from '../refusal.js';
import { cast, compute } from './arithmetic.js';
import { reshape, slice } from './movement.js';
import { vector } from './nodes.js';
import { isFixed, range } from './shapes.js';
import type { Node } from './types.js';

/** The engine cannot count, so a free count is made of two digits in this base. A call checks that they are enough. */
const BASE = 4096;

const counts = new WeakSet<Node>();

/** `0, 1, 2, …` as int64. */
export function countTo(count: Size): Node {
  if (isFixed(count)) {
    if (count > LIMITS.listLength) refuse(`${count} entries; the limit is ${LIMITS.listLength}`);
    return vector('int64', range(0, count));
  }
  const digits = vector('int16', range(0, BASE));
  const [high, low] = [ceilDivide(count, BASE), min(count, BASE)].map((own) => cast(slice(digits, 0, 0, own), 'int64'));
  const grid = compute('add', compute('multiply', reshape(high, [high.shape[0], 1]), BASE), low);
  const node = slice(reshape(grid, [-1]), 0, 0, count);
  counts.add(node);
  return node;
}

/** True if `countTo` made the node for a free count. */
export function isFreeCount(node: Node): boolean {
  return counts.has(node);
}
