// MPI_SUFFIX=.mpich runs these on Debian's MPICH.
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { buildFlags } from '../../src/toolchain/flags.js';
import { findProgram } from '../../src/toolchain/programs.js';
import { cli, fixture, PYTHON, scratch, succeed } from '../support/commands.js';
import { buildFortran } from '../support/programs.js';
import { ON_ANY_MACHINE } from './mpi.js';

const [MPIF90, MPICC, MPIRUN] = ['mpif90', 'mpicc', 'mpirun'].map((name) =>
  findProgram(name + (process.env.MPI_SUFFIX ?? '')),
);
const WEIGHTS_KIB = (2 * 2048 * 2048 * 4) / 1024;
const cwd = scratch();
const mpirun = (...args) => succeed(MPIRUN, args, { cwd, env: ON_ANY_MACHINE }).stdout;
let program: string;

beforeAll(() => {
  succeed(PYTHON, [join(import.meta.dirname, '../fortran/models.py'), 'noisy', 'pair', 'wide'], { cwd });
  const plans = {
    noisy: ['noisy.onnx'],
    pair: ['pair.onnx', '--trainable', '--train', 'w_*'],
    wide: ['wide.onnx'],
    remembers: [fixture('tensorflow/remembers')],
  };
  const modules = {};
  for (const [name, flags] of Object.entries(plans)) {
    cli(['compile', ...flags, '-o', `${name}.tbm`], { cwd });
    modules[name] = [join(cwd, `${name}.tbm`), '--mpi', ...(name === 'pair' ? ['--trainable'] : [])];
  }
  const sources = ['../fortran/pair_weights.f90', 'ranks.f90'].map((name) => join(import.meta.dirname, name));
  program = buildFortran({ modules, sources, compiler: MPIF90, plansOnly: true });
});

test.each([1, 2, 3, 4])('%i ranks fail, train and save together, and hold the weights once', (ranks) => {
  const grown = Number(mpirun('-n', `${ranks}`, program));
  expect(grown).toBeGreaterThan(0.9 * WEIGHTS_KIB);
  expect(grown).toBeLessThan(1.2 * WEIGHTS_KIB);
});

test('a rank with another instruction set keeps weights of its own', () => {
  const portable = ['-n', '1', 'env', 'TENSORBRIDGE_ISA=portable', program];
  expect(Number(mpirun('-n', '2', program, ':', ...portable))).toBeGreaterThan(1.9 * WEIGHTS_KIB);
});

test("C's ranks sum their gradients", () => {
  const { compile, link } = buildFlags({ plansOnly: true });
  succeed(MPICC, ['-Wall', '-Wextra', '-Werror', join(import.meta.dirname, 'ranks.c'), ...compile, ...link], { cwd });
  expect(mpirun('-n', '2', './a.out')).toBe('-1 1\n-1 1\n');
});
