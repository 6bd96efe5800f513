// NumPy writes the inputs and reads the outputs.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { TensorbridgeError } from '../../src/errors.js';
import { readNpy } from '../../src/npy/read.js';
import { attemptCli, cli, compiledPlan, fixture, PYTHON, scratch, succeed } from '../support/commands.js';

const cwd = scratch();
const doubler = fixture('tensorflow/doubler');
const plan = () => compiledPlan(doubler);
const python = (code) => succeed(PYTHON, ['-c', `import numpy as np\n${code}`], { cwd }).stdout.trim();

beforeAll(() =>
  python(`x = np.arange(12).reshape(3, 4)
np.save('plain', x.astype('f4')); np.save('fortran', np.asfortranarray(x, 'f4')); np.save('big', x.astype('>f4'))
np.save('double', np.asfortranarray(x, '>f8')); np.save('integers', x); np.save('a=b', x.astype('f4'))
np.lib.format.write_array(open('version2.npy', 'wb'), x.astype('f4'), version=(2, 0))
np.save('half', x.astype('f2')); np.save('complex', x + 1j); np.save('inexact', x + 2**40 + 1); np.save('turned', x.T)
np.save('objects', np.array([{}])); np.savez('archive', x=x); np.savez('unnamed', x); np.savez('misspelt', u=x, v=x)
np.savez_compressed('case', y=-x, x=np.asfortranarray(x, '>f2'), notes=np.array([{}])); np.save('unsigned', x.astype('u2'))
np.save('huge', x * 1e300); np.save('every-half', np.arange(2**16, dtype='u2').view('f2'))
np.save('every-single', np.load('every-half.npy').astype('f4'))`),
);

test.each([
  ...['plain', 'fortran', 'big', 'double', 'integers', 'version2', 'a=b', 'half', 'unsigned'].map(
    (name) => `${name}.npy`,
  ),
  ...['archive.npz', 'unnamed.npz', 'case.npz', 'x=case.npz'],
])('runs on %s', (file) => {
  const name = `from-${file}`;
  expect(cli(['run', plan(), '--in', file, '--out', name], { cwd })).toBe(`y  float32  [3, 4]  ${name}/y.npy\n`);
  expect(python(`y = np.load('${name}/y.npy'); print(y.dtype, (y == 2 * np.arange(12).reshape(3, 4)).all())`)).toBe(
    'float32 True',
  );
});

test.each([
  ['huge.npy', 'holds 1e+300'],
  ['complex.npy', "holds complex128, but 'x' is float32"],
  ['inexact.npy', 'cannot hold exactly'],
  ['turned.npy', 'has shape (4, 3), but the model has (:, 4)'],
  ['objects.npy', 'its type is |O'],
  ['missing.npy', 'no such file'],
])('refuses %s', (file, cause) => {
  const { status, stderr } = attemptCli(['run', plan(), '--in', `x=${file}`, '--out', 'refused'], { cwd });
  expect(stderr).toContain(cause);
  expect([status, existsSync(join(cwd, 'refused'))]).toEqual([1, false]);
});

test('every float16 is read as NumPy reads it', () => {
  const [half, single] = ['half', 'single'].map((kind) => readNpy(join(cwd, `every-${kind}.npy`)).data);
  expect(half.every((value, i) => Object.is(value, single[i]))).toBe(true);
});

test('an archive that lacks an input is refused, with its keys', () => {
  const { status, stderr } = attemptCli(['run', plan(), '--in', 'misspelt.npz', '--out', 'refused'], { cwd });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/input 'x' needs one file.*has 'u', 'v'/)]);
});

test('several inputs are never matched by position', () => {
  const args = ['run', fixture('tensorflow/keras3'), '--in', 'plain.npy', '--in', 'big.npy', '--out', 'refused'];
  const { status, stderr } = attemptCli(args, { cwd });
  expect(status).toBe(2);
  expect(stderr).toContain("'surface', 'wind'");
});

test('a damaged .npy header is refused, or describes no more data than is there', () => {
  const [good, path] = [readFileSync(join(cwd, 'plain.npy')), join(cwd, 'damaged.npy')];
  const change = fc.tuple(fc.nat(127), fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from("019,()'<>fiT"))));
  const length = fc.oneof(fc.constant(good.length), fc.nat(good.length));
  const property = fc.property(fc.array(change, { maxLength: 3 }), length, (changes, kept) => {
    const bytes = Buffer.from(good);
    for (const [at, value] of changes) bytes[at] = value;
    writeFileSync(path, bytes.subarray(0, kept));
    let held: number;
    try {
      held = readNpy(path).data.byteLength;
    } catch (error) {
      expect(error).toBeInstanceOf(TensorbridgeError);
      expect(error.message).toMatch(/: it/);
      return;
    }
    expect(held).toBeLessThanOrEqual(2 * (kept - 128));
  });
  fc.assert(property, { seed: 4, numRuns: 2000 });
});
