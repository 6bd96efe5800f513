/** Results whose length depends on the values in a call. */

import { assertThat, COMPUTED, computedExtent } from '../graph/effects.js';
import { Evaluator } from '../graph/evaluate.js';
import type { Node } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { concat } from '../graph/ops/concat.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { take } from '../graph/ops/gather.js';
import { iota, placesAlong } from '../graph/ops/iota.js';
import { reduce } from '../graph/ops/reduce.js';
import { reshape } from '../graph/ops/reshape.js';
import { scatter } from '../graph/ops/scatter.js';
import { slice } from '../graph/ops/slice.js';
import { sortOrder } from '../graph/ops/sort.js';
import { axisIn, fixed, product, range } from '../vocabulary/shapes.js';
import { extentsIn, max, type Size, sameSize, sizeKey } from '../vocabulary/size.js';
import { stack } from './axes.js';
import { cumulative } from './running.js';

const flat = (x: Node): Node => reshape(x, [product(x.shape)]);

/** The sum of some counts, as an extent. */
function totalOf(counts: Node): Size {
  const total = reduce('sum', cast(flat(counts), 'int64'), [0]);
  return new Evaluator().valueOf(total)?.elements[0] ?? computedExtent(total, counts);
}

/** Row-major, in rising order. */
export function placesOfTruths(mask: Node, count = totalOf(cast(mask, 'bool'))): Node {
  return slice(sortOrder(cast(cast(flat(mask), 'bool'), 'float32'), 0, true), 0, 0, count);
}

function subscriptsAt(places: Node, { shape }: Node): Node[] {
  const quotients = range(0, shape.length + 1).map((axis) =>
    compute('divide', places, scalar('int64', max(product(shape.slice(axis)), 1))),
  );
  return shape.map((extent, axis) =>
    compute('subtract', quotients[axis + 1], compute('multiply', quotients[axis], scalar('int64', extent))),
  );
}

/** The subscripts of the elements that are not 0, as `[count, rank]`. */
export function nonzero(x: Node): Node {
  const places = placesOfTruths(x);
  return x.shape.length > 0 ? stack(subscriptsAt(places, x), 1) : filled('int64', [places.shape[0], 0], 0);
}

/** `x[…, mask]`: one axis of the chosen entries stands in the place of the mask's, which begin at `along`. */
export function selected(x: Node, mask: Node, along: number): Node {
  const axis = axisIn(x.shape.length, along);
  const lines = reshape(x, x.shape.toSpliced(axis, mask.shape.length, product(mask.shape)));
  return take(lines, placesOfTruths(mask), axis, 'lenient');
}

/** The one axis on which the shapes differ, if a step computes either's extent there. */
export function unevenAxis({ shape }: Node, other: Node): number | undefined {
  if (shape.length !== other.shape.length) return undefined;
  const [axis, ...more] = range(0, shape.length).filter((own) => !sameSize(shape[own], other.shape[own]));
  const names = axis === undefined || more.length > 0 ? [] : [shape[axis], other.shape[axis]].flatMap(extentsIn);
  return names.some((name) => name.startsWith(COMPUTED)) ? axis : undefined;
}

/** Picks one of two lists that differ in length along `axis`. Pairs of the same lengths give results of one extent. */
export function listChooser(condition: Node): (whereTrue: Node, whereFalse: Node, axis: number) => Node {
  const extents = new Map<string, Size>();
  return (whereTrue, whereFalse, axis) => {
    const lengths = [whereTrue.shape[axis], whereFalse.shape[axis]];
    const [key, [first, second]] = [lengths.map(sizeKey).join(), lengths.map((own) => scalar('int64', own))];
    if (!extents.has(key)) extents.set(key, computedExtent(select(condition, first, second)));
    const places = compute('add', iota(extents.get(key) as Size), select(condition, 0, first));
    return take(concat([whereTrue, whereFalse], axis), places, axis, 'lenient');
  };
}

export type Distinct = Record<'values' | 'places' | 'inverse' | 'counts', Node>;

/**
 * The distinct entries of axis 0, in the order of their elements, with each one's first place and count. With
 * `onlyRuns`, entries are merged only where they follow each other. No NaN equals another.
 */
export function unique(x: Node, onlyRuns = false): Distinct {
  const [count, ...rest] = x.shape;
  const rows = reshape(x, [count, product(rest)]);
  const order = range(0, onlyRuns ? 0 : fixed(product(rest))).reduceRight((sofar, column) => {
    const keys = flat(take(slice(rows, 1, column, 1), sofar, 0, 'lenient'));
    return take(sofar, sortOrder(keys, 0, false), 0, 'lenient');
  }, iota(count));
  const sorted = take(rows, order, 0, 'lenient');
  const before = take(sorted, compute('subtract', iota(count), 1), 0, 'lenient');
  const isNew = compute(
    'or',
    flat(reduce('max', compute('notEqual', sorted, before), [1])),
    compute('equal', iota(count), 0),
  );
  const starts = placesOfTruths(isNew);
  const groups = compute('subtract', cumulative('sum', cast(isNew, 'int64'), 0, false, false), 1);
  const places = take(order, starts, 0, 'lenient');
  return {
    values: take(x, places, 0, 'lenient'),
    places,
    inverse: scatter('replace', filled('int64', [count], 0), order, groups, 0, 'lenient'),
    counts: scatter('sum', filled('int64', starts.shape, 0), groups, filled('int64', [count], 1), 0, 'lenient'),
  };
}

/** Each place of `counts`, as often as its count says. */
export function repeatedPlaces(counts: Node, total = totalOf(counts)): Node {
  assertThat(compute('greaterOrEqual', counts, 0), 'repeats can not be negative', true);
  const ends = cumulative('sum', cast(flat(counts), 'int64'), 0, false, false);
  const marks = scatter('sum', filled('int64', [total], 0), ends, filled('int64', ends.shape, 1), 0, 'lenient');
  return cumulative('sum', marks, 0, false, false);
}

/** The rows and the columns, as `[2, count]`, of what lies on or above a diagonal, or else on or below it. */
export function triangleIndices(rows: Size, columns: Size, offset: number, isUpper: boolean): Node {
  const [row, column] = [0, 1].map((axis) => placesAlong([rows, columns], axis));
  const mask = compute(isUpper ? 'lessOrEqual' : 'greaterOrEqual', compute('add', row, offset), column);
  return stack(subscriptsAt(placesOfTruths(mask), mask), 0);
}
