/** Slices, whose bounds may be known only in a call, as those of `x[:, i]` in a loop are. */
import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { iota } from '../../graph/ops/iota.js';
import { insertAxes, reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { windows } from '../../graph/ops/windows.js';
import { entryAt, sliceAsPython } from '../../layers/python-slice.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed, range, withLength } from '../../vocabulary/shapes.js';
import { add, ceilDivide, isFixed, max, type Size, subtract } from '../../vocabulary/size.js';
import type { TfCall } from './call.js';

/** A bound is a known size, added to a scalar if it is not known. */
interface Bound {
  readonly base?: Node;
  readonly offset: Size;
}

function boundOf(call: TfCall, x: Node): Bound {
  const known = call.sizesOf(x)?.[0];
  if (known !== undefined) return { offset: known };
  const [first, second] = x.inputs;
  if (x.op === 'reshape') return boundOf(call, first);
  if (x.op === 'elementwise' && (x.operator === 'add' || x.operator === 'subtract')) {
    const [shift] = call.sizesOf(second) ?? [];
    const { base, offset } = shift === undefined ? { base: undefined, offset: 0 } : boundOf(call, first);
    if (base) return { base, offset: x.operator === 'add' ? add(offset, shift) : subtract(offset, shift) };
  }
  return { base: x, offset: 0 };
}

function boundsIn(call: TfCall, at: number, count: number): Bound[] {
  const list = call.input(at);
  const known = call.knownSizes(at);
  if (known) return withLength(known, count, 'bounds').map((offset) => ({ offset }));
  const parts = list.op === 'concat' ? list.inputs : [list];
  const entries = parts.flatMap((part) => {
    const length = fixed(withLength(part.shape, 1, 'axes of bounds')[0]);
    return range(0, Math.min(length, count + 1)).map((place) => slice(part, 0, place, 1));
  });
  return withLength(entries, count, 'bounds').map((entry) => boundOf(call, entry));
}

function placeAt(base: Node, offset: Size): Node {
  return compute('add', cast(reshape(base, []), 'int64'), scalar('int64', offset));
}

/** `count` entries, all of which must exist. */
function sliceFrom(x: Node, axis: number, { base, offset }: Bound, count: Size, step = 1): Node {
  if (!base) return slice(x, axis, offset, count, step);
  if (isFixed(count) && count > 0) {
    const all = windows(x, { axis, taps: count, stride: 1, dilation: step });
    return moveAxis(take(all, placeAt(base, offset), axis, 'strict'), -1, axis);
  }
  return take(x, compute('add', compute('multiply', iota(count), step), placeAt(base, offset)), axis, 'strict');
}

function sliceBetween(x: Node, axis: number, start: Bound | undefined, stop: Bound | undefined, step: number): Node {
  if (!start?.base && !stop?.base) return sliceAsPython(x, axis, start?.offset, stop?.offset, step);
  if (!start || !stop || start.base !== stop.base || step < 1) refuse('a length that is not known until a call');
  return sliceFrom(x, axis, start, max(ceilDivide(subtract(stop.offset, start.offset), step), 0), step);
}

/** The starts, the stops and the steps are the operands 1 to 3. */
export function stridedSlice(call: TfCall, whole = call.x): Node {
  const steps = call.numbers(3);
  const [starts, stops] = [1, 2].map((at) => boundsIn(call, at, steps.length));
  const has = (mask: string, at: number): boolean => Math.floor(call.int(`${mask}_mask`, 0) / 2 ** at) % 2 === 1;
  let [x, axis] = [whole, 0];
  for (const [at, step] of steps.entries()) {
    if (has('ellipsis', at)) {
      axis = Math.max(
        axis,
        x.shape.length - range(at + 1, steps.length).filter((later) => !has('new_axis', later)).length,
      );
    } else if (has('new_axis', at)) {
      x = insertAxes(x, [axis++]);
    } else if (has('shrink_axis', at)) {
      const [{ base, offset }, own] = [starts[at], axisIn(x.shape.length, axis)];
      x = base ? take(x, placeAt(base, offset), own, 'fromEnd') : entryAt(x, own, offset);
    } else {
      const [start, stop] = [has('begin', at) ? undefined : starts[at], has('end', at) ? undefined : stops[at]];
      x = sliceBetween(x, axisIn(x.shape.length, axis++), start, stop, step);
    }
  }
  return x;
}

export function plainSlice(call: TfCall): Node {
  const rank = call.x.shape.length;
  const counts = withLength(call.shape(2), rank, 'bounds');
  return boundsIn(call, 1, rank).reduce<Node>((x, start, axis) => {
    if (counts[axis] === -1 && start.base) refuse('a length that is not known until a call');
    return sliceFrom(x, axis, start, counts[axis] === -1 ? subtract(x.shape[axis], start.offset) : counts[axis]);
  }, call.x);
}
