/** Products and reductions, in terms of the engine's steps. Every operand may be any view. */

import { call, type Formula, X } from '../vocabulary/formula.js';
import { range } from '../vocabulary/shapes.js';
import { multiply } from '../vocabulary/size.js';
import { arithmeticOf, boundsOf, isFloat, type Reduction } from '../vocabulary/types.js';
import type { ProgramBuilder } from './builder.js';
import type { View } from './steps.js';
import { fastestAxes, insertAxis, SHORTEST_RUN, transpose } from './view.js';

/** What follows a product: a formula of the sum, as input 0, and then of `inputs`, which broadcast to the result. */
export interface Epilogue {
  readonly formula: Formula;
  readonly inputs: readonly View[];
}

export const NO_EPILOGUE: Epilogue = { formula: X, inputs: [] };

/** For a sum that was made by a step with no epilogue of its own. */
export function applyEpilogue(builder: ProgramBuilder, output: View, { formula, inputs }: Epilogue): void {
  if (formula !== X) builder.mapInto(output, formula, [output, ...inputs]);
}

/** `output[b…, r…, n] = Σ left[b…, r…, d…] * right[b…, d…, n]`, and then the epilogue. */
export function contractInto(
  builder: ProgramBuilder,
  output: View,
  left: View,
  right: View,
  after: Epilogue,
  batchRank = 0,
): void {
  const { dtype } = output.storage;
  const [rows, depth] = [output.shape.slice(0, -1), right.shape.slice(batchRank, -1)];
  for (const [axis, extent] of depth.entries()) builder.checkEqual(left.shape[rows.length + axis], extent);
  const shaped = { ...left, shape: [...rows, ...depth] };
  // Packing a factor that is used only once costs more than it saves.
  const isThin = batchRank > 0 && [output.shape[rows.length], multiply(...rows.slice(batchRank))].includes(1);
  if (isFloat(dtype) && !isThin) {
    const others = after.inputs.map((input) => builder.broadcastTo(input, output.shape));
    const isBfloat16 = builder.isBfloat16 && dtype === 'float32';
    builder.addStep({ kind: 'product', batchRank, isBfloat16, formula: after.formula }, output, [
      shaped,
      right,
      ...others,
    ]);
    return;
  }
  const last = right.shape.length - 1;
  const columns = transpose(right, [...range(0, batchRank), last, ...range(batchRank, last)]);
  const factors = [
    insertAxis(shaped, rows.length, output.shape[rows.length]),
    rows.slice(batchRank).reduce<View>((view, extent, at) => insertAxis(view, batchRank + at, extent), columns),
  ];
  builder.addStep({ kind: 'reduce', reduction: 'sum' }, output, factors);
  applyEpilogue(builder, output, after);
}

/** The view, or a copy of it, with neighbours along the last axis next to each other. */
export function withUnitStride(builder: ProgramBuilder, view: View): View {
  return view.strides.at(-1) === 1 || view.shape.at(-1) === 1 ? view : builder.dense(view);
}

/** `[…, m, k] × […, k, n]`, with the leading axes broadcast. */
export function matmul(builder: ProgramBuilder, left: View, right: View, after = NO_EPILOGUE): View {
  const { dtype } = left.storage;
  if (arithmeticOf(dtype) !== dtype)
    return builder.widened(left, (wide) => matmul(builder, wide, builder.copy(right, 'int64')));
  const outer = builder.commonShape([left.shape.slice(0, -2), right.shape.slice(0, -2)]);
  const output = builder.allocate(dtype, [...outer, left.shape[left.shape.length - 2], ...right.shape.slice(-1)]);
  const spread = (view: View): View => builder.broadcastTo(view, [...outer, ...view.shape.slice(-2)]);
  if (right.shape.length > 2) contractInto(builder, output, spread(left), spread(right), after, outer.length);
  else contractInto(builder, output, right.storage.bytes ? withUnitStride(builder, left) : left, right, after);
  return output;
}

/** Reduced axes are kept, with extent 1. A sum may have a `factor` of the same shape, and then adds products. */
export function reduce(
  builder: ProgramBuilder,
  reduction: Reduction,
  view: View,
  axes: readonly number[],
  factor?: View,
): View {
  const { dtype } = view.storage;
  const [fastest, next] = fastestAxes(view);
  // Vectors can then lie across both, as for the channels of a group.
  if (axes.length > 1 && axes.includes(fastest) && !axes.includes(next) && Number(view.shape[fastest]) < SHORTEST_RUN) {
    const slower = axes.filter((axis) => axis !== fastest);
    return reduce(builder, reduction, reduce(builder, reduction, view, slower, factor), [fastest]);
  }
  const all = [...view.shape.keys()];
  const [kept, reduced] = [all.filter((axis) => !axes.includes(axis)), all.filter((axis) => axes.includes(axis))];
  const rows = transpose(view, kept);
  const wide = arithmeticOf(dtype) === dtype ? view : builder.copy(view, 'int64');
  const factors = factor ? [wide, factor] : [wide];
  let output = builder.allocateLike(rows, wide.storage.dtype, rows.shape);
  builder.addStep(
    { kind: 'reduce', reduction },
    output,
    factors.map((own) => transpose(own, [...kept, ...reduced])),
  );
  if (wide !== view) {
    // The extreme of nothing is int64's, which has to become this type's own.
    const [least, greatest] = boundsOf(dtype);
    const bounded = { min: call('min', X, greatest), max: call('max', X, least), sum: X, product: X }[reduction];
    output = builder.map(bounded, [output], 'int64', dtype);
  }
  return reduced.reduce((result, axis) => insertAxis(result, axis), output);
}
