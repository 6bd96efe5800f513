import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { disagreement } from '../../src/bench/agreement.js';
import { buildCaller } from '../../src/bench/caller.js';
import { runRace } from '../../src/bench/race.js';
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

test('a NaN agrees only with a NaN in the same place', () => {
  const flat = (...values) => [{ dtype: 'float32', shape: [values.length], data: Float32Array.from(values) }];
  expect(disagreement(outputs, flat(1, NaN), flat(1, NaN))).toBeUndefined();
  expect(disagreement(outputs, flat(1, NaN), flat(1, 0))).toContain('is NaN, not 0');
  expect(disagreement(outputs, flat(1, 0), flat(1, NaN))).toContain('is 0, not NaN');
});
