/** Operations of several steps, for the engine's tests. The compiler builds its own in the graph. */
import { FIRST_INPUT } from '../../src/compiler/plan/builder.js';
import { apply, reduce } from '../../src/compiler/plan/operations.js';
import { multiply } from '../../src/compiler/plan/size.js';

const SECOND_INPUT = { input: 1 };

/** It divides the sums in place. */
export function mean(builder, view, axes) {
  const sums = reduce(builder, 'sum', view, axes);
  const size = multiply(...axes.map((axis) => view.shape[axis]));
  builder.mapInto(sums, apply('divide', FIRST_INPUT, { size }), [sums]);
  return sums;
}

export function softmax(builder, view, axes, logarithm = false) {
  const { dtype } = view.storage;
  const shifted = apply('subtract', FIRST_INPUT, SECOND_INPUT);
  const largest = reduce(builder, 'max', view, axes);
  const powers = builder.map(apply('exp', shifted), [view, largest], dtype);
  const total = reduce(builder, 'sum', powers, axes);
  if (!logarithm) return builder.map(apply('divide', FIRST_INPUT, SECOND_INPUT), [powers, total], dtype);
  const logTotal = builder.map(apply('log', FIRST_INPUT), [total], dtype);
  return builder.map(apply('subtract', shifted, { input: 2 }), [view, largest, logTotal], dtype);
}
