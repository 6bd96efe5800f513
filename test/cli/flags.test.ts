// A flag is obeyed or refused. A value that nothing could obey shows which flags are ignored.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { attemptCli, cli, compiledPlan, fixture, PYTHON, scratch, succeed, twin } from '../support/commands.js';

const X = ['--in', twin('x.npy')];

const exported = join(scratch(), 'net.pt2');
const EXPORT = `import sys, torch
torch.export.save(torch.export.export(torch.nn.Linear(6, 2), (torch.ones(10, 6),)), sys.argv[1])`;
beforeAll(() => succeed(PYTHON, ['-c', EXPORT, exported]));

const FORMATS = {
  'a .pt2': () => [exported, ...X],
  'a SavedModel': () => [twin('saved_model'), ...X],
  'a frozen graph': () => [fixture('tensorflow/frozen/graph.pb'), '--in', fixture('tensorflow/frozen/case/input0.npy')],
  TorchScript: () => [twin('model.pt'), ...X],
  ONNX: () => [twin('model.onnx'), ...X],
  'a plan': () => [compiledPlan(twin('model.onnx')), ...X],
};

/** Each flag, a value for it, and what the refusal must name. */
const NONSENSE = [
  ['--signature', 'nonsense', /signature|method/],
  ['--tags', 'nonsense', /tags/],
  ['--input', 'nonsense=int8:3,3,3', /nonsense|int8|Char|rank/],
  ['--output', 'nonsense', /nonsense/],
  ['--operators', 'nonsense.so', /operators|nonsense\.so/],
  ['--device', 'nonsense', /device/],
  ['--threads', '9999', /threads/],
  ['--seed', 'nonsense', /seed/],
];

const COMMANDS = {
  inspect: [],
  generate: ['--name', 'net'],
  compile: ['-o', 'net.tbm'],
  run: [...X, '--out', 'results'],
  verify: [],
  bench: ['--batch', '1'],
};

function expectRefusal(args, cause) {
  const cwd = scratch();
  const { status, stdout, stderr } = attemptCli(args, { cwd });
  expect([1, 2]).toContain(status);
  expect(stderr + stdout).toMatch(cause);
  expect(readdirSync(cwd)).toEqual([]);
}

describe.each(Object.keys(FORMATS))('with %s', (format) => {
  test.each(NONSENSE.filter(([flag]) => flag !== '--seed'))('run refuses %s %s', (flag, value, cause) =>
    expectRefusal(['run', ...FORMATS[format](), '--out', 'results', flag, value], cause),
  );
});

describe.each(Object.keys(COMMANDS))('%s', (command) => {
  test.each(NONSENSE)('refuses %s %s', (flag, value, cause) =>
    expectRefusal([command, twin('model.onnx'), ...COMMANDS[command], flag, value], cause),
  );
});

test.each(['--signature', '--tags'])('a Keras file refuses %s before Python starts', (flag) => {
  const file = join(scratch(), 'model.keras');
  writeFileSync(file, 'PK\x03\x04');
  expectRefusal(['inspect', file, flag, 'serve'], /are for a SavedModel or TorchScript/);
});

test.each(['saved_model', 'model.pt', 'model.onnx'])('%s obeys --input and --output', (file) => {
  const pair = twin(`pair/${file}`);
  const flags = ['--input', 'wind=float32:5,3,4', '--input', 'height=float32:5,2', '--output', 'heat'];
  const { inputs, outputs } = JSON.parse(cli(['inspect', pair, ...flags, '--json']));
  expect(inputs.map(({ shape }) => shape[0])).toEqual([5, 5]);
  expect(outputs.map(({ name }) => name)).toEqual(['heat']);
});

test('--batch says so where it cannot apply', () => {
  const { status, stderr } = attemptCli(['verify', twin('fixed/model.onnx'), '--batch', '7']);
  expect([status, stderr]).toEqual([0, expect.stringContaining("the model's batch is fixed")]);
});

test.each([
  ['generate --name net --rename x=u --split x=a,b:5', /--rename and --split do not combine for 'x'/],
  ['inspect --rename x=u --split u=a,b:5', /--rename and --split do not combine for 'x'/],
  ['generate --name net --standalone --precision float64', /--precision is a flag of: compile/],
  ['compile -o net.tbm --grid 3', /--grid is a flag of: inspect, generate/],
  ['verify --wrt x', /--wrt is for --derivatives/],
  ['bench --profile --device cpu', /--profile.*--device/],
  ['bench --batch 2 --in x.npy', /--batch.*--in/],
])('%s is refused by name', (line, cause) => expectRefusal([...line.split(' '), twin('model.onnx')], cause));

test.each(['scripted', 'traced'])('--keep-dropout is refused for TorchScript that was %s in training mode', (how) =>
  expectRefusal(
    [
      'compile',
      fixture(`torch/${how}-in-training.pt`),
      '--input',
      'input=float32:n,3',
      '-o',
      'net.tbm',
      '--keep-dropout',
    ],
    /none to keep.*torch\.export/,
  ),
);

describe('a plan that was compiled with --wrt', () => {
  const plan = join(scratch(), 'pair.tbm');
  beforeAll(() => cli(['compile', twin('pair/model.onnx'), '-o', plan, '--derivatives', '--wrt', 'height']));
  const generate = (path, flags) => attemptCli(['generate', path, '--name', 'net', '--out', scratch(), ...flags]);

  test.each([
    [['--derivatives'], 'with only --wrt height'],
    [['--trainable'], 'without --trainable'],
  ])('cannot serve a module with %s, and generate says so', (flags, shortfall) =>
    expect(generate(plan, flags)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`compile MODEL -o net.tbm ${flags}`),
      stderr: expect.stringContaining(shortfall),
    }),
  );

  test('serves a module with the same', () =>
    expect(generate(plan, ['--derivatives', '--wrt', 'height'])).toMatchObject({ status: 0, stderr: '' }));
});
