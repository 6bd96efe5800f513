/** Kinks, poles and flat places, where differences are no reference. The expected slopes are PyTorch's. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compileGraph } from '../../src/compiler/compile.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { compute, map, select } from '../../src/compiler/graph/ops/elementwise.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { reduce } from '../../src/compiler/graph/ops/reduce.js';
import { elu, leakyRelu } from '../../src/compiler/layers/formulas.js';
import { cumulative } from '../../src/compiler/layers/running.js';
import { attemptCli, cli, scratch } from '../support/commands.js';
import { data, port, step, writeOnnx } from './onnx-writer.js';
import { differences, runPrograms } from './plans.js';

const row = (values) => ({ dtype: 'float32', shape: [1, values.length], values });
const sum = (values) => values.reduce((a, b) => a + b);

/** Each: a function, a row, and the gradient of the sum of its results there. */
const CASES = {
  'elu far out and at 0': [(x) => map(elu(0.5), [x]), [100, -200, 0], [1, 0, 0.5]],
  'asinh at 0 and far out': [(x) => compute('asinh', x), [0, 1e30], [1, 1e-30]],
  'tanh and GELU far out': [(x) => compute('add', compute('tanh', x), compute('geluByTanh', x)), [1e20, -1e20], [1, 0]],
  'relu and abs at 0': [(x) => compute('add', compute('relu', x), compute('abs', x)), [0], [0]],
  'leaky relu at 0': [(x) => map(leakyRelu(0.25), [x]), [0], [0.25]],
  'clamp at its bounds': [(x) => compute('atMost', compute('atLeast', x, 0), 1), [0, 1, 2], [1, 1, 0]],
  'hardtanh at its bounds': [(x) => compute('hardTanh', x, 0, 1), [0, 1, 0.5], [0, 0, 1]],
  'maximum at a tie': [(x) => compute('max', x, 1), [1], [0.5]],
  'amax at a tie': [(x) => reduce('max', x, [1]), [2, 2, 1], [0.5, 0.5, 0]],
  'pooling at a tie': [(x) => reduce('max', x, [1], 'first'), [1, 2, 2], [0, 1, 0]],
  'a product with a 0': [(x) => reduce('product', x, [1]), [2, 0, 3], [0, 6, 0]],
  'a product with two': [(x) => reduce('product', x, [1]), [0, 0, 3], [0, 0, 0]],
  'a running product with a 0': [(x) => cumulative('product', x, 1, false, false), [2, 0, 3], [1, 8, 0]],
  'a norm at 0': [(x) => compute('rootOfSquares', reduce('sum', compute('square', x), [1])), [0, 0], [0, 0]],
  'a power of 0': [(x) => compute('power', x, 0), [0], [0]],
  'the branch that is not taken': [
    (x) => select(compute('greater', x, 0), compute('log', x), x),
    [0, -1, 2],
    [1, 1, 0.5],
  ],
  detach: [(x) => compute('multiply', x, compute('detach', x)), [3], [3]],
  'a true NaN': [(x) => compute('sqrt', x), [-1, Number.NaN], [Number.NaN, Number.NaN]],
};

it.each(Object.entries(CASES))(
  'the tangent, the adjoint and the Jacobian agree on %s',
  (_, [build, values, slopes]) => {
    const x = input('x', 'float32', ['n', values.length]);
    const graph = { inputs: [x], outputs: [{ name: 'y', node: reduce('sum', build(x), [1]) }], assumptions: [] };
    const [predict, ...entries] = compileGraph(graph, { derivatives: true });
    const inputs = { x: row(values), x_tl: row(values.map(() => 1)), y_ad: row([1]) };
    const results = runPrograms(entries.map((program) => ({ program, predict, inputs })));
    const expected = [
      { y_tl: row([sum(slopes)]) },
      { x_ad: row(slopes) },
      { dy_dx: { ...row(slopes), shape: [1, values.length, 1] } },
    ];
    expect(results.flatMap((result, at) => differences(result, expected[at]))).toEqual([]);
  },
);

describe('tensorbridge compile', () => {
  const weights = data(
    'w',
    [2, 64],
    Array.from({ length: 128 }, (_, at) => Math.sin(at)),
  );
  const model = (...steps) =>
    writeOnnx({
      input: [port('x', ['n', 2]), port('z', ['n', 64])],
      steps: [{ ...step('MatMul', ['x', 'w'], 'h'), name: 'hidden' }, ...steps],
      data: [weights],
      output: ['y'],
    });
  const plain = () => model(step('Mul', ['h', 'z'], 'y'));
  const compile = (path, ...flags) => {
    const plan = join(scratch(), 'net.tbm');
    return { said: cli(['compile', path, '-o', plan, ...flags]), ...decodePlan(readFileSync(plan)) };
  };

  it('keeps one copy of the weights for all entries, and differentiates only by --wrt', () => {
    const { entries, constants } = compile(plain(), '--derivatives', '--wrt', 'x');
    expect(entries.map(({ program }) => program.outputs.map(({ name }) => name).join())).toEqual([
      'y',
      'y,y_tl',
      'y,x_ad',
      'y,dy_dx',
    ]);
    expect(entries.slice(0, 3).map(({ program }) => program.steps.at(-1).inputs[1].storage)).toEqual(
      [0, 0, 0].map(() => constants[0]),
    );
  });

  it('says which outputs are flat, and why there is no Jacobian', () => {
    const { said, entries } = compile(
      model(step('Softmax', ['h'], 's', { axis: 0 }), step('Floor', ['s'], 'y')),
      '--derivatives',
    );
    expect(said).toMatch(
      /runs whole, since the reduce.* combines rows.\n.*'y' is flat.*\nThere is no jacobian, since its rows/,
    );
    expect(entries).toHaveLength(3);
  });

  it("reports a bfloat16 plan's error, which is of the order of its 8 bits", () => {
    const error = Number(compile(plain(), '--precision', 'bfloat16').said.match(/^ {2}'y' (\S+)$/m)[1]);
    expect(error).toBeGreaterThan(2 ** -12);
    expect(error).toBeLessThan(2 ** -6);
  });

  it("explains each stage with the model's own names", () => {
    const { said } = compile(plain(), '--explain');
    expect(said).toMatch(
      /== predict, at first\n[^=]*= input[\s\S]*\[n, 64\] = matmul\(%0, %\d\) +'hidden'[\s\S]*after chooseLayouts[\s\S]*Rows are independent/,
    );
  });

  it.each([
    [['--wrt', 'x'], /--wrt is for --derivatives/],
    [['--derivatives', '--wrt', 'q'], /'q' is no real input.*'x', 'z'/],
    [['--freeze', 'w'], /--freeze is for --trainable/],
    [['--trainable', '--train', 'w', '--freeze', 'head.*'], /'head\.\*' matches no weight/],
    [['--precision', 'half'], /float64, bfloat16/],
  ])('refuses %j', (flags, message) => {
    const { status, stderr } = attemptCli(['compile', plain(), '-o', join(scratch(), 'net.tbm'), ...flags]);
    expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
  });
});

describe.each([
  ['forwards', (x) => compute('square', x), [2, 2, 2], [2, 0, 0, 6, 4, 0, 0, 8]],
  ['backwards', (x) => reduce('sum', compute('square', x), [0]), [2, 2, 1], [2, 6, 4, 8]],
])('with the batch on axis 1, and the Jacobian taken %s', (_, build, shape, values) => {
  it('rows are independent, and the batch comes first', () => {
    const x = input('x', 'float32', [2, 'n']);
    const graph = { inputs: [x], outputs: [{ name: 'y', node: build(x) }], assumptions: [] };
    const [predict, , adjoint, program] = compileGraph(graph, { derivatives: true });
    expect([predict.rowExtent, adjoint.rowExtent]).toEqual(['n', 'n']);
    const [result] = runPrograms([{ predict, program, inputs: { x: { ...row([1, 2, 3, 4]), shape: [2, 2] } } }]);
    expect(differences(result, { dy_dx: { ...row(values), shape } })).toEqual([]);
  });
});
