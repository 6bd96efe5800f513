/** Totals that run along an axis. */

import { Loop } from '../graph/loop.js';
import type { Node } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { compute } from '../graph/ops/elementwise.js';
import { identityOf } from '../graph/ops/reduce.js';
import { dropAxes } from '../graph/ops/reshape.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { isFloat, type Reduction } from '../vocabulary/types.js';
import { stack } from './axes.js';
import { logSumExp } from './softmax.js';

/** The total after each entry or, if `exclusive`, before it. It is carried in float64, so that it does not drift. */
function running(
  given: Node,
  axis: number,
  start: Reduction,
  merge: (total: Node, entry: Node) => Node,
  { exclusive = false, backwards = false } = {},
): Node {
  const x = isFloat(given.dtype) ? cast(given, 'float64') : given;
  const loop = new Loop(x.shape[axis], backwards);
  const entry = loop.scanInput(moveAxis(x, axis, 0));
  const before = loop.carry(filled(x.dtype, entry.shape, identityOf(start, x.dtype)));
  const after = merge(before, entry);
  loop.next(before, after);
  return cast(moveAxis(loop.stacked(exclusive ? before : after), 0, axis), given.dtype);
}

/** The running sum or product along an axis. An `exclusive` one leaves out each entry's own value. */
export function cumulative(kind: 'sum' | 'product', x: Node, axis: number, exclusive = false, backwards = false): Node {
  const operator = kind === 'sum' ? 'add' : 'multiply';
  return running(x, axis, kind, (total, entry) => compute(operator, total, entry), { exclusive, backwards });
}

export function cumulativeLogSumExp(x: Node, axis: number): Node {
  return running(x, axis, 'max', (total, entry) => dropAxes(logSumExp(stack([total, entry], 0), [0]), [0]));
}
