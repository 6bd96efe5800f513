import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findRuntime } from '../../src/toolchain/runtimes.js';
import { attempt, fixture, scratch } from '../support/commands.js';
import { closeTo, useDriver, valuesOf } from './exercise.js';

const EXPECTED = JSON.parse(readFileSync(fixture('tflite/expected.json'), 'utf8'));

describe.skipIf(!findRuntime('armnn'))('Arm NN', () => {
  const exercise = useDriver();
  const tflite = (name, options, ...calls) => exercise(fixture('tflite', `${name}.tflite`), options, ...calls);
  const inputsOf = (name) => ({ [EXPECTED[name].input.name]: EXPECTED[name].input });

  test.each(Object.keys(EXPECTED))("%s gives TensorFlow Lite's numbers, in arrays and in tensors", async (name) => {
    const { outputs } = EXPECTED[name];
    const into = Object.fromEntries(outputs.map((output) => [output.name, output.shape]));
    const { calls } = await tflite(name, {}, { inputs: inputsOf(name), into }, { inputs: inputsOf(name) });
    const expected = Object.fromEntries(outputs.map((output) => [output.name, closeTo(output.values)]));
    expect(calls.map(valuesOf)).toEqual([expected, expected]);
  });

  test('one of two outputs can be picked', async () => {
    const { name, values } = EXPECTED['reused-output'].outputs[1];
    const { calls } = await tflite('reused-output', { outputs: [name] }, { inputs: inputsOf('reused-output') });
    expect(valuesOf(calls[0])).toEqual({ [name]: closeTo(values) });
  });

  test('a quantised tensor is float32, counts as a copy, and cannot take a NaN', async () => {
    const nan = { x: { shape: [1, 5], values: [0, Number.NaN, 0, 0, 0] } };
    const { inputs, calls } = await tflite('int8', {}, { inputs: inputsOf('int8') }, { inputs: nan });
    expect(inputs[0].dtype).toBe('float32');
    expect(calls[0]).toMatchObject({ bytesBorrowed: 0, bytesCopiedIn: 40 });
    expect(calls[1].error).toMatch('holds a NaN');
  });

  test('a model that quantises its float32 input itself cannot take a NaN either', async () => {
    const { calls } = await tflite(
      'quantised-inside',
      {},
      { inputs: { x: { shape: [1, 5], values: [0, Number.NaN, 0, 0, 0] } } },
    );
    expect(calls[0].error).toMatch('holds a NaN');
  });

  test.each([
    ['missing-operators', 'lacks the operators GELU, SIN'],
    ['per-channel', 'FULLY_CONNECTED with a scale for each channel'],
    ['dynamic-range', 'dynamic-range quantisation'],
    ['half-pixel', 'RESIZE_BILINEAR with half-pixel centres'],
    ['groups', 'CONV_2D in groups'],
    ['slices-batch', 'STRIDED_SLICE along a free batch'],
    ['rank-5-pad', 'PAD on a rank of 5'],
    ['rank-5-mean', 'MEAN on a rank of 5'],
    ['int8-pad', 'PAD on quantised values whose zero point is not 0'],
    ['regroups-batch', 'RESHAPE mixes a free batch'],
    ['pads-channels', 'CONV_2D after a PAD of the batch or the channels'],
    ['free-width', 'a free extent besides the batch'],
  ])('%s, on which it would abort or be wrong, is refused by name', async (name, message) => {
    expect((await tflite(name)).error).toMatch(message);
  });

  test('a batch that does not suit the graph is an error', async () => {
    const { calls } = await tflite('three-rows', {}, { inputs: { x: { shape: [2, 5], values: Array(10).fill(1) } } });
    expect(calls[0].error).toMatch('the operator MUL gets the extents 2 and 3');
  });

  test("every random form of an operator is refused, or gives TensorFlow Lite's numbers", () => {
    const { stdout, stderr } = attempt(process.execPath, [
      join(import.meta.dirname, 'armnn-sweep/sweep.js'),
      scratch(),
      '3',
    ]);
    expect(stderr).toBe('');
    const cases = stdout.trim().split('\n').map(JSON.parse);
    expect(cases.filter(({ verdict }) => verdict !== 'matched' && verdict !== 'refused')).toEqual([]);
    const matched = cases.filter(({ verdict }) => verdict === 'matched');
    expect(matched.length).toBeGreaterThan(cases.length / 2);
    expect(new Set(matched.map(({ operator }) => operator)).size).toBe(40);
  });

  test('a damaged file is run or refused, and never crashes', async () => {
    const path = join(scratch(), 'damaged.tflite');
    const damage = fc.tuple(
      fc.constantFrom(...Object.keys(EXPECTED)),
      fc.noBias(fc.nat()),
      fc.constantFrom(0, 1, 2, 3, 9, 255),
    );
    let refused = 0;
    for (const [name, place, byte] of fc.sample(damage, { seed: 1, numRuns: 400 })) {
      const bytes = readFileSync(fixture('tflite', `${name}.tflite`));
      bytes[8 + (place % (bytes.length - 8))] = byte;
      writeFileSync(path, bytes);
      if ((await exercise(path, {}, { inputs: inputsOf(name) })).error) refused += 1;
    }
    expect(refused).toBeGreaterThan(50);
  });
});
