/** The results that the pages show come from the law that the tutorial's network learns, du/dt = -0.1 u |u|. */
import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { DEVICE_ENV } from '../device/devices.js';
import { ROOT, scratch } from '../support/commands.js';
import { follow, listingsIn, NO_RUNTIMES, openingOf, pageOf, sectionOf } from './reader.js';

const FOLLOWED_WHOLE = ['tutorial.md', 'bringing-a-model.md'];
const WITHOUT_A_TASK = ['architecture.md', 'operators.md', 'performance.md', 'plan-format.md'];
const PAGES = readdirSync(join(ROOT, 'docs')).filter(
  (name) => name.endsWith('.md') && ![...FOLLOWED_WHOLE, ...WITHOUT_A_TASK].includes(name),
);
/** Every other page must work with no runtime. */
const SETTINGS = { 'backends.md': {}, 'migrating.md': {}, 'devices.md': { ...NO_RUNTIMES, ...DEVICE_ENV } };

/** A reader goes from page to page in this one folder. */
const tutorialFolder = scratch();

beforeAll(() => {
  const [training, ...rest] = listingsIn(pageOf('tutorial.md'));
  const asTorchScript = 'torch.jit.script(model).save("drag.pt")\n';
  follow([{ ...training, code: training.code + asTorchScript }, ...rest], tutorialFolder, NO_RUNTIMES);
  mkdirSync(join(tutorialFolder, 'node_modules'));
  symlinkSync(ROOT, join(tutorialFolder, 'node_modules/tensorbridge'));
});

test.each(PAGES)('%s opens with an example that prints what the page shows', (name) => {
  const listings = listingsIn(openingOf(pageOf(name)));
  expect(listings.at(-1)).toEqual({ language: 'text', code: expect.stringMatching(/\w/) });
  follow(listings, tutorialFolder, SETTINGS[name] ?? NO_RUNTIMES);
});

test("the README's five lines and its commands make a simulation", () => {
  const readme = pageOf('../README.md');
  const [use, declaration, ...calls] = listingsIn(openingOf(readme))[0].code.trimEnd().split('\n');
  expect(calls).toHaveLength(3);
  const program = ['! sim.f90', use, declaration, 'real :: u(4, 1) = 1, dudt(4, 1)', ...calls, "print '(4f6.2)', dudt"];
  const cwd = scratch();
  cpSync(tutorialFolder, cwd, { recursive: true });
  follow(
    [
      { language: 'fortran', code: `${program.join('\n')}\nend\n` },
      listingsIn(sectionOf(readme, 'Use it on your model')).at(-1),
      { language: 'sh', code: './a.out' },
      { language: 'text', code: '-0.10 -0.10 -0.10 -0.10' },
    ],
    cwd,
    NO_RUNTIMES,
  );
});

test('a wrong number, or a line out of order, is noticed', () => {
  const printing = { language: 'sh', code: 'echo one 0.50; echo two' };
  const showing = (code) => () => follow([printing, { language: 'text', code }], scratch());
  expect(showing('one  0.51\nt...')).not.toThrow();
  for (const code of ['one 0.53', 'one -0.50', 'two\none 0.50']) expect(showing(code)).toThrow('the manual shows');
});
