import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PYTHON, scratch, succeed } from '../support/commands.js';
import { compileToProgram, differences, runProgram } from './plans.js';

it("TensorFlow's factorisations and sparse products give its own numbers", { timeout: 600_000 }, () => {
  const folder = scratch();
  succeed(PYTHON, ['-B', join(import.meta.dirname, 'linear_algebra_cases.py'), folder]);
  const text = readFileSync(join(folder, 'case.json'), 'utf8');
  const { inputs, outputs } = JSON.parse(text, (key, value) =>
    key === 'values' && Array.isArray(value) ? value.map(Number) : value,
  );
  expect(differences(runProgram(compileToProgram('saved-model', join(folder, 'model')), inputs), outputs)).toEqual([]);
});
