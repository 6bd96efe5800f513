import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildFlags } from '../../src/toolchain/flags.js';
import { attempt, cli, compiledPlan, fixture, QUIET_SUCCESS, scratch } from '../support/commands.js';
import { COMPILERS, FLANG } from '../support/compilers.js';
import { buildFortran } from '../support/programs.js';

const model = (name) => fixture('tensorflow', name);
const net = [model('doubler')];

function expectSilentPass(source, models, build) {
  const program = buildFortran({ sources: [join(import.meta.dirname, source)], ...build });
  expect(attempt(program, models.map(model))).toMatchObject({ status: 0, stdout: '', stderr: '' });
}

for (const { title, path: compiler } of COMPILERS) {
  describe.skipIf(!compiler)(`Fortran callers built by ${title}`, () => {
    test('borrow what they can, and count truthfully', () =>
      expectSilentPass('zero_copy.f90', ['doubler', 'remembers'], { compiler, modules: { net } }));

    test.each([[[]], [['-fdefault-real-8', '-fdefault-integer-8']]])('pass any array, with the flags %j', (options) =>
      expectSilentPass('any_array.f90', ['doubler'], {
        compiler,
        options,
        modules: { net, same: [...net, '--axes', 'same'] },
      }),
    );

    test('own tensors', () => {
      const modules = { net, picks: [model('positives')], constant: [model('no_inputs')] };
      expectSilentPass('tensors.f90', ['doubler', 'positives', 'no_inputs'], { compiler, modules });
    });

    test('lend plain allocatable arrays under --align-allocate', () => {
      const options = cli(['flags', '--fc', compiler, '--libs', '--align-allocate']).trim().split(' ');
      expectSilentPass('aligned_allocate.f90', ['doubler'], { compiler, options, modules: { net } });
    });
  });
}

describe("gfortran's flags that change kinds and layouts", () => {
  const line = () => compiledPlan(fixture('fields/line.onnx'));

  test.each(['-fpack-derived', '-freal-4-real-8', '-finteger-4-integer-8'])('%s works', (flag) => {
    const modules = { plain: [line()], guarded: [line(), '--guards', '--split', 'y=second:1'] };
    const sources = [join(import.meta.dirname, 'awkward_flags.f90')];
    expect(attempt(buildFortran({ modules, sources, options: [flag] }), [line()])).toEqual(QUIET_SUCCESS);
  });
});

test.skipIf(!FLANG)("CUDA Fortran's device arrays pass Flang's check of arguments", () => {
  const cwd = scratch();
  cli(['generate', fixture('fields/line.onnx'), '--name', 'net', '--derivatives'], { cwd });
  const caller = `use net_mod\ntype(net_model) :: net\nreal, device :: x(2, 3), y(1, 3)\nreal :: on_host(1, 3)
call net%predict(x, y)\ncall net%tangent(x=x, x_tl=x, y_tl=on_host)\nend\n`;
  writeFileSync(join(cwd, 'main.cuf'), readFileSync(join(cwd, 'net_mod.f90'), 'utf8') + caller);
  const { compile } = buildFlags({ compiler: FLANG, plansOnly: true });
  expect(attempt(FLANG, ['-fc1', '-fsyntax-only', ...compile, 'main.cuf'], { cwd })).toEqual(QUIET_SUCCESS);
});

describe('a load without stat', () => {
  const text = `use checks\nuse net_mod\ntype(net_model) :: net\ncall net%load(argument(1))\nprint '(a)', 'went on'\nend\n`;
  const programs = new Map();
  const programFor = (name) =>
    programs.get(name) ?? programs.set(name, buildFortran({ modules: { net: [model(name)] }, text })).get(name);

  test.each([
    ['doubler', 'keras3', "the model has no input 'x'; it has 'surface', 'wind'"],
    ['doubler', 'signatures', "no signature 'serving_default'. Choose with --signature among: 'halve', 'negate'"],
    ['doubler', 'frozen/graph.pb', "input 'x' has shape (3, :) in the model, but (4, :) was expected"],
    ['doubler', 'total', "output 'y' has shape (4) in the model, but (4, :) was expected"],
    ['doubler', 'no_inputs', "the model has no input 'x'; it has none"],
    ['no_inputs', 'doubler', "the model needs the input 'x', which was not expected"],
  ])('stops with the cause when a module for %s gets %s', (made, given, cause) => {
    const { status, stdout, stderr } = attempt(programFor(made), [model(given)]);
    expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
    expect(stderr).toContain(`cannot load '${model(given)}'`);
    expect(stderr).toContain(cause);
  });
});
