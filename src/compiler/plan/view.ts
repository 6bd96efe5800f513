/** Rearrangements that move no data. */
import type { Storage, View } from './program.js';
import { add, evaluateSize, multiply, type Size, sameSize, sameSizes, TYPICAL_EXTENT } from './size.js';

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

/** The axes from the slowest in memory to the fastest. Those along which nothing changes keep their place. */
export function memoryOrder(view: View): number[] {
  const steps = view.strides.map((stride, axis) =>
    view.shape[axis] === 1 ? 0 : Math.abs(evaluateSize(stride, () => TYPICAL_EXTENT)),
  );
  const moving = [...steps.keys()].filter((axis) => steps[axis] !== 0).sort((a, b) => steps[b] - steps[a]);
  let next = 0;
  return steps.map((step, axis) => (step === 0 ? axis : moving[next++]));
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
