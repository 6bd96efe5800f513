import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { attemptCli, cli, twin } from '../support/commands.js';

const places = (entries) => entries.map(({ backend, batch }) => `${backend} ${batch}`);

test('times each model on its runtime and on the native engine', () => {
  const args = ['bench', twin('model.onnx'), twin('model.pt'), '--input', 'x=float32:n,6', '--batch', '5', '--json'];
  const { results, omitted } = JSON.parse(cli(args));
  expect(places(results)).toEqual(['onnxruntime 5', 'native 5', 'torch 5', 'native 5']);
  for (const result of results) {
    expect(result.shapes).toEqual({ x: [5, 6] });
    for (const figure of ['microseconds', 'loadMilliseconds', 'residentBytes'])
      expect(result[figure]).toBeGreaterThan(0);
  }
  expect(omitted).toEqual([]);
});

test('without the runtime, the native engine is still timed, on given inputs', () => {
  const files = ['wind', 'height'].flatMap((name) => ['--in', `${name}=${twin('pair', `${name}.npy`)}`]);
  const env = { TENSORBRIDGE_TENSORFLOW: 'off' };
  const { status, stdout, stderr } = attemptCli(['bench', twin('pair', 'saved_model'), ...files], { env });
  expect(stderr).toMatch(/not timed: .* on tensorflow: .*tensorbridge setup tensorflow/);
  expect(stdout).toMatch(/saved_model +native +\[10, 2\] \[10, 3, 4\] +\d/);
  expect(status).toBe(0);
});

test('--profile times each step, under the name of its layer', () => {
  const { profiles } = JSON.parse(cli(['bench', twin('model.onnx'), '--profile', '--batch', '1,500', '--json']));
  expect(profiles.map(({ batch }) => batch)).toEqual([1, 500]);
  const products = profiles[1].steps.filter(({ work }) => /^product \d+×\d+ over \d+$/.test(work));
  expect(products.length).toBeGreaterThan(1);
  for (const { layer, microseconds, ofPeak } of products) {
    expect(readFileSync(twin('model.onnx'), 'latin1')).toContain(layer || 'no name');
    expect(Math.min(microseconds, ofPeak)).toBeGreaterThan(0);
  }
});

test.each([
  [['--profile', '--threads', '2'], 2, /cannot be used with/],
  [['--batch', '0'], 2, /whole numbers from 1/],
  [['--batch', '1,,2'], 2, /whole numbers from 1/],
  [['--batch', '2', '--in', twin('x.npy')], 2, /cannot be used with/],
  [['--batch', '999999999'], 1, /too large/],
  [['missing.onnx'], 1, /missing\.onnx.*no such file/],
])('refuses %j', (args, expected, message) => {
  const { status, stdout, stderr } = attemptCli(['bench', twin('model.onnx'), ...args]);
  expect(stderr).toMatch(message);
  expect([status, stdout]).toEqual([expected, '']);
});
