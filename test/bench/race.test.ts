import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { disagreement } from '../../src/bench/agreement.js';
import { buildCaller } from '../../src/bench/caller.js';
import { runRace } from '../../src/bench/race.js';
import { Session } from '../../src/bench/session.js';
import { prepareModel } from '../../src/models/identify.js';
import { seededInputs } from '../../src/verify/inputs.js';
import { fixture, scratch } from '../support/commands.js';

const tensor = (name) => ({ name, dtype: 'float32', shape: [null, 6] });
const [inputs, outputs] = [[tensor('x')], [tensor('y')]];

test('a wrong answer is not timed, and a contender that dies does not stop the others', async () => {
  const folder = scratch();
  writeFileSync(join(folder, 'damaged.tbm'), 'not a plan');
  prepareModel(fixture('twin', 'model.onnx'));
  const program = buildCaller(folder, { inputs, outputs });
  const network = { inputs: new Map([[3, seededInputs(inputs, 0, 3)]]), outputs };
  const entrants = Object.entries({
    dead: join(folder, 'damaged.tbm'),
    right: fixture('twin', 'model.onnx'),
    other: fixture('twin', 'guarded', 'model.onnx'),
  }).map(([id, model]) => ({ id, model, program, network }));

  const { timings, failures } = await runRace({ entrants, folder, cores: 1, launches: 1 });
  expect(timings).toMatchObject([{ id: 'right', batch: 3 }]);
  expect(failures).toMatchObject([
    { id: 'dead', wrong: false, reason: expect.stringContaining('damaged.tbm') },
    { id: 'other', wrong: true, reason: expect.stringMatching(/^element \d+ of 'y' is/) },
  ]);
});

test('a simulated call takes real64 with the batch first, and gives what the plain call does', async () => {
  prepareModel(fixture('twin', 'model.onnx'));
  const [x] = seededInputs(inputs, 0, 3);
  const transposed = (data, rows, columns) =>
    Float64Array.from(data, (_, i) => data[(i % rows) * columns + Math.floor(i / rows)]);
  const run = async (options, given, dtype) => {
    const folder = scratch();
    const program = buildCaller(folder, { inputs, outputs }, options);
    const session = new Session({ id: 'one', program, model: fixture('twin', 'model.onnx') }, folder);
    await session.loaded();
    const [y] = await session.prepare([given], [{ ...outputs[0], dtype }]);
    expect(await session.secondsPerCall(2)).toBeGreaterThan(0);
    await session.close();
    return y.data;
  };
  const plain = await run({}, x, 'float32');
  const field = { dtype: 'float64', shape: [6, 3], data: transposed(x.data, 3, 6) };
  expect(await run({ sweptBytes: 4096 }, field, 'float64')).toEqual(transposed(plain, 3, 6));
});

test('a NaN agrees only with a NaN in the same place', () => {
  const flat = (...values) => [{ dtype: 'float32', shape: [values.length], data: Float32Array.from(values) }];
  expect(disagreement(outputs, flat(1, NaN), flat(1, NaN))).toBeUndefined();
  expect(disagreement(outputs, flat(1, NaN), flat(1, 0))).toContain('is NaN, not 0');
  expect(disagreement(outputs, flat(1, 0), flat(1, NaN))).toContain('is 0, not NaN');
});
