/** Operations of several steps, for the engine's tests. The compiler builds its own in the graph. */
import { gather, pad } from '../../src/compiler/plan/movement.js';
import { reduce } from '../../src/compiler/plan/products.js';
import { slidingWindows } from '../../src/compiler/plan/view.js';
import { call, plus, X, Y } from '../../src/compiler/vocabulary/formula.js';
import { memoised } from '../../src/compiler/vocabulary/order.js';
import { add, floorDivide, multiply } from '../../src/compiler/vocabulary/size.js';

/** It divides the sums in place. */
export function mean(builder, view, axes) {
  const sums = reduce(builder, 'sum', view, axes);
  const size = multiply(...axes.map((axis) => view.shape[axis]));
  builder.mapInto(sums, call('divide', X, { size }), [sums]);
  return sums;
}

export function softmax(builder, view, axes, logarithm = false) {
  const { dtype } = view.storage;
  const shifted = call('subtract', X, Y);
  const largest = reduce(builder, 'max', view, axes);
  const powers = builder.map(call('exp', shifted), [view, largest], dtype);
  const total = reduce(builder, 'sum', powers, axes);
  if (!logarithm) return builder.map(call('divide', X, Y), [powers, total], dtype);
  const logTotal = builder.map(call('log', X), [total], dtype);
  return builder.map(call('subtract', shifted, { input: 2 }), [view, largest, logTotal], dtype);
}

/** The formula with `inputs[i]` in the place of input `i`. A part that was shared stays shared. */
function substitute(formula, inputs) {
  const replaced = memoised((part) => {
    if ('input' in part) return inputs[part.input];
    return 'operands' in part ? { ...part, operands: part.operands.map(replaced) } : part;
  });
  return replaced(formula);
}

/** `activation(sum + bias)`, where either may be absent. */
export function epilogue({ bias, activation = X }) {
  return bias ? { formula: substitute(activation, [plus(X, Y)]), inputs: [bias] } : { formula: activation, inputs: [] };
}

/** On `[batch, space…, channels]`. */
export function pool(builder, reduction, view, kernel, { strides, dilations, before, after }) {
  const padded = pad(builder, view, [0, ...before, 0], [0, ...after, 0], reduction === 'max' ? -Infinity : 0);
  const windows = kernel.reduce((own, taps, at) => {
    const positions = add(floorDivide(add(own.shape[at + 1], (1 - taps) * dilations[at] - 1), strides[at]), 1);
    return slidingWindows(own, at + 1, positions, taps, strides[at], dilations[at]);
  }, padded);
  const rank = view.shape.length;
  return builder.reshape(
    reduce(
      builder,
      reduction,
      windows,
      kernel.map((_, at) => rank + at),
    ),
    windows.shape.slice(0, rank),
  );
}

/** The axes of `indices` stand in the place of `axis`. */
export function take(builder, data, indices, axis, fromEnd) {
  const line = builder.reshape(
    indices,
    data.shape.map((_, at) => (at === axis ? multiply(...indices.shape) : 1)),
  );
  return builder.reshape(
    gather(builder, data, line, axis, fromEnd ? 'fromEnd' : 'strict'),
    data.shape.toSpliced(axis, 1, ...indices.shape),
  );
}
