// Runs random forms of Arm NN's operators, and compares each that `load` accepts with TensorFlow Lite.
// Usage: node sweep.js FOLDER [ROUNDS [SEED]]. Prints a line of JSON for each case, and fails on a wrong result or a
// crash. Cases that FOLDER already holds are used again.
import { execFileSync, fork } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const here = (...parts) => join(import.meta.dirname, ...parts);
const [folder, rounds = '60', seed = '1'] = process.argv.slice(2);
const listing = join(folder, 'cases.jsonl');
let driver;

/** The driver's answer, or nothing if it dies. */
function ask(request) {
  driver ??= fork(here('../driver.js'), { serialization: 'advanced', stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
  return new Promise((resolve) => {
    driver.removeAllListeners('exit').once('message', resolve).send(request);
    driver.once('exit', () => {
      driver = undefined;
      resolve();
    });
  });
}

/** A quantised result may be rounded otherwise, and TensorFlow Lite's own kernels for it are approximate. */
function agrees(actual, { shape, values, step }) {
  const near = (value, i) => Math.abs(actual.values[i] - value) <= 2.01 * step + 1e-4 * (1 + Math.abs(value));
  return `${actual.shape}` === `${shape}` && values.every(near);
}

async function judge({ path, inputs, outputs }) {
  const answer = await ask({ path, options: {}, calls: [{ inputs }] });
  if (!answer) return { verdict: 'crashed' };
  const error = answer.error ?? answer.calls[0].error;
  if (error) return { verdict: 'refused', error };
  const matched = Object.keys(outputs).every((name) => agrees(answer.calls[0].outputs[name], outputs[name]));
  return matched ? { verdict: 'matched' } : { verdict: 'wrong', actual: answer.calls[0].outputs, outputs };
}

if (!existsSync(listing)) {
  mkdirSync(folder, { recursive: true });
  const args = ['-B', here('make_cases.py'), folder, rounds, seed];
  execFileSync(here('../../../.deps/python/bin/python'), args, { stdio: 'pipe', maxBuffer: 1 << 28 });
}
for (const line of readFileSync(listing, 'utf8').trim().split('\n')) {
  const one = JSON.parse(line);
  const outcome = await judge(one);
  console.log(JSON.stringify({ operator: one.operator, kind: one.kind, form: one.form, path: one.path, ...outcome }));
  if (outcome.verdict === 'wrong' || outcome.verdict === 'crashed') process.exitCode = 1;
}
driver?.kill();
