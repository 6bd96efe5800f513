/** Convolution and pooling in any number of dimensions, on tensors laid out as `[batch, space…, channels]`. */
import type { ProgramBuilder } from './builder.js';
import { contractInto, type Epilogue, finishProduct, pad, withUnitStride } from './operations.js';
import { isFloat, type View } from './program.js';
import { add, ceilDivide, floorDivide, max, multiply, type Size, subtract } from './size.js';
import { broadcast, insertAxis, slice, transpose } from './view.js';

/** One entry for each spatial axis. */
export interface Window {
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
  /** Padding; for a transposed convolution, what is cut from the full result (negative to extend it). */
  readonly before: readonly Size[];
  readonly after: readonly Size[];
}

const spanOf = (taps: number, dilation: number): number => (taps - 1) * dilation + 1;

/** The padded input as `[batch, positions…, taps…, channels]`. */
function windowsOf(
  builder: ProgramBuilder,
  input: View,
  kernel: readonly number[],
  window: Window,
  fill: number | bigint,
): View {
  const padded = withUnitStride(
    builder,
    pad(builder, input, [0, ...window.before, 0], [0, ...window.after, 0], fill, false),
  );
  const steps = padded.strides.slice(1, -1);
  const positions = kernel.map((taps, axis) =>
    add(floorDivide(subtract(padded.shape[axis + 1], spanOf(taps, window.dilations[axis])), window.strides[axis]), 1),
  );
  return {
    ...padded,
    shape: [padded.shape[0], ...positions, ...kernel, ...padded.shape.slice(-1)],
    strides: [
      padded.strides[0],
      ...steps.map((step, axis) => multiply(step, window.strides[axis])),
      ...steps.map((step, axis) => multiply(step, window.dilations[axis])),
      1,
    ],
  };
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
  builder.requireEqual(windows.shape[channelAxis], multiply(inputsEach, groups));
  builder.requireEqual(output.shape[last], multiply(outputsEach, groups));
  if (groups === 1 || (outputsEach as number) >= NARROWEST_GROUP) {
    for (let group = 0; group < groups; group++) {
      const part = (view: View, each: Size): View => slice(view, view.shape.length - 1, multiply(group, each), each);
      const bias = after.bias && part(broadcast(after.bias, output.shape.slice(-1)), outputsEach);
      const epilogue = { ...after, bias };
      contractInto(builder, part(output, outputsEach), part(windows, inputsEach), part(weights, outputsEach), epilogue);
    }
    return;
  }
  // All three become [batch, positions…, output in group, group] and then, for the factors, [taps…, input in group].
  const rows = [...Array(last).keys()];
  const taps = [...Array(tapRank).keys()];
  const order = [...rows, channelAxis, ...taps.map((tap) => last + tap), channelAxis + 1];
  const left = insertAxis(transpose(splitAxis(windows, channelAxis, groups), order), last, outputsEach);
  const right = transpose(splitAxis(weights, tapRank + 1, groups), [tapRank + 2, tapRank + 1, ...taps, tapRank]);
  builder.addStep({
    kind: 'reduce',
    reduction: 'sum',
    inputs: [left, broadcast(right, left.shape)],
    output: transpose(splitAxis(output, last, groups), [...rows, last + 1, last]),
  });
  finishProduct(builder, output, after);
}

/** `weights` is `[taps…, input channels / groups, output channels]`, and `after.bias` has rank 1. */
export function convolve(
  builder: ProgramBuilder,
  input: View,
  weights: View,
  window: Window,
  groups = 1,
  after: Epilogue = {},
): View {
  const kernel = weights.shape.slice(0, -2) as number[];
  const windows = windowsOf(builder, input, kernel, window, 0);
  const shape = [...windows.shape.slice(0, kernel.length + 1), ...weights.shape.slice(-1)];
  const output = builder.allocate(input.storage.dtype, shape);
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
    const taps = [...Array(kernel).keys()].filter((tap) => Number.isInteger(inputOf(tap))).reverse();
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
  after: Epilogue = {},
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
  const padded = withUnitStride(builder, pad(builder, input, [0, ...before, 0], [0, ...beyond, 0], 0, false));
  const combinations = phases.reduce<Phase[][]>(
    (all, own) => all.flatMap((rest) => own.map((p) => [...rest, p])),
    [[]],
  );
  for (const combination of combinations) {
    let [target, source, filter] = [output, padded, weights];
    for (const [axis, { first, count, taps, start, gap }] of combination.entries()) {
      target = slice(target, axis + 1, first, count, strides[axis]);
      source = slice(source, axis + 1, start + before[axis], add(count, (Math.max(taps.length, 1) - 1) * gap));
      filter = slice(filter, axis, taps[0] ?? 0, taps.length, taps.length > 1 ? taps[1] - taps[0] : 1);
    }
    const none = kernel.map(() => 0);
    const plain = { strides: kernel.map(() => 1), dilations: combination.map((p) => p.gap), before: none, after: none };
    const windows = windowsOf(builder, source, filter.shape.slice(0, -2) as number[], plain, 0);
    const shape = [...target.shape.slice(0, -1), ...windows.shape.slice(kernel.length + 1)];
    convolveInto(builder, target, { ...windows, shape }, filter, groups, after);
  }
  return window.before.reduce<View>((view, cut, axis) => {
    const rest = subtract(cut, cuts[axis]);
    return slice(view, axis + 1, rest, subtract(computed[axis], rest));
  }, output);
}

/** Padding never wins a `max`, and adds 0 to a `sum`. An average is a sum divided by a count, or by a pool of ones. */
export function pool(
  builder: ProgramBuilder,
  reduction: 'max' | 'sum',
  input: View,
  kernel: readonly number[],
  window: Window,
): View {
  const { dtype } = input.storage;
  if (!isFloat(dtype) && dtype !== 'int64') {
    return builder.copy(pool(builder, reduction, builder.copy(input, 'int64'), kernel, window), dtype);
  }
  const lowest = isFloat(dtype) ? -Infinity : -(2n ** 63n);
  const windows = windowsOf(builder, input, kernel, window, reduction === 'max' ? lowest : 0);
  const axes = [...windows.shape.keys()];
  const rank = kernel.length + 1;
  const source = transpose(windows, [...axes.slice(0, rank), axes.length - 1, ...axes.slice(rank, -1)]);
  const output = builder.allocate(dtype, source.shape.slice(0, rank + 1));
  builder.addStep({ kind: 'reduce', reduction, inputs: [source], output });
  return output;
}
