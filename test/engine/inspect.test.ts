import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { attemptCli, cli, scratch } from '../support/commands.js';
import { perceptron } from './models.js';

function writePlan(outputName = 'y') {
  const program = perceptron('float32', [8, 32, 48, 4], 'tanh');
  const path = join(scratch(), 'net.tbm');
  writeFileSync(path, encodePlan({ ...program, outputs: [{ ...program.outputs[0], name: outputName }] }));
  return path;
}

test('inspect shows the steps, and the arena against the peak of live bytes', () => {
  const path = writePlan();
  const text = cli(['inspect', path]);
  expect(text).toMatch(/^1 +product +\[n, 32\] x \[32, 48\], add, tanh +%0 +%1 +320$/m);
  expect(text).toContain('Arena: 320 bytes for n = 1, 1.00 times the peak of 320 live bytes.');
  const { plan } = JSON.parse(cli(['inspect', path, '--json']));
  expect(plan).toMatchObject({
    independentRows: true,
    constantBytes: 4 * (9 * 32 + 33 * 48 + 49 * 4),
    arenaBytes: 320,
  });
  expect(plan.steps.map((step) => step.kind)).toEqual(['product', 'product', 'product']);
}, 120_000);

test('inspect draws the plan, with names as text, and never over the plan itself', () => {
  const path = writePlan('<script>&\n');
  cli(['inspect', path, '--svg', `${path}.svg`]);
  const svg = readFileSync(`${path}.svg`, 'utf8');
  expect(svg).toContain('%1: 192 bytes at 0, steps 1 to 2');
  expect(svg).toContain('&#60;script&#62;&#38;\\u{a}');
  expect(attemptCli(['inspect', path, '--svg', path])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('is not a drawing'),
  });
}, 120_000);
