/** Random small uses of each operation, with the result that its definition gives. */

import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { ProgramBuilder } from '../../src/compiler/plan/builder.js';
import { convolve, convolveTransposed } from '../../src/compiler/plan/convolution.js';
import { concat, pad } from '../../src/compiler/plan/movement.js';
import { matmul, reduce } from '../../src/compiler/plan/products.js';
import { slice, transpose } from '../../src/compiler/plan/view.js';
import { call } from '../../src/compiler/vocabulary/formula.js';
import { epilogue, mean, pool, softmax, take } from './composites.js';
import {
  at,
  broadcastAt,
  convolved,
  indicesOf,
  padded,
  reduced,
  seeded,
  slidingWindow,
  sumOf,
  tabulate,
  tensorOf,
  transposed,
} from './tensors.js';

const [A, B, C] = [{ input: 0 }, { input: 1 }, { input: 2 }];
const times = (length, make) => Array.from({ length }, (_, index) => make(index));

const ACTIVATIONS = [
  [undefined, (x) => x],
  [call('relu', A), (x) => Math.max(x, 0)],
  [call('tanh', A), Math.tanh],
];

function withEpilogue({ random, dtype, operand }, product) {
  const [activation, activate] = random.pick(ACTIVATIONS);
  const bias = random.next() < 0.8 ? random.tensor(dtype, product.shape.slice(-1)) : undefined;
  const expected = tabulate(dtype, product.shape, (index) =>
    activate(at(product, index) + (bias?.data[index.at(-1)] ?? 0)),
  );
  return { after: epilogue({ bias: bias && operand(bias), activation }), expected };
}

function randomWindow(random, channels) {
  const rank = random.between(1, 3);
  const kernel = times(rank, () => random.between(1, rank === 3 ? 2 : 3));
  const each = (low, high) => times(rank, () => random.between(low, high));
  const window = { strides: each(1, 3), dilations: each(1, 2), before: each(0, 1), after: each(0, 1) };
  const space = kernel.map((taps) => 2 * taps + random.between(rank === 3 ? 0 : 1, [12, 2, 0][rank - 1]));
  return { kernel, window, shape: [random.between(1, 2), ...space, channels] };
}

function convolution(context, isTransposed) {
  const { random, dtype, builder, input, operand } = context;
  const groups = random.pick([1, 1, 2, 5]);
  const [inputsEach, outputsEach] = [random.pick([1, 2, 5]), random.pick(groups === 1 ? [1, 3, 18] : [1, 2, 4])];
  const { kernel, window, shape } = randomWindow(random, groups * inputsEach);
  const x = random.tensor(
    dtype,
    isTransposed ? shape.map((n, axis) => (axis > 0 && axis <= kernel.length ? 3 : n)) : shape,
  );
  const weights = random.tensor(dtype, [...kernel, inputsEach, groups * outputsEach]);
  const view = input(x, [0, ...kernel.map((_, axis) => axis + 1)]);
  const { after, expected } = withEpilogue(context, convolved(x, weights, window, groups, isTransposed));
  return [
    (isTransposed ? convolveTransposed : convolve)(builder, view, operand(weights), window, groups, after),
    expected,
  ];
}

export const OPERATIONS = {
  dense(context) {
    const { random, dtype, builder, input, operand } = context;
    const [rows, depth, columns] = [
      random.between(1, 19),
      random.between(1, 23),
      random.between(1, random.pick([9, 150])),
    ];
    const [x, w] = [random.tensor(dtype, [rows, depth]), random.tensor(dtype, [depth, columns])];
    const product = tabulate(dtype, [rows, columns], ([r, c]) =>
      sumOf(times(depth, (k) => at(x, [r, k]) * at(w, [k, c]))),
    );
    const { after, expected } = withEpilogue(context, product);
    return [matmul(builder, input(x, [0]), operand(w), after), expected];
  },
  'batched product'({ random, dtype, builder, input }) {
    const [rows, depth, columns] = [random.between(1, 4), random.between(1, 20), random.between(1, 70)];
    const [x, y] = [random.tensor(dtype, [2, 1, rows, depth]), random.tensor(dtype, [3, depth, columns])];
    const valueAt = ([a, b, r, c]) => sumOf(times(depth, (k) => at(x, [a, 0, r, k]) * at(y, [b, k, c])));
    return [matmul(builder, input(x, [0]), input(y)), tabulate(dtype, [2, 3, rows, columns], valueAt)];
  },
  convolution: (context) => convolution(context, false),
  'transposed convolution': (context) => convolution(context, true),
  'depthwise convolution'({ random, dtype, builder, input, operand }) {
    const [channels, kernel] = [random.pick([3, 8, 21]), [random.between(1, 2), random.between(2, 7)]];
    const window = { strides: [1, random.pick([1, 1, 2])], dilations: [1, 1], before: [0, 2], after: [1, 1] };
    const x = random.tensor(dtype, [1, 2, random.between(12, 27), channels]);
    const weights = random.tensor(dtype, [...kernel, 1, channels]);
    const expected = convolved(x, weights, window, channels, false);
    return [convolve(builder, input(x, [0, 2]), operand(weights), window, channels, epilogue({})), expected];
  },
  pooling({ random, dtype, builder, input }) {
    const { kernel, window, shape } = randomWindow(random, random.pick([1, 3, 70]));
    const [x, kind] = [random.tensor(dtype, shape), random.pick(['max', 'sum'])];
    const { extents, sourceOf } = slidingWindow(x, kernel, window, false);
    const expected = tabulate(dtype, [shape[0], ...extents, shape.at(-1)], (index) => {
      const terms = indicesOf(kernel).flatMap(
        (tap) => at(x, [index[0], ...sourceOf(index.slice(1, -1), tap), index.at(-1)]) ?? [],
      );
      return kind === 'max' ? Math.max(...terms) : sumOf(terms);
    });
    return [pool(builder, kind, input(x, [0, 1]), kernel, window), expected];
  },
  reduction({ random, dtype, builder, input }) {
    const shape = random.permutation(3).map((axis) =>
      random.pick(
        [
          [1, 3],
          [0, 2, 9],
          [5, 70, 300],
        ][axis],
      ),
    );
    const [x, axes] = [random.tensor(dtype, shape), [0, 1, 2].filter(() => random.next() < 0.5)];
    const [kind, combine] = random.pick([
      ['sum', sumOf],
      ['mean', (terms) => sumOf(terms) / terms.length],
      ['product', (terms) => terms.reduce((a, b) => a * b, 1)],
      ['min', (terms) => Math.min(...terms)],
      ['max', (terms) => Math.max(...terms)],
    ]);
    const view = input(x, [0, 2]);
    return [kind === 'mean' ? mean(builder, view, axes) : reduce(builder, kind, view, axes), reduced(x, axes, combine)];
  },
  softmax({ random, dtype, builder, input }) {
    const x = random.tensor(
      dtype,
      times(3, () => random.pick([1, 3, 18])),
    );
    const [axes, isLog] = [[random.between(0, 2)], random.next() < 0.5];
    const totals = reduced(x, axes, (terms) => sumOf(terms.map(Math.exp)));
    const share = (index) => Math.exp(at(x, index)) / broadcastAt(totals, index);
    return [
      softmax(builder, input(x, [0]), axes, isLog),
      tabulate(dtype, x.shape, (index) => (isLog ? Math.log(share(index)) : share(index))),
    ];
  },
  broadcasting({ random, dtype, builder, input, operand }) {
    const shape = random.permutation(3).map((axis) =>
      random.pick(
        [
          [1, 2],
          [3, 7],
          [1, 5, 140, 530],
        ][axis],
      ),
    );
    const part = () => random.tensor(dtype, shape.map((n) => random.pick([1, n])).slice(random.between(0, 3)));
    const tensors = [random.tensor(dtype, shape), part(), part()];
    const sum = call('add', A, B);
    const formula = call(
      'select',
      call('less', A, C),
      call('multiply', sum, sum),
      call('subtract', call('max', B, { constant: 0.25 }), sum),
    );
    const expected = tabulate(dtype, shape, (index) => {
      const [a, b, c] = tensors.map((tensor) => broadcastAt(tensor, index));
      return a < c ? (a + b) ** 2 : Math.max(b, 0.25) - (a + b);
    });
    return [builder.map(formula, [input(tensors[0]), operand(tensors[1]), operand(tensors[2])], dtype), expected];
  },
  padding({ random, dtype, builder, input }) {
    const x = random.tensor(
      dtype,
      times(3, () => random.between(1, 5)),
    );
    const fill = random.pick([0, 1.5, 'reflect', 'symmetric', 'edge', 'wrap']);
    const [before, after] = times(2, () => [
      random.between(0, x.shape[0] - 1),
      random.between(0, 7),
      random.between(0, 2),
    ]);
    const negated = tabulate(dtype, x.shape, (index) => -at(x, index));
    const view = builder.map(call('negate', A), [input(x, [0])], dtype);
    return [pad(builder, view, before, after, fill), padded(negated, before, after, fill)];
  },
  'slices, concatenation and reshaping'({ random, dtype, builder, input }) {
    const [x, axis] = [random.tensor(dtype, [4, 6, random.pick([5, 80])]), random.between(0, 2)];
    const [view, n] = [input(x), x.shape[axis]];
    const joined = concat(builder, [slice(view, axis, n - 1, 2, -2), builder.map(call('abs', A), [view], dtype)], axis);
    const expected = tabulate(dtype, x.shape.with(axis, n + 2), (index) =>
      index[axis] < 2
        ? at(x, index.with(axis, n - 1 - 2 * index[axis]))
        : Math.abs(at(x, index.with(axis, index[axis] - 2))),
    );
    const shape = [2, expected.data.length / 4, 1, 2];
    return [builder.reshape(joined, shape), { ...expected, shape }];
  },
  gather({ random, dtype, builder, input, operand }) {
    const [x, axis] = [random.tensor(dtype, [3, 4, 9]), random.between(0, 2)];
    const n = x.shape[axis];
    const indices = tensorOf(
      random.pick(['int32', 'int64']),
      [2, 3],
      times(6, () => random.between(-n, n - 1)),
    );
    const expected = tabulate(dtype, x.shape.toSpliced(axis, 1, 2, 3), (index) =>
      at(x, index.toSpliced(axis, 2, (Number(at(indices, index.slice(axis, axis + 2))) + n) % n)),
    );
    return [take(builder, input(x, [0, 2]), operand(indices), axis, true), expected];
  },
};

/** Operands lie in memory in a random order of axes, and some of their extents are free. */
export function makeCase(operation, seed) {
  const random = seeded(seed);
  const builder = new ProgramBuilder();
  const inputs = [];
  const shuffled = (tensor, declare) => {
    const order = random.next() < 0.6 ? [...tensor.shape.keys()] : random.permutation(tensor.shape.length);
    return transpose(
      declare(transposed(tensor, order), order),
      tensor.shape.map((_, axis) => order.indexOf(axis)),
    );
  };
  const input = (tensor, mayBeFree = []) =>
    shuffled(tensor, (stored, order) => {
      const name = `x${inputs.push(stored)}`;
      const isFree = (axis) => mayBeFree.includes(order[axis]) && random.next() < 0.6;
      return builder.input(
        name,
        stored.dtype,
        stored.shape.map((extent, axis) => (isFree(axis) ? `${name}_${axis}` : extent)),
      );
    });
  const operand = (tensor) =>
    random.next() < 0.2
      ? input(tensor)
      : shuffled(tensor, ({ dtype, shape, data }) => builder.constant(dtype, shape, data));
  const dtype = random.pick(['float32', 'float64']);
  const [view, expected] = OPERATIONS[operation]({ random, dtype, builder, input, operand });
  builder.output('y', view);
  return { plan: encodePlan(builder.finish()), calls: [{ inputs, gap: random.pick([0, 0, 1, 3]) }], expected, seed };
}
