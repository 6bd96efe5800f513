/** On a GPU this prints the times for `make gpu-check`. On the mock it only shows that the program works. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { data, port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { compiledPlan, ROOT, succeed } from '../support/commands.js';
import { buildC } from '../support/programs.js';
import { cuda, HAS_GPU } from './devices.js';

const NETS = JSON.parse(readFileSync(join(ROOT, 'bench/nets.json'), 'utf8'));
const [NAMES, BATCHES, SECONDS] = HAS_GPU ? [['column', 'wide'], [1, 128, 8192, 65536], 0.5] : [['column'], [300], 0];

function denseNet(widths) {
  const layers = widths.slice(1).map((width, i) => {
    const values = (count, scale) => Array.from({ length: count }, (_, at) => scale * Math.sin(at * at + i));
    const weights = data(`w${i}`, [widths[i], width], values(widths[i] * width, 2 / Math.sqrt(widths[i])));
    return {
      steps: [step('Gemm', [`x${i}`, `w${i}`, `b${i}`], `sum${i}`), step('Relu', [`sum${i}`], `x${i + 1}`)],
      data: [weights, data(`b${i}`, [width], values(width, 0.1))],
    };
  });
  const all = (part) => layers.flatMap((layer) => layer[part]);
  const [input, output] = [[port('x0', ['n', widths[0]])], [`x${layers.length}`]];
  return compiledPlan(writeOnnx({ steps: all('steps'), data: all('data'), input, output }));
}

test('dense nets on borrowed arrays agree with the CPU, and are timed', () => {
  const { options, env } = cuda();
  const program = buildC({ sources: [join(import.meta.dirname, 'speed.c')], options });
  const results = NETS.filter(({ name }) => NAMES.includes(name)).flatMap(({ name, widths }) => {
    const plan = denseNet(widths);
    const flops = widths.slice(1).reduce((sum, width, i) => sum + 2 * width * widths[i], 0);
    return BATCHES.map((batch) => {
      const args = [plan, widths[0], widths.at(-1), batch, SECONDS].map(String);
      const { gpu, peak, cpu, copied, borrowed } = JSON.parse(succeed(program, args, { env }).stdout);
      const microseconds = (seconds) => Math.round(seconds * 1e7) / 10;
      return {
        gpu,
        net: name,
        batch,
        'one CPU core, µs': microseconds(cpu),
        'host arrays, µs': microseconds(copied),
        'device arrays, µs': microseconds(borrowed),
        '% of float32 peak': Math.round((1000 * flops * batch) / borrowed / peak) / 10,
      };
    });
  });
  expect(results).toHaveLength(NAMES.length * BATCHES.length);
  if (HAS_GPU) console.table(results);
});
