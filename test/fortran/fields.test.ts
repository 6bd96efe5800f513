import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { attempt, cli, compiledPlan, fixture, PYTHON, QUIET_SUCCESS, scratch, succeed } from '../support/commands.js';
import { COMPILERS } from '../support/compilers.js';
import { buildFortran } from '../support/programs.js';

const source = (name) => [join(import.meta.dirname, name)];
const [MIXER, MESH, FLAGS] = ['mixer', 'mesh', 'flags'].map((name) => fixture('fields', `${name}.onnx`));
const words = (text) => text.split(' ');
const MODULES = {
  mixer: [MIXER, ...words('--grid 0,2 --guards --split x@1=top,rest:2 --as s=integer')],
  same: [MIXER, ...words('--axes same --grid 2 --guards --split x=a,b:6 --as z=real64')],
  mesh: [MESH, ...words('--as edges=index --as powers=integer')],
  flags: [FLAGS, ...words('--as flag=logical')],
};
const [USUAL, , FLANG] = COMPILERS;

describe.each([
  [USUAL.title, USUAL.path, ['-ffpe-trap=invalid,zero,overflow', '-fcheck=all']],
  [`${USUAL.title}, with 8-byte defaults`, USUAL.path, ['-fdefault-real-8', '-fdefault-integer-8']],
  [FLANG.title, FLANG.path, []],
])('fields built by %s', (_, compiler, options) => {
  test.skipIf(!compiler)('match plain loops on a runtime and on the engine, and are recorded', () => {
    const program = buildFortran({ modules: MODULES, sources: source('fields.f90'), compiler, options });
    for (const models of [[MIXER, MESH, FLAGS], [MIXER, MESH, FLAGS].map(compiledPlan)]) {
      const folder = scratch();
      expect(attempt(program, [folder, ...models])).toEqual(QUIET_SUCCESS);
      const [s, x, z] = ['s', 'x', 'z'].map((name) => readNpy(join(folder, 'grid', `${name}.npy`)));
      // The cells that were wet and in bounds, in Fortran's order.
      expect([...s.data]).toEqual([1, 2, 4, 5, 7, 8, 10, 11, 13, 16, 17, 19, 20]);
      expect(z.shape).toEqual([13, 3, 7]);
      expect(z.data).toEqual(x.data.map((value, i) => value * s.data[Math.floor(i / 21)]));
    }
  });
});

describe('the record', () => {
  const doubler = fixture('tensorflow', 'doubler');
  let program: string;
  beforeAll(() => {
    // With arrays kept off the stack, as ifx keeps them, unless a procedure is recursive.
    const options = ['-fopenmp', '-fmax-stack-var-size=64', '-w'];
    program = buildFortran({ modules: { net: [doubler] }, sources: source('recording.f90'), options });
  });
  const env = { OMP_NUM_THREADS: '4', OMP_WAIT_POLICY: 'passive' };

  test("holds every thread's rows after a kill, overwrites nothing, and is read by NumPy and by verify", () => {
    const folder = scratch();
    writeFileSync(join(folder, 'y.npy'), 'mine');
    expect(attempt(program, [folder, compiledPlan(doubler), '2000 1'], { env })).toEqual(QUIET_SUCCESS);
    expect(attempt(program, [folder, doubler, '100 10'], { env })).toEqual(QUIET_SUCCESS);
    expect(readdirSync(folder).sort()).toEqual(['x.2.npy', 'x.3.npy', 'y.2.npy', 'y.3.npy', 'y.npy']);
    const script = `import numpy as np
for n in 2, 3:
    x, y = np.load(f'x.{n}.npy'), np.load(f'y.{n}.npy')
    print(x.shape, (y == 2 * x).all(), len(np.unique(x)))
print(open('y.npy').read())`;
    expect(succeed(PYTHON, ['-c', script], { cwd: folder }).stdout).toBe(
      '(10000, 4) True 2000\n(50, 4) True 10\nmine\n',
    );
    cli(['verify', compiledPlan(doubler), '--in', 'x.3.npy', '--expect', 'y.3.npy'], { cwd: folder });
  });

  test('loses no earlier row when the disk is full, and says so once', () => {
    const folder = scratch();
    const limited = 'ulimit -f 4; exec "$@"';
    const { stdout } = succeed('bash', ['-c', limited, '-', program, folder, compiledPlan(doubler), '100 1'], {
      env: { OMP_NUM_THREADS: '1' },
    });
    expect(stdout).toMatch(/^cannot record in .*The earlier rows are safe.*\n$/);
    const [x, y] = ['x', 'y'].map((name) => readNpy(join(folder, `${name}.npy`)));
    expect(x.shape).toEqual([240, 4]);
    expect(y.data).toEqual(x.data.map((value) => 2 * value));
  });
});

describe("a SavedModel's lookup table", () => {
  const model = fixture('tensorflow/lookup');

  test('is not cut into rows, though it is as long as the batch', () => {
    const text = `use checks\nuse net_mod\ntype(net_model) :: net\nreal :: x(3, 3) = 1, table(3, 3), y(3, 3) = 0
table = spread([1, 20, 300], 1, 3)\ncall net%load(argument(1))
call net%predict(table=table, x=x, y=y, where=[.true., .false., .true.])\nprint '(3i4)', nint(y(1, :))\nend\n`;
    const program = buildFortran({ modules: { net: [model, '--guards'] }, text });
    for (const path of [model, compiledPlan(model)]) expect(succeed(program, [path]).stdout).toBe(' 321   0 321\n');
  });
});
