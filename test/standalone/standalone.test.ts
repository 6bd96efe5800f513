/** Standalone source against the graph's evaluator, which the rules' own tests hold to central differences. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compileGraph } from '../../src/compiler/compile.js';
import { standaloneModule } from '../../src/compiler/emit/fortran/module.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { cast } from '../../src/compiler/graph/ops/cast.js';
import { concat } from '../../src/compiler/graph/ops/concat.js';
import { vector } from '../../src/compiler/graph/ops/constant.js';
import { compute, select } from '../../src/compiler/graph/ops/elementwise.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { reduce } from '../../src/compiler/graph/ops/reduce.js';
import { reshape } from '../../src/compiler/graph/ops/reshape.js';
import { PRIMITIVES, SCALAR_OPERATORS } from '../../src/compiler/vocabulary/scalar-operators.js';
import { MOVES } from '../compiler/moves.js';
import { data, list, port, step, writeOnnx } from '../compiler/onnx-writer.js';
import { differences, evaluateGraph } from '../compiler/plans.js';
import { seeded } from '../engine/tensors.js';
import { attempt, attemptCli, cli, ROOT, scratch, succeed } from '../support/commands.js';
import { COMPILERS, FLANG } from '../support/compilers.js';

/** .ci/run unpacks Debian's compiler for nvptx here. */
const OFFLOAD = join(ROOT, '.deps/offload/usr');
const random = seeded(11);
const noise = (shape) => ({ dtype: 'float64', shape, values: [...random.tensor('float64', shape).data] });
const flat = (parts) =>
  concat(
    parts.map((part) => reshape(cast(part, 'float64'), ['n', -1])),
    1,
  );
const kindsOf = (shape) => `(${shape.slice(1).reverse().join(', ')})`;

/** A module for `build(x)`, the arguments of each of its entries, and what the evaluator gives for them. */
function caseOf(name, build, derivatives) {
  const x = input('x', 'float64', ['n', 3, 2]);
  const graph = { inputs: [x], outputs: [{ name: 'y', node: build(x) }], assumptions: [] };
  const entries = {};
  const observe = (stage, own) => Object.assign(entries, stage.endsWith('at first') && { [stage.split(',')[0]]: own });
  const plan = decodePlan(encodePlan(...compileGraph(graph, { derivatives, observe })));
  const { text } = standaloneModule(plan, { name, axes: 'reversed', derivatives, origin: [] });
  const calls = Object.entries(entries).map(([entry, own]) => {
    const inputs = Object.fromEntries(own.inputs.map((node) => [node.name, noise(node.shape.with(0, 1))]));
    return { procedure: `${name}_${entry}`, inputs, expected: evaluateGraph(own, inputs) };
  });
  return { name, text, calls };
}

/** What is wrong when one program makes all of the calls. */
function faultsOf(cases, compiler, options) {
  const [folder, calls] = [scratch(), cases.flatMap((own) => own.calls)];
  const blockOf = ({ procedure, inputs, expected }) => [
    'block',
    ...Object.entries({ ...inputs, ...expected }).map(
      ([name, { shape }]) => `double precision :: ${name}${kindsOf(shape)}`,
    ),
    `read(*, *) ${Object.keys(inputs)}`,
    `call ${procedure}(${Object.keys({ ...inputs, ...expected }).map((name) => `${name}=${name}`)})`,
    `print '(*(es25.16e3))', ${Object.keys(expected)}`,
    'end block',
  ];
  const main = [...cases.map(({ name }) => `use ${name}_mod`), ...calls.flatMap(blockOf), 'end', ''];
  writeFileSync(join(folder, 'all.f90'), cases.map(({ text }) => text).join('') + main.join('\n'));
  succeed(compiler, ['-std=f2018', ...options, 'all.f90', '-o', 'main'], { cwd: folder });
  const given = calls.map(({ inputs }) =>
    Object.values(inputs)
      .flatMap(({ values }) => values)
      .join(' '),
  );
  const lines = succeed(join(folder, 'main'), [], { input: `${given.join('\n')}\n` }).stdout.split('\n');
  return calls.flatMap(({ procedure, expected }, at) => {
    const numbers = lines[at].trim().split(/\s+/).map(Number);
    const found = Object.entries(expected).map(([name, tensor]) => [
      name,
      { ...tensor, values: numbers.splice(0, tensor.values.length) },
    ]);
    return differences({ outputs: Object.fromEntries(found) }, expected).map((fault) => `${procedure}: ${fault}`);
  });
}

/** Every operator of the engine, far out too, and a logarithm that is guarded. None of it may trap. */
function everyOperator(x) {
  const wide = compute('multiply', x, vector('float64', [3, 600]));
  const whole = cast(wide, 'int32');
  const results = [...PRIMITIVES.values()].flatMap((name) => {
    const { types, slopes } = SCALAR_OPERATORS[name];
    const first = /^(sqrt|log)/.test(name) ? compute('abs', wide) : name.startsWith('exp') ? x : wide;
    const operands = [...(types === 'integers' ? [] : [first]), ...(types === 'reals' ? [] : [whole])];
    return name === 'select' ? [] : operands.map((own) => compute(name, own, ...[3].slice(0, slopes.length - 1)));
  });
  const squashed = results.map((result) => compute('asinh', cast(result, 'float64')));
  return flat([
    ...squashed,
    select(compute('greater', x, 0), compute('log', x), 0),
    cast(whole, 'uint8'),
    cast(wide, 'int8'),
  ]);
}

const MIXES_ROWS = /softmax|computed/;
const moves = Object.entries(MOVES).filter(([name]) => !MIXES_ROWS.test(name));
const derived = moves.map(([, move], at) => caseOf(`m${at}`, (x) => move(x, seeded(at)), true));
const CHECKS = ['-fcheck=all', '-Wall', '-Wno-compare-reals', '-Wno-unused', '-Wno-unused-dummy-argument', '-Werror'];

describe.each(COMPILERS.filter(({ title }) => !title.includes('newest')))('with $title', ({ path }) => {
  it.skipIf(!path)('every kind of step gives its values, tangents, adjoints and Jacobians', () => {
    expect(faultsOf(derived, path, path === FLANG ? [] : CHECKS)).toEqual([]);
  });

  it.skipIf(!path)('every operator gives its values, with traps on', () => {
    const traps = path === FLANG ? [] : [...CHECKS, '-ffpe-trap=invalid,zero,overflow'];
    expect(faultsOf([caseOf('operators', everyOperator, false)], path, traps)).toEqual([]);
  });
});

it('a deep network is written in parts of like length, and gives its values and derivatives', () => {
  const layer = (x, at) => compute('tanh', compute('add', x, reduce('sum', x, [1 + (at % 2)])));
  const deep = caseOf('deep', (x) => Array.from({ length: 12 }).reduce((own, _, at) => layer(own, at), x), true);
  const procedures = deep.text.split('pure recursive').filter((text) => text.includes('  ! '));
  expect(procedures.length).toBeGreaterThan(8);
  for (const text of procedures) expect(text.match(/^ +! /gm).length).toBeLessThanOrEqual(10);
  expect(faultsOf([deep], COMPILERS[0].path, CHECKS)).toEqual([]);
});

describe('generate --standalone', () => {
  const W = [0.1, 1e-42, -3e38, Number.NEGATIVE_INFINITY, 1 / 3, 7];
  const scaling = (shape = ['n', 2, 3], op = step('Mul', ['x', 'w'], 'y')) =>
    writeOnnx({
      input: [port('x', shape)],
      steps: [{ ...op, name: "layer '1'\n\\ !" }],
      data: [data('w', [2, 3], W)],
      output: ['y'],
    });
  const build = (model, flags, main, options = []) => {
    const cwd = scratch();
    cli(['generate', model, '--name', 'net', '--standalone', ...flags], { cwd });
    writeFileSync(join(cwd, 'main.f90'), ['use net_mod', ...main, 'end', ''].join('\n'));
    succeed(COMPILERS[0].path, ['-std=f2018', ...options, 'net_mod.f90', 'main.f90', '-o', 'main'], { cwd });
    return cwd;
  };
  const numbersFrom = (folder) =>
    succeed(join(folder, 'main')).stdout.replace('Inf ', 'Infinity ').trim().split(/\s+/).map(Number);

  it("has exact weights, and takes real64, Python's subscripts and accumulate", () => {
    const folder = build(
      scaling(),
      ['--axes', 'same', '--derivatives'],
      [
        'double precision :: x(2, 3) = 1, y(2, 3), g(2, 3) = 5',
        'call net_adjoint(x=x, y_ad=x, x_ad=g, y=y, accumulate=.true.)',
        "print '(*(es26.17e3))', transpose(y), g(2, 3)",
      ],
    );
    expect(numbersFrom(folder)).toEqual([...W.map(Math.fround), 12]);
    const text = readFileSync(join(folder, 'net_mod.f90'), 'utf8');
    expect(text).toMatch(/^!> source: model\.onnx\n!> source sha256: [0-9a-f]{64}$[\s\S]*! 'layer '1'\?\? !': map/m);
    expect(text.split('\n').filter((line) => line.length > 132)).toEqual([]);
  });

  describe.skipIf(!existsSync(OFFLOAD))('where gfortran has an offload compiler', () => {
    const TANH = [expect.closeTo(Math.tanh(0.75), 6)];
    const buildLoop = (directive, options) => {
      const steps = [step('MatMul', ['x', 'w'], 'h'), step('Tanh', ['h'], 'y')];
      const weights = data('w', [2, 1], [0.25, 0.5]);
      const model = writeOnnx({ input: [port('x', ['n', 2])], steps, data: [weights], output: ['y'] });
      const loop = [directive, 'do i = 1, 9', 'call net_predict(x(:, i), y(:, i))', 'end do'];
      const main = ['real :: x(2, 9) = 1, y(1, 9)', ...loop, 'print *, y(1, 9)'];
      const programs = ['bin', 'lib/gcc/x86_64-linux-gnu/12'].map((folder) => `-B${OFFLOAD}/${folder}/`);
      return build(model, [], main, ['-O2', ...programs, ...options]);
    };

    it.each([
      ['-fopenacc', '!$acc parallel loop copyin(x) copyout(y)'],
      ['-fopenmp', '!$omp target teams distribute parallel do map(to: x) map(from: y)'],
    ])('builds for nvptx with %s, and runs on the host where there is no GPU', (flag, directive) => {
      const forDevice = ['-foffload=nvptx-none', '-foffload-options=-lm', '-fcf-protection=none', '-no-pie'];
      const folder = buildLoop(directive, [flag, ...forDevice]);
      expect(readFileSync(join(folder, 'main'), 'latin1')).toMatch(/\.func __net_mod_MOD_predict_row/);
      expect(numbersFrom(folder)).toEqual(TANH);
    });

    it('builds for threads alone with the option that generate names', () => {
      const advice = cli(['generate', scaling(), '--name', 'net', '--standalone'], { cwd: scratch() });
      const [option] = advice.match(/-foffload=\w+/);
      expect(numbersFrom(buildLoop('!$omp parallel do', ['-fopenmp', option]))).toEqual(TANH);
    });
  });

  it('stops at an index out of range, and names its input', () => {
    const steps = [step('Cast', ['x'], 'i', { to: 7 }), step('Gather', ['w', 'i'], 'y')];
    const model = writeOnnx({ input: [port('x', ['n', 1])], steps, data: [data('w', [2], [1, 2])], output: ['y'] });
    const folder = build(model, [], ['real :: y(1)', 'call net_predict([2.], y)']);
    expect(attempt(join(folder, 'main')).stderr).toContain('An index from x is out of range');
  });

  it('takes an input that the model never reads, whatever its extents', () => {
    const ports = [port('x', ['n', 1]), port('unused', [null, 'levels', 2])];
    const model = writeOnnx({ input: ports, steps: [step('Neg', ['x'], 'y')], output: ['y'] });
    const main = ['real :: y(1), other(2, 7) = 0', 'call net_predict(x=[2.], unused=other, y=y)', 'print *, y'];
    expect(numbersFrom(build(model, [], main))).toEqual([-2]);
  });

  it('drops the batch from whichever axis has it', () => {
    const steps = [step('ReduceMax', ['x', 'first'], 'y')];
    const model = writeOnnx({ input: [port('x', [2, 'n', 3])], steps, data: [list('first', [0])], output: ['y'] });
    const main = ['real :: y(3, 1)', 'call net_predict(reshape([1., 5., 3., 4., 2., 6.], [3, 2]), y)', 'print *, y'];
    expect(numbersFrom(build(model, [], main))).toEqual([4, 5, 6]);
  });

  it('does not offer a GPU a procedure that would overflow its stack', () => {
    const cwd = scratch();
    const model = scaling(['n', 2e4, 2], step('Softmax', ['x'], 'y'));
    const { stderr } = attemptCli(['generate', model, '--name', 'net', '--standalone'], { cwd });
    expect(stderr).toContain('net_predict is for the CPU alone');
    expect(readFileSync(join(cwd, 'net_mod.f90'), 'utf8')).not.toMatch(/subroutine predict_row.*\n.*acc routine/);
  });

  it.each([
    [scaling(['n', 'levels', 2, 3]), [], /free extent 'levels'. Fix it with --input/],
    [scaling(undefined, step('Softmax', ['x'], 'y', { axis: 0 })), [], /rows that are not known to be independent/],
    [
      scaling(['n', 3e5, 2], step('Softmax', ['x'], 'y')),
      [],
      /bytes of stack for one row of predict, and the limit is 1048576/,
    ],
    [scaling(), ['--grid', '3'], /--standalone and --grid do not combine/],
  ])('refuses what it cannot print, case %#', (model, flags, message) => {
    const cwd = scratch();
    expect(attemptCli(['generate', model, '--name', 'net', '--standalone', ...flags], { cwd }).stderr).toMatch(message);
    expect(existsSync(join(cwd, 'net_mod.f90'))).toBe(false);
  });
});
