// The conda package, built by its recipe and installed in a new environment.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { condaClient } from '../../src/toolchain/installers.js';
import { cmakeProgram } from '../../src/toolchain/programs.js';
import { compiledPlan, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';
import { QUICK_BUILD } from '../support/compilers.js';
import { filesNaming, followTutorial, withOnlyGfortran } from './packages.js';

const LONG = 900_000;

describe.skipIf(!condaClient())('the conda package', () => {
  const [channel, prefix] = [scratch(), join(scratch(), 'env')];
  const asked = 'import sys, numpy; print("%d.%d" % sys.version_info[:2], numpy.__path__[0] + "/..", sep="\\n")';
  const [python, frameworks] = succeed(PYTHON, ['-c', asked]).stdout.split('\n');

  beforeAll(() => {
    const quickly = ['--test', 'skip', '--package-format', 'conda:1'];
    succeed(join(ROOT, 'packaging/make-conda'), [channel, ...quickly], { env: QUICK_BUILD, timeout: LONG });
    const from = ['--override-channels', '-c', `file://${channel}`, '-c', 'conda-forge'];
    const wanted = ['tensorbridge', `python=${python}`];
    succeed(condaClient(), ['create', '--quiet', '--yes', '--prefix', prefix, ...from, ...wanted], { timeout: LONG });
  }, LONG);

  test("runs the tutorial on the environment's Node, with no C compiler or CMake", () => {
    // PyTorch is borrowed from the tests' own Python.
    const borrowed = { PYTHONPATH: frameworks, LD_LIBRARY_PATH: join(PYTHON, '../../lib') };
    followTutorial({ ...withOnlyGfortran(join(prefix, 'bin')), ...borrowed });
  });

  test('has module tensorbridge, no Node of its own, and no path of this machine', () => {
    const site = join(prefix, `lib/python${python}/site-packages/tensorbridge`);
    expect(readdirSync(join(prefix, 'lib/tensorbridge'), { recursive: true }).join()).toMatch(
      /GNU-\d+\/tensorbridge\.mod/,
    );
    expect(readdirSync(join(site, '_files'))).not.toContain('node');
    // conda-meta has the path of the channel's own folder, and of any build folder that a file named.
    expect(filesNaming([join(channel, 'bld')], join(prefix, 'conda-meta'))).toBe('');
    for (const folder of [site, join(prefix, 'lib/tensorbridge')])
      expect(filesNaming([ROOT, channel], folder)).toBe('');
  });

  test('gives CMake the library', () => {
    const project = scratch();
    const lines = [
      'cmake_minimum_required(VERSION 3.21)',
      'project(caller LANGUAGES C)',
      `find_package(tensorbridge ${JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version} REQUIRED)`,
      `add_executable(caller "${ROOT}/examples-builds/c/simulation.c")`,
      'target_link_libraries(caller tensorbridge::c)',
    ];
    writeFileSync(join(project, 'CMakeLists.txt'), lines.join('\n'));
    succeed(cmakeProgram(), ['-S', project, '-B', project, `-DCMAKE_PREFIX_PATH=${prefix}`]);
    succeed(cmakeProgram(), ['--build', project]);
    const plan = compiledPlan(join(ROOT, 'examples-fortran/models/lorenz96'));
    expect(succeed('env', ['-i', join(project, 'caller'), plan]).stdout.match(/\d\.\d+/g)).toHaveLength(8);
  });
});
