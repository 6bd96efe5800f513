/** Seeded fuzzing of each parser: a damaged file compiles, or gives one of our own errors, and soon. */
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { maskedCrc32c } from '../../src/compiler/import/tensorflow/crc32c.js';
import { TensorbridgeError } from '../../src/errors.js';
import { seeded } from '../engine/tensors.js';
import { scratch } from '../support/commands.js';
import { compileToProgram, readCase } from './plans.js';

const ROUNDS = 100 * Number(process.env.TENSORBRIDGE_ROUNDS ?? 1);
const [INDEX, DATA] = ['model/variables/variables.index', 'model/variables/variables.data-00000-of-00001'];

/** A copy of a fixture, one of whose files can be replaced. */
function copyOf(name, file) {
  const [{ format, path, model }, folder] = [readCase(name), scratch()];
  cpSync(dirname(path), folder, { recursive: true });
  const compile = () => encodePlan(compileToProgram(format, join(folder, model)));
  const compileWith = (bytes) => {
    writeFileSync(join(folder, file), bytes);
    return compile();
  };
  return { original: readFileSync(join(folder, file)), compile, compileWith, path: join(folder, file) };
}

/** Most damage breaks the encoding. Nudging small numbers keeps it, and so reaches the operators. */
function damaged(original, random) {
  const bytes = Buffer.from(original);
  const anywhere = () => random.between(0, bytes.length - 1);
  const kind = random.between(0, 9);
  if (kind === 0) return bytes.subarray(0, anywhere());
  if (kind === 1)
    return bytes.fill(
      random.pick([0, 0x7f, 0xff]),
      ...[anywhere()].flatMap((at) => [at, Math.min(at + 9, bytes.length)]),
    );
  for (let changes = random.between(1, 3); changes > 0; ) {
    const at = anywhere();
    if (kind > 3 && bytes[at] > 8 && random.next() < 0.99) continue;
    bytes[at] = kind > 3 ? random.pick([0, 1, 2, 3, 5, 0x7f]) : random.between(0, 255);
    changes--;
  }
  return bytes;
}

function outcomeOf(compile) {
  try {
    return compile();
  } catch (error) {
    if (error instanceof TensorbridgeError) return undefined;
    throw error;
  }
}

describe('damage to', () => {
  it.each([
    ['torch13-unet', 'model.onnx'],
    ['torch13-lines', 'model.onnx'],
    ['torch20-operators', 'model.onnx'],
    ['dynamo-assigned', 'model.onnx'],
    ...['scripted-stepped', 'written-lstm', 'lightgbm-categories', 'sklearn-svc-binary', 'tf2onnx-masked'].map(
      (name) => [`../onnx-exports/${name}`, 'model.onnx'],
    ),
    ['tf1-frozen', 'model.pb'],
    ['tf1-saved', 'model/saved_model.pb'],
    ['tf-operators', 'model/saved_model.pb'],
    ['keras3-column', 'model/saved_model.pb'],
  ])('the graph of %s gives a clear error or a plan', (name, file) => {
    const [{ original, compileWith }, random] = [copyOf(name, file), seeded(1)];
    const plans = Array.from({ length: ROUNDS }, () => outcomeOf(() => compileWith(damaged(original, random))));
    expect(plans.filter((plan) => !plan).length).toBeGreaterThan(ROUNDS / 5);
  });

  it.each([INDEX, DATA])('%s never changes a weight in silence', (file) => {
    const [{ original, compileWith }, random] = [copyOf('tf1-saved', file), seeded(2)];
    const whole = compileWith(original);
    for (let round = 0; round < ROUNDS; round++) {
      expect(outcomeOf(() => compileWith(damaged(original, random))) ?? whole).toEqual(whole);
    }
  });

  it('an index whose checksum is right gives a clear error or a plan', () => {
    const [{ original, compileWith }, random] = [copyOf('tf1-saved', INDEX), seeded(3)];
    const end = original.findIndex(
      (_, at) => at > 0 && maskedCrc32c(original.subarray(0, at)) === original.readUInt32LE(at),
    );
    const plans = Array.from({ length: 3 * ROUNDS }, () => {
      const bytes = Buffer.from(original);
      bytes[random.between(0, end - 1)] = random.between(0, 255);
      bytes.writeUInt32LE(maskedCrc32c(bytes.subarray(0, end)), end);
      return outcomeOf(() => compileWith(bytes));
    });
    expect(new Set(plans.map(Boolean))).toEqual(new Set([true, false]));
  });

  it('a checkpoint names the file', () => {
    const { original, compile, compileWith, path } = copyOf('tf1-saved', DATA);
    expect(() => compileWith(original.with(5, ~original[5]))).toThrow(
      /variables.data.* the variable 'b' fails its checksum/,
    );
    rmSync(path);
    expect(compile).toThrow(/variables.data-00000-of-00001' \(it is missing\)/);
  });

  it('a file of millions of empty nodes is found before they fill the memory', () => {
    const { compileWith } = copyOf('tf1-frozen', 'model.pb');
    expect(() => compileWith(Buffer.alloc(40e6, Buffer.of(0x0a, 0)))).toThrow('has over 4000000 protobuf fields');
  });
});
