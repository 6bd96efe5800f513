import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { ModelFiles } from '../../src/compiler/import/common/files.js';
import { openDecodedOnnx } from '../../src/compiler/import/onnx/model.js';
import { decodeModel, decodeTensor } from '../../src/compiler/import/onnx/schema.js';
import { readTensor } from '../../src/compiler/import/onnx/tensors.js';
import { PYTHON, scratch, succeed } from '../support/commands.js';
import { differences, runPrograms } from './plans.js';

const DATA = '/usr/share/libonnx-testdata/data';
/** Their expected values come from NumPy's generator, so only types and shapes can be compared. */
const IS_RANDOM = /^test_(bernoulli|random|training_dropout(?!_zero))/;
const NAMES_ITS_CAUSE =
  /it lacks the operators? \S|it cannot do \S+ with \S|has the type \S|whose shape depends on the values/;

/** How many inputs are given in the call; the others are bound as constants. */
const BINDINGS = { weights: 1, everything: 0, nothing: Number.POSITIVE_INFINITY };

function prepare(folder, given) {
  const path = join(folder, 'model.onnx');
  const model = decodeModel(readFileSync(path), path);
  const { graph } = model;
  const stored = (side, at) => {
    try {
      return decodeTensor(readFileSync(join(folder, `test_data_set_0/${side}_${at}.pb`)), path);
    } catch {
      return undefined;
    }
  };
  const weights = new Set(graph.initialisers.map(({ name }) => name));
  const inputs = graph.inputs.filter(({ name }) => !weights.has(name));
  for (const [at, { name, type }] of inputs.entries()) {
    if (at >= given && type.tensor) graph.initialisers.push(Object.assign(stored('input', at), { name }));
  }
  const [program] = programsOf(openDecodedOnnx(model, path, {}, new ModelFiles()), { keepDropout: true });
  const named = (ports, side) =>
    Object.fromEntries(
      ports.map(({ name }, at) => {
        const { dtype, shape, elements } = readTensor(stored(side, at), path, new ModelFiles());
        return [name, { dtype, shape, values: [...elements] }];
      }),
    );
  return { program, inputs: named(inputs.slice(0, given), 'input'), expected: named(graph.outputs, 'output') };
}

/** For each test of a suite: `matched`, and otherwise `refusal` or `wrong`. */
function outcomesOf(folder, given, done = new Set()) {
  const tests = readdirSync(folder)
    .filter((name) => !done.has(name))
    .map((name) => {
      try {
        return { name, run: prepare(join(folder, name), given) };
      } catch (error) {
        return NAMES_ITS_CAUSE.test(error.message) ? { name, refusal: error.message } : { name, wrong: error.stack };
      }
    });
  const compiled = tests.filter((test) => test.run);
  for (const [at, result] of runPrograms(compiled.map((test) => test.run)).entries()) {
    // Some expected values are written to only a few digits.
    const isRandom = IS_RANDOM.test(compiled[at].name);
    const found = differences(result, compiled[at].run.expected, /starts_on_pad/.test(compiled[at].name) ? 1e-3 : 1e-4);
    const wrong = found.filter((text) => !isRandom || !/^\S+ \[\d+\] is /.test(text)).join('; ');
    Object.assign(compiled[at], wrong ? { wrong } : { matched: !isRandom, isRandom });
  }
  return tests;
}

function newestTests() {
  const folder = scratch();
  succeed(PYTHON, [join(import.meta.dirname, 'onnx_node_cases.py'), folder]);
  return folder;
}

const SUITES = [
  { suite: '1.24 `node`', needs: PYTHON, folderOf: newestTests },
  ...['node', 'pytorch-converted', 'pytorch-operator'].map((name) => ({
    suite: `1.12 \`${name}\``,
    needs: DATA,
    folderOf: () => join(DATA, name),
  })),
];

for (const { suite, needs, folderOf } of SUITES) {
  describe.skipIf(!existsSync(needs))(`the tests of ONNX ${suite}`, () => {
    const outcomes = {};
    beforeAll(() => {
      const folder = folderOf();
      outcomes.weights = outcomesOf(folder, BINDINGS.weights);
      // These spell out another test's operator, and take the most time.
      const expanded = outcomes.weights.filter(({ name, matched }) => matched && name.includes('_expanded'));
      const done = new Set(expanded.map(({ name }) => name));
      for (const binding of ['everything', 'nothing']) outcomes[binding] = outcomesOf(folder, BINDINGS[binding], done);
    }, 600_000);

    it.each(Object.keys(BINDINGS))('match or are refused by name, with %s bound as constants', (binding) => {
      expect(outcomes[binding].flatMap(({ name, wrong }) => (wrong ? [`${name}: ${wrong}`] : []))).toEqual([]);
    });

    it('match as often as the manual says', () => {
      const manual = readFileSync(join(import.meta.dirname, '../../docs/operators.md'), 'utf8');
      const all = outcomes.weights;
      const [matched, random] = ['matched', 'isRandom'].map(
        (kind) => new Set([...all, ...outcomes.everything].filter((test) => test[kind]).map(({ name }) => name)).size,
      );
      const row = `| ${suite} | ${all.length} | ${matched} | ${random} | ${all.length - matched - random} | 0 |`;
      expect(manual.split('\n').filter((line) => line.startsWith(`| ${suite} `))).toEqual([row]);
    });
  });
}
