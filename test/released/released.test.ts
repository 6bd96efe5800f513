// Each folder here holds what a release wrote, and programs written against it. Add a folder; never change one.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { PRIMITIVES } from '../../src/compiler/vocabulary/scalar-operators.js';
import { differences, runPlanFile } from '../compiler/plans.js';
import {
  attempt,
  attemptCli,
  cli,
  fixture,
  PYTHON,
  QUIET_SUCCESS,
  ROOT,
  scratch,
  succeed,
} from '../support/commands.js';
import { buildC, buildFortran } from '../support/programs.js';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

/** Such as `inputs.name`, for a key of the entries of the list `inputs`. */
function keysIn(value, prefix = '') {
  if (Array.isArray(value)) return value.flatMap((entry) => keysIn(entry, prefix));
  if (value === null || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, inner]) => [prefix + key, ...keysIn(inner, `${prefix}${key}.`)]);
}

describe.each(readdirSync(import.meta.dirname).filter((name) => /^\d/.test(name)))('release %s', (release) => {
  const frozen = (...parts) => join(import.meta.dirname, release, ...parts);
  const { flags, keys, operators, model = 'pair' } = readJson(frozen('commands.json'));
  const [arrays, plan] = [frozen(model), frozen(model, `${model}.tbm`)];

  test('its generated modules and Fortran caller build and run', () => {
    const modules = readdirSync(frozen()).filter((name) => name.endsWith('_mod.f90'));
    const program = buildFortran({ sources: [...modules, 'caller.f90'].map((name) => frozen(name)) });
    expect(attempt(program, [arrays, plan, fixture('twin/pair/saved_model')], { cwd: scratch() })).toEqual(
      QUIET_SUCCESS,
    );
  });

  test('its C caller builds and runs', () => {
    expect(attempt(buildC({ sources: [frozen('caller.c')] }), [arrays, plan], { cwd: scratch() })).toEqual(
      QUIET_SUCCESS,
    );
  });

  test('its TypeScript caller compiles and runs', () => {
    // Inside the package, where 'tensorbridge' names the package itself.
    const built = join(ROOT, 'build/released', release);
    const settings = ['--ignoreConfig', '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
    const places = ['--rootDir', frozen(), '--outDir', built];
    succeed(join(ROOT, 'node_modules/.bin/tsc'), [...settings, ...places, frozen('caller.ts')], { cwd: ROOT });
    expect(attempt(process.execPath, [join(built, 'caller.js'), arrays, plan], { cwd: scratch() })).toMatchObject({
      status: 0,
    });
  });

  if (existsSync(frozen('caller.py'))) {
    test('its Python caller runs', () => {
      const env = { PYTHONPATH: join(ROOT, 'python') };
      expect(attempt(PYTHON, ['-B', frozen('caller.py'), arrays, plan], { cwd: scratch(), env })).toEqual(
        QUIET_SUCCESS,
      );
    });
  }

  test.each(readdirSync(frozen('plans')).filter((name) => name.endsWith('.tbm')))(
    "its plan %s gives its framework's numbers",
    (name) => {
      const path = frozen('plans', name);
      const { inputs, outputs } = readJson(path.replace(/tbm$/, 'json'));
      expect(differences(runPlanFile(path, inputs), outputs)).toEqual([]);
      expect(decodePlan(readFileSync(path)).entries[0].program.outputs).toHaveLength(Object.keys(outputs).length);
    },
  );

  test("its plans' operators keep their codes", () => {
    expect(operators.split(' ').map((_, code) => PRIMITIVES.get(code))).toEqual(operators.split(' '));
  });

  test.each(Object.entries(flags))('%s keeps its flags', (command, released) => {
    expect(cli([command, '--help']).match(/(?<=^ {2}|, )--?[\w-]+/gm)).toEqual(
      expect.arrayContaining(released.split(' ')),
    );
  });

  test.each(Object.entries(keys))('%s keeps its keys', (command, released) => {
    const printed = JSON.parse(attemptCli(command.split(' '), { cwd: arrays }).stdout);
    expect(keysIn(printed)).toEqual(expect.arrayContaining(released.join(' ').split(' ')));
  });
});
