// A plan that describes and checks itself, from the command line and from TypeScript.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { arraysIn } from '../../src/compiler/emit/tbm/about.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { checksumOf, HEADER } from '../../src/compiler/emit/tbm/format.js';
import { allocate, loadModel } from '../../src/index.js';
import { encodeNpz } from '../../src/npy/npz.js';
import { readNpy } from '../../src/npy/read.js';
import { attemptCli, cli, PYTHON, scratch, succeed, twin } from '../support/commands.js';

const cwd = scratch();
const at = (name) => join(cwd, name);
const words = (line) => line.split(' ');
const run = (line, ...more) => cli([...words(line), ...more], { cwd });
const sha256 = (name) => succeed('sha256sum', [at(name)]).stdout.slice(0, 64);
const shapesIn = (plan, section) =>
  [...arraysIn(decodePlan(readFileSync(at(plan))), section).values()].map(({ shape }) => shape);
const floats = (shape, ...values) => ({ data: Float32Array.from(values), shape });

beforeAll(() => {
  succeed(PYTHON, [join(import.meta.dirname, 'make_models.py')], { cwd });
  run('compile column.pt2 -o column.tbm --example column.npz --meta checkpoint=a=42 --units', 'q=g kg⁻¹');
});

test('inspect, describe and standalone source give the same facts', () => {
  const { about, inputs } = JSON.parse(run('inspect column.tbm --json'));
  expect(about).toMatchObject({
    'plan sha256': sha256('column.tbm'),
    source: 'column.pt2',
    'source sha256': sha256('column.pt2'),
    exporter: expect.stringMatching(/^pytorch \d/),
    units: { q: 'g kg⁻¹' },
  });
  expect([about.meta, inputs[0].units]).toEqual([{ 'run.txt': 'sweep 7\nsecond line', checkpoint: 'a=42' }, 'g kg⁻¹']);
  const net = loadModel(at('column.tbm'));
  run('generate column.tbm --standalone --name net');
  for (const text of [net.describe(), run('inspect column.tbm'), readFileSync(at('net_mod.f90'), 'utf8')]) {
    for (const fact of [sha256('column.tbm'), sha256('column.pt2'), 'checkpoint: a=42', 'units of q: g kg'])
      expect(text).toContain(fact);
  }
  net.close();
  expect(readFileSync(at('column.tbm'), 'latin1')).not.toContain(cwd);
});

test("ONNX's metadata comes along, and the user's own takes its place", () => {
  run('compile noted.onnx -o noted.tbm --meta author=B');
  const { about } = JSON.parse(run('inspect noted.tbm --json'));
  expect(about).toMatchObject({ exporter: 'lab 3', meta: { author: 'B', licence: 'CC0' } });
});

describe('--example', () => {
  test('keeps four rows, which a load runs', () => {
    expect(shapesIn('column.tbm', 'example')).toEqual([[4, 3], [4], [4, 2], [4]]);
    const bytes = readFileSync(at('column.tbm'));
    const total = arraysIn(decodePlan(bytes), 'example').get(3).data;
    bytes.writeFloatLE(1, bytes.lastIndexOf(total));
    bytes.writeUInt32LE(checksumOf(bytes), HEADER.checksum);
    writeFileSync(at('other.tbm'), bytes);
    expect(() => loadModel(at('other.tbm'))).toThrow(/example gives other numbers.*'total'/);
  });

  test('takes float16 at its own precision, and a random model without its random output', () => {
    expect(run('compile column.pt2 -o half.tbm --example half.npz')).toContain('It matches the example');
    expect(run('compile noisy.pt2 -o noisy.tbm --example noisy-mean.npz')).toContain("no values of 'draw'");
  });

  test('serves verify too', () => {
    expect(run('verify column.tbm --example column.npz')).toMatch(/'flux' matches.*'total' matches.*Passed/s);
  });
});

test.each([
  ['column.pt2 --example wrong.npz', 1, /'total' differs from the example: at \[40\]/],
  ['column.pt2 --example misspelt.npz', 2, /no output 'Flux'/],
  ['noisy.pt2 --example noisy.npz', 1, /'draw' is drawn at random/],
  ['column.pt2 --bounds-from gaps.npz', 1, /has NaN at \[0, 1\]/],
  ['column.pt2 --bounds-from misspelt.npz', 2, /\[Flux\]' is no tensor/],
  ['column.pt2 --units Q=K', 2, /'Q', which is no tensor/],
  ['column.pt2 --meta a=1 --meta a=2', 2, /'a' twice/],
  ['column.pt2 --margin 0.2', 2, /is for --bounds-from/],
])('compile %s writes nothing', (line, status, message) => {
  const result = attemptCli(words(`compile -o refused.tbm ${line}`), { cwd });
  expect([result.status, result.stderr, existsSync(at('refused.tbm'))]).toEqual([
    status,
    expect.stringMatching(message),
    false,
  ]);
});

test("--bounds-from widens each element's range, and rejections lists what broke it", () => {
  run('compile column.pt2 -o bounded.tbm --bounds-from range.npz --margin 0.25');
  const net = loadModel(at('bounded.tbm'));
  // The bounds of q are [0.5, 0, -5] and [3.5, 60, 1], and those of level are -4 and 26.
  const q = floats([5, 3], ...[0.5, 0, -5], ...[3.5, 60, 1], ...[0.49, 0, 0], ...[1, 61, 0], ...[1, 1, 0]);
  const level = { data: BigInt64Array.of(-4n, 26n, 1n, 1n, 27n), shape: [5] };
  const valid = allocate('bool', [5]);
  net.predict({ q, level }, { flux: allocate('float32', [5, 2]), total: allocate('float32', [5]) }, { valid });
  expect([...valid.data]).toEqual([1, 1, 0, 0, 0]);
  expect(net.rejections()).toMatch(/0\.49.*\n.*61.*\n.*27/);
  net.close();
  expect(run('verify bounded.tbm')).toContain('rows are independent: yes');
  expect(attemptCli(words('verify bounded.tbm --example column.npz'), { cwd }).stdout).toMatch(/FAILED.*bound/);
});

test('the batch may be any axis', () => {
  run('compile second.pt2 -o second.tbm --example second.npz --bounds-from second.npz');
  expect([shapesIn('second.tbm', 'example')[1], shapesIn('second.tbm', 'lowest')]).toEqual([
    [2, 4, 3],
    [[3], [2, 3], [2, 3]],
  ]);
  expect(run('verify second.pt2')).toContain('rows are independent: yes');
  expect(JSON.parse(run('bench second.pt2 --batch 5 --json')).results[0].shapes).toEqual({ x: [5, 3], h: [2, 5, 3] });
});

test('a model with state is checked on its first call, and is saved as it stands', () => {
  expect(JSON.parse(run('inspect remembers.pt2 --json')).stateful).toBe(true);
  run('compile remembers.pt2 -o remembers.tbm --example remembers.npz');
  expect(run('verify remembers.tbm --example remembers.npz')).toMatch(/matches.*keeps state.*independent: yes/s);
  const next = (net) => net.run({ x: floats([1, 2], 1, 2) }).output_0.intoArray().data[0];
  const first = loadModel(at('remembers.tbm'));
  expect([next(first), next(first)]).toEqual([1, 2]);
  first.save(at('restart.tbm'));
  expect(next(loadModel(at('restart.tbm')))).toBe(3);
});

test("a row's noise follows its step and id, in TypeScript", () => {
  run('compile noisy.pt2 -o draws.tbm');
  const net = loadModel(at('draws.tbm'), { seed: 1 });
  const draws = (step, ...ids) => {
    const rowIds = { data: Int32Array.from(ids), shape: [ids.length] };
    return [...net.run({ x: allocate('float32', [ids.length, 2]) }, { step, rowIds }).draw.intoArray().data];
  };
  expect(draws(3, 7, 9).slice(2)).toEqual(draws(3, 9));
  expect(draws(4, 9)).not.toEqual(draws(3, 9));
  expect(() => net.run({ x: allocate('float32', [1, 2]) }, { step: 1 })).toThrow('come together');
});

test('loss weights and clipping, in TypeScript', () => {
  run('compile column.pt2 -o trainable.tbm --trainable');
  const net = loadModel(at('trainable.tbm'));
  const inputs = { q: floats([1, 3], 0.1, 0.2, 0.7), level: { data: BigInt64Array.of(1n), shape: [1] } };
  const flux = () => [...net.run(inputs).flux.intoArray().data];
  const before = flux();
  net.setOptimizer('sgd', { rate: 1, clip: 1e-4 });
  const targets = { flux: floats([1, 2], before[0] + 1, before[1] + 2), total: floats([1], 4) };
  const loss = net.train(inputs, targets, { weights: { flux: floats([2], 10, 0), total: 2 } });
  expect(loss).toBeCloseTo(10 / 2 + 2 * 3 ** 2, 4);
  expect([flux()[0] - before[0] > 0, flux()[0] - before[0] < 2e-4, flux()[1]]).toEqual([true, true, before[1]]);
});

test('a .pt2 and its own plan are not compared, whatever else the plan holds', () => {
  run('compile column.pt2 -o more.tbm --trainable');
  expect(attemptCli(words('verify column.pt2 more.tbm'), { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--expect'),
  });
});

test('a .pt2 needs no C compiler, runtime or Python', () => {
  const env = { PATH: '', CC: '/missing', XDG_CACHE_HOME: scratch() };
  for (const line of ['inspect column.pt2', 'generate column.pt2 --name bare', 'compile column.pt2 -o bare.tbm'])
    expect(attemptCli(words(line), { cwd, env })).toMatchObject({ status: 0, stderr: '' });
});

test('an example stands in for the --input of TorchScript', () => {
  const arrays = new Map(['x', 'y'].map((name) => [name, readNpy(twin(`${name}.npy`))]));
  writeFileSync(at('twin.npz'), encodeNpz(arrays));
  expect(run('compile -o twin.tbm --example twin.npz', twin('model.pt'))).toMatch(
    /takes 'x' float32 \[n, 6\].*It matches/s,
  );
  expect(run('run --in twin.npz --out twin', twin('model.pt'))).toContain('[10, 6]');
});
