/** Rearrangements that move no data. */

import { range } from '../vocabulary/shapes.js';
import {
  add,
  evaluateSize,
  isFixed,
  multiply,
  type Size,
  sameSize,
  sameSizes,
  substituteExtents,
  subtract,
  TYPICAL_EXTENT,
} from '../vocabulary/size.js';
import { iterationOf, type Storage, type View } from './steps.js';

export function denseStrides(shape: readonly Size[]): Size[] {
  return shape.map((_, axis) => multiply(...shape.slice(axis + 1)));
}

export function denseView(storage: Storage, shape: readonly Size[]): View {
  return { storage, shape, strides: denseStrides(shape), offset: 0 };
}

/** True if the elements lie one after another, in row-major order. */
function isDense(view: View): boolean {
  return denseStrides(view.shape).every(
    (stride, axis) => view.shape[axis] === 1 || sameSize(stride, view.strides[axis]),
  );
}

/** True if the view is all of its storage, each element once, in any order of axes. */
export function coversStorage(view: View): boolean {
  return isWhole(transpose(view, memoryOrder(view)));
}

/** True if the view is all of its storage, in order. */
export function isWhole(view: View): boolean {
  return view.offset === 0 && isDense(view) && sameSize(multiply(...view.shape), view.storage.length);
}

/** True for a fixed view of a constant that repeats none of it, which the engine can lay out anew at the load. */
export function isPackable({ storage, shape, strides, offset }: View): boolean {
  if (!storage.bytes || ![...shape, ...strides, offset].every(isFixed)) return false;
  const count = multiply(...shape) as number;
  return count > 0 && count <= (storage.length as number);
}

/** The axes from the slowest in memory to the fastest. Those along which nothing changes keep their place. */
export function memoryOrder(view: View): number[] {
  const steps = view.strides.map((stride, axis) =>
    view.shape[axis] === 1 ? 0 : Math.abs(evaluateSize(stride, () => TYPICAL_EXTENT)),
  );
  const moving = [...steps.keys()].filter((axis) => steps[axis] !== 0).sort((a, b) => steps[b] - steps[a]);
  let next = 0;
  return steps.map((step, axis) => (step === 0 ? axis : moving[next++]));
}

/** A run of memory that is shorter than this leaves much of a vector idle. */
export const SHORTEST_RUN = 16;

/** The axes along which the view moves, from the fastest in memory. */
export function fastestAxes(view: View): number[] {
  return memoryOrder(view)
    .filter((axis) => view.shape[axis] !== 1)
    .reverse();
}

export function sameLayout(a: View, b: View): boolean {
  const sameStride = (stride: Size, axis: number): boolean => a.shape[axis] === 1 || sameSize(stride, b.strides[axis]);
  return sameSizes(a.shape, b.shape) && sameSize(a.offset, b.offset) && a.strides.every(sameStride);
}

/** Axis `i` of the result is axis `order[i]` of `view`. */
export function transpose(view: View, order: readonly number[]): View {
  return { ...view, shape: order.map((axis) => view.shape[axis]), strides: order.map((axis) => view.strides[axis]) };
}

/** `count` entries of one axis, from `start`, `step` apart. A negative step runs backwards. */
export function slice(view: View, axis: number, start: Size, count: Size, step = 1): View {
  return {
    ...view,
    shape: view.shape.with(axis, count),
    strides: view.strides.with(axis, multiply(view.strides[axis], step)),
    offset: add(view.offset, multiply(start, view.strides[axis])),
  };
}

/** One entry of an axis, which goes. */
export function entryOf(view: View, axis: number, place: Size): View {
  const { shape, strides, offset } = slice(view, axis, place, 1);
  return { ...view, offset, shape: shape.toSpliced(axis, 1), strides: strides.toSpliced(axis, 1) };
}

/** Windows that slide along an axis. Their positions take its place, and their taps are a new last axis. */
export function slidingWindows(
  view: View,
  axis: number,
  positions: Size,
  taps: number,
  stride: number,
  dilation: number,
): View {
  const { shape, strides } = slice(view, axis, 0, positions, stride);
  return { ...view, shape: [...shape, taps], strides: [...strides, multiply(view.strides[axis], dilation)] };
}

/** A new axis that repeats the view `count` times. With a reshape, this tiles or upsamples. */
export function insertAxis(view: View, axis: number, count: Size = 1): View {
  return { ...view, shape: view.shape.toSpliced(axis, 0, count), strides: view.strides.toSpliced(axis, 0, 0) };
}

/** NumPy's broadcasting: axes are added in front, and those of extent 1 repeat. */
export function broadcast(view: View, shape: readonly Size[]): View {
  const added = shape.length - view.shape.length;
  const strides = shape.map((_, axis) =>
    axis < added || view.shape[axis - added] === 1 ? 0 : view.strides[axis - added],
  );
  return { ...view, shape, strides };
}

/** The same elements in another shape, or undefined if strides cannot express that. */
export function reshapeInPlace(view: View, shape: readonly Size[]): View | undefined {
  const runs = mergeAxes([view], 0, view.shape.length)[0];
  const strides: Size[] = [];
  let run = runs.shape.length - 1;
  let covered: Size = 1;
  for (const extent of shape.toReversed()) {
    strides.unshift(run < 0 ? 1 : multiply(runs.strides[run], covered));
    covered = multiply(covered, extent);
    if (run > 0 && sameSize(covered, runs.shape[run])) [run, covered] = [run - 1, 1];
  }
  return run <= 0 ? { ...view, shape, strides } : undefined;
}

/** Among axes `from` to `to`, which the views share, drops those of extent 1 and joins neighbours that act as one. */
export function mergeAxes(views: readonly View[], from: number, to: number): View[] {
  const merged = views.map((view) => ({ ...view, shape: [...view.shape], strides: [...view.strides] }));
  let end = to;
  for (let axis = to - 1; axis >= from; axis--) {
    const joins = (view: View): boolean =>
      axis + 1 < end && sameSize(view.strides[axis], multiply(view.strides[axis + 1], view.shape[axis + 1]));
    const extent = merged[0].shape[axis];
    if (extent !== 1 && !merged.every(joins)) continue;
    for (const view of merged) {
      if (extent !== 1) view.shape[axis + 1] = multiply(extent, view.shape[axis + 1]);
      view.shape.splice(axis, 1);
      view.strides.splice(axis, 1);
    }
    end--;
  }
  return merged;
}

/** An offset inside `depth` loops: where it starts, and how far it moves in an iteration of each. */
export function splitOffset(offset: Size, depth: number): { start: Size; loopStrides: Size[] } {
  const iterations = range(0, depth).map(iterationOf);
  const after = (own?: string): Size =>
    substituteExtents(offset, (name) => (iterations.includes(name) ? Number(name === own) : name));
  return { start: after(), loopStrides: iterations.map((iteration) => subtract(after(iteration), after())) };
}
