/** Random uses of every operation. Each takes a float64 tensor `[n, a, b]` and gives another. */
import { Loop } from '../../src/compiler/graph/loop.js';
import { broadcast, filled } from '../../src/compiler/graph/ops/broadcast.js';
import { cast } from '../../src/compiler/graph/ops/cast.js';
import { concat } from '../../src/compiler/graph/ops/concat.js';
import { literal } from '../../src/compiler/graph/ops/constant.js';
import { convolve } from '../../src/compiler/graph/ops/convolve.js';
import { compute, select } from '../../src/compiler/graph/ops/elementwise.js';
import { gather, take } from '../../src/compiler/graph/ops/gather.js';
import { placesAlong } from '../../src/compiler/graph/ops/iota.js';
import { matmul } from '../../src/compiler/graph/ops/matmul.js';
import { overlap } from '../../src/compiler/graph/ops/overlap.js';
import { padAxis } from '../../src/compiler/graph/ops/pad.js';
import { reduce } from '../../src/compiler/graph/ops/reduce.js';
import { reshape } from '../../src/compiler/graph/ops/reshape.js';
import { scatter } from '../../src/compiler/graph/ops/scatter.js';
import { reverse, slice } from '../../src/compiler/graph/ops/slice.js';
import { sortOrder } from '../../src/compiler/graph/ops/sort.js';
import { moveAxis, transpose } from '../../src/compiler/graph/ops/transpose.js';
import { leavesReached } from '../../src/compiler/graph/ops/trees.js';
import { windows } from '../../src/compiler/graph/ops/windows.js';
import { attend } from '../../src/compiler/layers/attention.js';
import { split } from '../../src/compiler/layers/axes.js';
import { eachPart } from '../../src/compiler/layers/complex.js';
import { fourierOnAxes } from '../../src/compiler/layers/fourier.js';
import { pool } from '../../src/compiler/layers/pooling.js';
import { cumulative } from '../../src/compiler/layers/running.js';
import { softmax } from '../../src/compiler/layers/softmax.js';

const countOf = (shape) => shape.reduce((a, b) => a * b, 1);
const numbers = (shape, make) => Array.from({ length: countOf(shape) }, make);
const weights = (random, ...shape) =>
  literal(
    'float64',
    shape,
    numbers(shape, () => 2 * random.next() - 1),
  );
const indices = (random, low, high, ...shape) =>
  literal(
    'int32',
    shape,
    numbers(shape, () => random.between(low, high)),
  );
const rowShape = (x) => x.shape.slice(1);
/** Another tensor of the same shape that depends on `x`, and ties with it nowhere. */
const sibling = (x, random) => compute('sin', compute('add', reverse(x, 2), weights(random, ...rowShape(x))));

function convolution(x, random, transposed, filterOf = (shape) => weights(random, ...shape)) {
  const [groups, taps] = [random.pick([1, x.shape[2]]), random.between(1, 3)];
  const [strides, dilations] = [[random.between(1, 2)], [random.between(1, 2)]];
  const [before, after] = transposed ? [[random.between(-1, 0)], [0]] : [[2], [random.between(2, 3)]];
  const filter = filterOf([taps, x.shape[2] / groups, groups * random.pick([1, 4])]);
  return convolve(x, filter, { strides, dilations, before, after }, groups, transposed);
}

function recurrence(x, random, inner = (state) => state) {
  const loop = new Loop(x.shape[1], random.next() < 0.5);
  const [h, c] = [
    loop.carry(filled('float64', [x.shape[0], 2], 0)),
    loop.carry(filled('float64', [x.shape[0], 2], 0.5)),
  ];
  const given = matmul(loop.scanInput(moveAxis(x, 1, 0)), weights(random, x.shape[2], 4));
  const [gate, value] = split(compute('add', given, matmul(h, weights(random, 2, 4))), 1, [2, 2]);
  const memory = compute('add', compute('multiply', compute('sigmoid', gate), c), inner(compute('tanh', value)));
  loop.next(c, memory);
  loop.next(h, compute('tanh', memory));
  const all = moveAxis(loop.stacked(matmul(memory, weights(random, 2, 2))), 0, 1);
  return concat([all, reshape(loop.final(h), [x.shape[0], 1, 2])], 1);
}

export const MOVES = {
  attention(x, random) {
    const places = concat([x, compute('sin', x), compute('cos', x), compute('tanh', x)], 1);
    const mask = random.next() < 0.5 ? matmul(places, moveAxis(places, 1, 2)) : undefined;
    return slice(attend(places, compute('sin', places), places, { mask }), 1, 0, x.shape[1], 4);
  },
  'broadcast arithmetic': (x, random) =>
    compute(
      random.pick(['add', 'subtract', 'multiply', 'max']),
      x,
      reduce('sum', sibling(x, random), [random.between(1, 2)]),
    ),
  select: (x, random) => select(compute('less', x, 0.1), sibling(x, random), compute('sqrt', x)),
  cast: (x) => compute('multiply', x, cast(cast(compute('multiply', x, 2), 'int32'), 'float64')),
  iota: (x) => compute('multiply', x, compute('cos', cast(placesAlong(x.shape, 1), 'float64'))),
  reduce: (x, random) =>
    reduce(
      random.pick(['sum', 'product', 'min', 'max']),
      x,
      random.pick([[1], [2], [1, 2]]),
      random.pick(['first', 'shared']),
    ),
  softmax: (x, random) => softmax(x, [random.between(0, 2)]),
  dense: (x, random) => compute('relu', compute('add', matmul(x, weights(random, x.shape[2], 3)), weights(random, 3))),
  'weights on the left': (x, random) => matmul(weights(random, 2, x.shape[1]), x),
  'product of two results': (x, random) => matmul(x, moveAxis(sibling(x, random), 1, 2)),
  'product with computed weights': (x, random) =>
    matmul(x, reshape(reduce('sum', moveAxis(sibling(x, random), 1, 2), [0]), rowShape(x).toReversed())),
  convolution: (x, random) => convolution(x, random, false),
  'transposed convolution': (x, random) => convolution(x, random, true),
  'computed filter': (x, random) =>
    convolution(x, random, random.next() < 0.5, (shape) =>
      compute('sin', compute('multiply', weights(random, ...shape), reduce('sum', x, [0, 1, 2]))),
    ),
  pooling: (x, random) =>
    pool(random.pick(['max', 'sum']), x, [2], {
      strides: [random.between(1, 2)],
      dilations: [1],
      before: [1],
      after: [0],
    }),
  'windows and overlap'(x, random) {
    const sliding = { axis: 1, taps: 2, stride: random.between(1, 2), dilation: random.between(1, 2) };
    const padded = padAxis(x, 1, 1, 1, 0);
    return overlap(compute('multiply', windows(padded, sliding), weights(random, 2)), sliding, padded.shape[1]);
  },
  'transpose and reshape': (x) => reshape(transpose(x, [0, 2, 1]), x.shape),
  'normalisation over groups of channels'(x, random) {
    const channels = moveAxis(concat([x, sibling(x, random)], 2), 2, 1);
    const groups = reshape(channels, [x.shape[0], 2, -1]);
    const centred = compute('subtract', groups, reduce('sum', groups, [2]));
    return reshape(compute('multiply', centred, reduce('sum', compute('square', centred), [2])), channels.shape);
  },
  broadcast: (x) => broadcast(slice(x, 2, 0, 1), x.shape.with(2, 3)),
  slice(x, random) {
    const step = random.pick([1, -1, 2, -2]);
    return slice(x, 1, step > 0 ? 0 : x.shape[1] - 1, Math.ceil(x.shape[1] / 2), step);
  },
  concat: (x, random) => concat([x, filled('float64', x.shape, 0.25), sibling(x, random)], random.between(1, 2)),
  pad: (x, random) =>
    padAxis(
      x,
      random.between(1, 2),
      random.between(0, 3),
      1,
      random.pick([0.5, 'reflect', 'symmetric', 'edge', 'wrap']),
    ),
  take: (x, random) => take(x, indices(random, -x.shape[1], x.shape[1] - 1, 4), 1, random.pick(['fromEnd', 'lenient'])),
  sort: (x, random) => gather(x, sortOrder(sibling(x, random), 2, random.next() < 0.5), 2, 'lenient'),
  'Fourier transforms of few modes, of a prime length, and to reals'(x, random) {
    const along = (z, axes, lengths, half) =>
      fourierOnAxes(z, { axes, lengths, half, exponent: random.pick([0.5, 1]), isInverse: random.next() < 0.5 });
    const spectrum = along({ re: x }, [1, 2], [random.between(2, 5), random.between(2, 9)], 'result');
    const filledUp = (part) => padAxis(slice(part, 2, 0, 2), 1, 0, 67 - part.shape[1], 0.25);
    const signal = along(along(eachPart(spectrum, filledUp), [1], [67]), [1], [12], 'operand');
    return slice(signal, 1, 0, 3, 4);
  },
  scatter(x, random) {
    const updates = concat([sibling(x, random), sibling(x, random)], 1);
    const places = indices(random, -x.shape[1], x.shape[1] - 1, 1, updates.shape[1], random.pick([1, x.shape[2]]));
    return scatter(
      random.pick(['sum', 'product', 'min', 'max', 'replace']),
      x,
      places,
      updates,
      1,
      random.pick(['fromEnd', 'lenient']),
    );
  },
  trees(x, random) {
    const forest = {
      roots: Int32Array.of(0, 1, -4),
      nodes: Int32Array.of(0, 1, -1, 0, 0, -2, -3, 1),
      thresholds: Float64Array.of(0.3, -0.2),
    };
    const leaves = take(weights(random, 4), leavesReached(reshape(x, [x.shape[0], -1]), forest), 0, 'lenient');
    return compute('multiply', x, reshape(reduce('sum', leaves, [1]), [x.shape[0], 1, 1]));
  },
  cumulative: (x, random) =>
    cumulative(random.pick(['sum', 'product']), x, random.between(1, 2), random.next() < 0.5, random.next() < 0.5),
  loop: (x, random) => recurrence(x, random),
  'nested loops': (x, random) => recurrence(x, random, (state) => cumulative('product', state, 1, false, false)),
  'loop that swaps states and reads from outside'(x, random) {
    const loop = new Loop(random.between(0, 3));
    const [a, b] = [loop.carry(x), loop.carry(sibling(x, random))];
    loop.next(a, b);
    loop.next(b, compute('sin', compute('multiply', reverse(a, 1), x)));
    return compute('add', loop.final(a), loop.final(b));
  },
};
