/** Writes to a part of a tensor. They are remembered, so that a loop or a branch can work on that part alone. */

import type { Node } from '../graph/node.js';
import { concat } from '../graph/ops/concat.js';
import { vector } from '../graph/ops/constant.js';
import { select } from '../graph/ops/elementwise.js';
import { withRank } from '../graph/ops/reshape.js';
import { reverse, slice } from '../graph/ops/slice.js';
import { fixed, range } from '../vocabulary/shapes.js';
import { add, isFixed, multiply, type Size, sameSize, sameSizes, subtract } from '../vocabulary/size.js';
import { alongAxis, repeat } from './axes.js';

/** `whole` with `part` in place of its entries from `start` on. */
export interface Overwrite {
  readonly whole: Node;
  readonly axis: number;
  readonly start: Size;
  readonly part: Node;
}

const overwrites = new WeakMap<Node, Overwrite>();

/** The write that made this node, if one did. */
export function overwriteIn(node: Node): Overwrite | undefined {
  return overwrites.get(node);
}

/** A slice that looks through earlier writes, so that a row of them leaves no chain of copies. */
export function piecesOf(x: Node, axis: number, start: Size, count: Size): Node[] {
  if (count === 0) return [];
  const joins = x.op === 'concat' && x.axis === axis && x.inputs.every(({ shape }) => isFixed(shape[axis]));
  if (x.op === 'slice' && x.axis === axis && x.step === 1 && isFixed(x.start) && isFixed(start)) {
    return piecesOf(x.inputs[0], axis, add(x.start, start), count);
  }
  if (!joins || !isFixed(start) || !isFixed(count)) return [slice(x, axis, start, count)];
  let end = 0;
  return x.inputs.flatMap((part) => {
    const begin = end;
    end += fixed(part.shape[axis]);
    const [from, to] = [Math.max(start, begin), Math.min(start + count, end)];
    return from < to ? piecesOf(part, axis, from - begin, to - from) : [];
  });
}

function isSamePlace(write: Overwrite | undefined, other: Omit<Overwrite, 'whole'>): write is Overwrite {
  return (
    write?.axis === other.axis && sameSize(write.start, other.start) && sameSizes(write.part.shape, other.part.shape)
  );
}

function overwritten(given: Node, axis: number, start: Size, part: Node): Node {
  const earlier = overwriteIn(given);
  const whole = isSamePlace(earlier, { axis, start, part }) ? earlier.whole : given;
  const end = add(start, part.shape[axis]);
  const [before, after] = [
    piecesOf(whole, axis, 0, start),
    piecesOf(whole, axis, end, subtract(whole.shape[axis], end)),
  ];
  const result = concat([...before, part, ...after], axis);
  if (result !== part) overwrites.set(result, { whole, axis, start, part });
  return result;
}

/** One or the other. Where they differ only in a part that was written, just that is picked. */
export function either(condition: Node, whereTrue: Node, whereFalse: Node): Node {
  const write = [whereTrue, whereFalse].map(overwriteIn).find((own) => {
    const isBased = (x: Node): boolean =>
      x === own?.whole ||
      (own !== undefined && isSamePlace(overwriteIn(x), own) && overwriteIn(x)?.whole === own.whole);
    return isBased(whereTrue) && isBased(whereFalse);
  });
  if (!write) return select(condition, whereTrue, whereFalse);
  const { whole, axis, start, part } = write;
  const [a, b] = [whereTrue, whereFalse].map((x) =>
    x === whole ? slice(x, axis, start, part.shape[axis]) : (overwriteIn(x) as Overwrite).part,
  );
  return overwritten(whole, axis, start, select(condition, a, b));
}

/** Entries `step` apart are spread out, and then picked by a mask. */
export function withSliceSet(whole: Node, axis: number, start: Size, step: number, part: Node): Node {
  const count = part.shape[axis];
  if (count === 0) return whole;
  if (step === 1 || count === 1) return overwritten(whole, axis, start, part);
  const span = add(multiply(subtract(count, 1), Math.abs(step)), 1);
  if (step < 0) return withSliceSet(whole, axis, add(subtract(start, span), 1), -step, reverse(part, axis));
  const spread = (x: Node): Node => slice(x, axis, 0, span);
  const period = alongAxis(
    vector(
      'bool',
      range(0, step).map((at) => Number(at === 0)),
    ),
    whole,
    axis,
  );
  const [mask, values] = [
    repeat(withRank(period, whole.shape.length), axis, count, true),
    repeat(part, axis, step, false),
  ].map(spread);
  return overwritten(whole, axis, start, select(mask, values, slice(whole, axis, start, span)));
}
