// Every format, truncated and corrupted: the command line answers or explains, whatever the runtime does.
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findRuntime } from '../../src/toolchain/runtimes.js';
import { attemptCli, compiledPlan, fixture, scratch } from '../support/commands.js';

const ROUNDS = 3;

const plan = () => compiledPlan(fixture('twin/model.onnx'));

const twinInput = fixture('twin/x.npy');
const MODELS = [
  { title: 'a SavedModel', runtime: 'tensorflow', source: () => fixture('twin/saved_model'), part: 'saved_model.pb' },
  {
    title: 'its variables',
    runtime: 'tensorflow',
    source: () => fixture('tensorflow/keras2'),
    part: 'variables/variables.index',
    input: fixture('tensorflow/keras2/case/input0.npy'),
  },
  {
    title: 'a frozen graph',
    runtime: 'tensorflow',
    source: () => fixture('tensorflow/frozen/graph.pb'),
    input: fixture('tensorflow/frozen/case/input0.npy'),
  },
  { title: 'TorchScript', runtime: 'torch', source: () => fixture('twin/model.pt') },
  { title: 'ONNX', runtime: 'onnxruntime', source: () => fixture('twin/model.onnx') },
  { title: 'TFLite', runtime: 'armnn', source: () => fixture('twin/model.tflite') },
  { title: 'a plan', source: plan },
];

function runDamaged({ source, part = '', input = twinInput }, damage, env = {}) {
  const [model, out] = [join(scratch(), 'model'), join(scratch(), 'out')];
  cpSync(source(), model, { recursive: true });
  const file = part ? join(model, part) : model;
  writeFileSync(file, damage(readFileSync(file)));
  const result = attemptCli(['run', model, '--in', input, '--out', out], { env });
  expect(existsSync(out) ? readdirSync(out).length : 0).toBe(result.status === 0 ? 1 : 0);
  if (result.status !== 0) {
    expect(result).toMatchObject({ status: 1, stdout: '', stderr: expect.stringMatching(/^tensorbridge: .{30}/) });
    expect(result.stderr).not.toMatch(/unexpected failure|^\s+at /m);
  }
  return result;
}

for (const model of MODELS) {
  describe.skipIf(model.runtime && !findRuntime(model.runtime))(`damage to ${model.title}`, () => {
    test('by truncation is refused', () => {
      for (const share of [0.1, 0.6]) {
        expect(runDamaged(model, (bytes) => bytes.subarray(0, Math.floor(share * bytes.length))).status).toBe(1);
      }
    });

    test('by changed bytes gives a result or a clear error', () => {
      const changes = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(255)), { minLength: 8, maxLength: 30 });
      const outcomes = fc.sample(changes, { seed: 5, numRuns: ROUNDS }).map((round) =>
        runDamaged(model, (bytes) => {
          for (const [at, value] of round) bytes[at % bytes.length] = value;
          return bytes;
        }),
      );
      expect(outcomes.map(({ status }) => status)).toContain(1);
    });
  });
}

test('a runtime that goes past its limits is stopped', () => {
  const { stderr } = runDamaged(MODELS[0], (bytes) => bytes, { TENSORBRIDGE_LIMIT_SCALE: '0.001' });
  expect(stderr).toMatch(/the runtime took over .* TENSORBRIDGE_LIMIT_SCALE/);
});
