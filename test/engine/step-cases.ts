/** Seeded plans for each kind of step, on views of any strides. Values are small whole numbers, so most results are exact. */
import { codeOf, storagesOf, writePlan } from './handwritten.js';
import { interpret } from './step-definitions.js';
import { seeded, tabulate, tensorOf } from './tensors.js';

const REALS = ['float32', 'float32', 'float64'];
const countOf = (shape) => shape.reduce((count, extent) => count * extent, 1);

function toolsFor(random) {
  const sometimes = (share) => random.next() < share;
  const extents = (rank, most = 4) => Array.from({ length: rank }, () => random.between(1, most));
  /** A view of a storage of its own. `last` fixes the last stride; `still` lists the axes that are broadcast. */
  function view(place, dtype, shape, { value = () => random.between(-3, 3), last, still = [] } = {}) {
    const order = sometimes(0.6) ? [...shape.keys()] : random.permutation(shape.length);
    if (last) order.push(...order.splice(order.indexOf(shape.length - 1), 1));
    const strides = shape.map(() => 0);
    let [length, offset] = [1, 0];
    for (const axis of order.reverse()) {
      const isFixed = last && axis === shape.length - 1;
      if (still.includes(axis) || (place !== 'output' && !isFixed && sometimes(0.08))) continue;
      strides[axis] = length * (isFixed ? 1 : random.pick([1, 1, 1, 1, 1, 1, 2, -1]));
      if (strides[axis] < 0) offset -= strides[axis] * Math.max(shape[axis] - 1, 0);
      length = Math.abs(strides[axis]) * shape[axis] + Number(sometimes(0.2));
    }
    length = Math.max(length, 1) + offset;
    const { data } = tensorOf(dtype, [length], Array.from({ length }, value));
    return { storage: { place, dtype, shape: [length], data }, offset, shape, strides };
  }
  const operand = (dtype, shape, options) => view(random.pick(['input', 'constant']), dtype, shape, options);
  const wide = () => random.pick([1, 2, 3, 7, 8, 9, 16, 18, 20, 33, 44, 70]);
  const indices = (shape, entries, indexing) =>
    operand(random.pick(['int32', 'int64']), shape, {
      value: () => random.between([0, -entries, -2][indexing], entries - 1 + (indexing === 2 ? 2 : 0)),
      still: sometimes(0.5) ? [shape.length - 1] : [],
    });
  return { ...random, sometimes, extents, view, operand, wide, indices };
}

const EPILOGUES = [
  0,
  ['relu', ['add', 0, 1]],
  ['relu', ['add', ['add', ['multiply', 1, 0], 2], 3]],
  ['add', 3, 0],
  ['abs', ['add', 0, 1]],
  ['max', ['subtract', ['add', 0, 1], 3], { constant: -2 }],
  ['add', ['add', 0, 1], 0],
  ['scale', ['less', 3, 2], 0],
  2,
];

function product(tools, sizes) {
  const { pick, sometimes, view, operand } = tools;
  const { batch, rows, depth, columns, leftOf } = sizes;
  const rounds = !leftOf && sometimes(0.15);
  const dtype = rounds ? 'float32' : pick(REALS);
  const shape = [...batch, ...rows, columns];
  const output = view('output', dtype, shape, { last: true });
  const value = rounds && countOf(depth) < 40 ? () => tools.between(-600, 600) : undefined;
  const rowAxes = rows.map((_, axis) => batch.length + axis);
  const views = [
    output,
    leftOf?.(dtype) ?? operand(dtype, [...batch, ...rows, ...depth], { last: sometimes(0.5), value }),
    (leftOf ? view.bind(null, 'constant') : operand)(dtype, [
      ...batch,
      ...(sometimes(0.5) ? depth : [countOf(depth)]),
      columns,
    ]),
    ...[1, 2].map(() => operand(dtype, shape, sometimes(0.8) ? { last: true, still: rowAxes } : {})),
    sometimes(0.3) ? output : operand(dtype, shape, { last: sometimes(0.7) }),
  ];
  return [{ kind: 'product', options: [batch.length, Number(rounds)], views, formula: pick(EPILOGUES) }];
}

/** Three taps along each axis of a padded grid, which the engine may compute by Winograd's method. */
function convolution(tools) {
  const { pick, between, sometimes } = tools;
  const grid = pick([[between(1, 15)], [between(1, 5), between(1, 9)], [between(1, 5), between(1, 9)], [2, 3, 4]]);
  const channels = grid.length === 1 ? pick([32, 37]) : pick([8, 11, 16]);
  const pitch = channels + pick([0, 0, 3]);
  const padded = [between(1, 2), ...grid.map((extent) => extent + 2), pitch];
  const strides = padded.map((_, axis) => countOf(padded.slice(axis + 1)));
  const [rows, taps] = [[padded[0], ...grid], grid.map(() => 3)];
  const isMerged = pitch === channels && sometimes(0.7);
  const depth = isMerged ? [...taps.slice(1), 3 * channels] : [...taps, channels];
  const leftOf = (dtype) => ({
    storage: { place: 'input', ...tabulate(dtype, [countOf(padded)], () => between(-3, 3)) },
    shape: [...rows, ...depth],
    strides: [...strides.slice(0, -1), ...strides.slice(1, isMerged ? -2 : -1), 1],
  });
  return product(tools, { batch: [], rows, depth, columns: pick([2, 16, 19, 24]), leftOf });
}

const FORMULAS = {
  real: [
    0,
    ['scale', 0, 1],
    ['add', 2, ['multiply', 0, 1]],
    ['fmod', 0, { constant: 2 }],
    ['select', ['less', 0, 1], ['multiply', 2, 2], ['abs', 1]],
  ],
  integer: [
    ['bit_xor', ['bit_and', 0, 1], ['bit_or', 1, 2]],
    ...['shift_left', 'shift_right'].map((shift) => [shift, 0, ['multiply', 1, { constant: 22 }]]),
  ],
};

export const KINDS = {
  map({ pick, extents, wide, view, operand, between }) {
    const dtype = pick([...REALS, 'int64']);
    const shape = [...extents(between(0, 2)), wide(), wide()];
    const views = [view('output', dtype, shape), ...[0, 1, 2].map(() => operand(pick([dtype, dtype, 'int8']), shape))];
    return [
      { kind: 'map', options: [codeOf(dtype)], views, formula: pick(FORMULAS[dtype === 'int64' ? 'integer' : 'real']) },
    ];
  },
  product: (tools) =>
    product(tools, {
      batch: tools.extents(tools.pick([0, 0, 1, 2]), 3),
      rows: [...tools.extents(tools.between(0, 1)), tools.pick([1, 1, 2, 7, 13, 30])],
      depth: [...tools.extents(tools.between(0, 2), 3), tools.pick([0, 1, 3, 9, 10, 17])],
      columns: tools.wide(),
    }),
  // One key wins by far, so that its share is exactly 1.
  attention({ pick, extents, between, wide, view, operand, permutation }) {
    const [dtype, batch] = [pick(REALS), extents(between(0, 2), 2)];
    const [queries, features, keys, width] = [wide(), pick([1, 4, 9]), pick([0, 1, 5, 8, 67]), pick([1, 3, 8, 17])];
    const shape = [...batch, queries, keys];
    const storage = { place: 'constant', ...tensorOf(dtype, [keys], permutation(keys)) };
    const views = [
      view('output', dtype, [...batch, queries, width]),
      operand(dtype, [...batch, queries, features]),
      operand(dtype, [...batch, features, keys]),
      operand(dtype, [...batch, keys, width]),
      { storage, shape, strides: shape.map(() => 0).with(-1, 1) },
      operand(dtype, shape),
    ];
    const score = ['multiply', ['add', ['multiply', 0, { constant: 128 }], 1], { constant: 1024 }];
    return [{ kind: 'attention', options: [1], views, formula: ['select', 2, score, { constant: -Infinity }] }];
  },
  'product of several panels': (tools) =>
    product(
      tools,
      tools.pick([
        { batch: [], rows: [3], depth: [700], columns: 9 },
        { batch: [], rows: [101], depth: [5, 60], columns: 3 },
        { batch: [], rows: [2], depth: [2, 130], columns: 230 },
      ]),
    ),
  convolution,
  reduce({ pick, extents, wide, view, operand, between, sometimes }) {
    const [dtype, combiner] = [pick(REALS), pick([0, 0, 2, 3])];
    const shape = [...extents(between(0, 1)), pick([1, 3, 8, 11]), wide()];
    const inner = [...extents(between(0, 1)), pick([0, 1, 3, 8, 21])];
    const channelsLast = (still) => {
      const { strides, ...stored } = operand(dtype, [...inner, ...shape], { last: true, still });
      return {
        ...stored,
        shape: [...shape, ...inner],
        strides: [...strides.slice(inner.length), ...strides.slice(0, inner.length)],
      };
    };
    const isWindowed = sometimes(0.4);
    const factor = (still = []) =>
      isWindowed ? channelsLast(still) : operand(dtype, [...shape, ...inner], { last: sometimes(0.7) });
    const views = [
      view('output', dtype, shape),
      factor(),
      ...(combiner === 0 && sometimes(0.5) ? [factor([inner.length + shape.length - 2])] : []),
    ];
    return [{ kind: 'reduce', options: [combiner], views }];
  },
  gather({ pick, extents, wide, view, operand, indices, between }) {
    const [dtype, indexing, entries] = [pick([...REALS, 'int8', 'int16']), between(0, 2), between(1, 6)];
    const shape = [...extents(between(1, 2)), wide()];
    const stored = operand(dtype, [entries, ...shape]);
    const data = { ...stored, shape: [...shape, entries], strides: [...stored.strides.slice(1), stored.strides[0]] };
    return [
      {
        kind: 'gather',
        options: [indexing],
        views: [view('output', dtype, shape), data, indices(shape, entries, indexing)],
      },
    ];
  },
  scatter({ pick, wide, view, operand, indices, between }) {
    const [combiner, indexing, entries] = [between(0, 4), between(0, 2), between(1, 6)];
    const dtype = pick([...REALS, 'int64', ...(combiner === 4 ? ['int8', 'int32'] : [])]);
    const shape = [between(1, 3), between(0, 9), wide()];
    const stored = view('output', dtype, [entries, ...shape], { still: [2] });
    const output = { ...stored, shape: [...shape, entries], strides: [...stored.strides.slice(1), stored.strides[0]] };
    const updates = operand(
      dtype,
      shape,
      dtype.startsWith('float') ? { value: () => pick([-2, -1, 0, 1, 2, 3, 3, NaN]) } : {},
    );
    return [
      { kind: 'scatter', options: [indexing, combiner], views: [output, updates, indices(shape, entries, indexing)] },
    ];
  },
  iota: ({ view, between }) => [{ kind: 'iota', views: [view('output', 'int64', [between(0, 40)])] }],
  sort({ pick, extents, wide, view, operand, between }) {
    const [dtype, shape] = [pick([...REALS, 'int64']), [...extents(between(1, 2), 2), wide()]];
    const value = () =>
      dtype === 'int64' ? between(-9, 9) : pick([NaN, -0, 0, Infinity, -Infinity, between(-9, 9) / 4]);
    return [
      {
        kind: 'sort',
        options: [between(0, 1)],
        views: [view('output', 'int64', shape), operand(dtype, shape, { value })],
      },
    ];
  },
  trees({ pick, view, operand, between, sometimes }) {
    const [dtype, rows, trees, features, count] = [
      pick(REALS),
      between(1, 11),
      between(1, 11),
      between(1, 5),
      between(0, 40),
    ];
    const link = (after) =>
      after + 1 >= count || sometimes(0.2) ? -between(1, 50) : between(after + 1, Math.min(after + 6, count - 1));
    const table = (type, shape, valuesAt) => ({
      storage: {
        place: 'constant',
        ...tensorOf(type, [countOf(shape)], Array.from({ length: shape[0] }, (_, at) => valuesAt(at)).flat()),
      },
      shape,
      strides: [...shape.slice(1), 1],
    });
    const views = [
      view('output', 'int64', [rows, trees]),
      operand(dtype, [rows, features], { value: () => (sometimes(0.2) ? NaN : between(-3, 3)) }),
      table('int32', [trees], () => link(-1)),
      table('int32', [count, 4], (at) => [between(0, features - 1), link(at), link(at), between(0, 1)]),
      table(dtype, [count], () => between(-3, 3)),
    ];
    return [{ kind: 'trees', views }];
  },
  fourier({ pick, extents, wide, view, operand, between, sometimes }) {
    const [dtype, parts, lines] = [pick(REALS), between(1, 2), [...extents(between(0, 1), 2), wide() % 25]];
    const length = pick([between(1, 16), between(17, 70), pick([67, 121, 128, 134, 183, 210])]);
    const upTo = (most) => (sometimes(0.6) ? most : between(1, most));
    const given = sometimes(0.05) ? 0 : upTo(parts === 1 ? Math.floor(length / 2) + 1 : length);
    const inputs = Array.from({ length: between(1, 2) }, () => operand(dtype, [...lines, given]));
    const views = [view('output', dtype, [...lines, parts, upTo(length)]), ...inputs];
    const options = [between(0, 1), between(0, 2)];
    const tolerance = (dtype === 'float32' ? 3e-6 : 2e-14) * length ** ((1 - options[1]) / 2) * (3 - parts);
    return [{ kind: 'fourier', length, options, views, tolerance }];
  },
  /** A recurrence inside an outer loop. The first step reads what the second wrote in the iteration before. */
  loop({ pick, wide, view, operand, between, sometimes }) {
    const [dtype, outer, inner, rows, width] = [pick(REALS), between(0, 2), between(0, 5), between(1, 3), wide()];
    const moving = ({ shape, strides, ...rest }) => ({
      ...rest,
      shape: shape.slice(2),
      strides: strides.slice(2),
      moves: strides.slice(0, 2),
    });
    const shape = [outer, inner, rows, width];
    const [output, state] = [
      moving(view('output', dtype, shape, { last: true })),
      moving(view('intermediate', dtype, [1, 1, rows, width], { still: [0, 1], last: true })),
    ];
    state.strides = [width, 1];
    state.offset = 0;
    state.storage = { ...state.storage, ...tensorOf(dtype, [rows * width], Array(rows * width).fill(0)) };
    const weights = moving(operand(dtype, [outer, inner, width, width], { still: sometimes(0.7) ? [0, 1] : [] }));
    const body = [
      {
        kind: 'product',
        options: [0, 0],
        views: [output, state, weights, moving(operand(dtype, shape))],
        formula: ['add', 0, 1],
      },
      { kind: 'map', options: [codeOf(dtype)], views: [state, output], formula: ['fmod', 0, { constant: 5 }] },
    ];
    return [{ kind: 'loop', tripCount: outer, body: [{ kind: 'loop', tripCount: inner, body }] }];
  },
};

/** Gives a storage that steps write its first values. */
function fill(storage) {
  const row = (own) => ({ storage: own, shape: [1, ...own.shape], strides: [0, 1] });
  const arithmetic = storage.dtype.startsWith('float') ? storage.dtype : 'int64';
  return {
    kind: 'map',
    options: [codeOf(arithmetic)],
    views: [row(storage), row({ ...storage, place: 'constant' })],
    formula: 0,
  };
}

/** A job for `runJobs`, with a test for the values of its one output. */
export function makeStepCase(kind, seed) {
  const own = KINDS[kind](toolsFor(seeded(seed)));
  const steps = [
    ...storagesOf(own)
      .filter(({ place }) => place === 'output' || place === 'intermediate')
      .map(fill),
    ...own,
  ];
  const storages = storagesOf(steps);
  const memory = new Map(storages.map((storage) => [storage, Array.from(storage.data, Number)]));
  interpret(steps, memory);
  return {
    seed,
    plan: writePlan({ predict: { steps } }),
    calls: [{ inputs: storages.filter(({ place }) => place === 'input') }],
    firstWrong: (values) =>
      memory
        .get(storages.find(({ place }) => place === 'output'))
        .findIndex(
          (want, at) =>
            !Object.is(want, Number(values[at])) && !(Math.abs(want - Number(values[at])) <= (own[0].tolerance ?? 0)),
        ),
  };
}
