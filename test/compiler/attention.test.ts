/** Attention in one step, against the graph's evaluator, which takes each operation as it is written. */
import { describe, expect, it } from 'vitest';
import { compileGraph } from '../../src/compiler/compile.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { compute } from '../../src/compiler/graph/ops/elementwise.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { matmul } from '../../src/compiler/graph/ops/matmul.js';
import { moveAxis } from '../../src/compiler/graph/ops/transpose.js';
import { attend, attentionWeights } from '../../src/compiler/layers/attention.js';
import { softmax } from '../../src/compiler/layers/softmax.js';
import { runOnDevice } from '../device/jobs.js';
import { HOST_SETS, runJobs } from '../engine/engine.js';
import { seeded } from '../engine/tensors.js';
import { differences, evaluateGraph, typedArray } from './plans.js';

const [ROWS, QUERIES, KEYS] = [2, 19, 70];
const SHAPES = { q: [2, QUERIES, 5], k: [2, KEYS, 5], v: [1, KEYS, 11], bias: [1, QUERIES, KEYS] };
const swapped = (x) => moveAxis(x, -1, -2);
const scoresOf = ({ q, k }) => matmul(q, swapped(k));
const plain = ({ q, k, v }) => attend(q, k, v);
const biased = ({ q, k, v, bias }) => attend(q, k, v, { mask: bias });
const bare = (x) => matmul(softmax(compute('add', scoresOf(x), x.bias), [-1]), x.v);
const blinded = ({ bias }) => bias.fill(-Infinity, KEYS, 3 * KEYS - 1);

/** The model, and what is odd about its inputs. */
const CASES = {
  'plain attention': [plain],
  'causal attention': [({ q, k, v }) => attend(q, k, v, { causalOffset: 0 })],
  'capped scores, and a formula after the product': [
    (x) => compute('relu', matmul(softmax(compute('tanh', compute('divide', scoresOf(x), 3)), [-1]), x.v)),
  ],
  'a transposed result': [(x) => matmul(swapped(x.v), swapped(softmax(scoresOf(x), [-1])))],
  'transposed scores': [
    ({ q, k, v, bias }) => matmul(swapped(softmax(compute('add', matmul(k, swapped(q)), swapped(bias)), [-2])), v),
  ],
  'both transposed': [({ q, k, v }) => matmul(swapped(v), softmax(matmul(k, swapped(q)), [-2]))],
  'a mask that leaves a query no key, which gives 0': [biased, blinded],
  'the same in a bare softmax, which gives NaN': [bare, blinded],
  'scores that are NaN or infinite': [biased, ({ bias }) => Object.assign(bias, { 3: NaN, [2 * KEYS]: Infinity })],
  'a NaN among masked scores': [biased, ({ bias }) => bias.fill(-Infinity, 0, KEYS).fill(NaN, 7, 8)],
  'values whose plain sum would overflow': [plain, ({ v }) => v.fill(1e38)],
};

function caseOf([build, spoil], dtype = 'float32') {
  const random = seeded(5);
  const nodes = Object.entries(SHAPES).map(([name, shape]) => input(name, dtype, ['n', ...shape]));
  const byName = (make) => Object.fromEntries(nodes.map((node) => [node.name, make(node)]));
  const values = byName(({ shape }) => [...random.tensor(dtype, shape.with(0, ROWS)).data]);
  spoil?.(values);
  const inputs = byName(({ name, shape }) => ({ dtype, shape: shape.with(0, ROWS), values: values[name] }));
  const graph = { inputs: nodes, outputs: [{ name: 'y', node: build(byName((node) => node)) }], assumptions: [] };
  const [program] = compileGraph(graph);
  const calls = [{ inputs: Object.values(inputs).map((x) => ({ shape: x.shape, data: typedArray(x) })) }];
  const kinds = program.steps.map(({ kind }) => kind);
  return { plan: encodePlan(program), calls, kinds, expected: evaluateGraph(graph, inputs) };
}

function faultsOf(cases, answers) {
  return cases.map(({ expected }, at) => {
    const { error, outputs: [y] = [] } = answers[at].calls?.[0] ?? answers[at];
    return differences({ error, outputs: { y: y && { ...y, values: [...y.data] } } }, expected);
  });
}

describe('attention', () => {
  const cases = [...Object.values(CASES).map((own) => caseOf(own)), caseOf([biased], 'float64')];
  const none = cases.map(() => []);

  it('is one step', () => {
    expect(cases.map(({ kinds }) => kinds.filter((kind) => kind !== 'map'))).toEqual(cases.map(() => ['attention']));
  });

  it.each([...HOST_SETS, 'sanitized vectors'])('gives the numbers of its parts on %s', (set) => {
    expect(faultsOf(cases, runJobs(cases, set))).toEqual(none);
  });

  it('gives the numbers of its parts on a device', () => {
    expect(faultsOf(cases, runOnDevice(cases))).toEqual(none);
  });

  it('stays in parts where the shares are read again', () => {
    const twice = ({ q, k, v }, shares = attentionWeights(q, k)) => matmul(compute('add', shares, shares), v);
    const own = caseOf([(x) => twice(x)]);
    expect(own.kinds).not.toContain('attention');
    expect(faultsOf([own], runJobs([own]))).toEqual([[]]);
  });
});
