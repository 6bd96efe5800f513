import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { chart } from '../../bench/driver/chart.js';
import { chainNamed, operationsPerRow } from '../../bench/driver/nets.js';
import { tableOf, withBlock } from '../../bench/driver/report.js';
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
  const { text, verdicts } = tableOf(suite, rows, { peaks: {}, ...machine });
  return { text: text.replace(/ +/g, ' '), verdicts };
}

test('counts two operations for each multiply-add', () => {
  expect(operationsPerRow(chainNamed('tiny'))).toBe(2 * (8 * 32 + 32 * 32 + 32 * 4));
  expect(operationsPerRow(chainNamed('cnn'))).toBe(2 * 64 * 64 * 9 * (4 * 32 + 32 * 32 + 32 * 2));
});

test('holds each row against the faster peer, and marks the targets that are missed', () => {
  const rows = [row('gelu', 1, race(8, 40, 2)), row('gelu', 128, race(30, 19, 20))];
  const { text, verdicts } = table('families', rows);
  expect(text).toContain('| gelu | 1 | 8.00 | 40.0 | 2.00 | 4.00 | 4.00 |');
  expect(text).toContain('| gelu | 128 | 30.0 | 19.0 | 20.0 | 1.50 | **0.95** (1) |');
  expect(text).toContain('**1.95**');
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

test('gives no share of the peak for one dense row, where the engine skips zeros', () => {
  const rows = [row('tiny', 1, race(2, 9, 0.2)), row('tiny', 128, race(9, 9, 128 * 0.02816))];
  const { text } = table('chains', rows, { peaks: { avx2: { float32: 200, float64: 100 } } });
  expect(text).toContain('| 0.200 | 10.00 | 10.00 | |');
  expect(text).toContain('| 3.60 | 2.50 | 2.50 | 50% |');
});

test('the performance page has a place for every table, which a run replaces', () => {
  const page = readFileSync(join(ROOT, 'docs', 'performance.md'), 'utf8');
  for (const name of ['machine', 'fields', ...SUITES.map((suite) => suite.name)]) {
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
