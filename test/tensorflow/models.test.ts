// Each kind of TensorFlow model, against what Python TensorFlow gave for it.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { cli, fixture, scratch, succeed } from '../support/commands.js';
import { buildFortran } from '../support/programs.js';

const names = readdirSync(fixture('tensorflow')).filter((name) => existsSync(fixture('tensorflow', name, 'case')));
const bytesOf = ({ data }) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

function expectClose(actual, expected) {
  expect(actual.length).toBe(expected.length);
  const worst = Math.max(...Array.from(expected, (value, i) => Math.abs(Number(value) - Number(actual[i]))));
  expect(worst).toBeLessThan(1e-5);
}

/** Reads the inputs from a file, calls the model by keyword, and writes the outputs to another. */
function caller(inputs, outputs) {
  const tensors = [...inputs, ...outputs].map((tensor, i) => ({ ...tensor, variable: `array${i}` }));
  const extents = ({ shape }) => (shape.length ? `(${shape.toReversed()})` : '');
  return `program main
    use, intrinsic :: iso_c_binding
    use checks, only: argument
    use net_mod, only: net_model
    implicit none
    type(net_model) :: net
    ${tensors.map((t) => `${t.fortran.split(' :: ')[0]} :: ${t.variable}${extents(t.array)}`).join('\n')}
    ${inputs.map((_, i) => `open(11, file='${i}.bin', access='stream'); read(11) array${i}; close(11)`).join('\n')}
    call net%load(argument(1))
    call net%predict(${tensors.map((t) => `&\n${t.argument}=${t.variable}`).join(', ')})
    ${tensors.map((t, i) => `open(11, file='${i}.out', access='stream'); write(11) ${t.variable}; close(11)`).join('\n')}
    end program main\n`;
}

describe.each(names)('%s', (name) => {
  const folder = fixture('tensorflow', name, 'case');
  const listing = JSON.parse(readFileSync(join(folder, 'case.json'), 'utf8'));
  const model = [fixture('tensorflow', name, listing.model), ...listing.flags];
  let signature: object;
  const side = (key) => {
    signature ??= JSON.parse(cli(['inspect', ...model, '--json']));
    expect(signature[key].map((t) => t.name).sort()).toEqual(Object.keys(listing[key]).sort());
    return signature[key]
      .map((t) => ({ ...t, file: join(folder, listing[key][t.name]) }))
      .map((t) => ({ ...t, array: readNpy(t.file) }));
  };

  test('gives the same numbers through run', () => {
    const out = scratch();
    cli(['run', ...model, '--out', out, ...side('inputs').flatMap((t) => ['--in', `${t.name}=${t.file}`])]);
    for (const { argument, array } of side('outputs')) {
      const result = readNpy(join(out, `${argument}.npy`));
      expect([result.dtype, result.shape]).toEqual([array.dtype, array.shape]);
      expectClose(result.data, array.data);
    }
  });

  test('gives the same numbers from Fortran, through a module without warnings', () => {
    const [inputs, outputs] = [side('inputs'), side('outputs')];
    const options = ['-std=f2018', '-Wall', '-Wextra', '-Werror', '-pedantic'];
    const program = buildFortran({ modules: { net: model }, text: caller(inputs, outputs), options });
    const cwd = dirname(program);
    for (const [i, { array }] of inputs.entries()) writeFileSync(join(cwd, `${i}.bin`), bytesOf(array));
    expect(succeed(program, [model[0]], { cwd }).stderr).toBe('');
    for (const [i, { array }] of [...inputs, ...outputs].entries()) {
      const written = new Uint8Array(readFileSync(join(cwd, `${i}.out`))).buffer;
      expectClose(new array.data.constructor(written), array.data);
    }
  });
});

test('an unknown rank comes from --input, and the outputs follow', () => {
  const { outputs } = JSON.parse(
    cli(['inspect', fixture('tensorflow/unknown_rank'), '--input', 'x=float32:n,3', '--json']),
  );
  expect(outputs[0]).toMatchObject({ shape: [null, 3], fortran: 'real(c_float) :: y(3, :)' });
});

test('--output picks around a string tensor, and reaches inside a frozen graph', () => {
  const outputsOf = (...args) => JSON.parse(cli(['inspect', ...args, '--json'])).outputs.map(({ name }) => name);
  expect(outputsOf(fixture('tensorflow/string'), '--output', 'y')).toEqual(['y']);
  expect(outputsOf(fixture('tensorflow/frozen/graph.pb'), '--output', 'hidden')).toEqual(['hidden']);
});
