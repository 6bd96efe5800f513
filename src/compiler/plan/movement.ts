/** Ways to move elements, in terms of the engine's steps. Every operand may be any view. */

import { refuse } from '../refusal.js';
import { X } from '../vocabulary/formula.js';
import type { Shape } from '../vocabulary/shapes.js';
import { add, formatSize, min, type Size, subtract } from '../vocabulary/size.js';
import { arithmeticOf, type Combination, type Indexing, type Padding } from '../vocabulary/types.js';
import type { ProgramBuilder } from './builder.js';
import type { View } from './steps.js';
import { slice } from './view.js';

export function concat(builder: ProgramBuilder, parts: readonly View[], axis: number): View {
  const shape = parts[0].shape.with(axis, add(...parts.map((part) => part.shape[axis])));
  const output = builder.allocateLike(parts[0], parts[0].storage.dtype, shape);
  let start: Size = 0;
  for (const part of parts) {
    builder.mapInto(slice(output, axis, start, part.shape[axis]), X, [part]);
    start = add(start, part.shape[axis]);
  }
  return output;
}

function asIndices(builder: ProgramBuilder, view: View, shape: Shape): View {
  return builder.broadcastTo(
    view.storage.dtype === 'int32' || view.storage.dtype === 'int64' ? view : builder.copy(view, 'int64'),
    shape,
  );
}

/** For each element of `shape`, the whole line of `view` along `axis`, as a last axis. */
function linesOf(builder: ProgramBuilder, view: View, axis: number, shape: Shape): View {
  const first = builder.broadcastTo(slice(view, axis, 0, 1), shape);
  return { ...first, shape: [...shape, view.shape[axis]], strides: [...first.strides, view.strides[axis]] };
}

/** Each index picks an entry of `axis`. Along the other axes, the data and the indices broadcast. */
export function gather(builder: ProgramBuilder, data: View, indices: View, axis: number, indexing: Indexing): View {
  const shape = builder.commonShape([data.shape.with(axis, 1), indices.shape]);
  const output = builder.allocate(data.storage.dtype, shape);
  builder.addStep({ kind: 'gather', indexing }, output, [
    linesOf(builder, data, axis, shape),
    asIndices(builder, indices, shape),
  ]);
  return output;
}

/** A copy of `base`, in which each update is combined with the entry of `axis` that its index picks. */
export function scatter(
  builder: ProgramBuilder,
  [base, indices, updates]: readonly View[],
  axis: number,
  how: { readonly combination: Combination; readonly indexing: Indexing },
): View {
  const { dtype } = base.storage;
  const wide = how.combination === 'replace' ? dtype : arithmeticOf(dtype);
  const inputs = [wide === dtype ? updates : builder.copy(updates, wide), asIndices(builder, indices, updates.shape)];
  const output = builder.copy(base, wide);
  builder.addStep({ kind: 'scatter', ...how }, linesOf(builder, output, axis, updates.shape), inputs);
  return wide === dtype ? output : builder.copy(output, dtype);
}

/** Adds `before[axis]` and `after[axis]` entries, none negative, to each axis. See `allocateLike` on order. */
export function pad(
  builder: ProgramBuilder,
  view: View,
  before: readonly Size[],
  after: readonly Size[],
  fill: Padding,
  keepsOrder = true,
): View {
  if ([...before, ...after].every((size) => size === 0)) return view;
  const output = builder.allocateLike(
    keepsOrder ? view : undefined,
    view.storage.dtype,
    view.shape.map((extent, axis) => add(before[axis], extent, after[axis])),
  );
  /** The part of the output that is padded along the axes from `first` on, and not along the others. */
  const paddedFrom = (first: number): View =>
    view.shape.slice(0, first).reduce<View>((part, extent, axis) => slice(part, axis, before[axis], extent), output);
  builder.mapInto(paddedFrom(view.shape.length), X, [view]);
  for (let axis = view.shape.length - 1; axis >= 0; axis--) {
    padAxis(builder, paddedFrom(axis), axis, before[axis], view.shape[axis], fill);
    // The far side is the near side of the reversed axis.
    const reversed = slice(paddedFrom(axis), axis, subtract(output.shape[axis], 1), output.shape[axis], -1);
    padAxis(builder, reversed, axis, after[axis], view.shape[axis], fill);
  }
  return output;
}

/** Fills the first `width` entries of an axis from the `extent` entries that follow them. */
function padAxis(builder: ProgramBuilder, line: View, axis: number, width: Size, extent: Size, fill: Padding): void {
  if (width === 0) return;
  if (typeof fill !== 'string') {
    builder.mapInto(slice(line, axis, 0, width), { constant: fill }, []);
    return;
  }
  const reach = fill === 'reflect' ? subtract(extent, 1) : extent;
  if (fill === 'edge' || (fill === 'reflect' && extent === 1)) {
    builder.checkEqual(min(extent, 1), 1, `${formatSize(extent)} must be at least 1, to be padded`);
    builder.mapInto(slice(line, axis, 0, width), X, [slice(line, axis, width, 1)]);
    return;
  }
  if (typeof width === 'number' && typeof reach === 'number' && width > reach) {
    if (reach <= 0 || width > 64 * reach) refuse(`an axis of ${extent} that is padded by ${width}`);
    padAxis(builder, slice(line, axis, width - reach, add(reach, extent)), axis, reach, extent, fill);
    padAxis(builder, line, axis, width - reach, extent, fill);
    return;
  }
  builder.checkEqual(
    min(width, reach),
    width,
    `${formatSize(reach)} must be at least ${formatSize(width)}, to be padded`,
  );
  const source =
    fill === 'wrap'
      ? slice(line, axis, extent, width)
      : slice(line, axis, add(width, width, fill === 'reflect' ? 0 : -1), width, -1);
  builder.mapInto(slice(line, axis, 0, width), X, [source]);
}
