/** Whole plans for the tests. */

import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { ProgramBuilder } from '../../src/compiler/plan/builder.js';
import { convolve, convolveTransposed } from '../../src/compiler/plan/convolution.js';
import { concat } from '../../src/compiler/plan/movement.js';
import { matmul } from '../../src/compiler/plan/products.js';
import { transpose } from '../../src/compiler/plan/view.js';
import { call } from '../../src/compiler/vocabulary/formula.js';
import { epilogue, mean, pool, softmax, take } from './composites.js';
import { seeded } from './tensors.js';

export const X = { input: 0 };
const SAME = { strides: [1, 1], dilations: [1, 1], before: [1, 1], after: [1, 1] };
export const HALVING = { strides: [2, 2], dilations: [1, 1], before: [0, 0], after: [0, 0] };

/** `body(builder, views, weights)` gives the output or outputs. The extent 'n' is independent rows. */
export function programOf(inputs, body) {
  const builder = new ProgramBuilder();
  const random = seeded(7);
  const views = inputs.map(([dtype, shape], index) => builder.input(`x${index}`, dtype, shape));
  const weights = (...shape) => builder.constant(inputs[0][0], shape, random.tensor(inputs[0][0], shape).data);
  for (const [index, view] of [body(builder, views, weights)].flat().entries()) builder.output(`y${index}`, view);
  return builder.finish(inputs[0][1][0] === 'n' ? 'n' : undefined);
}

export const planOf = (inputs, body) => encodePlan(programOf(inputs, body));

export const perceptron = (dtype, widths, activation) =>
  programOf([[dtype, ['n', widths[0]]]], (builder, [x], weights) =>
    widths.slice(1).reduce((layer, width, index) => {
      const after = { bias: weights(width), activation: index < widths.length - 2 ? call(activation, X) : undefined };
      return matmul(builder, layer, weights(widths[index], width), epilogue(after));
    }, x),
  );

/** Takes any even grid. */
export const uNet = (dtype) =>
  programOf([[dtype, ['n', 'height', 'width', 3]]], (builder, [x], weights) => {
    const block = (view, channels) =>
      convolve(
        builder,
        view,
        weights(3, 3, view.shape[3], channels),
        SAME,
        1,
        epilogue({ activation: call('relu', X) }),
      );
    const fine = block(x, 9);
    const coarse = block(pool(builder, 'max', fine, [2, 2], HALVING), 20);
    return block(concat(builder, [fine, convolveTransposed(builder, coarse, weights(2, 2, 20, 4), HALVING)], 3), 2);
  });

/** Every kind of step, and both ways of reducing. */
export const attention = (dtype) =>
  programOf([[dtype, ['n', 5, 11]]], (builder, [x], weights) => {
    const keys = builder.map(call('erf', call('multiply', X, { input: 1 })), [x, weights(11)], dtype);
    const scores = softmax(
      builder,
      matmul(builder, matmul(builder, x, weights(11, 11)), transpose(keys, [0, 2, 1])),
      [2],
    );
    const mixed = take(
      builder,
      matmul(builder, scores, x),
      builder.constant('int32', [3], Int32Array.of(4, 0, -2)),
      1,
      true,
    );
    return [builder.map(call('softplus', X), [mixed], dtype), mean(builder, keys, [1, 2])];
  });
