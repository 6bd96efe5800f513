/** Results that depend on where an element lies. */
import type { Node } from '../graph/node.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { placesAlong } from '../graph/ops/iota.js';
import { isExtreme, reduce } from '../graph/ops/reduce.js';
import { insertAxes } from '../graph/ops/reshape.js';
import { axisIn } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';

/** Of each matrix, what lies on or above a diagonal, or else on or below it. The rest is 0. */
export function triangle(x: Node, diagonal: number, upper: boolean): Node {
  const [row, column] = [-2, -1].map((axis) => placesAlong(x.shape, axisIn(x.shape.length, axis)));
  return select(compute(upper ? 'lessOrEqual' : 'greaterOrEqual', compute('add', row, diagonal), column), x, 0);
}

/** The first or last place of the extreme along an axis, which stays. A NaN is the extreme, as in NumPy. */
export function placeOfExtreme(extreme: 'min' | 'max', x: Node, axis: number, last: boolean): Node {
  const elsewhere = scalar('int64', last ? 0 : x.shape[axis]);
  const places = select(isExtreme(x, reduce(extreme, x, [axis])), placesAlong(x.shape, axis), elsewhere);
  return reduce(last ? 'max' : 'min', places, [axis]);
}

export function oneHot(indices: Node, depth: Size, axis: number, on: Node, off: Node): Node {
  const place = axisIn(indices.shape.length + 1, axis);
  const spread = insertAxes(cast(indices, 'int64'), [place]);
  return select(compute('equal', spread, placesAlong(spread.shape.with(place, depth), place)), on, off);
}
