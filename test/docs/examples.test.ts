/** The results that the pages show come from the law that the tutorial's network learns, du/dt = -0.1 u |u|. */
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { DEVICE_ENV } from '../device/devices.js';
import { ROOT, scratch } from '../support/commands.js';
import { follow, listingsIn, NO_RUNTIMES, openingOf, pageOf } from './reader.js';

const TESTED_WHOLE = ['tutorial.md', 'bringing-a-model.md', 'physics-scheme.md'];
const WITHOUT_A_TASK = [
  'architecture.md',
  'native-engine.md',
  'operators.md',
  'performance.md',
  'plan-format.md',
  'systems.md',
];
const PAGES = readdirSync(join(ROOT, 'docs')).filter(
  (name) => name.endsWith('.md') && ![...TESTED_WHOLE, ...WITHOUT_A_TASK].includes(name),
);
/** Every other page must work with no runtime. */
const SETTINGS = { 'backends.md': {}, 'migrating.md': {}, 'devices.md': { ...NO_RUNTIMES, ...DEVICE_ENV } };

/** A reader goes from page to page in this one folder. */
const tutorialFolder = scratch();
const [, exporting, calling, linking] = listingsIn(openingOf(pageOf('../README.md')));

beforeAll(() => {
  const [training, ...rest] = listingsIn(pageOf('tutorial.md'));
  const asTorchScript = 'torch.jit.script(model).save("drag.pt")\n';
  const asInReadme = `import os\nos.mkdir("readme")\nos.chdir("readme")\n${exporting.code}`;
  follow([{ ...training, code: training.code + asTorchScript + asInReadme }, ...rest], tutorialFolder, NO_RUNTIMES);
  mkdirSync(join(tutorialFolder, 'node_modules'));
  symlinkSync(ROOT, join(tutorialFolder, 'node_modules/tensorbridge'));
});

test.each(PAGES)('%s opens with an example that prints what the page shows', (name) => {
  const listings = listingsIn(openingOf(pageOf(name)));
  expect(listings.at(-1)).toEqual({ language: 'text', code: expect.stringMatching(/\w/) });
  follow(listings, tutorialFolder, SETTINGS[name] ?? NO_RUNTIMES);
});

test("the README's export, its five lines and its command make a simulation", () => {
  const [use, declaration, ...calls] = calling.code.trimEnd().split('\n');
  expect(calls).toHaveLength(3);
  const program = ['! sim.f90', use, declaration, 'real :: u(4, 1) = 1, dudt(4, 1)', ...calls, "print '(4f6.2)', dudt"];
  follow(
    [
      { language: 'fortran', code: `${program.join('\n')}\nend\n` },
      linking,
      { language: 'sh', code: './a.out' },
      { language: 'text', code: '-0.10 -0.10 -0.10 -0.10' },
    ],
    join(tutorialFolder, 'readme'),
    NO_RUNTIMES,
  );
});

test("the manual's Makefile links nothing again after retraining", () => {
  follow(listingsIn(openingOf(pageOf('building.md'))), tutorialFolder, NO_RUNTIMES);
  const linked = () => statSync(join(tutorialFolder, 'sim')).mtimeMs;
  const before = linked();
  utimesSync(join(tutorialFolder, 'drag.tbm'), new Date(), new Date());
  follow([{ language: 'sh', code: 'make' }], tutorialFolder, NO_RUNTIMES);
  expect(linked()).toBe(before);
});

test('every line of code in physics-scheme.md is one of a tested example', () => {
  const examples = join(ROOT, 'examples-fortran');
  const linesOf = (text) => text.trim().split(/\s*\n\s*/);
  const tested = readdirSync(examples, { recursive: true })
    .filter((name) => /\.(f90|py)$/.test(name))
    .flatMap((name) => linesOf(readFileSync(join(examples, name), 'utf8')));
  const shown = listingsIn(pageOf('physics-scheme.md'))
    .filter(({ language }) => language === 'python' || language === 'fortran')
    .flatMap(({ code }) => linesOf(code));
  expect(shown.length).toBeGreaterThan(15);
  expect(shown.filter((line) => !tested.includes(line))).toEqual([]);
});

test('a wrong number, or a line out of order, is noticed', () => {
  const printing = { language: 'sh', code: 'echo one 0.50; echo two' };
  const showing = (code) => () => follow([printing, { language: 'text', code }], scratch());
  expect(showing('one  0.51\nt...')).not.toThrow();
  for (const code of ['one 0.53', 'one -0.50', 'two\none 0.50']) expect(showing(code)).toThrow('the manual shows');
});
