/**
 * PyTorch's own operator tests: each sample matches, or is refused by name. A few of each operator's run by default.
 * For all of them, name a folder in TENSORBRIDGE_OP_DB, where the exported models then stay for the next run.
 */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PYTORCH_OPERATORS } from '../../src/compiler/import/torch/operators.js';
import { PRELOAD } from '../backends/exercise.js';
import { attempt, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';
import { samplesOf } from './op_db/judge.js';

const whole = process.env.TENSORBRIDGE_OP_DB;
const folder = whole ?? scratch();
const script = (name) => join(import.meta.dirname, 'op_db', name);
succeed(PYTHON, ['-B', script('make.py'), folder, PYTORCH_OPERATORS.join(), ...(whole ? ['--whole'] : [])], {
  timeout: 3_600_000,
});
const readTraced = () =>
  attempt(process.execPath, [script('read-traced.js')], {
    cwd: folder,
    timeout: 900_000,
    env: { ...process.env, ...PRELOAD },
  });
for (let crashes = 0; crashes < 20 && readTraced().signal; ) crashes++;

const names = readdirSync(folder).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);
const counts = { compiled: 0, refused: 0 };

test.each(names)('%s', (name) => {
  const samples = samplesOf(folder, name);
  const faults = samples.flatMap(({ route, label, wrong, refusal }) => {
    const fault = wrong ?? (name === 'corners' ? refusal : undefined);
    return fault ? [`${route} ${label}: ${fault}`] : [];
  });
  expect(faults).toEqual([]);
  for (const { route, label, refusal } of samples) {
    if (route === 'exported' && label.startsWith('float32 plain')) counts[refusal ? 'refused' : 'compiled']++;
  }
});

test('most samples compile, and of all the float32 ones as many as the manual says', () => {
  const { compiled, refused } = counts;
  expect(compiled / (compiled + refused)).toBeGreaterThan(whole ? 0.8 : 0.6);
  if (whole)
    expect(readFileSync(join(ROOT, 'docs/operators.md'), 'utf8')).toMatch(new RegExp(`op_db.*\\| ${compiled} \\|`));
});
