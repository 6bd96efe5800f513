import { join } from 'node:path';
import { expect, test } from 'vitest';
import { attempt, PYTHON, ROOT } from '../support/commands.js';

test("the Python package's own tests pass", () => {
  const env = { PYTHONDONTWRITEBYTECODE: '1', OMP_NUM_THREADS: '1' };
  const { status, stdout } = attempt(PYTHON, ['-m', 'pytest', join(ROOT, 'test/python')], { env, timeout: 590_000 });
  expect(status, stdout).toBe(0);
  expect(stdout).not.toMatch(/\d+ skipped/);
}, 600_000);
