import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from '../support/commands.js';

/** Each file under `root` that matches, with the files that it imports or includes by a relative path. */
function importsIn(root, ending, pattern) {
  return readdirSync(root, { recursive: true })
    .filter((file) => ending.test(file))
    .flatMap((file) =>
      [...readFileSync(join(root, file), 'utf8').matchAll(pattern)].map(([, path]) => [
        file,
        relative(root, join(root, dirname(file), path)),
      ]),
    );
}

// From the top down. The files beside compile.ts, which hold limits and errors, are at the bottom.
const LAYERS = [
  'compile.',
  'import/',
  'layers/',
  'derive/',
  'passes/',
  'lower/',
  'emit/',
  'graph/',
  'plan/',
  'vocabulary/',
  '',
];
const IMPORTERS = /^import\/(onnx|tensorflow|torch|stablehlo)\//;

it("the compiler's layers import only those below them", () => {
  const imports = importsIn(join(ROOT, 'src/compiler'), /\.ts$/, /from '(\.[^']*)'/g);
  const depthOf = (file) => LAYERS.findIndex((layer) => file.startsWith(layer));
  const isWrong = ([from, to]) =>
    depthOf(to) < depthOf(from) ||
    (from.startsWith('graph/') && to.startsWith('plan/')) ||
    (IMPORTERS.test(to) &&
      to !== 'import/stablehlo/program.js' &&
      from.match(IMPORTERS)?.[1] !== to.match(IMPORTERS)[1]);
  expect(imports.length).toBeGreaterThan(500);
  expect(imports.filter(isWrong)).toEqual([]);
});

it("the plan's reader in C knows no kernel", () => {
  const includes = importsIn(join(ROOT, 'c-shim/plan'), /\.[ch]$/, /#include "([^"]*)"/g);
  const own = [...readdirSync(join(ROOT, 'c-shim/plan')), 'tensorbridge_backend.h'];
  expect(includes.length).toBeGreaterThan(0);
  expect(includes.filter(([, file]) => !own.includes(file) && !file.endsWith('platform/platform.h'))).toEqual([]);
});
