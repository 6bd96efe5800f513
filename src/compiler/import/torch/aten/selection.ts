/** Operators whose results have a length that depends on the values in a call. */

import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar, vector } from '../../../graph/ops/constant.js';
import { compute, select } from '../../../graph/ops/elementwise.js';
import { take } from '../../../graph/ops/gather.js';
import { padAxis } from '../../../graph/ops/pad.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { insertAxes, reshape } from '../../../graph/ops/reshape.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { remainder } from '../../../layers/arithmetic.js';
import { reduceSegments } from '../../../layers/indexing.js';
import { entryAt } from '../../../layers/python-slice.js';
import { nonzero, placesOfTruths, unique } from '../../../layers/selection.js';
import { fixed, product, range } from '../../../vocabulary/shapes.js';
import { max } from '../../../vocabulary/size.js';
import { type Args, sizeOf, type Table } from './arguments.js';

const columnsOf = (places: Node): Node[] => range(0, fixed(places.shape[1])).map((at) => entryAt(places, 1, at));

/** The subscripts, on each axis, of the elements that are not 0. */
export function placesIn(mask: Node): Node[] {
  return mask.shape.length < 2 ? [placesOfTruths(mask)] : columnsOf(nonzero(mask));
}

function distinct(args: Args): Node[] {
  const [{ x }, onlyRuns] = [args, args.name.includes('consecutive')];
  const axis = args.has('dim') ? args.axis() : undefined;
  const { values, inverse, counts } = unique(axis === undefined ? reshape(x, [-1]) : moveAxis(x, axis, 0), onlyRuns);
  return axis === undefined
    ? [values, reshape(inverse, x.shape), counts]
    : [moveAxis(values, 0, axis), inverse, counts];
}

export const SELECTION: Table = {
  'nonzero argwhere': ({ x }) => nonzero(x),
  nonzero_static(args) {
    const [{ x }, count] = [args, args.size('size')];
    const all = padAxis(reshape(cast(x, 'bool'), [-1]), 0, 0, count, 0);
    const places = insertAxes(placesOfTruths(all, count), [1]);
    const strides = vector(
      'int64',
      x.shape.map((_, axis) => max(product(x.shape.slice(axis + 1)), 1)),
    );
    const subscripts = remainder(
      compute('divide', places, strides),
      vector(
        'int64',
        x.shape.map((own) => max(own, 1)),
      ),
      false,
    );
    return select(take(all, places, 0, 'lenient'), subscripts, args.number('fill_value', -1));
  },
  nonzero_numpy: ({ x }) => placesIn(x),
  '_unique2 unique_dim unique_consecutive unique_dim_consecutive': distinct,
  _unique: (args) => distinct(args).slice(0, 2),
  bincount(args) {
    const highest = reduce('max', padAxis(cast(args.x, 'int64'), 0, 0, 1, args.number('minlength', 0) - 1), [0]);
    const given = args.optional('weights');
    const weights = given ? cast(given, given.dtype === 'float32' ? 'float32' : 'float64') : scalar('int64', 1);
    return reduceSegments(
      'sum',
      broadcast(weights, args.x.shape),
      args.x,
      sizeOf(compute('add', highest, 1)),
      'strict',
    );
  },
};
