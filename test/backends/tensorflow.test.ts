import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture, scratch, succeed } from '../support/commands.js';
import { buildC } from '../support/programs.js';
import { useDriver, X } from './exercise.js';

const exercise = useDriver();
const tensorflow = (name, options, ...calls) => exercise(fixture('tensorflow', name), options, ...calls);

test.each(['no_saver_no_value', 'unsaved_variable'])('%s is refused at the load', async (name) => {
  expect((await tensorflow(name)).error).toMatch("its variable 'offset' has no saved value");
});

test('a missing asset is refused at the load', async () => {
  const copy = scratch();
  cpSync(fixture('tensorflow/assets'), copy, { recursive: true });
  rmSync(join(copy, 'assets/gain.txt'));
  expect((await exercise(copy)).error).toMatch('assets/gain.txt cannot be read');
});

test.each([
  ['noisy', true],
  ['counted_noise', true],
  ['fixed_noise', false],
])('%s is stochastic if its calls differ, and then refuses a seed', async (name, differs) => {
  const { stochastic, calls } = await tensorflow(name, {}, { inputs: { x: X } }, { inputs: { x: X } });
  expect([stochastic, `${calls[0].outputs.y.values}` !== `${calls[1].outputs.y.values}`]).toEqual([differs, differs]);
  expect((await tensorflow(name, { seed: 1 })).error).toEqual(
    differs ? expect.stringMatching("Leave 'seed' out") : undefined,
  );
});

test.each([
  ['signature', 'serve'],
  ['tags', ['serve']],
])('a frozen graph refuses the option %s', async (option, value) => {
  const { error } = await tensorflow('frozen/graph.pb', { [option]: value });
  expect(error).toMatch(`'${option}' does not apply to a frozen graph`);
});

test("a failure in the model gives its cause, without TensorFlow's chain of calls", async () => {
  const x = { shape: [1, 4], values: [1, 2, 3, Number.NaN] };
  const { error } = (await tensorflow('guarded_log', {}, { inputs: { x } })).calls[0];
  expect(error).toMatch(/said: bad : Tensor had NaN values( \(node '\S+'\))?$/);
});

test('the first load leaves alone the list of variables that another thread may be reading', () => {
  const program = buildC({ sources: [join(import.meta.dirname, 'environment.c')] });
  expect(succeed(program, [fixture('tensorflow/doubler')]).stdout).toBe('1 2\n');
});
