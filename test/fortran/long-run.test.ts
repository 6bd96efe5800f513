import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { attempt, cli, fixture, PYTHON, QUIET_SUCCESS, scratch, succeed } from '../support/commands.js';
import { COMPILERS } from '../support/compilers.js';
import { buildFortran, generateModules } from '../support/programs.js';

const cwd = scratch();
const PLANS = {
  noisy: 'noisy.onnx',
  pair: 'pair.onnx --trainable --train w_*',
  memory: 'memory.onnx --units x=hPa --meta checkpoint=0042',
  pascals: 'memory.onnx --units x=Pa',
  'no-units': 'memory.onnx',
};
const MODULES = {
  noisy: 'noisy.onnx',
  noisy_grid: 'noisy.tbm --grid 2 --guards --axes same',
  pair: 'pair.tbm --trainable',
  half: 'pair.tbm --trainable --output a',
  memory: 'memory.tbm --grid 2 --guards',
  layers: 'memory.onnx --grid 2 --axes same --split h@0=lower,upper',
  remembers: 'remembers.tbm',
};
let generated: string[];

beforeAll(() => {
  succeed(PYTHON, [join(import.meta.dirname, 'models.py'), 'noisy', 'pair', 'memory'], { cwd });
  for (const [name, line] of Object.entries(PLANS)) cli(['compile', ...line.split(' '), '-o', `${name}.tbm`], { cwd });
  cli(['compile', fixture('tensorflow/remembers'), '-o', 'remembers.tbm'], { cwd });
  generated = generateModules(
    Object.fromEntries(Object.entries(MODULES).map(([name, line]) => [name, line.split(' ')])),
    cwd,
  );
});

for (const { title, path: compiler } of COMPILERS) {
  test.skipIf(!compiler)(`units, draws, state and loss weights work when built by ${title}`, () => {
    const sources = [
      ...generated,
      ...['pair_weights.f90', 'long_run.f90'].map((name) => join(import.meta.dirname, name)),
    ];
    const program = buildFortran({ sources, compiler, options: ['-O0'], plansOnly: true });
    expect(attempt(program, [], { cwd })).toEqual(QUIET_SUCCESS);
  });
}

test('a module shows units, and has only what its model needs', () => {
  const textOf = (name) => readFileSync(join(cwd, `${name}_mod.f90`), 'utf8');
  expect(textOf('memory')).toMatch(/:: x\(.*!< 'x' .* in hPa/);
  expect(textOf('memory')).not.toMatch(/row_ids|save|mpi/);
  expect(textOf('remembers')).toContain('Also has save');
});
