import { assumeAtLeast } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { dropAxes } from '../graph/ops/reshape.js';
import { slice } from '../graph/ops/slice.js';
import { refuse } from '../refusal.js';
import { add, ceilDivide, isFixed, max, min, provablyAtLeast, type Size, subtract } from '../vocabulary/size.js';

/** Exporters write "to the end" as a number at least this far from 0. */
const FAR = 10 ** 9;

function countsFromBack(place: Size): boolean {
  return place !== 0 && provablyAtLeast(0, place);
}

function fromFront(place: Size, extent: Size): Size {
  return countsFromBack(place) ? add(place, extent) : place;
}

/** Has each call check that a place which depends on a free extent counts from the end that it was taken to. */
function assumeSign(place: Size = 0): void {
  if (countsFromBack(place)) assumeAtLeast(subtract(0, place), 1);
  else assumeAtLeast(place, 0);
}

/** A bound on a free extent is taken to lie within it; `slice` has each call check that. */
function boundIn(extent: Size, bound: Size, low: Size, high: Size): Size {
  if (isFixed(bound) && Math.abs(bound) >= FAR && !isFixed(extent)) return bound > 0 ? high : low;
  const place = fromFront(bound, extent);
  if (provablyAtLeast(place, high)) return high;
  return provablyAtLeast(low, place) ? low : place;
}

/** Python's `x[start:stop:step]` along one axis. */
export function sliceAsPython(
  x: Node,
  axis: number,
  start: Size | undefined,
  stop: Size | undefined,
  step: number,
): Node {
  if (!Number.isInteger(step) || step === 0) refuse(`a step of ${step}`);
  const extent = x.shape[axis];
  const [low, high] = step > 0 ? [0, extent] : [-1, subtract(extent, 1)];
  const [whole, end] = step > 0 ? [low, high] : [high, low];
  const first = start === undefined ? whole : boundIn(extent, start, low, high);
  const last = stop === undefined ? end : boundIn(extent, stop, low, high);
  // `x[:5]` of a batch may well be meant to give fewer than 5.
  const reach =
    step > 0 ? subtract(axis === 0 && isFixed(last) ? min(last, high) : last, first) : subtract(first, last);
  const count = ceilDivide(isFixed(reach) ? max(reach, 0) : reach, Math.abs(step));
  assumeSign(start);
  assumeSign(stop);
  return slice(x, axis, count === 0 ? 0 : first, count, count === 0 || count === 1 ? 1 : step);
}

/** Python's `x[place]` along one axis, which goes. */
export function entryAt(x: Node, axis: number, place: Size): Node {
  assumeSign(place);
  return dropAxes(slice(x, axis, fromFront(place, x.shape[axis]), 1), [axis]);
}
