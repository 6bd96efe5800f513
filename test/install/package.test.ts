// The npm package, installed outside the checkout.
import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { corePart, ensurePart, fortranPart } from '../../src/toolchain/parts.js';
import { homeFolder } from '../../src/toolchain/places.js';
import { fortranCompiler } from '../../src/toolchain/programs.js';
import { fixture, scratch, succeed } from '../support/commands.js';
import { QUICK_BUILD } from '../support/compilers.js';
import { FEATURES } from './features.js';
import { snapshot, workingCopy } from './packages.js';

const model = fixture('tensorflow/doubler');
const CALLER = `use net_mod\ntype(net_model) :: net\nreal :: y(4, 1)\ncall net%load('${model.slice(0, 100)}&\n&${model.slice(100)}')
call net%predict(reshape([1., 2., 3., 4.], [4, 1]), y)\nprint '(4i2)', nint(y)\nend\n`;

/** Follows the README, and returns a way to run shell commands with the package on PATH. */
function install(source, flags, env) {
  const prefix = join(scratch(), 'with space');
  succeed('npm', ['install', '--global', '--prefer-offline', '--prefix', prefix, ...flags, source], { cwd: scratch() });
  const cwd = scratch();
  writeFileSync(join(cwd, 'sim.f90'), CALLER);
  const options = {
    cwd,
    env: { ...process.env, PATH: `${prefix}/bin:${process.env.PATH}`, TENSORBRIDGE_HOME: homeFolder(), ...env },
  };
  return { prefix, options, shell: (command) => succeed('sh', ['-ec', command], options).stdout };
}

const LINK_AND_RUN = `tensorbridge generate "${model}" --name net --out src >/dev/null
  "${fortranCompiler()}" src/net_mod.f90 sim.f90 $(tensorbridge flags) && env -i ./a.out`;

const line = fixture('fields/line.onnx');
const COMPILE_LINK_AND_RUN = `tensorbridge compile "${line}" -o line.tbm ${FEATURES.planFlags} >/dev/null
  tensorbridge generate line.tbm --name fields ${FEATURES.modules.fields} >/dev/null
  tensorbridge generate "${line}" --name inline ${FEATURES.modules.inline} >/dev/null
  "${fortranCompiler()}" fields_mod.f90 inline_mod.f90 "${FEATURES.source}" $(tensorbridge flags) && env -i ./a.out line.tbm`;

let repository: string;
beforeAll(() => {
  repository = snapshot();
});

describe("from npm pack's tarball, with no scripts and a new cache whose path has a space", () => {
  let installed: ReturnType<typeof install>;
  let before: unknown;
  const cache = join(scratch(), 'new cache');
  const stamps = () =>
    readdirSync(installed.prefix, { recursive: true }).map((file) => [
      file,
      statSync(join(installed.prefix, file)).mtimeMs,
    ]);

  beforeAll(() => {
    const packed = workingCopy(repository);
    const tarball = join(packed, succeed('npm', ['pack', '--silent'], { cwd: packed }).stdout.trim());
    const env = { XDG_CACHE_HOME: cache, ...QUICK_BUILD, TENSORBRIDGE_ONNXRUNTIME: 'off' };
    installed = install(tarball, ['--ignore-scripts'], env);
    // These parts are named by a hash of their sources, so they serve only if the tarball has those whole.
    for (const part of [corePart(), fortranPart(fortranCompiler())])
      cpSync(ensurePart(part), join(cache, 'tensorbridge/parts', basename(part.folder)), {
        recursive: true,
        verbatimSymlinks: true,
      });
    before = stamps();
  });

  const parts = () =>
    readdirSync(join(cache, 'tensorbridge/parts'))
      .map((name) => name.split('-')[0])
      .sort();

  test('--plans-only and doctor build no plug-in, and the flags name no run path', () => {
    const flags = installed.shell('tensorbridge flags --plans-only');
    expect(readFileSync(flags.trim().slice(1), 'utf8')).not.toMatch(/rpath|stdc\+\+/);
    expect(installed.shell('tensorbridge doctor')).toMatch(/^note +TensorFlow .*'tensorbridge doctor tensorflow'/m);
    expect(installed.shell('tensorbridge install --prefix lean --plans-only')).toContain('with the native engine.');
    expect(parts()).toEqual(['core', 'fortran']);
  });

  test('two processes build the cache at once', async () => {
    const flags = () => promisify(execFile)('tensorbridge', ['flags'], installed.options);
    const [first, second] = await Promise.all([flags(), flags()]);
    expect(first.stdout).toBe(second.stdout);
    expect(parts()).toEqual(['core', 'device', 'fortran', 'tensorflow']);
  });

  test('a simulation links and runs', () => expect(installed.shell(LINK_AND_RUN)).toBe(' 2 4 6 8\n'));

  test('the other commands run', () => {
    const [twin, x, y] = ['model.onnx', 'x.npy', 'y.npy'].map((file) => `"${fixture('twin', file)}"`);
    expect(
      installed.shell(`tensorbridge compile ${twin} -o twin.tbm >/dev/null; tensorbridge inspect twin.tbm`),
    ).toContain('x(6, :)');
    expect(installed.shell(`tensorbridge run twin.tbm --in ${x} --out out`)).toContain('out/y.npy');
    installed.shell(`tensorbridge verify twin.tbm --in ${x} --expect ${y}`);
    expect(installed.shell('tensorbridge bench twin.tbm --batch 1')).toContain('native');
    expect(installed.shell('tensorbridge setup')).toMatch(/^TensorFlow +\//);
    expect(installed.shell('tensorbridge doctor')).toMatch(/^ok +TensorFlow/m);
  });

  test('a program with every feature outlives the cache', () => {
    installed.shell(COMPILE_LINK_AND_RUN);
    rmSync(cache, { recursive: true });
    expect(installed.shell('env -i ./a.out line.tbm')).toBe(FEATURES.printed);
  });

  // Root can write whatever the permissions say, so this looks for writes instead.
  test('nothing was written into the package', () => expect(stamps()).toEqual(before));
});

test('from a git URL, a simulation links and runs', () => {
  const { shell } = install(`git+file://${repository}`, ['--install-links'], {});
  expect(shell(LINK_AND_RUN)).toBe(' 2 4 6 8\n');
});
