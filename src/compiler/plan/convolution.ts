/** Convolution in any number of dimensions, on tensors laid out as `[batch, space…, channels]`. */

import { range, repeated, type Shape } from '../vocabulary/shapes.js';
import { add, ceilDivide, floorDivide, max, multiply, type Size, sameSizes, subtract } from '../vocabulary/size.js';
import { spanOf, type Window } from '../vocabulary/types.js';
import type { ProgramBuilder } from './builder.js';
import { pad } from './movement.js';
import { applyEpilogue, contractInto, type Epilogue, NO_EPILOGUE, withUnitStride } from './products.js';
import type { View } from './steps.js';
import { broadcast, insertAxis, slice, slidingWindows, transpose } from './view.js';

function padSpace(builder: ProgramBuilder, input: View, before: Shape, after: Shape): View {
  return withUnitStride(builder, pad(builder, input, [0, ...before, 0], [0, ...after, 0], 0, false));
}

/** A padded input as `[batch, positions…, taps…, channels]`. */
function windowsOf(
  input: View,
  positions: Shape,
  kernel: Shape,
  strides: readonly number[],
  dilations: readonly number[],
): View {
  const view = positions.reduce<View>(
    (own, count, at) => slidingWindows(own, at + 1, count, kernel[at] as number, strides[at], dilations[at]),
    input,
  );
  const channels = positions.length + 1;
  return transpose(view, [...range(0, view.shape.length).toSpliced(channels, 1), channels]);
}

/** The epilogue for the part of `output` that `cut` takes. */
function epilogueFor(after: Epilogue, output: View, cut: (view: View) => View): Epilogue {
  return { ...after, inputs: after.inputs.map((input) => cut(broadcast(input, output.shape))) };
}

/** Splits an axis in two, the first of `groups` entries. */
function splitAxis(view: View, axis: number, groups: number): View {
  const each = floorDivide(view.shape[axis], groups);
  const strides = view.strides.toSpliced(axis, 0, multiply(view.strides[axis], each));
  return { ...view, shape: view.shape.toSpliced(axis, 1, groups, each), strides };
}

/** A group with fewer outputs would leave most of a vector idle, so such groups are computed side by side. */
const NARROWEST_GROUP = 4;

function convolveInto(
  builder: ProgramBuilder,
  output: View,
  windows: View,
  weights: View,
  groups: number,
  after: Epilogue,
): void {
  const [last, channelAxis, tapRank] = [output.shape.length - 1, windows.shape.length - 1, weights.shape.length - 2];
  const [inputsEach, outputsEach] = [weights.shape[tapRank], floorDivide(output.shape[last], groups)];
  builder.checkEqual(windows.shape[channelAxis], multiply(inputsEach, groups));
  builder.checkEqual(output.shape[last], multiply(outputsEach, groups));
  if (groups === 1 || (outputsEach as number) >= NARROWEST_GROUP) {
    for (let group = 0; group < groups; group++) {
      const part = (view: View, each: Size): View => slice(view, view.shape.length - 1, multiply(group, each), each);
      const epilogue = epilogueFor(after, output, (view) => part(view, outputsEach));
      contractInto(builder, part(output, outputsEach), part(windows, inputsEach), part(weights, outputsEach), epilogue);
    }
    return;
  }
  // All three become [batch, positions…, output in group, group] and then, for the factors, [taps…, input in group].
  const [rows, taps] = [range(0, last), range(0, tapRank)];
  const order = [...rows, channelAxis, ...taps.map((tap) => last + tap), channelAxis + 1];
  const left = insertAxis(transpose(splitAxis(windows, channelAxis, groups), order), last, outputsEach);
  const right = transpose(splitAxis(withUnitStride(builder, weights), tapRank + 1, groups), [
    tapRank + 2,
    tapRank + 1,
    ...taps,
    tapRank,
  ]);
  const sums = transpose(splitAxis(output, last, groups), [...rows, last + 1, last]);
  builder.addStep({ kind: 'reduce', reduction: 'sum' }, sums, [left, broadcast(right, left.shape)]);
  applyEpilogue(builder, output, after);
}

/** `weights` is `[taps…, input channels / groups, output channels]`. */
export function convolve(
  builder: ProgramBuilder,
  input: View,
  weights: View,
  window: Window,
  groups = 1,
  after = NO_EPILOGUE,
): View {
  const kernel = weights.shape.slice(0, -2) as number[];
  const { strides, dilations } = window;
  const padded = padSpace(builder, input, window.before, window.after);
  const positions = kernel.map((taps, axis) =>
    add(floorDivide(subtract(padded.shape[axis + 1], spanOf(taps, dilations[axis])), strides[axis]), 1),
  );
  const output = builder.allocate(input.storage.dtype, [input.shape[0], ...positions, ...weights.shape.slice(-1)]);
  const windows = windowsOf(padded, positions, kernel, strides, dilations);
  convolveInto(builder, output, windows, weights, groups, after);
  return output;
}

/** The outputs of one axis whose place is `first` modulo the stride. They are a plain convolution with some taps. */
interface Phase {
  readonly first: number;
  readonly count: Size;
  /** From the last to the first. */
  readonly taps: readonly number[];
  /** The input that the first tap of the first output reads; it may lie in the padding. */
  readonly start: number;
  /** Between the inputs of neighbouring taps. */
  readonly gap: number;
}

function phasesOf(extent: Size, kernel: number, stride: number, dilation: number, cut: number): Phase[] {
  return Array.from({ length: stride }, (_, first) => {
    const inputOf = (tap: number): number => (first + cut - tap * dilation) / stride;
    const taps = range(0, kernel)
      .filter((tap) => Number.isInteger(inputOf(tap)))
      .reverse();
    const start = taps.length > 0 ? inputOf(taps[0]) : 0;
    const gap = taps.length > 1 ? inputOf(taps[1]) - start : 1;
    return { first, count: ceilDivide(subtract(extent, first), stride), taps, start, gap };
  });
}

/**
 * Input `i` and tap `t` add to output `i * stride + t * dilation - before`. `weights` is laid out as for `convolve`:
 * `[taps…, input channels / groups, output channels]`.
 */
export function convolveTransposed(
  builder: ProgramBuilder,
  input: View,
  weights: View,
  window: Window,
  groups = 1,
  after = NO_EPILOGUE,
): View {
  const kernel = weights.shape.slice(0, -2) as number[];
  const { strides, dilations } = window;
  const extents = kernel.map((taps, axis) =>
    add(multiply(subtract(input.shape[axis + 1], 1), strides[axis]), spanOf(taps, dilations[axis])),
  );
  // A cut that depends on a free extent is a slice of the result, as the phases need a fixed one.
  const cuts = window.before.map((cut) => (typeof cut === 'number' ? cut : 0));
  const computed = extents.map((extent, axis) => subtract(extent, add(cuts[axis], window.after[axis])));
  const output = builder.allocate(input.storage.dtype, [input.shape[0], ...computed, ...weights.shape.slice(-1)]);
  const phases = kernel.map((taps, axis) => phasesOf(computed[axis], taps, strides[axis], dilations[axis], cuts[axis]));
  const before = phases.map((all) => Math.max(0, ...all.map((phase) => -phase.start)));
  const beyond = phases.map((all, axis) =>
    all
      .map(({ start, count, taps, gap }) => subtract(add(start, count, (taps.length - 1) * gap), input.shape[axis + 1]))
      .reduce(max, 0),
  );
  const padded = padSpace(builder, input, before, beyond);
  const combinations = phases.reduce<Phase[][]>(
    (all, own) => all.flatMap((rest) => own.map((p) => [...rest, p])),
    [[]],
  );
  const isWhole = sameSizes(cuts, window.before);
  for (const phase of combinations) {
    const cut = (view: View): View =>
      phase.reduce((own, { first, count }, axis) => slice(own, axis + 1, first, count, strides[axis]), view);
    const source = phase.reduce(
      (own, { start, count }, axis) => slice(own, axis + 1, start + before[axis], count),
      padded,
    );
    const filter = phase.reduce(
      (own, { taps }, axis) => slice(own, axis, taps[0] ?? 0, taps.length, taps.length > 1 ? taps[1] - taps[0] : 1),
      weights,
    );
    const [counts, gaps] = [phase.map(({ count }) => count), phase.map(({ gap }) => gap)];
    const windows = windowsOf(source, counts, filter.shape, repeated(1, phase.length), gaps);
    const epilogue = isWhole ? epilogueFor(after, output, cut) : NO_EPILOGUE;
    convolveInto(builder, cut(output), windows, filter, groups, epilogue);
  }
  const result = window.before.reduce<View>((view, cut, axis) => {
    const rest = subtract(cut, cuts[axis]);
    return slice(view, axis + 1, rest, subtract(computed[axis], rest));
  }, output);
  if (!isWhole) applyEpilogue(builder, result, after);
  return result;
}
