import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/commands.js';

const MANUAL = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

const prose = (page) => readFileSync(join(ROOT, page), 'utf8').replace(/^```.*?^```/gms, '');
const linksIn = (page) => prose(page).match(/(?<=\]\()[^)]+/g) ?? [];
const anchorsIn = (page) =>
  prose(page)
    .match(/(?<=^#+ ).*/gm)
    .map((title) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );

function leadsSomewhere(page, link) {
  const [file, anchor] = link.split('#');
  const target = file ? join(dirname(page), file) : page;
  return existsSync(join(ROOT, target)) && (!anchor || anchorsIn(target).includes(anchor));
}

test.each(['README.md', 'examples-fortran/README.md', 'examples-builds/README.md', ...MANUAL])(
  'every link in %s leads somewhere',
  (page) => expect(linksIn(page).filter((link) => !leadsSomewhere(page, link))).toEqual([]),
);

test('the README lists every page of the manual', () => {
  expect(linksIn('README.md')).toEqual(expect.arrayContaining(MANUAL));
});
