// The npm package, installed outside the checkout.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { corePart, ensurePart, fortranPart } from '../../src/toolchain/parts.js';
import { homeFolder } from '../../src/toolchain/places.js';
import { fortranCompiler } from '../../src/toolchain/programs.js';
import { fixture, PYTHON, ROOT, scratch, succeed } from '../support/commands.js';
import { QUICK_BUILD } from '../support/compilers.js';
import { FEATURES } from './features.js';

const model = fixture('tensorflow/doubler');
const CALLER = `use net_mod\ntype(net_model) :: net\nreal :: y(4, 1)\ncall net%load('${model.slice(0, 100)}&\n&${model.slice(100)}')
call net%predict(reshape([1., 2., 3., 4.], [4, 1]), y)\nprint '(4i2)', nint(y)\nend\n`;

/** A repository of the working tree as it is now, committed or not. */
function snapshot() {
  const folder = scratch();
  const listed = succeed('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT }).stdout;
  for (const file of listed.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(folder, file));
  }
  const commit = 'git -c user.name=test -c user.email=test@example.invalid commit -qm snapshot';
  succeed('sh', ['-c', `git init -q && git add -A && ${commit}`], { cwd: folder });
  return folder;
}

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

const exported = join(scratch(), 'line.pt2');
const EXPORT = `import sys, torch
class Line(torch.nn.Linear):
    def forward(self, x):
        return {'y': super().forward(x)}
line = Line(2, 1, bias=False)
line.weight.data = torch.tensor([[1.0, 2.0]])
torch.export.save(torch.export.export(line, (torch.ones(3, 2),), dynamic_shapes=[{0: torch.export.Dim('n')}]), sys.argv[1])`;
const COMPILE_LINK_AND_RUN = `tensorbridge compile "${exported}" -o line.tbm ${FEATURES.planFlags} >/dev/null
  tensorbridge generate line.tbm --name fields ${FEATURES.modules.fields} >/dev/null
  tensorbridge generate "${exported}" --name inline ${FEATURES.modules.inline} >/dev/null
  "${fortranCompiler()}" fields_mod.f90 inline_mod.f90 "${FEATURES.source}" $(tensorbridge flags) && env -i ./a.out line.tbm`;

let repository: string;
beforeAll(() => {
  succeed(PYTHON, ['-c', EXPORT, exported]);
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
    const packed = scratch();
    cpSync(repository, packed, { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(packed, 'node_modules'));
    const [{ filename }] = Object.values(JSON.parse(succeed('npm', ['pack', '--json'], { cwd: packed }).stdout));
    installed = install(join(packed, filename), ['--ignore-scripts'], { XDG_CACHE_HOME: cache, ...QUICK_BUILD });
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
    expect(parts()).toEqual(['core', 'device', 'fortran', 'onnxruntime', 'tensorflow']);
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

  test('a .pt2 is compiled with no LibTorch, and a program with its features outlives the cache', () => {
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
