import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadModel } from '../../src/index.js';
import { cli, fixture, ROOT, scratch } from '../support/commands.js';

test('compile replaces its own plan and a damaged one, but none that a run has saved', () => {
  const plan = join(scratch(), 'net.tbm');
  const compile = () =>
    cli(['compile', fixture('onnx/listed-initialiser.onnx'), '-o', plan, '--trainable', '--train', 'gain']);
  compile();
  writeFileSync(plan, readFileSync(plan).subarray(0, 99));
  compile();
  compile();
  const model = loadModel(plan);
  for (const save of [
    () => model.save(plan),
    () => copyFileSync(join(ROOT, 'test/released/0.2/layer/stepped.tbm'), plan),
  ]) {
    save();
    const saved = readFileSync(plan);
    expect(compile).toThrow('that a run has saved');
    expect(readFileSync(plan)).toEqual(saved);
  }
  model.close();
});
