/** Gathering and scattering in the frameworks' many spellings, as the graph's `gather` and `scatter`. */

import { broadcastShape } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { broadcast, filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, map, select } from '../graph/ops/elementwise.js';
import { gather, take } from '../graph/ops/gather.js';
import { iota, placesAlong } from '../graph/ops/iota.js';
import { identityOf, reduce } from '../graph/ops/reduce.js';
import { dropAxes, insertAxes, reshape, withRank } from '../graph/ops/reshape.js';
import { scatter } from '../graph/ops/scatter.js';
import { slice } from '../graph/ops/slice.js';
import { sortOrder } from '../graph/ops/sort.js';
import { moveAxis, transpose } from '../graph/ops/transpose.js';
import { refuse } from '../refusal.js';
import { less, minus, where, X, Y } from '../vocabulary/formula.js';
import { axisIn, fixed, inverse, permuted, product, range, type Shape, withLength } from '../vocabulary/shapes.js';
import { isFixed, type Size, sameSizes } from '../vocabulary/size.js';
import type { Combination, Indexing, Reduction } from '../vocabulary/types.js';
import { arithmeticOf, isFloat } from '../vocabulary/types.js';
import { alongAxis } from './axes.js';
import { piecesOf } from './overwrite.js';
import type { Distinct } from './selection.js';

const withoutOnes = (shape: Shape): Size[] => shape.filter((extent) => extent !== 1);

function isOne(x: Node): boolean {
  if (x.op === 'broadcast' || x.op === 'reshape') return isOne(x.inputs[0]);
  return x.op === 'constant' && x.value.elements.every((value) => value === 1);
}

/** The node before it was broadcast, in its own rank. */
export function compact(x: Node): Node {
  const [source] = x.inputs;
  if (x.op === 'broadcast') return compact(source);
  if (x.op === 'cast') return cast(compact(source), x.dtype);
  if (x.op === 'elementwise' && x.operator === 'multiply' && isOne(x.inputs[1])) return compact(source);
  const keepsOrder = x.op === 'reshape' || (x.op === 'transpose' && withoutOnes(x.shape).length < 2);
  if (!keepsOrder || !sameSizes(withoutOnes(x.shape), withoutOnes(source.shape))) return x;
  const inner = compact(source);
  const extents = inner.shape.filter((_, axis) => source.shape[axis] !== 1);
  return reshape(
    inner,
    x.shape.map((extent) => (extent === 1 ? 1 : (extents.shift() as Size))),
  );
}

/** The axis along which an index runs through all `extent` places in order, or -1. */
function sweptAxis(index: Node, extent: Size): number {
  let source = index;
  while (source.op === 'reshape' || (source.op === 'cast' && /^int(32|64)$/.test(source.dtype)))
    [source] = source.inputs;
  const sweeps = source.op === 'iota' && sameSizes(withoutOnes(index.shape), [extent]);
  return sweeps ? index.shape.findIndex((own) => own !== 1) : -1;
}

/** One index for several axes, as if they were flattened. Each is checked against its own extent. */
function flatPlaces(indices: readonly Node[], extents: Shape, indexing: Indexing, marksStrays: boolean): Node {
  if (indices.length === 1) return indices[0];
  return indices.reduce(
    (sofar, index, at) => {
      const place = take(iota(extents[at]), index, 0, indexing);
      const flat = compute('add', compute('multiply', sofar, scalar('int64', extents[at])), place);
      // Once it is negative, it stays so.
      return marksStrays ? select(compute('equal', place, cast(index, 'int64')), flat, -1) : flat;
    },
    scalar('int64', 0),
  );
}

/**
 * Lays out indexing of the first axes as `[…batch, picked, …rest]`. An axis that its index merely runs through, as the
 * first of `x[arange(n), i]`, is a batch axis, which keeps rows independent.
 */
function arranged(data: Node, given: readonly Node[], indexing: Indexing, isScatter: boolean) {
  if (given.length < 1 || given.length > data.shape.length) refuse(`indices of ${given.length} axes`);
  const outer = broadcastShape(given);
  const rank = outer.length;
  const indices = given.map((index) => compact(withRank(index, rank)));
  const swept = indices.map((index, at) => sweptAxis(index, data.shape[at]));
  const isBatch = (at: number): boolean => swept[at] >= 0 && swept.indexOf(swept[at]) === at;
  const batch = range(0, given.length).filter(isBatch);
  const picked = range(0, given.length).filter((at) => !isBatch(at));
  const [lead, rest] = [permuted(data.shape, batch), data.shape.slice(given.length)];
  const dataOrder = [...batch, ...picked, ...range(given.length, data.shape.length)];
  const indexOrder = [...new Set([...permuted(swept, batch), ...range(0, rank)])];
  const within = permuted(outer, indexOrder).slice(batch.length);

  const extents = permuted(data.shape, picked);
  const flat = flatPlaces(permuted(indices, picked), extents, indexing, isScatter && indexing === 'lenient');
  const turned = transpose(withRank(flat, rank), indexOrder);
  const ownLead = turned.shape.slice(0, batch.length);
  return {
    lines: reshape(transpose(data, dataOrder), [...lead, product(extents), ...rest]),
    places: reshape(broadcast(turned, [...ownLead, ...within]), [...ownLead, product(within), ...rest.map(() => 1)]),
    axis: batch.length,
    dataOrder,
    /** Of the picked entries, as the caller has them, in the order that they have here, and flattened. */
    pickedShape: [...outer, ...rest],
    pickedOrder: [...indexOrder, ...range(rank, rank + rest.length)],
    flatShape: [...lead, product(within), ...rest],
  };
}

/** NumPy's `data[i, j, …]`: the indices broadcast together, and their axes stand in the place of the first ones. */
export function gatherAt(data: Node, indices: readonly Node[], indexing: Indexing): Node {
  const { lines, places, axis, pickedShape, pickedOrder } = arranged(data, indices, indexing, false);
  const found = reshape(gather(lines, places, axis, indexing), permuted(pickedShape, pickedOrder));
  return transpose(found, inverse(pickedOrder));
}

/** The base after `base[i, j, …] = updates`, or `+=` and the like. The updates broadcast. */
export function scatterAt(
  combination: Combination,
  base: Node,
  indices: readonly Node[],
  updates: Node,
  indexing: Indexing,
): Node {
  const { lines, places, axis, dataOrder, pickedShape, pickedOrder, flatShape } = arranged(
    base,
    indices,
    indexing,
    true,
  );
  const flat = reshape(transpose(broadcast(updates, pickedShape), pickedOrder), flatShape);
  const result = scatter(combination, lines, places, flat, axis, indexing);
  return transpose(reshape(result, permuted(base.shape, dataOrder)), inverse(dataOrder));
}

/** The indices that lie along the last axis. Those that were just joined are taken as they were. */
function componentsOf(tuples: Node): Node[] {
  const last = axisIn(tuples.shape.length, -1);
  const count = fixed(tuples.shape[last]);
  if (count > 64) refuse(`indices of ${count} axes`);
  return range(0, count).map((at) => dropAxes(piecesOf(tuples, last, at, 1)[0], [last]));
}

/** Indices that run through the first axes of `data`, which are also the first of `shape`. */
function batchIndices(data: Node, shape: Shape, batchAxes: number): Node[] {
  if (!(batchAxes >= 0 && batchAxes <= shape.length && batchAxes < data.shape.length))
    refuse(`${batchAxes} batch axes`);
  return range(0, batchAxes).map((axis) => placesAlong(shape.with(axis, data.shape[axis]), axis));
}

/** `gather_nd`: the last axis of `tuples` indexes the axes of `data` that follow the batch axes, which both have. */
export function gatherTuples(data: Node, tuples: Node, batchAxes: number, indexing: Indexing): Node {
  const batch = batchIndices(data, tuples.shape.slice(0, -1), batchAxes);
  return gatherAt(data, [...batch, ...componentsOf(tuples)], indexing);
}

/** `scatter_nd`, onto a base. */
export function scatterTuples(
  combination: Combination,
  base: Node,
  tuples: Node,
  updates: Node,
  indexing: Indexing,
): Node {
  return scatterAt(combination, base, componentsOf(tuples), updates, indexing);
}

/** `take`, with its own indices for each entry of the first `batchAxes` axes. */
export function takeInBatches(data: Node, indices: Node, along: number, batchAxes: number, indexing: Indexing): Node {
  const axis = axisIn(data.shape.length, along);
  if (axis < batchAxes) refuse(`${batchAxes} batch axes and the axis ${axis}`);
  const batch = batchIndices(data, indices.shape, batchAxes);
  const found = gatherAt(moveAxis(data, axis, batchAxes), [...batch, indices], indexing);
  const [rank, after] = [indices.shape.length, indices.shape.length + axis - batchAxes];
  const order = [range(0, batchAxes), range(rank, after), range(batchAxes, rank), range(after, found.shape.length)];
  return transpose(found, order.flat());
}

/**
 * The corner of `x` that has the extents of `shape`, other than along `except`. Unless `cutsFree`, two free extents are
 * taken to be equal, which each call checks.
 */
export function cornerOf(x: Node, shape: Shape, except?: number, cutsFree = false): Node {
  return withLength(shape, x.shape.length, 'axes of indices').reduce<Node>(
    (part, extent, axis) =>
      axis !== except && (cutsFree || isFixed(extent) || isFixed(x.shape[axis])) ? slice(part, axis, 0, extent) : part,
    x,
  );
}

/** PyTorch's `gather`. Unlike in the graph's own, nothing broadcasts, and the indices may cover only a corner. */
export function gatherElements(data: Node, indices: Node, along: number, indexing: Indexing, cutsFree = false): Node {
  const axis = axisIn(data.shape.length, along);
  return broadcast(
    gather(cornerOf(data, indices.shape, axis, cutsFree), compact(indices), axis, indexing),
    indices.shape,
  );
}

/** PyTorch's `scatter`. The indices may cover only a corner of the base, and of the updates. */
export function scatterElements(
  combination: Combination,
  base: Node,
  indices: Node,
  updates: Node,
  along: number,
  indexing: Indexing,
): Node {
  const [axis, used] = [axisIn(base.shape.length, along), cornerOf(updates, indices.shape)];
  if (cornerOf(base, indices.shape, axis) === base) {
    return scatter(combination, base, compact(indices), broadcast(used, indices.shape), axis, indexing);
  }
  const all = base.shape.map((_, at) => (at === axis ? indices : placesAlong(indices.shape, at)));
  return scatterAt(combination, base, all, used, indexing);
}

/**
 * Reduces the entries that have the same id, where the axes of `ids` are the first of `data`. A segment with no entries
 * is `empty`, or else the reduction of nothing; their mean is 0.
 */
export function reduceSegments(
  reduction: Reduction | 'mean',
  data: Node,
  ids: Node,
  count: Size,
  indexing: Indexing,
  empty?: number,
): Node {
  const { dtype } = data;
  const rest = data.shape.slice(ids.shape.length);
  const over = (how: Reduction, terms: Node, shape: Shape): Node =>
    scatterAt(how, filled(dtype, [count, ...shape], identityOf(how, dtype)), [ids], terms, indexing);
  const result = over(reduction === 'mean' ? 'sum' : reduction, data, rest);
  const sizes = reshape(over('sum', scalar(dtype, 1), []), [count, ...rest.map(() => 1)]);
  const scaled = reduction === 'mean' ? compute('divide', result, compute('max', sizes, 1)) : result;
  return empty === undefined ? scaled : select(compute('equal', sizes, 0), empty, scaled);
}

/** `count` entries of a sorted axis from `start` on, and their places. Of equal ones, the first leads. */
export function topK(
  x: Node,
  count: Size,
  along: number,
  largest: boolean,
  start: Size = 0,
): [values: Node, places: Node] {
  const axis = axisIn(x.shape.length, along);
  const places = slice(sortOrder(x, axis, largest), axis, start, count);
  return [gather(x, places, axis, 'lenient'), places];
}

/**
 * A scatter, which `onto` does, that may take the mean, and may leave the base out wherever an update lands. `thinned`
 * gives extent 1 to axes along which the indices do not vary, so that counting is cheap.
 */
export function reducedOnto(
  reduction: Combination | 'mean',
  [base, updates]: readonly Node[],
  onto: (combination: Combination, base: Node, updates: Node) => Node,
  keepsBase = true,
  thinned = (shape: Shape): Shape => shape,
): Node {
  if (reduction === 'replace' || (keepsBase && reduction !== 'mean')) return onto(reduction, base, updates);
  const [combination, dtype] = [reduction === 'mean' ? 'sum' : reduction, arithmeticOf(base.dtype)];
  const counts = onto(
    'sum',
    filled(dtype, thinned(base.shape), Number(keepsBase)),
    filled(dtype, thinned(updates.shape), 1),
  );
  const start = keepsBase ? base : select(compute('equal', counts, 0), base, identityOf(combination, base.dtype));
  if (reduction !== 'mean') return onto(reduction, start, updates);
  const total = onto('sum', cast(start, dtype), cast(updates, dtype));
  return cast(compute(isFloat(dtype) ? 'divide' : 'floorDivideIntegers', total, compute('max', counts, 1)), base.dtype);
}

/** For each value, how many entries of the sorted last axis are less than it or, with `isRight`, not greater. NaN is last. */
export function insertionPlaces(sorted: Node, values: Node, isRight: boolean): Node {
  const row = sorted.shape.length > 1 ? insertAxes(sorted, [-2]) : sorted;
  const isBeyond = compute('not', compute(isRight ? 'greater' : 'greaterOrEqual', row, insertAxes(values, [-1])));
  return dropAxes(reduce('sum', cast(isBeyond, 'int64'), [-1]), [-1]);
}

/** Reverses the start of an axis. Each entry of the axis `batch` has its own length. */
export function reverseSequences(x: Node, lengths: Node, along: number, batch: number): Node {
  const operands = [placesAlong(x.shape, axisIn(x.shape.length, along)), alongAxis(cast(lengths, 'int64'), x, batch)];
  return gather(x, map(where(less(X, Y), minus(minus(Y, 1), X), X), operands), along, 'strict');
}

/** Distinct entries in the order in which they first occur. */
export function byFirstPlace({ values, places, inverse, counts }: Distinct): Distinct {
  const order = sortOrder(places, 0, false);
  const ordered = (x: Node): Node => take(x, order, 0, 'lenient');
  const renumbered = take(sortOrder(order, 0, false), inverse, 0, 'lenient');
  return { values: ordered(values), places: ordered(places), inverse: renumbered, counts: ordered(counts) };
}
