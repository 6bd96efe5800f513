/** Operations that move elements to places which do not depend on the data. */

import type { Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar } from '../../graph/ops/constant.js';
import { select } from '../../graph/ops/elementwise.js';
import { placesAlong } from '../../graph/ops/iota.js';
import { pad, padAxis } from '../../graph/ops/pad.js';
import { insertAxes, reshape } from '../../graph/ops/reshape.js';
import { reverse, slice } from '../../graph/ops/slice.js';
import { transpose } from '../../graph/ops/transpose.js';
import { refuse } from '../../refusal.js';
import { axisIn, fixed, type Shape, withLength } from '../../vocabulary/shapes.js';
import { ceilDivide, max, multiply, subtract } from '../../vocabulary/size.js';
import { wholeItem } from './arithmetic.js';
import { byParts, type HloCall, type HloLowerings } from './call.js';
import { compact, holderOf, type Item, literalIn } from './values.js';

/** The operand's axis `i` becomes axis `places[i]` of `shape`. */
function broadcastInto(given: Node, places: readonly number[], shape: Shape): Node {
  const x = compact(given);
  const order = [...withLength(places, x.shape.length, 'axes').keys()].sort((a, b) => places[a] - places[b]);
  const extents = shape.map((_, axis) => x.shape[places.indexOf(axis)] ?? 1);
  return broadcast(reshape(transpose(x, order), extents), shape);
}

function places(call: HloCall, shape: Shape): Item {
  const own = placesAlong(shape, axisIn(shape.length, call.int('iota_dimension')));
  const re = broadcast(cast(own, holderOf(call.resultElement)), shape);
  return call.resultElement.startsWith('complex') ? wholeItem({ re }) : re;
}

export function sliced(x: Node, starts: Shape, limits: Shape, steps: readonly number[]): Node {
  for (const list of [starts, limits, steps]) withLength(list, x.shape.length, 'bounds');
  if (steps.some((step) => !(step >= 1))) refuse('a step below 1');
  return steps.reduce<Node>(
    (y, step, axis) => slice(y, axis, starts[axis], ceilDivide(subtract(limits[axis], starts[axis]), step), step),
    x,
  );
}

/** `gaps` entries come between neighbours. A negative width crops. */
export function padded(x: Node, fill: Node, before: Shape, after: Shape, gaps: readonly number[]): Node {
  const filling = (own: Node, value: number): Node => {
    const spread = withLength(gaps, own.shape.length, 'pad widths').reduce<Node>((y, gap, axis) => {
      if (gap === 0) return y;
      const count = multiply(y.shape[axis], gap + 1);
      const joined = reshape(padAxis(insertAxes(y, [axis + 1]), axis + 1, 0, gap, value), y.shape.with(axis, count));
      return slice(joined, axis, 0, max(subtract(count, gap), 0));
    }, own);
    return pad(spread, before, after, value);
  };
  const value = literalIn(fill);
  if (value !== undefined) return filling(x, value);
  return select(filling(broadcast(scalar('bool', 1), x.shape), 0), filling(x, 0), fill);
}

function reshapedTo(x: Node, shape: Shape): Node {
  return literalIn(x) === undefined ? reshape(x, shape) : broadcast(reshape(compact(x), []), shape);
}

export const ARRAYS: HloLowerings = {
  // In a region that is run on tensors, a scalar stays what it is.
  broadcast_in_dim: byParts((call) =>
    call.resultShape.length > 0 ? broadcastInto(call.x, call.ints('broadcast_dimensions'), call.resultShape) : call.x,
  ),
  concatenate: byParts((call) => concat(call.all, call.int('dimension'))),
  dynamic_broadcast_in_dim: byParts((call) => broadcastInto(call.x, call.ints('broadcast_dimensions'), call.shape(1))),
  dynamic_iota: (call) => places(call, call.shape(0)),
  dynamic_pad: byParts((call) => padded(call.x, call.input(1), call.shape(2), call.shape(3), call.shape(4).map(fixed))),
  dynamic_reshape: byParts((call) => reshapedTo(call.x, call.shape(1))),
  get_dimension_size: (call) => scalar('int32', call.x.shape[axisIn(call.x.shape.length, call.int('dimension'))]),
  iota: (call) => places(call, call.resultShape),
  optimization_barrier: ({ items }) => items,
  pad: byParts((call) =>
    padded(
      call.x,
      call.input(1),
      call.ints('edge_padding_low'),
      call.ints('edge_padding_high'),
      call.ints('interior_padding'),
    ),
  ),
  reshape: byParts((call) => reshapedTo(call.x, call.resultShape)),
  reverse: byParts((call) =>
    call.ints('dimensions').reduce((x, axis) => reverse(x, axisIn(x.shape.length, axis)), call.x),
  ),
  slice: byParts((call) =>
    sliced(call.x, call.ints('start_indices'), call.ints('limit_indices'), call.ints('strides')),
  ),
  transpose: byParts((call) => transpose(call.x, call.ints('permutation'))),
};
