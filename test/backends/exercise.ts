import { fork } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { newestCxxLibrary } from '../../src/toolchain/cxx-library.js';
import { findRuntimes } from '../../src/toolchain/runtimes.js';

/** What an output array holds before a call. */
export const MARK = 77;
export const X = { shape: [2, 3], values: [1, -2, 3, -4, 5, 6] };
export const PRELOAD = { LD_PRELOAD: newestCxxLibrary(findRuntimes()) };

/**
 * Gives a suite `exercise(path, options, ...calls)`, which loads a model in one shared process that must stay silent.
 * A call has `inputs`; `into` gives output arrays' shapes, in place of owned tensors; and with `scribble` all its
 * arrays are overwritten afterwards. With `spoil: { folder, harm }`, the files there are harmed first.
 */
export function useDriver() {
  let [child, printed] = [undefined, ''];
  beforeAll(() => {
    const env = { ...process.env, ...PRELOAD };
    child = fork(join(import.meta.dirname, 'driver.js'), {
      env,
      execArgv: [],
      serialization: 'advanced',
      silent: true,
    });
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        printed += text;
      });
    }
  });
  afterAll(() => {
    child.kill();
    expect(printed).toBe('');
  });
  return (path, options = {}, ...calls) =>
    new Promise((resolve, reject) => {
      const died = (code, signal) =>
        reject(new Error(`the driver stopped with ${signal ?? code} on ${path}: ${printed}`));
      child.once('exit', died).once('message', (answer) => {
        child.off('exit', died);
        resolve(answer);
      });
      child.send({ path, options, calls }, (error) => error && reject(error));
    });
}

export const shapesOf = (specs) => Object.fromEntries(specs.map(({ name, shape }) => [name, shape]));
export const valuesOf = ({ outputs }) =>
  Object.fromEntries(Object.entries(outputs).map(([name, { values }]) => [name, values]));
export const closeTo = (values) => values.map((value) => expect.closeTo(value, 4));
