import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { follow, listingsIn, NO_RUNTIMES, openingOf, pageOf } from '../docs/reader.js';
import { attemptCli, cli, scratch, twin } from '../support/commands.js';

test("the manual's Makefile links again when the signature changes, and not after retraining", () => {
  const cwd = scratch();
  const [makefile, { code }] = listingsIn(openingOf(pageOf('building.md')));
  const linkedAfter = (...compile) => {
    cli(['compile', ...compile, '-o', 'drag.tbm'], { cwd });
    follow([{ language: 'sh', code }], cwd, NO_RUNTIMES);
    return statSync(join(cwd, 'sim')).mtimeMs;
  };
  follow([makefile], cwd);
  writeFileSync(join(cwd, 'sim.f90'), "use drag_mod\ntype(drag_model) :: net\ncall net%load('drag.tbm')\nend\n");
  const first = linkedAfter(twin('model.onnx'));
  expect(linkedAfter(twin('saved_model'), '--meta', 'epoch=2')).toBe(first);
  expect(linkedAfter(twin('pair/model.onnx'))).toBeGreaterThan(first);
});

test.each([
  ['install --prefix /proc/x/y', {}, "cannot write '/proc/x/y'"],
  ['flags', { XDG_CACHE_HOME: '/proc/x' }, 'cannot make the cache'],
])('%s does not hang on a folder that cannot be made', (line, env, cause) =>
  expect(attemptCli(line.split(' '), { env, timeout: 60_000 })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(cause),
  }),
);
