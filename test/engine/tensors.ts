/** Plain row-major tensors, and the textbook definition of each operation on them. */

export const ARRAY_TYPES = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};

export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  const next = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  const between = (low, high) => low + Math.floor(next() * (high - low + 1));
  return {
    next,
    between,
    pick: (choices) => choices[between(0, choices.length - 1)],
    tensor: (dtype, shape) => tabulate(dtype, shape, () => 2 * next() - 1),
    permutation: (length) =>
      Array.from({ length }, (_, index) => [next(), index])
        .sort((a, b) => a[0] - b[0])
        .map(([, index]) => index),
  };
}

export const indicesOf = (shape) =>
  shape.reduce((all, extent) => all.flatMap((index) => Array.from({ length: extent }, (_, i) => [...index, i])), [[]]);

export const tensorOf = (dtype, shape, values) => ({
  dtype,
  shape,
  data: ARRAY_TYPES[dtype].from(values, dtype === 'int64' ? BigInt : Number),
});

export const tabulate = (dtype, shape, valueAt) => tensorOf(dtype, shape, indicesOf(shape).map(valueAt));

/** Undefined outside the tensor. */
export function at({ shape, data }, index) {
  if (index.some((i, axis) => !Number.isInteger(i) || i < 0 || i >= shape[axis])) return undefined;
  return data[index.reduce((flat, i, axis) => flat * shape[axis] + i, 0)];
}

export const broadcastAt = (tensor, index) =>
  at(
    tensor,
    tensor.shape.map((extent, axis) => (extent === 1 ? 0 : index[axis + index.length - tensor.shape.length])),
  );

export const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

export const transposed = (x, order) =>
  tabulate(
    x.dtype,
    order.map((axis) => x.shape[axis]),
    (index) =>
      at(
        x,
        x.shape.map((_, axis) => index[order.indexOf(axis)]),
      ),
  );

export function reduced(x, axes, combine) {
  const terms = indicesOf(x.shape.map((extent, axis) => (axes.includes(axis) ? extent : 1)));
  const shape = x.shape.map((extent, axis) => (axes.includes(axis) ? 1 : extent));
  return tabulate(x.dtype, shape, (index) =>
    combine(
      terms.map((term) =>
        at(
          x,
          term.map((i, axis) => i + index[axis]),
        ),
      ),
    ),
  );
}

export function padded(x, before, after, fill) {
  const modulo = (i, period) => ((i % period) + period) % period;
  const sources = {
    edge: (i, n) => Math.min(Math.max(i, 0), n - 1),
    wrap: modulo,
    reflect: (i, n) => (n === 1 ? 0 : Math.min(modulo(i, 2 * n - 2), modulo(-i, 2 * n - 2))),
    symmetric: (i, n) => Math.min(modulo(i, 2 * n), modulo(-1 - i, 2 * n)),
  };
  const source = sources[fill] ?? ((i) => i);
  const shape = x.shape.map((extent, axis) => before[axis] + extent + after[axis]);
  return tabulate(
    x.dtype,
    shape,
    (index) =>
      at(
        x,
        index.map((i, axis) => source(i - before[axis], x.shape[axis])),
      ) ?? fill,
  );
}

/** For each output place and tap, where the input is read. `isTransposed` swaps the roles of the two places. */
export function slidingWindow(x, kernel, { strides, dilations, before, after }, isTransposed) {
  const extents = kernel.map((taps, axis) => {
    const [span, padding] = [(taps - 1) * dilations[axis] + 1, before[axis] + after[axis]];
    if (isTransposed) return (x.shape[axis + 1] - 1) * strides[axis] + span - padding;
    return Math.floor((x.shape[axis + 1] + padding - span) / strides[axis]) + 1;
  });
  const sourceOf = (place, tap) =>
    place.map((i, axis) => {
      const shift = tap[axis] * dilations[axis] - before[axis];
      return isTransposed ? (i - shift) / strides[axis] : i * strides[axis] + shift;
    });
  return { extents, sourceOf };
}

export function convolved(x, weights, window, groups, isTransposed) {
  const [inputsEach, outputs] = weights.shape.slice(-2);
  const { extents, sourceOf } = slidingWindow(x, weights.shape.slice(0, -2), window, isTransposed);
  const terms = indicesOf(weights.shape.slice(0, -1));
  return tabulate(x.dtype, [x.shape[0], ...extents, outputs], (index) => {
    const first = Math.floor(index.at(-1) / (outputs / groups)) * inputsEach;
    const inputOf = (term) => at(x, [index[0], ...sourceOf(index.slice(1, -1), term), first + term.at(-1)]) ?? 0;
    return sumOf(terms.map((term) => inputOf(term) * at(weights, [...term, index.at(-1)])));
  });
}
