/** Gathering and scattering. */

import { assumeEqual, broadcastShape } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { gather, take } from '../../../graph/ops/gather.js';
import { iota } from '../../../graph/ops/iota.js';
import { padAxis } from '../../../graph/ops/pad.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { dropAxes, insertAxes, reshape, withRank } from '../../../graph/ops/reshape.js';
import { scatter } from '../../../graph/ops/scatter.js';
import { transpose } from '../../../graph/ops/transpose.js';
import { remainder } from '../../../layers/arithmetic.js';
import {
  compact,
  cornerOf,
  gatherAt,
  gatherElements,
  insertionPlaces,
  reducedOnto,
  reduceSegments,
  scatterAt,
} from '../../../layers/indexing.js';
import { oneHot } from '../../../layers/places.js';
import { cumulative } from '../../../layers/running.js';
import { refuse } from '../../../refusal.js';
import { inverse, product, range, repeated, type Shape } from '../../../vocabulary/shapes.js';
import { type Size, subtract } from '../../../vocabulary/size.js';
import type { Combination, Indexing } from '../../../vocabulary/types.js';
import { isNode, type Operand } from '../common/operands.js';
import { placeholder, writeThrough } from '../common/views.js';
import { type Args, type Table, tensorOf } from './arguments.js';
import { weighted } from './arithmetic.js';
import { placesIn } from './selection.js';
import { inCommonType, nodeAs } from './types.js';

interface Subscripts {
  readonly indices: readonly Node[];
  /** The subscripted axes, and then the others. */
  readonly order: readonly number[];
  /** Where the indices' axes stand in the result: in the place of neighbouring subscripts, and otherwise first. */
  readonly place: number;
  readonly rank: number;
}

function subscriptsIn(args: Args): Subscripts {
  const given = args.list('indices').reduce<Operand[]>((sofar, own) => {
    if (!isNode(own) || !['bool', 'uint8'].includes(own.dtype)) return sofar.concat([own]);
    if (own.shape.length === 0 || sofar.length + own.shape.length > args.rank)
      refuse(`a mask of rank ${own.shape.length}`);
    for (const [at, extent] of own.shape.entries()) assumeEqual(extent, args.x.shape[sofar.length + at]);
    return sofar.concat(placesIn(own));
  }, []);
  const axes = range(0, given.length).filter((axis) => given[axis] !== null);
  const indices = axes.map((axis) => tensorOf(given[axis]));
  if (given.length > args.rank || axes.length === 0)
    refuse(`${given.length} subscripts of a tensor of rank ${args.rank}`);
  return {
    indices,
    order: [...axes, ...range(0, args.rank).filter((axis) => !axes.includes(axis))],
    place: axes.every((axis, at) => axis === axes[0] + at) ? axes[0] : 0,
    rank: broadcastShape(indices).length,
  };
}

/** How the axes of `x[…]` come from those of a result that has the indices' axes first. */
function pickedOrder({ indices, order, place, rank }: Subscripts): number[] {
  return range(rank, rank + order.length - indices.length).toSpliced(place, 0, ...range(0, rank));
}

function index(args: Args): Node {
  const subscripts = subscriptsIn(args);
  const { indices, order } = subscripts;
  if (indices.length === 1) return take(args.x, indices[0], order[0], 'fromEnd');
  return transpose(gatherAt(transpose(args.x, order), indices, 'fromEnd'), pickedOrder(subscripts));
}

function indexPut(args: Args): Node {
  const subscripts = subscriptsIn(args);
  const picked = pickedOrder(subscripts);
  const given = nodeAs(args.need('values'), args.x.dtype);
  const values = withRank(
    reshape(given, given.shape.slice(Math.max(given.shape.length - picked.length, 0))),
    picked.length,
  );
  const [base, updates] = [transpose(args.x, subscripts.order), transpose(values, inverse(picked))];
  const combination = args.flag('accumulate') ? 'sum' : 'replace';
  return transpose(scatterAt(combination, base, subscripts.indices, updates, 'fromEnd'), inverse(subscripts.order));
}

const COMBINING = {
  sum: 'sum',
  add: 'sum',
  prod: 'product',
  multiply: 'product',
  amax: 'max',
  amin: 'min',
  mean: 'mean',
  replace: 'replace',
} as const;

/** A scatter with `reduce` and `include_self`. The indices broadcast to the updates. */
function scattered(args: Args, base: Node, indices: Node, updates: Node, indexing: Indexing = 'strict'): Node {
  const how = args.choice('reduce', COMBINING, args.name.endsWith('add') ? 'sum' : 'replace');
  const axis = args.axis();
  const onto = (own: Combination, start: Node, terms: Node): Node =>
    scatter(own, start, indices, terms, axis, indexing);
  const thinned = (shape: Shape): Shape => indices.shape.with(axis, shape[axis]);
  return reducedOnto(how, [base, updates], onto, args.flag('include_self', true), thinned);
}

function scatterAlong(args: Args): Node {
  const [{ x }, indices, axis] = [args, args.tensor('index'), args.axis()];
  const source = nodeAs(args.need('src value'), x.dtype);
  const updates =
    source.shape.length === 0 ? broadcast(source, indices.shape) : cornerOf(source, indices.shape, undefined, true);
  const [view, base] = [placeholder(x), cornerOf(x, indices.shape, axis, true)];
  const result = scattered(args, base, compact(indices), updates);
  return base === x
    ? result
    : writeThrough({ source: view, result: cornerOf(view, indices.shape, axis, true) }, x, result);
}

function scatterSlices(args: Args): Node {
  const [{ x }, axis, given] = [args, args.axis(), args.tensor('index')];
  const count = product(given.shape);
  const source = weighted(nodeAs(args.need('source value'), x.dtype), args.get('alpha'));
  const indices = reshape(given, repeated<Size>(1, args.rank).with(axis, count));
  const updates = broadcast(source, x.shape.with(axis, count));
  return scattered(args, x, indices, updates, args.name === 'index_fill' ? 'fromEnd' : 'strict');
}

function embedding(args: Args): Node {
  const [indices, ignored] = [args.tensor('indices'), args.number('padding_idx', -1)];
  const rows = take(args.x, indices, 0, 'strict');
  // The padding's row is not trained.
  return ignored < 0
    ? rows
    : select(insertAxes(compute('equal', indices, ignored), [-1]), compute('detach', rows), rows);
}

function searchSorted(args: Args): Node {
  const [given, values] = inCommonType([args.need('sorted_sequence boundaries'), args.need('self')]);
  const sorter = args.optional('sorter');
  const isRight = args.flag('right') || args.get('side') === 'right';
  const places = insertionPlaces(sorter ? gather(given, sorter, -1, 'strict') : given, values, isRight);
  return cast(places, args.flag('out_int32') ? 'int32' : 'int64');
}

function segmentReduce(args: Args): Node {
  if (args.number('axis', 0) !== 0 || args.tensor('lengths offsets').shape.length !== 1) refuse('an axis other than 0');
  const { x } = args;
  const offsets =
    args.optional('offsets') ?? padAxis(cumulative('sum', args.tensor('lengths'), 0, false, false), 0, 1, 0, 0);
  const count = subtract(offsets.shape[0], 1);
  const ids = compute('subtract', insertionPlaces(cast(offsets, 'int64'), iota(x.shape[0]), true), 1);
  const how = args.choice('reduce', { sum: 'sum', prod: 'product', max: 'max', min: 'min', mean: 'mean' } as const);
  if (args.has('initial')) refuse('an initial value');
  return reduceSegments(how, x, ids, count, 'lenient', how === 'mean' ? Number.NaN : undefined);
}

export const INDEXING: Table = {
  'index _unsafe_index': index,
  'index_put _unsafe_index_put': indexPut,
  index_select: (args) => take(args.x, reshape(args.tensor('index'), [-1]), args.axis(), 'strict'),
  take: (args) => take(reshape(args.x, [-1]), args.tensor('index'), 0, 'fromEnd'),
  put(args) {
    const [base, places, values] = [args.x, args.tensor('index'), args.tensor('source')].map((own) =>
      reshape(own, [product(own.shape)]),
    );
    return reshape(
      scatter(args.flag('accumulate') ? 'sum' : 'replace', base, places, values, 0, 'fromEnd'),
      args.x.shape,
    );
  },
  take_along_dim(args) {
    const operands = [args.x, args.tensor('indices')];
    const [x, indices] = args.has('dim') ? operands : operands.map((own) => reshape(own, [-1]));
    // Along an axis, PyTorch lets any index wrap round.
    const places = args.has('dim') ? remainder(indices, scalar('int64', x.shape[args.axis()]), true) : indices;
    return gather(x, places, args.number('dim', 0), 'strict');
  },
  gather: (args) => gatherElements(args.x, args.tensor('index'), args.axis(), 'strict', true),
  'scatter scatter_add scatter_reduce': scatterAlong,
  'index_add index_copy index_fill index_reduce': scatterSlices,
  masked_scatter(args) {
    const mask = reshape(broadcast(args.tensor('mask'), args.x.shape), [-1]);
    const places = select(mask, cumulative('sum', cast(mask, 'int64'), 0, true, false), 0);
    const found = take(reshape(args.tensor('source'), [-1]), places, 0, 'strict');
    return reshape(select(mask, found, reshape(args.x, [-1])), args.x.shape);
  },
  embedding,
  one_hot(args) {
    const depth = args.size('num_classes', -1);
    if (depth === -1) refuse('a number of classes that depends on the data; give num_classes');
    return oneHot(take(iota(depth), args.x, 0, 'strict'), depth, -1, scalar('int64', 1), scalar('int64', 0));
  },
  'searchsorted bucketize': searchSorted,
  isin(args) {
    const [x, others] = inCommonType([args.at(0), args.at(1)]);
    const isAmong = dropAxes(reduce('max', compute('equal', insertAxes(x, [-1]), reshape(others, [-1])), [-1]), [-1]);
    return args.flag('invert') ? compute('not', isAmong) : isAmong;
  },
  segment_reduce: segmentReduce,
};
