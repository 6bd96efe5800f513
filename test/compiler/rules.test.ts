/**
 * Checks every operation's rules, and every pass, in float64. The references are the graph's evaluator and central
 * differences of it. TENSORBRIDGE_ROUNDS asks for more graphs.
 */
import { describe, expect, it } from 'vitest';
import { compileGraph } from '../../src/compiler/compile.js';
import { gradientsOf } from '../../src/compiler/derive/gradient.js';
import { withAssumptions } from '../../src/compiler/graph/assumptions.js';
import { zerosLike } from '../../src/compiler/graph/ops/broadcast.js';
import { compute } from '../../src/compiler/graph/ops/elementwise.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { matmul } from '../../src/compiler/graph/ops/matmul.js';
import { slice } from '../../src/compiler/graph/ops/slice.js';
import {
  eigenDecomposition,
  qrDecomposition,
  singularDecomposition,
} from '../../src/compiler/layers/decompositions.js';
import { cholesky, LuFactors, logDeterminant } from '../../src/compiler/layers/linear-algebra.js';
import { transposed, unitLike } from '../../src/compiler/layers/matrices.js';
import { SCALAR_OPERATORS } from '../../src/compiler/vocabulary/scalar-operators.js';
import { seeded } from '../engine/tensors.js';
import { faultsOf } from './faults.js';
import { MOVES } from './moves.js';
import { differences, evaluateGraph, rowsOf, runPrograms } from './plans.js';

const ROUNDS = Number(process.env.TENSORBRIDGE_ROUNDS ?? 1);
const STEP = 1e-6;
/** Of sums in another order, after a few layers have magnified it. */
const ROUNDING = 1e-10;
const ROWS = 2;

const dot = (a, b) => a.values.reduce((sum, value, at) => sum + value * b.values[at], 0);
const changed = (tensor, change) => ({ ...tensor, values: tensor.values.map(change) });

/** The runs of one graph's four entries, and a function that finds what is wrong with their results. */
function trialOf(build, random, order) {
  const node = input('x', 'float64', ['n', random.between(2, 3), random.between(2, 3)]);
  const [result, assumptions] = withAssumptions(() => {
    const y = build(node);
    return order === 1 ? y : (gradientsOf([[y, compute('cos', y)]], [node])[0] ?? zerosLike(node));
  });
  const graph = { inputs: [node], outputs: [{ name: 'y', node: result }], assumptions };
  const noise = (shape) => ({
    dtype: 'float64',
    shape,
    values: Array.from({ length: shape.reduce((a, b) => a * b) }, () => 2 * random.next() - 1),
  });
  const [x, x_tl] = [0, 1].map(() => noise(node.shape.with(0, ROWS)));
  const { y } = evaluateGraph(graph, { x });
  const [a, b, c, d] = [-2, -1, 1, 2].map(
    (steps) => evaluateGraph(graph, { x: changed(x, (value, at) => value + steps * STEP * x_tl.values[at]) }).y.values,
  );
  // Of the fourth order, as a chain may be steep.
  const y_tl = changed(y, (_, at) => (8 * (c[at] - b[at]) - (d[at] - a[at])) / (12 * STEP));
  const inputs = { x, x_tl, y_ad: noise(y.shape) };

  const faults = [];
  let before = {};
  const observe = (stage, own) => {
    const outputs = evaluateGraph(own, inputs);
    const found = [...faultsOf(own), ...(stage.endsWith('at first') ? [] : differences({ outputs }, before, ROUNDING))];
    faults.push(...found.map((fault) => `${stage}: ${fault}`));
    before = outputs;
  };
  const programs = compileGraph(graph, { derivatives: true, observe });
  const { rowExtent } = programs[0];
  const runs = [
    ...programs.map((program) => ({ program, predict: programs[0], inputs })),
    ...(rowExtent ? [{ program: programs[2], predict: programs[0], inputs: rowsOf(inputs, 1) }] : []),
  ];

  const judge = ([predict, tangent, adjoint, jacobian, lastRow]) => {
    faults.push(
      ...[predict, adjoint].flatMap((own) => differences(own, { y }, ROUNDING)),
      ...differences(tangent, { y, y_tl }, 1e-6),
    );
    if (faults.length > 0) return faults;
    const [forwards, backwards] = [dot(tangent.outputs.y_tl, inputs.y_ad), dot(x_tl, adjoint.outputs.x_ad)];
    if (!(Math.abs(forwards - backwards) <= 1e-12 * (1 + Math.abs(forwards))))
      faults.push(`dot products ${forwards} and ${backwards}`);
    if (!rowExtent) return faults;
    const [across, down] = [x, y].map(({ values }) => values.length / ROWS);
    const applied = changed(y, (_, at) => {
      const first = Math.floor(at / down) * across;
      const entry = (k) => jacobian.outputs.dy_dx.values[(first + k) * down + (at % down)];
      return x_tl.values.slice(first, first + across).reduce((sum, value, k) => sum + value * entry(k), 0);
    });
    return [
      ...faults,
      ...differences(tangent, { y_tl: applied }),
      ...differences(lastRow, rowsOf(adjoint.outputs, 1), 0),
    ];
  };
  return { runs, judge };
}

/** `builders` are `[name, (x, random) => y]`. */
function faultsIn(builders, order) {
  const trials = builders.map(([, build], seed) => {
    const random = seeded(seed + 1);
    return trialOf((x) => build(x, random), random, order);
  });
  const results = runPrograms(trials.flatMap(({ runs }) => runs));
  return trials.flatMap(({ runs, judge }, at) =>
    judge(results.splice(0, runs.length)).map((fault) => `${builders[at][0]} (seed ${at + 1}): ${fault}`),
  );
}

const repeated = (list, count) => Array.from({ length: count * ROUNDS }, () => list).flat();

/** Where each operand is taken from, for those that are not defined on all of -1 to 1. */
const POSITIVE = ['sqrt', 'log', 'log2', 'log10', 'rsqrt', 'rootOfSquares', 'acosh', 'power', 'reciprocal'];

function applying(name) {
  return (x) => {
    const first = POSITIVE.includes(name)
      ? compute('add', x, 2.5)
      : compute('multiply', x, name.startsWith('hard') ? 5 : 0.9);
    const others = [compute('add', compute('sin', slice(x, 1, 0, 1)), 1.1), compute('add', slice(x, 2, 1, 1), 3.2)];
    return compute(name, first, ...others.slice(0, SCALAR_OPERATORS[name].slopes.length - 1));
  };
}

const squareOf = (x) => slice(slice(x, 1, 0, 2), 2, 0, 2);
const gramOf = (x) => ((square) => compute('add', square, unitLike(square)))(matmul(x, transposed(x)));
const OF_MATRICES = {
  solve: (x) => new LuFactors(compute('add', squareOf(x), 3)).solution(slice(x, 1, 0, 2)),
  logarithm: (x) => logDeterminant(gramOf(x))[1],
  cholesky: (x) => cholesky(gramOf(x)).packed,
  eigenvectors: (x) => eigenDecomposition(squareOf(x))[1],
  singularVectors: (x) => singularDecomposition(x)[0],
  qr: (x) => qrDecomposition(x)[0],
};

describe.each([1, 2])('derivatives of order %i agree with differences, before and after each pass', (order) => {
  it('for every scalar operator', () => {
    const real = Object.keys(SCALAR_OPERATORS).filter((name) =>
      ['any', 'reals'].includes(SCALAR_OPERATORS[name].types),
    );
    const smooth = real.filter((name) => !['select', 'detach', 'stopGradient'].includes(name));
    expect(
      faultsIn(
        repeated(
          smooth.map((name) => [name, applying(name)]),
          1,
        ),
        order,
      ),
    ).toEqual([]);
  });

  it('for every operation', () => {
    expect(faultsIn(repeated(Object.entries(MOVES), 4 - order), order)).toEqual([]);
  });

  it('for every function of matrices', () => {
    expect(faultsIn(repeated(Object.entries(OF_MATRICES), 1), order)).toEqual([]);
  });

  it('for random graphs', () => {
    const chain = (x, random) =>
      [0, 1, 2].reduce((y) => {
        const moved = random.pick(Object.values(MOVES))(y, random);
        const small = [1, 2].reduce((own, axis) => slice(own, axis, 0, Math.min(own.shape[axis], 4)), moved);
        return compute('sin', compute('add', small, random.next()));
      }, x);
    expect(faultsIn(repeated([['chain', chain]], 30 / order), order)).toEqual([]);
  });
});
