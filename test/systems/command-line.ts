// The npm package as Windows installs it, on Windows's own Node under Wine.
import { cpSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readNpy } from '../../src/npy/read.js';
import { condaClient } from '../../src/toolchain/installers.js';
import { snapshot, workingCopy } from '../install/packages.js';
import { attempt, cli, fixture, ROOT, scratch, succeed, twin } from '../support/commands.js';

const NODE = join(ROOT, '.deps/windows-node');

/** `prefix` gives the library as MinGW built it. */
export function describeCommandLine(prefix) {
  describe('the command line', () => {
    const [installed, cwd] = [join(scratch(), 'Program Files'), join(scratch(), 'São Tomé')];
    const root = join(installed, 'node_modules/tensorbridge');
    // Wine calls itself Windows 7, and gives Node no pipe that it can write to.
    const env = { NODE_SKIP_PLATFORM_CHECK: '1', NODE_COMPILE_CACHE: '' };
    function run(...args) {
      const words = ['wine64', join(NODE, 'node.exe'), join(root, 'bin/tensorbridge.js'), ...args];
      const { status } = attempt('sh', ['-c', '"$@" </dev/null >said 2>&1', '-', ...words], { cwd, env });
      return { status, said: readFileSync(join(cwd, 'said'), 'utf8') };
    }
    const expectDone = (...args) => expect(run(...args)).toMatchObject({ status: 0 });

    beforeAll(() => {
      const from = ['--platform', 'win-64', '--no-deps', '--override-channels', '-c', 'conda-forge'];
      if (!existsSync(NODE)) succeed(condaClient(), ['create', '--yes', '--prefix', NODE, ...from, 'nodejs=22']);
      const packed = workingCopy(snapshot());
      const tarball = join(packed, succeed('npm', ['pack', '--silent'], { cwd: packed }).stdout.trim());
      const onWindows = ['--os', 'win32', '--cpu', 'x64', '--ignore-scripts', '--prefer-offline'];
      succeed('npm', ['install', ...onWindows, '--prefix', installed, tarball]);
      mkdirSync(cwd);
    });

    test.each(['twin/model.onnx', 'twin/saved_model', 'jax'])('makes of %s what it does on Linux', (name) => {
      const [model, here] = [`Z:${fixture(name).replaceAll('/', '\\')}`, scratch()];
      const signatureIn = (json) => ['inputs', 'outputs'].map((key) => JSON.parse(json)[key]);
      expect(signatureIn(run('inspect', model, '--json').said)).toEqual(
        signatureIn(cli(['inspect', fixture(name), '--json'])),
      );
      expectDone('compile', model, '-o', 'new\\é.tbm');
      expectDone('generate', 'new\\é.tbm', '--name', 'net', '--out', 'new');
      cli(['compile', fixture(name), '-o', 'é.tbm'], { cwd: here });
      cli(['generate', 'é.tbm', '--name', 'net'], { cwd: here });
      for (const file of ['é.tbm', 'net_mod.f90'])
        expect(readFileSync(join(cwd, 'new', file))).toEqual(readFileSync(join(here, file)));
    });

    describe('with a built core, as in a Python package', () => {
      beforeAll(() => cpSync(prefix(), join(root, 'prebuilt'), { recursive: true }));

      test("runs a plan to the framework's numbers", () => {
        expectDone('compile', twin('model.onnx'), '-o', 'twin.tbm');
        expectDone('run', 'twin.tbm', '--in', twin('x.npy'), '--out', 'out');
        const expected = Array.from(readNpy(twin('y.npy')).data, (value) => expect.closeTo(value, 5));
        expect([...readNpy(join(cwd, 'out/y.npy')).data]).toEqual(expected);
      });

      test.each([
        ['setup'],
        ['inspect', twin('model.pt')],
        ['run', 'twin.tbm', '--in', twin('x.npy'), '--out', 'out', '--device', 'cuda'],
      ])('refuses what only Linux has: %s', (...args) =>
        expect(run(...args)).toEqual({ status: 1, said: expect.stringMatching(/only on Linux.*tensorbridge compile/) }),
      );
    });
  });
}
