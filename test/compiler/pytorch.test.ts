/** What both of PyTorch's formats must do alike: assertions, state, modes and types, against eager PyTorch. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize } from 'node:v8';
import { expect, test } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { describePlan } from '../../src/compiler/emit/report/describe.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { openExported } from '../../src/compiler/import/torch/exported/model.js';
import { ScriptModel } from '../../src/compiler/import/torch/script/model.js';
import { parseInputSpec } from '../../src/signature/text.js';
import { PRELOAD, useDriver } from '../backends/exercise.js';
import { PYTHON, scratch, succeed } from '../support/commands.js';
import { differences } from './plans.js';

const folder = scratch();
succeed(PYTHON, ['-B', join(import.meta.dirname, 'pytorch/make.py')], { cwd: folder });
succeed(process.execPath, [join(import.meta.dirname, 'torchscript/read-all.js')], {
  cwd: folder,
  env: { ...process.env, ...PRELOAD },
});
const [scripts, programs] = ['cases', 'programs'].map((file) => JSON.parse(readFileSync(join(folder, `${file}.json`))));
const CASES = { ...scripts, ...programs };
const having = (key) => Object.keys(CASES).filter((name) => key in CASES[name]);
const exercise = useDriver();

function compile(name, options = {}, selection = {}) {
  const model =
    name in scripts
      ? new ScriptModel(name, deserialize(readFileSync(join(folder, `${name}.graph`))), selection)
      : openExported(join(folder, `${name}.pt2`), selection);
  return programsOf(model, options);
}

const described = (name, options) => describePlan(decodePlan(encodePlan(...compile(name, options))));

async function run(path, options, calls) {
  const answer = await exercise(path, options, ...calls.map(({ inputs }) => ({ inputs })));
  expect(answer.error).toBeUndefined();
  const { dtype } = answer.outputs[0];
  return answer.calls.map(({ error, outputs }) => ({ error, outputs: { output_0: { dtype, ...outputs.output_0 } } }));
}

function runPlan(name, calls, options) {
  writeFileSync(join(folder, 'plan.tbm'), encodePlan(...compile(name, options)));
  return run(join(folder, 'plan.tbm'), {}, calls);
}

function expectAsEager(results, { calls, message }) {
  for (const [at, { outputs, raises }] of calls.entries()) {
    if (raises) expect(results[at].error).toMatch(new RegExp(message));
    else expect(differences(results[at], outputs)).toEqual([]);
  }
}

test.each(Object.keys(CASES).filter((name) => !CASES[name].refusal))('the plan of %s does as PyTorch', async (name) => {
  expectAsEager(await runPlan(name, CASES[name].calls), CASES[name]);
});

test.each(Object.keys(scripts).filter((name) => /elements|padded|constants|replaces/.test(name)))(
  'LibTorch runs %s as PyTorch',
  async (name) => {
    const options = { inputs: scripts[name].flags.map(parseInputSpec) };
    expectAsEager(await run(join(folder, `${name}.pt`), options, scripts[name].calls), scripts[name]);
  },
);

test.each(having('refusal'))('%s is refused', (name) => {
  expect(() => compile(name)).toThrow(new RegExp(CASES[name].refusal, 's'));
});

test.each(having('rows'))('the rows of %s stay independent', (name) => {
  expect(compile(name)[0].rowExtent).toBe('n');
});

test.each(having('state'))('%s keeps only the state that it reads', (name) => {
  expect(
    described(name)
      .state.map((own) => own.name ?? own)
      .sort(),
  ).toEqual(CASES[name].state);
});

test.each(having('trained'))('%s trains only what requires a gradient', (name) => {
  const trained = described(name, { trainable: true }).weights.filter((weight) => weight.trained);
  expect(trained.map((weight) => weight.name).sort()).toEqual(CASES[name].trained);
});

test.each(['asserts-scripted', 'asserts-later-exported', 'asserts-the-unknown-scripted'])(
  '--no-asserts lets %s run',
  async (name) => {
    const results = await runPlan(name, CASES[name].calls, { asserts: false });
    expect(results.filter(({ error }) => error)).toEqual([]);
  },
);

test('LibTorch says when it is out of memory', async () => {
  const calls = [{ inputs: { x: { shape: [1, 3], values: [1, 1, 1e15] } } }];
  const [{ error }] = await run(
    join(folder, 'hungry-scripted.pt'),
    { inputs: [parseInputSpec('x=float32:n,3')] },
    calls,
  );
  expect(error).toMatch(/^out of memory/);
});

test('--keep-dropout keeps it', async () => {
  const name = 'forgotten-dropout-exported';
  const [{ inputs }] = CASES[name].calls;
  const [{ outputs }] = await runPlan(name, [{ inputs }], { keepDropout: true });
  for (const [at, y] of outputs.output_0.values.entries())
    expect(y && y / inputs.input.values[at]).toBeCloseTo(y && 1 / 0.9);
});

test('a single row is refused where squeeze() would change its numbers', async () => {
  const [{ error }] = await runPlan('squeezes-badly-exported', [
    { inputs: { x: { shape: [1, 3], values: [1, 2, 3] } } },
  ]);
  expect(error).toMatch(/must differ from 1/);
});

test('--input cannot free what exporting fixed', () => {
  const selection = { inputs: [parseInputSpec('input=float32:n,3')] };
  expect(() => compile('untracked-exported', {}, selection)).toThrow(
    /axis 0 of 'input'.*fixed it at 4.*dynamic_shapes/,
  );
});
