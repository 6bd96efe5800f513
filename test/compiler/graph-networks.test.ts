/** Networks on graphs against eager PyTorch, and the pass that unrolls their short axes against the graph as it was. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { withAssumptions } from '../../src/compiler/graph/assumptions.js';
import { broadcast, filled } from '../../src/compiler/graph/ops/broadcast.js';
import { concat } from '../../src/compiler/graph/ops/concat.js';
import { literal } from '../../src/compiler/graph/ops/constant.js';
import { compute, select } from '../../src/compiler/graph/ops/elementwise.js';
import { gather } from '../../src/compiler/graph/ops/gather.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { matmul } from '../../src/compiler/graph/ops/matmul.js';
import { padAxis } from '../../src/compiler/graph/ops/pad.js';
import { reduce } from '../../src/compiler/graph/ops/reduce.js';
import { reshape } from '../../src/compiler/graph/ops/reshape.js';
import { scatter } from '../../src/compiler/graph/ops/scatter.js';
import { reverse, slice } from '../../src/compiler/graph/ops/slice.js';
import { moveAxis } from '../../src/compiler/graph/ops/transpose.js';
import { openExported } from '../../src/compiler/import/torch/exported/model.js';
import { unrollShortAxes } from '../../src/compiler/passes/unroll-short-axes.js';
import { seeded } from '../engine/tensors.js';
import { PYTHON, scratch, succeed } from '../support/commands.js';
import { differences, evaluateGraph, runPrograms } from './plans.js';

describe('a network on a graph', () => {
  const folder = scratch();
  succeed(PYTHON, ['-B', join(import.meta.dirname, 'graph_networks.py')], { cwd: folder });
  const compile = (name, options) => programsOf(openExported(join(folder, `${name}.pt2`), {}), options);
  const callsOf = (name) =>
    JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'), (key, value) =>
      key === 'values' ? value.map(Number) : value,
    );

  it.each(['forces', 'energy', 'strided'])("%s has PyTorch's numbers, and its NaNs", (name) => {
    const [[program], calls] = [compile(name), callsOf(name)];
    const results = runPrograms(calls.map(({ inputs }) => ({ program, inputs })));
    expect(results.flatMap((result, at) => differences(result, calls[at].outputs))).toEqual([]);
  });

  it("has PyTorch's forces as the adjoint of its energy", () => {
    const programs = compile('energy', { derivatives: true });
    const [{ inputs, outputs }] = callsOf('forces');
    const [result] = runPrograms([
      {
        predict: programs[0],
        program: programs.find(({ name }) => name === 'adjoint'),
        inputs: { ...inputs, output_0_ad: { dtype: 'float64', shape: [], values: [-1] } },
      },
    ]);
    expect(differences(result, { positions_ad: outputs.output_0 })).toEqual([]);
  });

  it('has no step with both channels and components', () => {
    const shapes = compile('forces')[0].steps.map(({ output }) => output.shape);
    expect(shapes.filter((shape) => shape.includes(8) && shape.includes(3))).toEqual([]);
  });
});

it('unrolling short axes leaves the values of random graphs as they were', () => {
  const [random, rows] = [seeded(11), 7];
  const numbers = (count) => Array.from({ length: count }, () => random.between(-9, 9) / 8);
  const stored = (shape, isSparse) => {
    const values = numbers(shape.reduce((a, b) => a * b));
    return literal('float64', shape, isSparse ? values.map((value) => (random.between(0, 4) ? 0 : value)) : values);
  };
  const [x, y, edges] = [
    input('x', 'float64', ['e', 8, 1]),
    input('y', 'float64', ['e', 1, 3]),
    input('i', 'int64', ['e', 1, 1]),
  ];
  const swapped = (own) => moveAxis(own, 1, 2);
  const weightsFor = ({ shape }) => stored([shape.at(-1), random.pick([1, 3, 8])], random.between(0, 1));
  // Each takes and gives [e, some, some].
  const moves = [
    swapped,
    (own) => reshape(own, ['e', own.shape[2], own.shape[1]]),
    (own, axis) => reverse(own, axis),
    (own, axis) => slice(own, axis, 0, Math.ceil(own.shape[axis] / 2), 2),
    (own, axis) => padAxis(own, axis, 1, 2, random.pick([0, 0, 1, 'edge'])),
    (own, axis) => concat([compute('sin', own), own], axis),
    (own, axis) => compute('multiply', own, reduce(random.pick(['sum', 'max']), own, [axis])),
    (own, axis) => broadcast(reduce('sum', own, [axis]), own.shape),
    (own) => compute('add', own, reduce('sum', own, random.pick([[1, 2], [0]]))),
    (own) => compute('subtract', own, stored(own.shape.with(0, 1))),
    (own) => select(compute('less', own, 0.3), own, slice(y, 2, 1, 1)),
    (own) => matmul(own, weightsFor(own)),
    (own) => reshape(matmul(reshape(own, [-1, own.shape[2]]), weightsFor(own)), ['e', own.shape[1], -1]),
    (own) => {
      const lines = moveAxis(reshape(own, [-1, own.shape[2]]), 0, 1);
      const result = matmul(moveAxis(weightsFor(own), 0, 1), lines);
      return moveAxis(reshape(result, [result.shape[0], 'e', own.shape[1]]), 0, 2);
    },
    (own) =>
      moveAxis(
        compute('tanh', reshape(reshape(moveAxis(own, 0, 1), [-1, own.shape[2]]), [own.shape[1], 'e', -1])),
        0,
        1,
      ),
    (own) => matmul(compute('tanh', own), swapped(own)),
    (own) => gather(own, edges, 0, 'strict'),
    (own) => scatter(random.pick(['sum', 'max', 'replace']), compute('cos', own), edges, own, 0, 'strict'),
  ];
  for (let round = 0; round < 80 * Number(process.env.TENSORBRIDGE_ROUNDS ?? 1); round++) {
    const [node] = withAssumptions(() => {
      let own = compute('multiply', x, y);
      for (let left = 6; left > 0 && own.shape[1] * own.shape[2] < 100; left--)
        own = random.pick(moves)(own, random.between(1, 2));
      return scatter('sum', filled('float64', own.shape, 0), edges, own, 0, 'strict');
    });
    const graph = { inputs: [x, y, edges], outputs: [{ name: 'z', node }], assumptions: [] };
    const inputs = {
      x: { shape: [rows, 8, 1], values: numbers(8 * rows) },
      y: { shape: [rows, 1, 3], values: numbers(3 * rows) },
      i: { shape: [rows, 1, 1], values: Array.from({ length: rows }, () => random.between(0, rows - 1)) },
    };
    const unrolled = unrollShortAxes(graph);
    expect(unrolled.outputs[0].node).not.toBe(node);
    const result = { outputs: evaluateGraph(unrolled, inputs) };
    expect(differences(result, evaluateGraph(graph, inputs)), `round ${round}`).toEqual([]);
  }
});
