/** Seeded random ONNX graphs. Each move takes a value `{name, shape}` and gives a new one, or nothing if it does not fit. */
import { seeded } from '../engine/tensors.js';
import { data, list, port, step } from './onnx-writer.js';

const BATCH = 3;
const count = (shape) => shape.reduce((total, extent) => total * extent, 1);

class Draft {
  steps = [];
  data = [];
  values = [];

  constructor(seed) {
    Object.assign(this, seeded(seed), { prefix: `g${seed}_` });
  }

  numbers(shape, offset = 0) {
    return Array.from({ length: count(shape) }, () => Math.fround(this.next() * 2 - 1 + offset));
  }

  store(make) {
    const name = `${this.prefix}c${this.data.length}`;
    this.data.push(make(name));
    return name;
  }

  weights(shape, offset) {
    return this.store((name) => data(name, shape, this.numbers(shape, offset)));
  }

  list(values) {
    return this.store((name) => list(name, values));
  }

  add(op, inputs, shape, settings) {
    const name = `${this.prefix}v${this.steps.length}`;
    this.steps.push(
      step(
        op,
        inputs.map((input) => input.name ?? input),
        name,
        settings,
      ),
    );
    return { name, shape };
  }

  /** Seldom the first, so that most graphs keep their rows apart. */
  axis({ shape }) {
    return this.next() < 0.08 ? 0 : this.between(Math.min(1, shape.length - 1), shape.length - 1);
  }

  /** A constant that broadcasts to `x`, or an earlier value of its shape. */
  partner(x) {
    if (this.next() < 0.4) return this.pick(this.values.filter((own) => `${own.shape}` === `${x.shape}`));
    const tail = x.shape.slice(this.between(1, x.shape.length));
    return this.weights(
      tail.map((extent) => this.pick([1, extent])),
      2,
    );
  }

  window(x, mostDilation) {
    const each = (low, high) => x.shape.slice(2).map(() => this.between(low, high));
    const [kernel, strides, dilations] = [each(1, 3), each(1, 3), each(1, mostDilation)];
    const pads = [...kernel, ...kernel].map((taps) => this.between(0, taps - 1));
    const reach = kernel.map((taps, at) => (taps - 1) * dilations[at] + 1 - pads[at] - pads[at + kernel.length]);
    const space = reach.map((span, at) => Math.floor((x.shape[at + 2] - span) / strides[at]) + 1);
    return { settings: { kernel_shape: kernel, strides, dilations, pads }, kernel, reach, space };
  }
}

const hasSpace = ({ shape }) => shape.length >= 3 && shape.length <= 5;
const fits = (shape) => shape.every((extent) => extent >= 1) && count(shape) <= 4000;
const UNARY = 'Relu Tanh Sigmoid Softplus Elu Selu LeakyRelu Gelu Mish HardSwish Softsign Abs Neg Erf Sin'.split(' ');

function convolution(d, x) {
  if (!hasSpace(x)) return;
  const [batch, channels] = x.shape;
  const { settings, kernel, reach, space } = d.window(x, 2);
  const group = d.pick([1, 1, channels, channels % 2 ? 1 : 2]);
  const [each, isTransposed] = [d.between(1, 5), d.next() < 0.3];
  const grown = reach.map((span, at) => (x.shape[at + 2] - 1) * settings.strides[at] + span);
  const shape = [batch, each * group, ...(isTransposed ? grown : space)];
  if (!fits(shape)) return;
  const weights = d.weights([...(isTransposed ? [channels, each] : [each * group, channels / group]), ...kernel]);
  const bias = d.next() < 0.7 ? [d.weights([each * group])] : [];
  return d.add(isTransposed ? 'ConvTranspose' : 'Conv', [x, weights, ...bias], shape, { ...settings, group });
}

function pooling(d, x) {
  if (!hasSpace(x)) return;
  const { settings, space } = d.window(x, 1);
  const shape = [...x.shape.slice(0, 2), ...space];
  if (!fits(shape)) return;
  if (d.next() < 0.5) return d.add('MaxPool', [x], shape, settings);
  // ONNX Runtime 1.24 miscounts the padding of two or more axes.
  return d.add('AveragePool', [x], shape, { ...settings, count_include_pad: space.length > 1 ? 0 : d.between(0, 1) });
}

function dense(d, x) {
  const [width, depth] = [d.between(1, 9), x.shape.at(-1)];
  if (x.shape.length < 2) return;
  if (x.shape.length === 2 && d.next() < 0.5) {
    return d.add('Gemm', [x, d.weights([width, depth]), d.weights([width])], [x.shape[0], width], {
      transB: 1,
      alpha: 0.5,
    });
  }
  if (x.shape.length > 2 && d.next() < 0.3)
    return d.add('MatMul', [d.weights([width, x.shape.at(-2)]), x], x.shape.with(-2, width));
  return d.add('MatMul', [x, d.weights([depth, width])], x.shape.with(-1, width));
}

function transposition(d, x) {
  const perm =
    d.next() < 0.1 ? d.permutation(x.shape.length) : [0, ...d.permutation(x.shape.length - 1).map((axis) => axis + 1)];
  // ONNX Runtime fuses a Transpose into a Gemm even if it moves nothing.
  if (perm.every((axis, at) => axis === at)) return;
  return d.add(
    'Transpose',
    [x],
    perm.map((axis) => x.shape[axis]),
    { perm },
  );
}

function reshaping(d, x) {
  const axis = d.between(1, x.shape.length);
  const [outer, inner] = [x.shape.slice(0, axis), x.shape.slice(axis)];
  if (d.next() < 0.3) return d.add('Flatten', [x], [count(outer), count(inner)], { axis });
  if (d.next() < 0.4 && x.shape.length < 5) return d.add('Unsqueeze', [x, d.list([axis])], [...outer, 1, ...inner]);
  const last = d.pick([1, 2, 3].filter((factor) => count(inner) % factor === 0));
  if (axis > 3) return;
  return d.add('Reshape', [x, d.list([...outer.map(() => 0), -1, last])], [...outer, count(inner) / last, last]);
}

function slicing(d, x) {
  const axis = d.axis(x);
  const [start, stride] = [d.between(0, x.shape[axis] - 1), d.pick([1, 2, -1, -2])];
  const shape = x.shape.with(axis, Math.ceil((stride > 0 ? x.shape[axis] - start : start + 1) / Math.abs(stride)));
  const from = start - d.pick([0, x.shape[axis]]);
  return d.add('Slice', [x, ...[from, Math.sign(stride) * 2 ** 40, axis, stride].map((item) => d.list([item]))], shape);
}

function padding(d, x) {
  const axis = d.axis(x);
  const [before, after] = [0, 0].map(() => d.between(0, Math.min(2, x.shape[axis] - 1)));
  const mode = d.pick(['constant', 'reflect', 'edge', 'wrap']);
  const pads = [before, after].flatMap((width) => x.shape.map((_, at) => (at === axis ? width : 0)));
  return d.add('Pad', [x, d.list(pads), d.weights([])], x.shape.with(axis, before + x.shape[axis] + after), { mode });
}

function reduction(d, x) {
  const [axis, keepdims] = [d.axis(x), x.shape.length > 2 ? d.between(0, 1) : 1];
  const shape = keepdims ? x.shape.with(axis, 1) : x.shape.toSpliced(axis, 1);
  const y = d.add(`Reduce${d.pick(['Sum', 'Mean', 'Max', 'Min', 'L2'])}`, [x, d.list([axis])], shape, { keepdims });
  return keepdims && d.next() < 0.6 ? d.add('Sub', [x, y], x.shape) : y;
}

function resizing(d, x) {
  if (x.shape.length !== 4) return;
  const shape = x.shape.map((extent, axis) => (axis < 2 ? extent : d.between(2, 9)));
  const scales = d.store((name) => data(name, [4], [1, 1, 2, 2]));
  const settings = {
    mode: d.pick(['nearest', 'linear']),
    coordinate_transformation_mode: d.pick(['half_pixel', 'asymmetric', 'align_corners']),
  };
  if (d.next() < 0.5)
    return d.add(
      'Resize',
      [x, '', scales],
      x.shape.map((extent, axis) => extent * (axis < 2 ? 1 : 2)),
      settings,
    );
  const leading = d.add('Shape', [x], [2], { end: 2 });
  return d.add(
    'Resize',
    [x, '', '', d.add('Concat', [leading, d.list(shape.slice(2))], [4], { axis: 0 })],
    shape,
    settings,
  );
}

const unary = (d, x) => d.add(d.pick(UNARY), [x], x.shape);

function binary(d, x) {
  const y = d.partner(x);
  const op = d.pick(['Add', 'Add', 'Sub', 'Mul', 'Mul', 'Max', 'Min', y.name ? 'Add' : 'Div']);
  return d.add(op, op !== 'Div' && d.next() < 0.4 ? [y, x] : [x, y], x.shape);
}

const MOVES = [
  ...[unary, binary, convolution, dense, transposition].flatMap((move) => [move, move, move]),
  ...[binary, pooling, reshaping, reshaping, slicing, padding, reduction, resizing],
  (d, x) => d.add('Where', [d.add('Greater', [x, d.weights([])], x.shape), x, d.partner(x)], x.shape),
  (d, x) => d.add(d.pick(['Softmax', 'LogSoftmax']), [x], x.shape, { axis: d.axis(x) }),
  (d, x) => d.add('LayerNormalization', [x, d.weights(x.shape.slice(-1))], x.shape, { epsilon: 0.25 }),
  (d, x) => d.add('BatchNormalization', [x, ...[0, 0, 0, 2].map((offset) => d.weights([x.shape[1]], offset))], x.shape),
  (d, x) => {
    const [axis, places] = [d.axis(x), [0, 0, 0]];
    const indices = d.list(places.map(() => d.between(-x.shape[axis], x.shape[axis] - 1)));
    return d.add('Gather', [x, indices], x.shape.with(axis, 3), { axis });
  },
  (d, x) => {
    const axis = d.axis(x);
    const y = d.pick(
      d.values.filter((own) => own.shape.length > axis && `${own.shape.with(axis, 0)}` === `${x.shape.with(axis, 0)}`),
    );
    return d.add('Concat', [y, x], x.shape.with(axis, x.shape[axis] + y.shape[axis]), { axis });
  },
];

/** A graph for `writeOnnx`, and its input's value. The batch is free, and in some graphs the last extent too. */
export function randomGraph(seed) {
  const d = new Draft(seed);
  const shape = [BATCH, ...Array.from({ length: d.between(1, 4) }, () => d.between(1, 6))];
  const name = `${d.prefix}x`;
  d.values.push({ name, shape });
  for (const length = d.between(4, 12); d.values.length < length; ) {
    const x = d.next() < 0.85 ? d.values.at(-1) : d.pick(d.values);
    const y = d.pick(MOVES)(d, x);
    if (y && fits(y.shape)) d.values.push(y);
  }
  const output = [...new Set([d.values.at(-1), d.pick(d.values.slice(1)), d.values.at(-2)].slice(0, d.between(1, 3)))];
  // Only fixed extents can be interpolated.
  const resizes = d.steps.some(({ op }) => op === 'Resize');
  const batch = resizes && d.steps.some(({ op }) => op === 'Transpose') ? BATCH : 'n';
  const hasFreeEnd = shape.length > 2 && d.next() < 0.3 && !resizes;
  const declared = shape.map((extent, axis) =>
    axis === 0 ? batch : hasFreeEnd && axis === shape.length - 1 ? `${name}_end` : extent,
  );
  return {
    graph: { steps: d.steps, data: d.data, input: [port(name, declared)], output: output.map((y) => y.name) },
    inputs: { [name]: { dtype: 'float32', shape, values: d.numbers(shape) } },
  };
}
