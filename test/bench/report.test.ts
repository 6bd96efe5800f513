import { expect, test } from 'vitest';
import { chart } from '../../bench/driver/chart.js';
import { NETS, operationsPerRow } from '../../bench/driver/nets.js';
import { report } from '../../bench/driver/report.js';

const net = (name) => NETS.find((found) => found.name === name);
const row = (name, batch, times) => ({
  net: net(name),
  batch,
  timings: Object.fromEntries(
    Object.entries(times).map(([id, microseconds]) => [id, { id, microseconds, rounds: [microseconds] }]),
  ),
});
const lines = (rows, peaks = {}) => report({ processor: 'a core', peaks, rows }).replace(/ +/g, ' ');

test('counts two operations for each multiply-add', () => {
  expect(operationsPerRow(net('tiny'))).toBe(2 * (8 * 32 + 32 * 32 + 32 * 4));
  expect(operationsPerRow(net('cnn'))).toBe(2 * 64 * 64 * 9 * (4 * 32 + 32 * 32 + 32 * 2));
});

test('says which targets are missed, and holds a CNN against the fastest runtime', () => {
  const text = lines([
    row('tiny-37', 1, { 'onnxruntime-peer': 2, native: 0.26, 'tensorflow-peer': 30, tensorflow: 10 }),
    row('cnn', 16, { 'onnxruntime-peer': 900, 'torch-peer': 500, native: 600 }),
  ]);
  expect(text).toContain('| tiny-37 | 1 | 30.0 | 10.0 | 3.00 | 3 | yes |');
  expect(text).toContain('| tiny-37 | 1 | 2.00 | 0.260 | 7.69 | 8 | **no** |');
  expect(text).toContain('| cnn | 16 | 500 (torch-peer) | 600 | 0.83 | 1 | **no** |');
  expect(text).toContain('Targets met: 1 of 3.');
});

test('compares round by round, so that a change in the speed of the machine cancels', () => {
  const timings = {
    'torch-peer': { microseconds: 12, rounds: [12, 12, 24] },
    torch: { microseconds: 20, rounds: [10, 20, 20] },
  };
  expect(lines([{ net: net('tiny'), batch: 1, timings }])).toContain('| tiny | 1 | 12.0 | 20.0 | 1.20 | 1 | yes |');
});

test('gives no share of the peak for one dense row, where the engine skips zeros', () => {
  const rows = [row('tiny', 1, { native: 0.2 }), row('tiny', 128, { native: 128 * 0.02816 })];
  const text = lines(rows, { avx2: { float32: 200, float64: 100 } });
  expect(text).toContain('| tiny | 1 | 0.200 | | |');
  expect(text).toContain('| tiny | 128 | 3.60 | 100 | 50% |');
});

test('draws no chart with a bar missing', () => {
  expect(() => chart([row('tiny', 1, { native: 1 })])).toThrow('needs every back end');
});
