// The wheel, and pip's ways from source, each in a new environment outside the checkout.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { cacheFolder } from '../../src/toolchain/places.js';
import { findProgram } from '../../src/toolchain/programs.js';
import { attempt, PYTHON, ROOT, scratch, succeed, twin } from '../support/commands.js';
import { filesNaming, followTutorial, snapshot, withOnlyGfortran, workingCopy } from './packages.js';

const { version, dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** It sees the frameworks that the tests have. */
function install(source) {
  const folder = join(scratch(), 'with space');
  succeed(PYTHON, ['-m', 'venv', '--system-site-packages', '--without-pip', folder]);
  succeed(join(folder, 'bin/python'), ['-m', 'pip', 'install', '--quiet', '--ignore-installed', '--no-deps', source]);
  const env = withOnlyGfortran(join(folder, 'bin'));
  const shell = (command, cwd = scratch()) => succeed('sh', ['-ec', command], { cwd, env });
  const files = join(dirname(shell('python -c "import tensorbridge as t; print(t.__file__)"').stdout), '_files');
  return { env, shell, files };
}

let [repository, checkout] = ['', ''];
beforeAll(() => {
  repository = snapshot();
  checkout = workingCopy(repository);
});

describe('the wheel, where there is no Node, C compiler or CMake', () => {
  let wheel: string;
  let installed: ReturnType<typeof install>;

  beforeAll(() => {
    succeed('make', ['wheel'], { cwd: checkout, env: { MAKEFLAGS: '' } });
    wheel = join(checkout, 'build/packages', ...readdirSync(join(checkout, 'build/packages')));
    installed = install(wheel);
  });

  test('is one file for every Python, under 60 MB', () => {
    expect(wheel).toMatch(new RegExp(`/tensorbridge-${version}-py3-none-manylinux_2_\\d+_\\w+\\.whl$`));
    expect(statSync(wheel).size).toBeLessThan(60e6);
  });

  test('has the licences of what it carries, and no path of this machine', () => {
    const { files } = installed;
    expect(readFileSync(join(files, 'LICENSE.node'), 'utf8')).toContain('Node.js');
    expect(readdirSync(join(files, 'node_modules'))).toEqual(expect.arrayContaining(Object.keys(dependencies)));
    for (const name of Object.keys(dependencies))
      expect(readdirSync(join(files, 'node_modules', name)).join()).toContain('LICENSE');
    expect(filesNaming([ROOT, checkout, cacheFolder(), join(tmpdir(), 'tensorbridge-build-')], files)).toBe('');
  });

  test('runs the tutorial', () => void followTutorial(installed.env));

  test('installs a prefix that pkg-config links', () => {
    const cwd = scratch();
    writeFileSync(join(cwd, 'sim.f90'), `use net_mod\ntype(net_model) :: net\ncall net%load('net.tbm')\nend\n`);
    installed.shell(
      `tensorbridge install --prefix here; tensorbridge compile "${twin('model.onnx')}" -o net.tbm
      tensorbridge generate net.tbm --name net; export PKG_CONFIG_PATH=$PWD/here/lib/pkgconfig
      gfortran net_mod.f90 sim.f90 $("${findProgram('pkg-config')}" --cflags --libs tensorbridge); ./a.out`,
      cwd,
    );
  });

  test('checks an example and derivatives with the core that it carries', () => {
    const example = `import numpy as n; n.savez('case', x=n.load('${twin('x.npy')}'), y=n.load('${twin('y.npy')}'))`;
    const { stdout, stderr } = installed.shell(`python -c "${example}"
      tensorbridge compile "${twin('model.onnx')}" -o twin.tbm --example case.npz --derivatives
      tensorbridge inspect twin.tbm; tensorbridge run twin.tbm --in "${twin('x.npy')}" --out out; tensorbridge doctor`);
    expect(stdout).toMatch(/x\(6, :\).*out\/y\.npy.*^absent +C .*^absent +CMake .*^ok +Library/ms);
    expect(stderr).toBe('');
  });
});

test('pip installs a git URL, and the result needs no Node on PATH', () => {
  const { shell } = install(`git+file://${repository}`);
  expect(shell(`tensorbridge compile "${twin('model.onnx')}" -o twin.tbm; tensorbridge --version`).stdout).toContain(
    `\n${version}\n`,
  );
});

test('without Node, a build from source says what it needs', () => {
  const pip = ['-m', 'pip', 'wheel', '--no-deps', '--wheel-dir', scratch(), checkout];
  const { status, stderr } = attempt(PYTHON, pip, { env: { PATH: scratch() } });
  expect([status, stderr]).toEqual([1, expect.stringContaining('needs Node 20.12 or later')]);
});

test('the C library, which builds alone, states the same version', () =>
  expect(readFileSync(join(ROOT, 'c-shim/CMakeLists.txt'), 'utf8')).toContain(`tensorbridge VERSION ${version} `));
