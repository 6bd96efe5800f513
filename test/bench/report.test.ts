import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chart } from '../../bench/driver/chart.js';
import { chainNamed, workOf } from '../../bench/driver/nets.js';
import { earlierTable, tableOf, withBlock } from '../../bench/driver/report.js';
import { SUITES } from '../../bench/driver/suites.js';
import { ROOT } from '../support/commands.js';

const row = (net, batch, times) => ({
  net,
  batch,
  timings: Object.fromEntries(
    Object.entries(times).map(([id, microseconds]) => [id, { id, microseconds, rounds: [microseconds] }]),
  ),
});
const race = (onnx, openvino, native) => ({ 'onnxruntime-peer': onnx, 'openvino-peer': openvino, native });

function table(name, rows, machine = {}) {
  const suite = SUITES.find((found) => found.name === name);
  const { text, brief, verdicts } = tableOf(suite, rows, { peaks: {}, ...machine });
  return { text: text.replace(/ +/g, ' '), brief, verdicts };
}

test('counts two operations for each multiply-add', () => {
  expect(workOf(chainNamed('tiny')).operations).toBe(2 * (8 * 32 + 32 * 32 + 32 * 4));
  expect(workOf(chainNamed('cnn')).operations).toBe(2 * 64 * 64 * 9 * (4 * 32 + 32 * 32 + 32 * 2));
});

test('holds each row against the faster peer, and marks the targets that are missed', () => {
  const rows = [row('gelu', 1, race(8, 40, 2)), row('gelu', 128, race(30, 19, 20))];
  const { text, verdicts } = table('families', rows);
  expect(text).toContain('| gelu | 1 | 8.00 | 40.0 | 2.00 | 4.00 | 4.00 |');
  expect(text).toContain('| gelu | 128 | 30.0 | 19.0 | 20.0 | 1.50 | **0.95** (1) |');
  expect(text).toContain('mean is 1.95');
  expect(verdicts).toEqual([true, false, true]);
  expect(table('families', rows, { avx2: true }).verdicts).toEqual([true, true, true]);
});

test('a row in which we gave no time misses its target', () => {
  expect(table('others', [row('forest', 1, { 'onnxruntime-peer': 3 })]).verdicts).toEqual([false]);
});

test('compares round by round, so that a change in the speed of the machine cancels', () => {
  const timings = {
    'torch-peer': { microseconds: 12, rounds: [12, 12, 24] },
    native: { microseconds: 20, rounds: [10, 20, 20] },
  };
  expect(table('others', [{ net: 'sweeps', batch: 384, timings }]).text).toContain('| 12.0 | 20.0 | 1.20 |');
});

test('the limit is the arithmetic or the reading of the weights, whichever takes longer', () => {
  const facts = { work: { operations: 2e6, weightBytes: 4e6 }, bandwidth: 40 };
  const rows = [row('wide', 1, race(900, 900, 125)), row('wide', 128, race(9000, 9000, 2560))];
  const machine = { peaks: { avx2: { float32: 200, float64: 100 } } };
  const { brief } = table(
    'chains',
    rows.map((one) => ({ ...one, ...facts })),
    machine,
  );
  expect(brief).toContain('| wide | 1, 128 | 125, 2560 | 7.20, 3.52 | 80%†, 50% |');
});

test('the manual sums up neighbouring widths, and names their misses', () => {
  const { brief } = table('chains', [row('tiny', 1, race(9, 9, 1)), row('tiny-30', 1, race(7, 9, 1))]);
  expect(brief).not.toContain('| tiny-30');
  expect(brief).toContain(
    'Of 3 further targets, with neighbouring widths, 2 are met. Against ONNX Runtime, tiny-30 at 1 has **7.00** (8).',
  );
});

test('a race against another checkout lists the slowest first', () => {
  const rows = [
    row('tiny', 1, { native: 1, 'native-earlier': 2 }),
    row('column', 8, { train: 8, 'train-earlier': 4, native: 1 }),
  ];
  expect(earlierTable(rows).text).toMatch(/column .*train .*0\.50.*\n.*tiny .*2\.00.*\n\n.*2 ratios is 1\.00/);
});

test('the performance page has a place for every table, which a run replaces', () => {
  const page = readFileSync(join(ROOT, 'docs', 'performance.md'), 'utf8');
  for (const name of ['machine', 'earlier', 'fields', ...SUITES.map((suite) => suite.name)]) {
    const twice = withBlock(withBlock(page, name, 'first table'), name, 'second table');
    expect(twice).toBe(withBlock(page, name, 'second table'));
    expect(twice.match(/^#+ .*/gm)).toEqual(page.match(/^#+ .*/gm));
  }
});

test('draws a bar for each time and each ratio, and no chart with a contender missing', () => {
  const chains = [
    ['tiny', 1],
    ['column', 1],
    ['column', 8192],
  ].map(([net, batch]) => row(net, batch, race(3, 2, 1)));
  const families = [1, 2, 3].map((batch) => row('gelu', batch, race(9, 5, 4)));
  const svg = chart(chains, families);
  expect([svg.match(/<rect/g).length, svg.match(/>1\.25</g).length]).toEqual([12, 3]);
  expect(() => chart([row('tiny', 1, { native: 1 })], families)).toThrow('needs every contender');
});
