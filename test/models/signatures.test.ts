// Signatures come from the files alone, and are those that the runtimes give.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { prepareModel } from '../../src/models/identify.js';
import { onRuntime } from '../../src/models/runtime.js';
import { describeModel } from '../../src/models/signature.js';
import { attemptCli, compiledPlan, fixture, ROOT, scratch, twin } from '../support/commands.js';

/** Ends the process at any attempt to start a program. */
const ALONE = `
  const programs = require('node:child_process');
  for (const name of ['spawn', 'spawnSync', 'fork', 'execFileSync']) programs[name] = () => process.exit(9);
  require('node:module').syncBuiltinESMExports();`;

test.each([
  ['ONNX', () => twin('model.onnx'), true],
  ['a SavedModel', () => twin('saved_model'), true],
  ['a plan', () => compiledPlan(twin('model.onnx')), false],
  ['ONNX with an operator that we lack', () => fixture('onnx/unknown-operator.onnx'), false],
  ['a SavedModel that only TensorFlow runs', () => fixture('tensorflow/assets'), false],
])('%s needs no C compiler, runtime or Python', (_, model, compiles) => {
  const [cwd, cache, preload] = [scratch(), scratch(), join(scratch(), 'alone.cjs')];
  writeFileSync(preload, ALONE);
  // TENSORBRIDGE_WATCHED spares a small machine the child that watches its memory.
  const env = { NODE_OPTIONS: `--require ${preload}`, XDG_CACHE_HOME: cache, TENSORBRIDGE_WATCHED: '1' };
  for (const args of [['inspect'], ['generate', '--name', 'net'], ...(compiles ? [['compile', '-o', 'net.tbm']] : [])])
    expect(attemptCli([...args, model()], { cwd, env })).toMatchObject({ status: 0, stderr: '' });
  expect(readdirSync(cache)).toEqual([]);
});

test.each([
  'onnx/stale-batch.onnx',
  'onnx/flat-forest.onnx',
  'onnx/listed-initialiser.onnx',
  'onnx/kinds.onnx',
  'onnx-exports/written-gru/model.onnx',
  'onnx-exports/xgboost-values/model.onnx',
  'tensorflow/names',
  'tensorflow/types',
  'tensorflow/frozen/graph.pb',
])('%s has the signature that its runtime gives', async (name) => {
  const file = prepareModel(fixture(name));
  const { inputs, outputs, signature, signatures } = await onRuntime('describe', file, { file, options: {} });
  expect(await describeModel(file.path, {})).toMatchObject({ inputs, outputs, signature, signatures });
});

test('outside the compiler, no files import each other in a circle', () => {
  const source = join(ROOT, 'src');
  const importsOf = (file) =>
    [
      ...readFileSync(file, 'utf8').matchAll(
        /^(?:import|export) (?!type )[^;]*? from '(\.[^']*)\.js'|import\('(\.[^']*)\.js'\)/gm,
      ),
    ].map(([, plain, lazy]) => join(dirname(file), `${plain ?? lazy}.ts`));
  const [done, circles] = [new Set(), []];
  const visit = (file, way) => {
    if (way.includes(file)) circles.push(way.slice(way.indexOf(file)).map((own) => relative(source, own)));
    if (done.has(file)) return;
    done.add(file);
    for (const next of importsOf(file)) visit(next, [...way, file]);
  };
  for (const first of ['cli.ts', 'index.ts', 'models/child.ts']) visit(join(source, first), []);
  expect(done.size).toBeGreaterThan(200);
  expect(circles.filter((circle) => circle.some((file) => !file.startsWith('compiler/')))).toEqual([]);
  const compiler = [...done].filter((file) => relative(source, file).startsWith('compiler/'));
  expect(compiler.flatMap(importsOf).filter((file) => /^(models|isolated)\//.test(relative(source, file)))).toEqual([]);
});
