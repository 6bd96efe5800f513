/** Values between the entries of an axis, at positions that only a call knows. */

import type { Node } from '../graph/node.js';
import { broadcast, filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, map, select, sumOf } from '../graph/ops/elementwise.js';
import { gather } from '../graph/ops/gather.js';
import { placesAlong } from '../graph/ops/iota.js';
import { matmul } from '../graph/ops/matmul.js';
import { reshape } from '../graph/ops/reshape.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { refuse } from '../refusal.js';
import { call, type Formula, less, minus, over, plus, times, where, X, Y } from '../vocabulary/formula.js';
import { product, type Shape } from '../vocabulary/shapes.js';
import { max, type Size, subtract } from '../vocabulary/size.js';
import { stack } from './axes.js';
import { entryAt } from './python-slice.js';

export type Interpolation = 'nearest' | 'linear' | 'cubic';

/** An entry that counts towards a sample. The place is a whole real number, which may lie outside the axis. */
interface Neighbour {
  readonly place: Node;
  readonly weight?: Node;
}

/** The weight of Keys's cubic convolution at a distance `d` of at most 1, or else of 1 to 2. */
export function cubicWeight(d: Formula, isNear: boolean, a: number): Formula {
  return isNear
    ? plus(times(times(minus(times(d, a + 2), a + 3), d), d), 1)
    : times(minus(times(plus(times(minus(d, 5), d), 8), d), 4), a);
}

export function neighboursOf(position: Node, interpolation: Interpolation, slope = -0.75): Neighbour[] {
  if (interpolation === 'nearest') return [{ place: compute('round', position) }];
  const below = compute('floor', position);
  const fraction = compute('subtract', position, below);
  return (interpolation === 'linear' ? [0, 1] : [-1, 0, 1, 2]).map((offset) => {
    const distance = offset > 0 ? minus(offset, X) : minus(X, offset);
    const weight =
      interpolation === 'linear' ? minus(1, distance) : cubicWeight(distance, offset === 0 || offset === 1, slope);
    return { place: compute('add', below, offset), weight: map(weight, [fraction]) };
  });
}

interface GridOptions {
  readonly interpolation: Interpolation;
  readonly padding: 'zeros' | 'border' | 'reflection';
  /** -1 and 1 are the centres of the outer entries, and not their edges. */
  readonly alignCorners: boolean;
}

function broughtInside(position: Node, extent: Size, { padding, alignCorners }: GridOptions): Node {
  if (padding === 'zeros') return position;
  const last: Formula = { size: subtract(extent, 1) };
  const [low, span] = alignCorners ? [0, call('max', last, 1)] : [-0.5, { size: extent }];
  const phase = call('fmod', call('abs', minus(X, low)), times(span, 2));
  const mirrored = plus(where(less(phase, span), phase, minus(times(span, 2), phase)), low);
  return map(call('hardTanh', padding === 'border' ? X : mirrored, 0, last), [position]);
}

/**
 * Samples `[batch, channels, space…]` at `[batch, places…, coordinates]`, which gives `[batch, channels, places…]`.
 * Coordinates run from -1 to 1, and the first belongs to the last axis.
 */
export function sampleGrid(x: Node, grid: Node, options: GridOptions): Node {
  const { interpolation, padding, alignCorners } = options;
  const [[batch, channels], space, places] = [x.shape, x.shape.slice(2), grid.shape.slice(1, -1)];
  if (space.length < 1 || space.length > 3) refuse(`an operand of rank ${x.shape.length}`);
  const planes = reshape(x, [batch, channels, product(space)]);
  const points = reshape(cast(grid, x.dtype), [batch, 1, product(places), space.length]);
  const neighbours = space.map((extent, axis) => {
    const scaled = times(plus(X, 1), { size: subtract(extent, Number(alignCorners)) });
    const position = map(over(alignCorners ? scaled : minus(scaled, 1), 2), [
      entryAt(points, 3, space.length - 1 - axis),
    ]);
    const inside = (own: Node): Node => broughtInside(own, extent, options);
    return interpolation === 'cubic'
      ? neighboursOf(position, interpolation).map(({ place, weight }) => ({ place: inside(place), weight }))
      : neighboursOf(inside(position), interpolation);
  });
  const sampleFrom = (axis: number, offset: Node): Node => {
    if (axis === space.length) return gather(planes, offset, 2, 'lenient');
    const last = scalar(x.dtype, subtract(space[axis], 1));
    const terms = neighbours[axis].map(({ place, weight }) => {
      const isInside = map(call('and', call('lessOrEqual', 0, X), call('lessOrEqual', X, Y)), [place, last]);
      const index = cast(select(isInside, place, 0), 'int64');
      const found = sampleFrom(axis + 1, map(plus(times(X, { size: space[axis] }), Y), [offset, index]));
      const value = padding === 'zeros' || interpolation === 'linear' ? select(isInside, found, 0) : found;
      return weight ? compute('multiply', value, weight) : value;
    });
    return sumOf(terms) as Node;
  };
  return reshape(sampleFrom(0, scalar('int64', 0)), [batch, channels, ...places]);
}

/** The grid that the affine maps `[batch, rank, rank + 1]` make of the regular one over `space`. */
export function affineGrid(maps: Node, space: Shape, alignCorners: boolean): Node {
  const lines = space.map((extent, axis) => {
    const span: Formula = { size: max(subtract(extent, Number(alignCorners)), 1) };
    const centred = minus(plus(X, X), { size: subtract(extent, 1) });
    return broadcast(map(over(centred, span), [cast(placesAlong(space, axis), maps.dtype)]), space);
  });
  const regular = stack([...lines.reverse(), filled(maps.dtype, space, 1)], -1);
  const moved = matmul(maps, moveAxis(reshape(regular, [product(space), space.length + 1]), 0, 1));
  return reshape(moveAxis(moved, 1, 2), [maps.shape[0], ...space, space.length]);
}
