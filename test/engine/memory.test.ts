import fc from 'fast-check';
import { expect, test } from 'vitest';
import { arenaBytes, layOut, liveBytes, planProgram } from '../../src/compiler/plan/memory.js';
import { concat } from '../../src/compiler/plan/movement.js';
import { matmul, reduce } from '../../src/compiler/plan/products.js';
import { slice } from '../../src/compiler/plan/view.js';
import { call } from '../../src/compiler/vocabulary/formula.js';
import {
  add,
  ceilDivide,
  evaluateSize,
  floorDivide,
  max,
  min,
  multiply,
  subtract,
  TYPICAL_EXTENT,
} from '../../src/compiler/vocabulary/size.js';
import { attention, perceptron, programOf, uNet, X } from './models.js';

const SEEDED = { seed: 5, numRuns: 200 };
const nodes = fc.array(fc.tuple(fc.nat(5), fc.nat(4), fc.nat(12), fc.integer({ min: 1, max: 70 })), {
  minLength: 3,
  maxLength: 40,
  size: 'max',
});

/** Each node takes earlier values, of shape [n, levels or 1, width], and makes one more. */
const randomProgram = (recipe) =>
  programOf([['float32', ['n', 'levels', 8]]], (builder, [x], weights) => {
    const values = [x];
    for (const [kind, back, further, width] of recipe) {
      const [a, b] = [back, further].map((distance) => values.at(-1 - (distance % values.length)));
      const column = slice(b, 2, 0, 1);
      const makers = [
        () => matmul(builder, a, weights(a.shape[2], width)),
        () => builder.map(call('tanh', X), [a], 'float32'),
        () => builder.map(call('add', X, { input: 1 }), [a, column], 'float32'),
        () => builder.map(call('add', X, { input: 1 }), [a, slice(a, 2, a.shape[2] - 1, a.shape[2], -1)], 'float32'),
        () => reduce(builder, 'max', a, [1]),
        () => concat(builder, [a, a.shape[1] === b.shape[1] ? column : a], 2),
      ];
      values.push(makers[kind]());
    }
    return values.slice(-3).map((value) => reduce(builder, 'sum', value, [2]));
  });

function waste(built) {
  const { program, placements } = planProgram(built);
  const regions = layOut(program, placements, () => TYPICAL_EXTENT);
  return Math.max(1, arenaBytes(regions)) / Math.max(1, ...liveBytes(regions, program.steps.length));
}

/** The element at each place is read for that place alone, just before it is written. */
function isUpdateInPlace(step, old, fresh) {
  const isAligned = (view) =>
    JSON.stringify([view.strides, view.offset]) === JSON.stringify([step.output.strides, step.output.offset]);
  return (
    old.last === fresh.first &&
    old.offset === fresh.offset &&
    step.kind === 'map' &&
    step.output.storage === fresh.storage &&
    step.inputs.every((view) => view.storage !== old.storage || isAligned(view))
  );
}

test('live tensors never overlap, whatever the extents', () => {
  const extent = fc.integer({ min: 0, max: 500 });
  fc.assert(
    fc.property(nodes, extent, extent, (recipe, n, levels) => {
      const { program, placements } = planProgram(randomProgram(recipe));
      const uses = (storage) =>
        program.steps.flatMap((step, at) =>
          [step.output, ...step.inputs].some((view) => view.storage === storage) ? [at] : [],
        );
      const regions = layOut(program, placements, (name) => ({ n, levels })[name]).map(({ storage, offset }) => {
        const end = offset + 4 * evaluateSize(storage.length, (name) => ({ n, levels })[name]);
        return { storage, offset, end, first: uses(storage)[0], last: uses(storage).at(-1) };
      });
      const clash = (a, b) =>
        a !== b &&
        a.first <= b.first &&
        b.first <= a.last &&
        Math.max(a.offset, b.offset) < Math.min(a.end, b.end) &&
        !isUpdateInPlace(program.steps[b.first], a, b);
      return regions.every((a) => regions.every((b) => !clash(a, b)));
    }),
    SEEDED,
  );
});

test('the arena is within 1.1 times the peak of live bytes', () => {
  const models = [
    perceptron('float32', [124, 768, 640, 512, 640, 640, 128], 'relu'),
    uNet('float32'),
    attention('float32'),
  ];
  const wastes = [...models, ...fc.sample(nodes, SEEDED).map(randomProgram)].map(waste);
  expect(Math.max(...wastes)).toBeLessThanOrEqual(1.1);
});

test('a chain of element-wise steps takes one tensor of memory', () => {
  const { program, placements } = planProgram(
    programOf([['float32', ['n', 16]]], (builder, [x]) =>
      ['tanh', 'exp', 'log', 'abs'].reduce((view, operator) => builder.map(call(operator, X), [view], 'float32'), x),
    ),
  );
  expect(arenaBytes(layOut(program, placements, () => 10))).toBe(640);
});

test('a step writes straight into the padding that follows it', () => {
  const { steps } = planProgram(uNet('float32')).program;
  const copied = steps.filter((step) => step.kind === 'map' && step.inputs.length > 0).length;
  // The model's input, the two parts of the concatenation, and that as a whole. The pooled tensor needs no copy.
  expect(copied).toBe(4);
});

test('simplified sizes keep their values', () => {
  const { expression } = fc.letrec((tie) => ({
    expression: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom('a', 'b', -3, 0, 1, 2, 6),
      fc.tuple(fc.constantFrom('add', 'subtract', 'multiply', 'min', 'max'), tie('expression'), tie('expression')),
      fc.tuple(fc.constantFrom('floor', 'ceil'), tie('expression'), fc.constantFrom(1, 2, 3, 'b')),
    ),
  }));
  const symbolic = { add, subtract, multiply, min, max, floor: floorDivide, ceil: ceilDivide };
  const plain = {
    add: (x, y) => x + y,
    subtract: (x, y) => x - y,
    multiply: (x, y) => x * y,
    min: Math.min,
    max: Math.max,
    floor: (x, y) => Math.floor(x / y),
    ceil: (x, y) => Math.ceil(x / y),
  };
  const fold = (tree, operations, leaf) =>
    Array.isArray(tree)
      ? operations[tree[0]](fold(tree[1], operations, leaf), fold(tree[2], operations, leaf))
      : leaf(tree);
  fc.assert(
    fc.property(expression, fc.nat(7), fc.integer({ min: 1, max: 7 }), (tree, a, b) => {
      const valueOfLeaf = (leaf) => ({ a, b })[leaf] ?? leaf;
      return (
        evaluateSize(
          fold(tree, symbolic, (leaf) => leaf),
          valueOfLeaf,
        ) === fold(tree, plain, valueOfLeaf)
      );
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});
