/** Windows whose places are data. A window that is read is moved until it fits, and one that is scattered is dropped. */

import type { Node } from '../../graph/node.js';
import { remake } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, isElementwise, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { iota, placesAlong } from '../../graph/ops/iota.js';
import { dropAxes, insertAxes, reshape } from '../../graph/ops/reshape.js';
import { scatter } from '../../graph/ops/scatter.js';
import { slice } from '../../graph/ops/slice.js';
import { transpose } from '../../graph/ops/transpose.js';
import { gatherAt, scatterAt } from '../../layers/indexing.js';
import { piecesOf, withSliceSet } from '../../layers/overwrite.js';
import { refuse } from '../../refusal.js';
import {
  axisIn,
  fixed,
  inverse,
  permuted,
  product,
  range,
  repeated,
  type Shape,
  withLength,
} from '../../vocabulary/shapes.js';
import { max, min, provablyAtLeast, type Size, sameSize, subtract } from '../../vocabulary/size.js';
import type { Combination } from '../../vocabulary/types.js';
import { sliced } from './arrays.js';
import { byParts, type HloCall, type HloLowerings } from './call.js';
import { combinerOf } from './reductions.js';
import { compact } from './values.js';

/** One entry of an axis, which stays. It looks through the joins that made a list of indices, and what was done to that. */
function component(list: Node, axis: number, at: number): Node {
  if (list.shape[axis] === 1) return list;
  if (isElementwise(list))
    return remake(
      list,
      list.inputs.map((x) => component(x, axis, at)),
    );
  if (list.op === 'broadcast') return broadcast(component(list.inputs[0], axis, at), list.shape.with(axis, 1));
  return piecesOf(list, axis, at, 1)[0];
}

function knownIndex({ context }: HloCall, index: Node): Size | undefined {
  return product(index.shape) === 1 ? context.evaluator.valueOf(index)?.elements[0] : undefined;
}

function clamped(start: Node, last: Size): Node {
  return compute('hardTanh', cast(start, 'int64'), 0, scalar('int64', last));
}

/** The window of `sizes` at one start for each axis. */
function windowAt(call: HloCall, starts: readonly (Node | undefined)[], sizes: Shape): Node {
  return withLength(sizes, call.x.shape.length, 'sizes').reduce<Node>((y, size, axis) => {
    const [start, last] = [starts[axis], subtract(y.shape[axis], size)];
    if (last === 0) return y;
    const known = start ? knownIndex(call, start) : 0;
    if (known !== undefined) return slice(y, axis, min(max(known, 0), last), size);
    const first = reshape(start as Node, [1]);
    return take(y, size === 1 ? first : compute('add', clamped(first, last), iota(size)), axis, 'lenient');
  }, call.x);
}

/** JAX gives the limits of a window whose start is data as that start plus the sizes. */
function dynamicSlice(call: HloCall): Node {
  const [start, limit] = [call.input(1), call.input(2)];
  const { evaluator } = call.context;
  if (evaluator.valueOf(start)) return sliced(call.x, call.shape(1), call.shape(2), call.numbers(3));
  const sizes =
    limit.op === 'elementwise' && limit.operator === 'add' && limit.inputs[0] === compact(start) && limit.inputs[1];
  if (!sizes || call.numbers(3).some((step) => step !== 1))
    refuse('a result whose shape depends on the values in a call');
  return windowAt(
    call,
    call.x.shape.map((_, axis) => component(start, 0, axis)),
    call.with([broadcast(sizes, start.shape)]).shape(0),
  );
}

/** The base with `part` combined into the window at `starts`, which lies inside it. */
function withWindow(base: Node, starts: readonly (Size | Node)[], part: Node, combination: Combination): Node {
  const axis = part.shape.findIndex((extent, own) => !sameSize(extent, base.shape[own]));
  const [start, size] = [starts[axis], part.shape[axis]];
  if (axis < 0)
    return combination === 'replace'
      ? part
      : compute(({ sum: 'add', product: 'multiply', min: 'min', max: 'max' } as const)[combination], base, part);
  if (typeof start !== 'object' || !('op' in start)) {
    return withSliceSet(base, axis, start, 1, withWindow(slice(base, axis, start, size), starts, part, combination));
  }
  const places = size === 1 ? reshape(start, [1]) : compute('add', reshape(start, [1]), iota(size));
  const merged = withWindow(take(base, places, axis, 'lenient'), starts, part, combination);
  const line = reshape(places, repeated<Size>(1, base.shape.length).with(axis, size));
  return scatter('replace', base, line, merged, axis, 'lenient');
}

function updatedSlice(call: HloCall): Node {
  const [base, part] = [call.x, call.input(1)];
  const starts = withLength(base.shape, part.shape.length, 'axes').map((extent, axis) => {
    const [start, last] = [call.input(2 + axis), subtract(extent, part.shape[axis])];
    const known = knownIndex(call, start);
    return known === undefined ? clamped(start, last) : min(max(known, 0), last);
  });
  return withWindow(base, starts, part, 'replace');
}

/** The attributes of a gather, or those that answer to them in a scatter. */
interface Layout {
  /** The axes of the result, or of the updates, that run through the window. */
  readonly windowAxes: readonly number[];
  /** The operand's axes along which a window has one entry and no axis. */
  readonly collapsed: readonly number[];
  readonly batches: readonly number[];
  /** For each entry of a list of indices, the operand's axis. */
  readonly indexed: readonly number[];
  /** For each of the operand's axes, the window's start in each place of the indices. */
  readonly starts: readonly (Node | undefined)[];
  readonly outer: Shape;
}

function layoutOf(call: HloCall, names: readonly string[]): Layout {
  const [windowAxes, collapsed, batches, indexBatches, indexed] = names.map((name, at) =>
    call.ints(name, at === 2 || at === 3 ? [] : undefined),
  );
  const [given, listAxis] = [call.input(1), call.int('index_vector_dim')];
  const lists = listAxis === given.shape.length ? insertAxes(given, [listAxis]) : given;
  const outer = lists.shape.toSpliced(axisIn(lists.shape.length, listAxis), 1);
  withLength(indexed, fixed(lists.shape[listAxis]), 'indices');
  for (const axis of [...collapsed, ...batches, ...indexed]) axisIn(call.x.shape.length, axis);
  const starts = call.x.shape.map((_, axis) => {
    const own = indexBatches[batches.indexOf(axis)];
    if (own !== undefined) return placesAlong(outer, axisIn(outer.length, own - Number(own > listAxis)));
    return indexed.includes(axis)
      ? dropAxes(compact(component(lists, listAxis, indexed.indexOf(axis))), [listAxis])
      : undefined;
  });
  return { windowAxes, collapsed: [...collapsed, ...batches], batches, indexed, starts, outer };
}

/**
 * Windows as NumPy's indices, on an operand whose `picked` axes come first. The entries come as `[…outer, …the window
 * along the picked axes, …along the others]`, and `order` takes that, less its collapsed axes, to the model's own.
 */
function asIndices(
  { starts, outer, collapsed, windowAxes }: Layout,
  sizes: Shape,
  picked: readonly number[],
  place: (start: Node, axis: number) => Node,
) {
  const axes = [...picked, ...range(0, sizes.length).filter((axis) => !picked.includes(axis))];
  const within = permuted(sizes, picked);
  const indices = picked.map((axis, at) => {
    const start = reshape(starts[axis] as Node, [...(starts[axis] as Node).shape, ...within.map(() => 1)]);
    return sizes[axis] === 1
      ? start
      : compute('add', place(start, axis), placesAlong([...outer, ...within], outer.length + at));
  });
  const kept = axes.filter((axis) => !collapsed.includes(axis));
  const rank = outer.length + withLength(kept, windowAxes.length, 'axes of a window').length;
  const outerAxes = range(0, rank).filter((axis) => !windowAxes.includes(axis));
  const order = inverse([
    ...outerAxes,
    ...kept.map((axis) => windowAxes[kept.toSorted((a, b) => a - b).indexOf(axis)]),
  ]);
  const spread = indices.with(0, broadcast(indices[0], [...outer, ...within]));
  return {
    axes,
    indices: spread,
    order,
    shape: [...outer, ...permuted(sizes, axes)],
    keptShape: [...outer, ...permuted(sizes, kept)],
  };
}

/** One window, as a tensor with the axes of the result. */
function spreadOver({ windowAxes, collapsed, outer }: Layout, window: Node): Node {
  const own = dropAxes(window, collapsed);
  const ones = range(0, outer.length + windowAxes.length).filter((axis) => !windowAxes.includes(axis));
  const lifted = insertAxes(own, ones);
  return broadcast(
    lifted,
    lifted.shape.map((extent, axis) => outer[ones.indexOf(axis)] ?? extent),
  );
}

const GATHER = [
  'offset_dims',
  'collapsed_slice_dims',
  'operand_batching_dims',
  'start_indices_batching_dims',
  'start_index_map',
];
const SCATTER = [
  'update_window_dims',
  'inserted_window_dims',
  'input_batching_dims',
  'scatter_indices_batching_dims',
  'scatter_dims_to_operand_dims',
];

function gathered(call: HloCall, given: Shape): Node {
  const layout = layoutOf(call, GATHER);
  const sizes = withLength(given, call.x.shape.length, 'sizes').map((size, axis) =>
    layout.batches.includes(axis) ? 1 : size,
  );
  // An axis on which all windows start alike is sliced.
  const picked = [...sizes.keys()].filter((axis) => {
    const start = layout.starts[axis];
    return start && product(start.shape) !== 1 && !sameSize(sizes[axis], call.x.shape[axis]);
  });
  const part = windowAt(
    call,
    layout.starts,
    sizes.map((size, axis) => (picked.includes(axis) ? call.x.shape[axis] : size)),
  );
  if (picked.length === 0) return spreadOver(layout, part);
  const { axes, indices, order, keptShape } = asIndices(layout, sizes, picked, (start, axis) =>
    clamped(start, subtract(part.shape[axis], sizes[axis])),
  );
  return transpose(reshape(gatherAt(transpose(part, axes), indices, 'lenient'), keptShape), order);
}

function scattered(call: HloCall): Node {
  if (call.all.length !== 3) refuse('several operands');
  const [layout, base, combiner] = [layoutOf(call, SCATTER), call.x, combinerOf(call)];
  const combination = combiner === 'subtract' ? 'sum' : (combiner ?? refuse('a function of its own'));
  if (call.element.startsWith('complex') && combination !== 'sum' && combination !== 'replace')
    refuse('complex operands');
  if (/^uint(16|32|64)/.test(call.element) && combination !== 'replace') refuse(`operands of type ${call.element}`);
  const updates = combiner === 'subtract' ? compute('negate', call.input(2)) : call.input(2);
  const extents = permuted(
    updates.shape,
    layout.windowAxes.map((axis) => axisIn(updates.shape.length, axis)),
  );
  const sizes = base.shape.map((_, axis) =>
    layout.collapsed.includes(axis) ? 1 : (extents.shift() ?? refuse('too few axes')),
  );
  const lasts = sizes.map((size, axis) => subtract(base.shape[axis], size));
  const known = layout.starts.map((start) => (start ? knownIndex(call, start) : 0));
  const fits = known.every(
    (start, axis) => start !== undefined && provablyAtLeast(start, 0) && provablyAtLeast(lasts[axis], start),
  );
  if (fits && product(layout.outer) === 1)
    return withWindow(base, known as Size[], reshape(updates, sizes), combination);

  const starts = layout.starts.map(
    (start, axis) =>
      start ??
      (lasts[axis] === 0
        ? undefined
        : reshape(
            scalar('int64', 0),
            layout.outer.map(() => 1),
          )),
  );
  const picked = [...starts.keys()].filter(
    (axis) => starts[axis] && !(lasts[axis] === 0 && known[axis] === 0 && sizes[axis] !== 1),
  );
  if (picked.length === 0) refuse('no indices');
  const outside = (start: Node, axis: number): Node =>
    select(
      compute('equal', clamped(start, lasts[axis]), cast(start, 'int64')),
      cast(start, 'int64'),
      scalar('int64', base.shape[axis]),
    );
  const { axes, indices, order, shape } = asIndices({ ...layout, starts }, sizes, picked, outside);
  const entries = reshape(transpose(updates, inverse(order)), shape);
  return transpose(scatterAt(combination, transpose(base, axes), indices, entries, 'lenient'), inverse(axes));
}

export const INDEXING: HloLowerings = {
  dynamic_gather: byParts((call) => gathered(call, call.shape(2))),
  dynamic_slice: byParts((call) => windowAt(call, call.all.slice(1), call.ints('slice_sizes'))),
  dynamic_update_slice: byParts(updatedSlice),
  gather: byParts((call) => gathered(call, call.ints('slice_sizes'))),
  real_dynamic_slice: byParts(dynamicSlice),
  scatter: byParts(scattered),
};
