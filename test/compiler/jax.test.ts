/**
 * JAX's exports against JAX itself. For all of its operator tests, name a file in TENSORBRIDGE_ALL_OF_JAX, where the exported
 * models then stay for the next run.
 */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { TensorbridgeError } from '../../src/errors.js';
import { seeded } from '../engine/tensors.js';
import { ROOT, scratch } from '../support/commands.js';
import { casesFrom, compile, faultsIn, readCases, runAll, writeCases } from './jax/run.js';

const ROUNDS = 60 * Number(process.env.TENSORBRIDGE_ROUNDS ?? 1);
const NAMES_ITS_CAUSE = /it lacks the operators? \S|it cannot do \S+ with \S|has the type \S/;
const WITH_ROWS = [
  'dense',
  'activations',
  'recurrent',
  'convolutions',
  'lookups',
  'spectral',
  'branches',
  'newton',
  'matrices',
  'forces',
  'exponents',
];

describe('a model from JAX', () => {
  const models = {};
  beforeAll(() => Object.assign(models, Object.fromEntries(casesFrom('models.py').map((own) => [own.name, own]))));

  it.each([...WITH_ROWS, 'mesh', 'noise'])("%s has JAX's values and tangents", (name) => {
    const { inputs, outputs, tangents } = models[name];
    const programs = compile(models[name], { derivatives: true });
    const changes = inputs.filter(({ dtype }) => dtype === 'float32').map((x) => ({ ...x, data: x.data.map(() => 1) }));
    const [values, changed] = runAll([
      { programs, inputs },
      { programs, inputs: [...inputs, ...changes], entry: 'tangent' },
    ]);
    expect([...faultsIn(values, outputs), ...faultsIn(changed, [...outputs, ...tangents])]).toEqual([]);
    expect(programs[0].rowExtent).toBe(WITH_ROWS.includes(name) ? 'n' : undefined);
  });

  it('has the names of its arguments and results', () => {
    const [{ inputs, outputs }] = compile(models.dense);
    expect([...inputs, ...outputs].map(({ name }) => name)).toEqual(['state', 'forcing_sun', 'flux_0', 'share']);
  });

  it('keeps a scan as a loop that gathers and scatters nothing', () => {
    const { steps } = compile(models.recurrent)[0];
    expect(steps.some(({ loops }) => loops.length > 0)).toBe(true);
    expect(steps.filter(({ kind }) => kind === 'gather' || kind === 'scatter')).toEqual([]);
  });

  it('refuses extents that JAX refuses', () => {
    const x = { dtype: 'float32', shape: [1, 6, 4], data: new Float32Array(24) };
    expect(runAll([{ programs: compile(models.convolutions), inputs: [x] }])[0].error).toContain('must equal');
  });

  it('is trained once its parameters are named', () => {
    expect(() => compile(models.dense, { trainable: true })).toThrow(/--train PATTERN.*'hidden\/constant_0' \[4, 6\]/s);
    const [, backward] = compile(models.dense, { trainable: true, train: ['hidden/*'] });
    expect(backward.outputs.slice(2).map(({ name }) => name)).toEqual(['hidden/constant_0', 'hidden/constant_1']);
  });

  it.each(['lookups', 'recurrent', 'convolutions'])('%s compiles or is refused, however it is damaged', (name) => {
    const [original, path, random] = [readFileSync(models[name].path), join(scratch(), 'damaged.jax'), seeded(5)];
    for (let round = 0; round < ROUNDS; round++) {
      const [bytes, at] = [Buffer.from(original), random.between(0, original.length - 1)];
      bytes[at] = round % 2 ? random.between(0, 255) : bytes[at] + random.pick([-4, -2, 2, 4]);
      writeFileSync(path, round % 50 ? bytes : bytes.subarray(0, at));
      try {
        compile({ path });
      } catch (error) {
        expect(error instanceof TensorbridgeError || `byte ${at}: ${error.stack}`).toBe(true);
      }
    }
  });
});

it("JAX's own operator tests match, or are refused by name", { timeout: 3_600_000 }, () => {
  const whole = process.env.TENSORBRIDGE_ALL_OF_JAX;
  if (whole && !existsSync(whole)) writeCases('harnesses.py', whole, '100000');
  const cases = whole ? readCases(whole) : casesFrom('harnesses.py', '1');
  const faults = [];
  const runs = cases.flatMap((own) => {
    try {
      return [{ ...own, programs: compile(own) }];
    } catch (error) {
      if (!NAMES_ITS_CAUSE.test(error.message)) faults.push(`${own.name}: ${error.message}`);
      return [];
    }
  });
  for (const [at, answer] of runAll(runs).entries())
    faults.push(...faultsIn(answer, runs[at].outputs).map((text) => `${runs[at].name}: ${text}`));
  expect(faults).toEqual([]);
  expect(runs.length).toBeGreaterThan(0.75 * cases.length);
  const row = [cases.length, runs.length, 0, cases.length - runs.length, 0].join(' | ');
  if (whole) expect(readFileSync(join(ROOT, 'docs/operators.md'), 'utf8')).toContain(`| ${row} |`);
});
