// Features that have their own tests elsewhere, used at once.
import { join } from 'node:path';
import { test } from 'vitest';
import { findProgram } from '../../src/toolchain/programs.js';
import { data, port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { DEVICE, DEVICE_ENV } from '../device/devices.js';
import { ON_ANY_MACHINE } from '../mpi/mpi.js';
import { cli, PYTHON, scratch, succeed } from '../support/commands.js';
import { buildFortran } from '../support/programs.js';

const words = (text) => text.split(' ');
const FIELDS = words('--mpi --grid 2 --guards --split x=a,b:2 --axes same');
const NOISY = {
  input: [port('x', ['n', 3])],
  steps: [step('MatMul', ['x', 'w'], 'mean'), step('RandomUniformLike', ['x'], 'u'), step('Add', ['mean', 'u'], 'y')],
  data: [data('w', [3, 3], [1, 0, 0, 0, 1, 0, 0, 0, 1])],
  output: [port('y', ['n', 3])],
};

test("JAX's state and loops, and training with noise in bfloat16, work on guarded fields under MPI", () => {
  const cwd = scratch();
  succeed(PYTHON, [join(import.meta.dirname, 'memory.py')], { cwd });
  writeOnnx(NOISY, join(cwd, 'noisy.onnx'));
  for (const line of [
    'memory.jax -o memory.tbm --derivatives --wrt x --example case.npz --bounds-from seen.npz --units x=K',
    'noisy.onnx -o noisy.tbm --precision bfloat16 --trainable --train w',
  ])
    cli(['compile', ...words(line)], { cwd });
  const program = buildFortran({
    modules: {
      memory: [join(cwd, 'memory.tbm'), ...FIELDS, ...words('--derivatives --wrt x')],
      noisy: [join(cwd, 'noisy.tbm'), ...FIELDS, '--trainable'],
    },
    sources: [join(import.meta.dirname, 'together.f90')],
    compiler: findProgram('mpif90'),
    options: ['-O0'],
  });
  const env = { ...ON_ANY_MACHINE, ...DEVICE_ENV };
  succeed(findProgram('mpirun'), ['-n', '2', program, DEVICE], { cwd, env });
});
