// Finding runtimes, and living with the libraries that they bring.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { cCompiler, cmakeProgram, cxxCompiler, findProgram, fortranCompiler } from '../../src/toolchain/programs.js';
import { findRuntime } from '../../src/toolchain/runtimes.js';
import { attempt, attemptCli, cli, fixture, PYTHON, scratch, succeed } from '../support/commands.js';
import { buildFortran } from '../support/programs.js';

const doubler = fixture('tensorflow/doubler');
const wheel = succeed(PYTHON, [
  '-c',
  'import importlib.util as u; print(u.find_spec("tensorflow").submodule_search_locations[0])',
]).stdout.trim();
const ALONE = { TENSORBRIDGE_TORCH: 'off', TENSORBRIDGE_ONNXRUNTIME: 'off', TENSORBRIDGE_ARMNN: 'off' };
const UNSET = { TENSORBRIDGE_TENSORFLOW: '', CONDA_PREFIX: '' };
const tensorflowLine = (env) =>
  /^.*TensorFlow.*$/m.exec(cli(['doctor', 'tensorflow'], { env: { ...ALONE, ...UNSET, ...env } }))[0];

test("the user's own TensorFlow is found first: a setting, CONDA_PREFIX, then the active Python", () => {
  const python = { PATH: `${join(PYTHON, '..')}:${process.env.PATH}` };
  const conda = { ...python, CONDA_PREFIX: findRuntime('tensorflow').root };
  expect(tensorflowLine(python)).toMatch(/^ok .*libtensorflow_cc.so.2 \(from Python\)/);
  expect(tensorflowLine(conda)).toContain('(from CONDA_PREFIX)');
  expect(tensorflowLine({ ...conda, TENSORBRIDGE_TENSORFLOW: wheel })).toContain('(from setting)');
});

test("TensorFlow's newest wheel gives Python's numbers", () => {
  const at = (file) => fixture('twin', file);
  const args = ['verify', at('saved_model'), '--in', at('x.npy'), '--expect', at('y.npy')];
  expect(attemptCli(args, { env: { ...ALONE, TENSORBRIDGE_TENSORFLOW: wheel } }).status).toBe(0);
});

test('a model from JAX is too new for the usual TensorFlow, and runs after the command that its message gives', () => {
  const [home, path, out] = [scratch(), scratch(), scratch()];
  symlinkSync(findRuntime('tensorflow').root, join(home, 'runtimes'));
  // This pip installs the wheel that the tests have already, and downloads nothing.
  const pip = `#!/bin/sh
case "$*" in
  *--version) echo pip ;;
  *"--target ${home}/wheels --upgrade --no-deps tensorflow"*) mkdir -p ${home}/wheels; ln -sf '${wheel}' ${home}/wheels ;;
esac\n`;
  writeFileSync(join(path, 'python3'), pip, { mode: 0o755 });
  const env = { ...ALONE, ...UNSET, TENSORBRIDGE_HOME: home, PATH: `${path}:${process.env.PATH}` };
  const run = ['run', fixture('jax'), '--in', fixture('jax/x.npy'), '--out', out];
  const [, advice] = /too old for the model.*'tensorbridge (.*?)'/.exec(attemptCli(run, { env }).stderr);
  cli(advice.split(' '), { env });
  cli(run, { env });
  const expected = Array.from(readNpy(fixture('jax/y.npy')).data, (value) => expect.closeTo(value, 5));
  expect([...readNpy(join(out, 'y.npy')).data]).toEqual(expected);

  const hidden = attemptCli(advice.split(' '), { env: { ...env, CONDA_PREFIX: join(home, 'runtimes') } });
  expect(hidden.stderr).toContain(`export TENSORBRIDGE_TENSORFLOW=${home}/wheels/tensorflow`);
  expect(attemptCli(['setup', 'torch', '--newest'], { env }).stderr).toContain('--newest is for TensorFlow');
});

test('doctor warns of runtimes from two environments', () => {
  expect(cli(['doctor'], { env: { TENSORBRIDGE_TENSORFLOW: wheel } })).toMatch(/^warning +Together .*one environment/m);
});

test('doctor fails on a runtime that does not load, and on a setting that names none', () => {
  const broken = scratch();
  mkdirSync(join(broken, 'lib'));
  symlinkSync(join(findRuntime('tensorflow').root, 'include'), join(broken, 'include'));
  writeFileSync(join(broken, 'lib/libtensorflow.so.2'), 'not a library');
  const report = (root) => attemptCli(['doctor'], { env: { ...ALONE, TENSORBRIDGE_TENSORFLOW: root } });
  expect(report(broken)).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^failed +TensorFlow .*does not load/m),
  });
  expect(report(scratch())).toMatchObject({ status: 1, stdout: expect.stringContaining('does not hold TensorFlow') });
});

test('setup says how to reach a compiler that it installed', () => {
  const [home, path] = [join(scratch(), "it's here"), scratch()];
  mkdirSync(join(home, 'tools/bin'), { recursive: true });
  symlinkSync(fortranCompiler(), join(home, 'tools/bin/gfortran'));
  const others = [cCompiler(), cxxCompiler(), cmakeProgram(), ...['make', 'as', 'ld'].map((name) => findProgram(name))];
  for (const program of others) symlinkSync(program, join(path, basename(program)));
  const tensorflow = findRuntime('tensorflow').root;
  const env = { ...ALONE, PATH: path, FC: '', TENSORBRIDGE_HOME: home, TENSORBRIDGE_TENSORFLOW: tensorflow };
  const [advice] = /export PATH=.*/.exec(attemptCli(['setup'], { env }).stderr);
  const found = succeed('/bin/sh', ['-c', `${advice}; command -v gfortran`], { env }).stdout;
  expect(found).toBe(`${join(home, 'tools/bin/gfortran')}\n`);
});

test('setup says what it needs when there is nothing to install with', () => {
  const env = { PATH: scratch(), TENSORBRIDGE_HOME: scratch(), MAMBA_EXE: '', CONDA_EXE: '', FC: '' };
  const { status, stderr } = attemptCli(['setup'], { env });
  expect(status).toBe(1);
  expect(stderr).toContain('Install micromamba');
});

const HOST = `use checks\nuse net_mod\ntype(net_model) :: net\nreal :: y(4, 1)\ncall net%load(argument(1))
call net%predict(reshape([1., 2., 3., 4.], [4, 1]), y)\nprint '(4i2)', nint(y)\nend\n`;

test('a program that links libstdc++ itself works', () => {
  const program = buildFortran({
    modules: { net: [doubler] },
    text: HOST,
    options: ['-Wl,--no-as-needed', '-lstdc++'],
  });
  expect(succeed(program, [doubler]).stdout).toBe(' 2 4 6 8\n');
});

test('a program that gets it through a C++ library works, or is told exactly what to do', () => {
  const library = join(scratch(), 'libsolver.so');
  succeed(cxxCompiler(), ['-shared', '-fPIC', '-xc++', '-', '-o', library], { input: '#include <iostream>\n' });
  const program = buildFortran({ modules: { net: [doubler] }, text: HOST, options: ['-Wl,--no-as-needed', library] });
  const first = attempt(program, [doubler]);
  const env = first.status === 0 ? {} : { LD_PRELOAD: /LD_PRELOAD='(.*)'/.exec(first.stderr)[1] };
  expect(succeed(program, [doubler], { env }).stdout).toBe(' 2 4 6 8\n');
});
