/** Results that depend on where an element lies. */

import type { Node } from '../graph/node.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { placesAlong } from '../graph/ops/iota.js';
import { isExtreme, reduce } from '../graph/ops/reduce.js';
import { insertAxes } from '../graph/ops/reshape.js';
import type { Operator } from '../vocabulary/scalar-operators.js';
import { axisIn, type Shape } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';

/** For the last two axes: how the row, moved on by `diagonal`, compares with the column. */
export function besideDiagonal(shape: Shape, diagonal = 0, test: Operator = 'equal'): Node {
  const [row, column] = [-2, -1].map((axis) => placesAlong(shape, axisIn(shape.length, axis)));
  return compute(test, compute('add', row, diagonal), column);
}

/** Of each matrix, what lies on or above a diagonal, or else on or below it. The rest is 0. */
export function triangle(x: Node, diagonal: number, upper: boolean): Node {
  return select(besideDiagonal(x.shape, diagonal, upper ? 'lessOrEqual' : 'greaterOrEqual'), x, 0);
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
