// A cluster without Node: plain CMake installs the library, the prefix is moved, and each example project uses it.
import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { cCompiler, cmakeProgram, findProgram, fortranCompiler } from '../../src/toolchain/programs.js';
import { findRuntime } from '../../src/toolchain/runtimes.js';
import { attempt, attemptCli, CLI, cli, fixture, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';
import { FLANG, QUICK_BUILD } from '../support/compilers.js';
import { FEATURES } from './features.js';

const place = join(scratch(), 'with space');
const [prefix, plain] = [join(place, 'moved'), join(scratch(), 'prefix')];
const examples = join(place, 'examples-builds');
const [model, plan] = [join(place, 'examples-fortran/models/lorenz96'), join(place, 'closure.tbm')];
const cmake = (...args) => succeed(cmakeProgram(), args, { env: environment(prefix) });
const environment = (root) => ({
  PATH: `${place}:${process.env.PATH}`,
  PKG_CONFIG_PATH: join(root, 'lib/pkgconfig'),
  MAKEFLAGS: '',
});
let expected: number[];

/** It runs with no environment at all. */
function expectRightForcing(program, path) {
  const printed = succeed('env', ['-i', program, path]).stdout.trim().split(/\s+/).map(Number);
  expect(printed).toEqual(expected.map((value) => expect.closeTo(value, 3)));
}

beforeAll(() => {
  for (const folder of ['c-shim', 'examples-builds', 'examples-fortran/models']) {
    cpSync(join(ROOT, folder), join(place, folder), { recursive: true });
  }
  const reference = `import sys, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
print(model.signatures['serving_default'](x=tf.range(1.0, 9.0)[None])['forcing'].numpy()[0].tolist())`;
  expected = JSON.parse(succeed(PYTHON, ['-c', reference, model]).stdout);
  cli(['compile', model, '-o', plan]);
  const build = join(place, 'build');
  cmake(
    ...[
      '-S',
      join(place, 'c-shim'),
      '-B',
      build,
      `-DCMAKE_Fortran_COMPILER=${fortranCompiler()}`,
      '-DCMAKE_BUILD_TYPE=None',
    ],
    ...[
      `-DTENSORBRIDGE_TENSORFLOW=${findRuntime('tensorflow').root}`,
      `-DCMAKE_C_COMPILER_LAUNCHER=${QUICK_BUILD.CMAKE_C_COMPILER_LAUNCHER}`,
      '-DTENSORBRIDGE_TORCH=OFF',
      '-DTENSORBRIDGE_ONNXRUNTIME=OFF',
      '-DTENSORBRIDGE_ARMNN=OFF',
    ],
  );
  cmake('--build', build, '--parallel', '2');
  cmake('--install', build, '--prefix', join(place, 'first'));
  rmSync(build, { recursive: true });
  renameSync(join(place, 'first'), prefix);
  cpSync(prefix, plain, { recursive: true, verbatimSymlinks: true });
  symlinkSync(CLI, join(place, 'tensorbridge'));
});

test.each(['OFF', 'ON'])('CMake links it, with TENSORBRIDGE_STATIC=%s', (linkStatically) => {
  const build = join(place, `static ${linkStatically}`);
  cmake(
    '-S',
    join(examples, 'cmake'),
    '-B',
    build,
    `-DCMAKE_PREFIX_PATH=${prefix}`,
    `-DTENSORBRIDGE_STATIC=${linkStatically}`,
  );
  cmake('--build', build);
  const program = join(build, 'simulation');
  expect(succeed('ldd', [program]).stdout.includes('libtensorbridge.so')).toBe(linkStatically === 'OFF');
  for (const path of [model, plan]) expectRightForcing(program, path);
  expect(attempt(program, [fixture('twin/model.pt')]).stderr).toMatch(/needs LibTorch.*tensorbridge setup torch/);
});

test('CMake generates the module again when the model changes, and links again only if the module does', () => {
  const [build, changing] = [join(place, 'changing build'), join(place, 'changing model')];
  cpSync(model, changing, { recursive: true });
  cmake('-S', join(examples, 'cmake'), '-B', build, `-DCMAKE_PREFIX_PATH=${prefix}`, `-DMODEL=${changing}`);
  cmake('--build', build);
  const linkedAt = () => statSync(join(build, 'simulation')).mtimeMs;
  const first = linkedAt();
  utimesSync(join(changing, 'saved_model.pb'), new Date(), new Date());
  expect(cmake('--build', build).stdout).toContain('Wrote');
  expect(cmake('--build', build).stdout).not.toContain('Wrote');
  expect(linkedAt()).toBe(first);
  rmSync(join(build, 'closure_mod.f90'));
  cmake('--build', build);
  writeFileSync(join(changing, 'saved_model.pb'), readFileSync(fixture('tensorflow/doubler/saved_model.pb')));
  rmSync(join(changing, 'variables'), { recursive: true });
  expect(() => cmake('--build', build)).toThrow(/predict/);
  expect(readFileSync(join(build, 'closure_mod.f90'), 'utf8')).toContain('y(4, :)');
});

test('a Makefile links it through pkg-config', () => {
  succeed('make', [`FC=${fortranCompiler()}`], { cwd: join(examples, 'make'), env: environment(prefix) });
  expectRightForcing(join(examples, 'make/simulation'), model);
});

test('C links it', () => {
  const command = `"${cCompiler()}" -std=c11 -Wall -Werror simulation.c -o simulation $(pkg-config --cflags --libs tensorbridge-c)`;
  succeed('sh', ['-c', command], { cwd: join(examples, 'c'), env: environment(plain) });
  expectRightForcing(join(examples, 'c/simulation'), model);
});

function installWithFpm(cwd) {
  const flags = '--flag "$(pkg-config --cflags tensorbridge)" --link-flag "$(pkg-config --libs tensorbridge)"';
  succeed('sh', ['-c', `"${findProgram('fpm')}" install --prefix . ${flags}`], { cwd, env: environment(plain) });
  return join(cwd, 'bin/simulation');
}

describe.skipIf(!findProgram('fpm'))('fpm', () => {
  test('links it', () => {
    const cwd = join(scratch(), 'fpm');
    cpSync(join(examples, 'fpm'), cwd, { recursive: true });
    cli(['generate', model, '--name', 'closure', '--out', 'src'], { cwd });
    expectRightForcing(installWithFpm(cwd), model);
  });
});

describe('fields, derivatives, training and standalone source', () => {
  const [line, cwd] = [fixture('fields/line.onnx'), scratch()];
  const expectRightNumbers = (program) =>
    expect(succeed('env', ['-i', program, join(cwd, 'line.tbm')]).stdout).toBe(FEATURES.printed);

  beforeAll(() => {
    cli(['compile', line, '-o', 'line.tbm', ...FEATURES.planFlags.split(' ')], { cwd });
    for (const [name, flags] of Object.entries(FEATURES.modules)) {
      cli(['generate', line, '--name', name, '--out', 'src', ...flags.split(' ')], { cwd });
    }
    cpSync(FEATURES.source, join(cwd, 'app/simulation.f90'));
  });

  test('build with CMake, against the static library', () => {
    const [project, build] = [scratch(), scratch()];
    const lines = [
      'cmake_minimum_required(VERSION 3.21)',
      'project(features LANGUAGES Fortran)',
      'find_package(tensorbridge REQUIRED)',
      `add_executable(features "${FEATURES.source}")`,
      ...Object.entries(FEATURES.modules).map(
        ([name, flags]) => `tensorbridge_generate(features MODEL "${line}" NAME ${name} OPTIONS ${flags})`,
      ),
    ];
    writeFileSync(join(project, 'CMakeLists.txt'), lines.join('\n'));
    cmake('-S', project, '-B', build, `-DCMAKE_PREFIX_PATH=${prefix}`, '-DTENSORBRIDGE_STATIC=ON');
    cmake('--build', build);
    expectRightNumbers(join(build, 'features'));
  });

  test('build with pkg-config', () => {
    const command = `"${fortranCompiler()}" src/*.f90 app/*.f90 $(pkg-config --cflags --libs tensorbridge)`;
    succeed('sh', ['-c', command], { cwd, env: environment(plain) });
    expectRightNumbers(join(cwd, 'a.out'));
  });

  test.skipIf(!findProgram('fpm'))("build with fpm and the example's manifest", () => {
    cpSync(join(examples, 'fpm/fpm.toml'), join(cwd, 'fpm.toml'));
    expectRightNumbers(installWithFpm(cwd));
  });
});

test("install leaves out an active environment's runtime, until it is named", () => {
  const [target, cwd] = [scratch(), scratch()];
  const hidden = { TENSORBRIDGE_TORCH: 'off', TENSORBRIDGE_ONNXRUNTIME: 'off', TENSORBRIDGE_ARMNN: 'off' };
  const env = { ...hidden, TENSORBRIDGE_TENSORFLOW: '', CONDA_PREFIX: findRuntime('tensorflow').root };
  const [advice] = /(?<=tensorbridge )install \w+/.exec(attemptCli(['install', '--prefix', target], { env }).stderr);
  expect(existsSync(join(target, 'lib/tensorbridge/libtensorbridge_tensorflow.so'))).toBe(false);
  cli([...advice.split(' '), '--prefix', target], { env });
  const command = `"${cCompiler()}" "${examples}/c/simulation.c" $(pkg-config --cflags --libs tensorbridge-c)`;
  succeed('sh', ['-c', command], { cwd, env: environment(target) });
  expectRightForcing(join(cwd, 'a.out'), model);
});

describe.skipIf(!FLANG)('a second compiler, Flang', () => {
  test('is refused by name until install adds it to the prefix', () => {
    const both = join(place, 'both');
    mkdirSync(both);
    cpSync(prefix, both, { recursive: true, verbatimSymlinks: true });
    const build = join(place, 'flang');
    const configure = () =>
      cmake(
        '-S',
        join(examples, 'cmake'),
        '-B',
        build,
        `-DCMAKE_PREFIX_PATH=${both}`,
        `-DCMAKE_Fortran_COMPILER=${FLANG}`,
      );
    expect(configure).toThrow(/not built for LLVMFlang/);
    cli(['install', '--prefix', both, '--fc', FLANG, '--plans-only']);
    configure();
    cmake('--build', build);
    expectRightForcing(join(build, 'simulation'), plan);
    expect(existsSync(join(both, 'lib/libtensorbridge.a'))).toBe(true);
  });
});
