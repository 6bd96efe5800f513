/** TENSORBRIDGE_ROUNDS asks for more rounds of graphs than the first. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { encodeNpy } from '../../src/npy/encode.js';
import { readNpy } from '../../src/npy/read.js';
import { cli, scratch } from '../support/commands.js';
import { writeOnnx } from './onnx-writer.js';
import { compileToProgram, differences, rowsOf, runPrograms, typedArray } from './plans.js';
import { randomGraph } from './random-graphs.js';

const GRAPHS = 300;
const ROUNDS = Array.from({ length: Number(process.env.TENSORBRIDGE_ROUNDS ?? 1) }, (_, round) => round);

/** ONNX Runtime runs the graphs side by side, as one model. */
function referenceFor(cases) {
  const folder = scratch();
  const joined = (part) => cases.flatMap(({ graph }) => graph[part]);
  const model = writeOnnx(Object.fromEntries(['steps', 'data', 'input', 'output'].map((part) => [part, joined(part)])));
  const flags = cases.flatMap(({ inputs }) =>
    Object.entries(inputs).flatMap(([name, tensor]) => {
      writeFileSync(join(folder, `${name}.npy`), encodeNpy({ ...tensor, data: typedArray(tensor) }));
      return ['--in', `${name}=${join(folder, `${name}.npy`)}`];
    }),
  );
  cli(['run', model, ...flags, '--out', folder]);
  const read = (name) => {
    const { dtype, shape, data } = readNpy(join(folder, `${name}.npy`));
    return [name, { dtype, shape, values: [...data] }];
  };
  return cases.map(({ graph }) => Object.fromEntries(graph.output.map(read)));
}

describe.each(ROUNDS)('round %i of random graphs', (round) => {
  it('agrees with ONNX Runtime, and so does a row alone where rows are proved independent', () => {
    const cases = Array.from({ length: GRAPHS }, (_, at) => randomGraph(round * GRAPHS + at));
    const references = referenceFor(cases);
    const whole = cases.map(({ graph, inputs }, at) => ({
      program: compileToProgram('onnx', writeOnnx(graph)),
      inputs,
      expected: references[at],
    }));
    const alone = whole
      .filter(({ program }) => program.rowExtent)
      .map(({ program, inputs, expected }) => {
        const axisOf = (name) => program.outputs.find((port) => port.name === name).shape.indexOf(program.rowExtent);
        return { program, inputs: rowsOf(inputs, 1), expected: rowsOf(expected, 1, axisOf) };
      });
    const runs = [...whole, ...alone];
    const wrong = runPrograms(runs).flatMap((result, at) =>
      differences(result, runs[at].expected, 2e-4).map(
        (difference) => `${runs[at].program.inputs[0].name}: ${difference}`,
      ),
    );
    expect(wrong).toEqual([]);
    expect(alone.length).toBeGreaterThan(GRAPHS / 2);
    expect(alone.length).toBeLessThan(GRAPHS * 0.9);
  });
});
