/** What docs/plan-format.md says that each kind of step computes, one element at a time. */
import { indicesOf } from './tensors.js';

const wrapped = (value) => Number(BigInt.asIntN(64, value));
const OPERATORS = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  max: Math.max,
  min: Math.min,
  abs: Math.abs,
  relu: (a) => Math.max(a, 0),
  less: (a, b) => Number(a < b),
  select: (a, b, c) => (a ? b : c),
  scale: (a, b) => (a === 0 ? 0 : a * b),
  fmod: (a, b) => a % b,
  bit_and: (a, b) => a & b,
  bit_or: (a, b) => a | b,
  bit_xor: (a, b) => a ^ b,
  shift_left: (a, b) => (b < 0 || b > 63 ? 0 : wrapped(BigInt(a) << BigInt(b))),
  shift_right: (a, b) => Math.floor(a / 2 ** (b < 0 || b > 63 ? 63 : b)),
};
const COMBINERS = [OPERATORS.add, OPERATORS.multiply, Math.min, Math.max, (_, b) => b];

function valueOfFormula(formula, inputs) {
  if (typeof formula === 'number') return inputs[formula];
  if (!Array.isArray(formula)) return formula.constant;
  return OPERATORS[formula[0]](...formula.slice(1).map((part) => valueOfFormula(part, inputs)));
}

function toBfloat16(value) {
  const step = 2 ** (Math.floor(Math.log2(Math.abs(value) || 1)) - 7);
  const below = Math.floor(value / step);
  const excess = value / step - below;
  return step * (below + Number(excess > 0.5 || (excess === 0.5 && below % 2 !== 0)));
}

/** Each takes views with `get` and `set`, and gives the value of the output at an index. */
const VALUES = {
  map:
    ({ formula }, _, ...inputs) =>
    (index) =>
      valueOfFormula(
        formula,
        inputs.map((input) => input.get(index)),
      ),
  product({ formula, options: [batchRank, rounds] }, output, left, right, ...inputs) {
    const leftDepth = indicesOf(left.shape.slice(output.shape.length - 1));
    const rightDepth = indicesOf(right.shape.slice(batchRank, -1));
    const round = rounds ? toBfloat16 : Number;
    const linesOf = (view, depth, around) => {
      const lines = new Map();
      return (key) =>
        lines.get(`${key}`) ??
        lines
          .set(
            `${key}`,
            depth.map((step) => round(view.get(around(key, step)))),
          )
          .get(`${key}`);
    };
    const row = linesOf(left, leftDepth, (key, step) => [...key, ...step]);
    const column = linesOf(right, rightDepth, (key, step) => [...key.slice(0, -1), ...step, key.at(-1)]);
    return (index) => {
      const factors = column([...index.slice(0, batchRank), index.at(-1)]);
      const sum = row(index.slice(0, -1)).reduce((total, value, step) => total + value * factors[step], 0);
      return valueOfFormula(formula, [sum, ...inputs.map((input) => input.get(index))]);
    };
  },
  attention:
    ({ formula, options: [sparesBlind] }, _, queries, keys, values, ...inputs) =>
    (index) => {
      const [batch, query] = [index.slice(0, -2), index.slice(0, -1)];
      const over = (count, term) => Array.from({ length: count }, (_, at) => term(at));
      const sum = (terms) => terms.reduce((total, term) => total + term, 0);
      const scores = over(keys.shape.at(-1), (key) => {
        const product = sum(
          over(keys.shape.at(-2), (at) => queries.get([...query, at]) * keys.get([...batch, at, key])),
        );
        return valueOfFormula(formula, [product, ...inputs.map((input) => input.get([...query, key]))]);
      });
      const largest = Math.max(...scores);
      if (sparesBlind && largest === -Infinity) return 0;
      const powers = scores.map((score) => Math.exp(score - largest));
      return sum(powers.map((power, key) => (power / sum(powers)) * values.get([...batch, key, index.at(-1)])));
    },
  reduce:
    ({ options: [combiner] }, output, ...factors) =>
    (index) =>
      indicesOf(factors[0].shape.slice(output.shape.length))
        .map((inner) => factors.reduce((term, factor) => term * factor.get([...index, ...inner]), 1))
        .reduce((a, b) => COMBINERS[combiner](a, b), [0, 1, Infinity, -Infinity][combiner]),
  gather:
    ({ options: [indexing] }, _, data, indices) =>
    (index) => {
      const [entries, entry] = [data.shape.at(-1), indices.get(index)];
      return data.get([
        ...index,
        indexing === 2 ? Math.max(0, Math.min(entry, entries - 1)) : (entry + entries) % entries,
      ]);
    },
  iota: () => (index) => index[0],
  sort:
    ({ options: [isFalling] }, _, keys) =>
    (index) => {
      const line = Array.from({ length: keys.shape.at(-1) }, (_, at) => keys.get(index.with(-1, at)));
      const isBelow = (a, b) => Number(line[a] < line[b] || (!Number.isNaN(line[a]) && Number.isNaN(line[b])));
      return [...line.keys()].sort((a, b) => (isBelow(b, a) - isBelow(a, b)) * (isFalling ? -1 : 1))[index.at(-1)];
    },
  fourier({ length, options: [isInverse, norm] }, output, re, im) {
    const lines = new Map();
    const pointsOf = (line) =>
      Array.from({ length: re.shape.at(-1) }, (_, at) => [re.get([...line, at]), im?.get([...line, at]) ?? 0]);
    const angles = Array.from(
      { length },
      (_, turns) => ((isInverse ? 2 : -2) * Math.PI * (turns - (2 * turns > length ? length : 0))) / length,
    );
    const [cosines, sines] = [Math.cos, Math.sin].map((wave) => angles.map(wave));
    return (index) => {
      const [line, [part, bin]] = [index.slice(0, -2), index.slice(-2)];
      if (!lines.has(`${line}`)) lines.set(`${line}`, pointsOf(line));
      const sum = lines.get(`${line}`).reduce((total, [x, y], at) => {
        const [cosine, sine] = [cosines[(at * bin) % length], sines[(at * bin) % length]];
        const copies = output.shape.at(-2) === 1 && (2 * at) % length !== 0 ? 2 : 1;
        return total + copies * (part ? x * sine + y * cosine : x * cosine - y * sine);
      }, 0);
      return sum / length ** (norm / 2);
    };
  },
  trees:
    (_, _output, features, roots, nodes, thresholds) =>
    ([row, tree]) => {
      let link = roots.get([tree]);
      while (link >= 0) {
        const x = features.get([row, nodes.get([link, 0])]);
        link = nodes.get([link, x <= thresholds.get([link]) || (Number.isNaN(x) && nodes.get([link, 3])) ? 1 : 2]);
      }
      return -1 - link;
    },
};

function scatter({ options: [indexing, combiner] }, output, updates, indices) {
  const entries = output.shape.at(-1);
  for (const index of indicesOf(updates.shape)) {
    const entry = indices.get(index) + (indexing === 1 && indices.get(index) < 0 ? entries : 0);
    if (entry < 0 || entry >= entries) continue;
    output.set([...index, entry], COMBINERS[combiner](output.get([...index, entry]), updates.get(index)));
  }
}

/** Runs steps of fixed sizes on `memory`, which maps each storage to a list of numbers. */
export function interpret(steps, memory, tripCount = []) {
  const open = ({ storage, offset = 0, shape, strides, moves = [] }) => {
    const start = tripCount.reduce((at, iteration, loop) => at + iteration * moves[loop], offset);
    const place = (index) => index.reduce((at, i, axis) => at + i * strides[axis], start);
    const values = memory.get(storage);
    return {
      shape,
      get: (index) => values[place(index)],
      set: (index, value) => values.fill(value, place(index), place(index) + 1),
    };
  };
  for (const step of steps) {
    const views = (step.views ?? []).map(open);
    if (step.kind === 'loop')
      for (let iteration = 0; iteration < step.tripCount; iteration++)
        interpret(step.body, memory, [...tripCount, iteration]);
    else if (step.kind === 'scatter') scatter(step, ...views);
    else {
      const indices = indicesOf(views[0].shape);
      for (const [at, value] of indices.map(VALUES[step.kind](step, ...views)).entries())
        views[0].set(indices[at], value);
    }
  }
}
