import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { ModelFiles } from '../../src/compiler/import/common/files.js';
import { openDecodedOnnx } from '../../src/compiler/import/onnx/model.js';
import { decodeModel, decodeTensor } from '../../src/compiler/import/onnx/schema.js';
import { readTensor } from '../../src/compiler/import/onnx/tensors.js';
import { differences, runPrograms } from './plans.js';

const DATA = '/usr/share/libonnx-testdata/data';
const NAMES_ITS_CAUSE = /it lacks the operators? \S|it cannot do \S+ with \S|has the type \S/;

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
  const [program] = programsOf(openDecodedOnnx(model, path, {}, new ModelFiles()));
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
function outcomesOf(suite, given) {
  const tests = readdirSync(join(DATA, suite)).map((name) => {
    try {
      return { name, run: prepare(join(DATA, suite, name), given) };
    } catch (error) {
      return NAMES_ITS_CAUSE.test(error.message) ? { name, refusal: error.message } : { name, wrong: error.stack };
    }
  });
  const compiled = tests.filter((test) => test.run);
  for (const [at, result] of runPrograms(compiled.map((test) => test.run)).entries()) {
    // Some expected values are written to only a few digits.
    const wrong = differences(result, compiled[at].run.expected, 1e-4).join('; ');
    Object.assign(compiled[at], wrong ? { wrong } : { matched: true });
  }
  return tests;
}

describe.skipIf(!existsSync(DATA)).each(['node', 'pytorch-converted', 'pytorch-operator'])(
  "ONNX's %s tests",
  (suite) => {
    const outcomes = {};
    beforeAll(() => {
      for (const [binding, given] of Object.entries(BINDINGS)) outcomes[binding] = outcomesOf(suite, given);
    }, 300_000);

    it.each(Object.keys(BINDINGS))('match or are refused by name, with %s bound as constants', (binding) => {
      expect(outcomes[binding].flatMap(({ name, wrong }) => (wrong ? [`${name}: ${wrong}`] : []))).toEqual([]);
    });

    it('match as often as the manual says', () => {
      const manual = readFileSync(join(import.meta.dirname, '../../docs/native-engine.md'), 'utf8');
      const all = outcomes.weights;
      const matched = all.filter((test, at) => test.matched || outcomes.everything[at].matched).length;
      expect(manual).toContain(`| \`${suite}\` | ${all.length} | ${matched} | ${all.length - matched} | 0 |`);
    });
  },
);
