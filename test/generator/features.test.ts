import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { featuresFrom } from '../../src/commands/feature-options.js';
import { renamesFrom } from '../../src/commands/module-options.js';
import { UsageError } from '../../src/errors.js';
import { assignArguments } from '../../src/fortran/arguments.js';
import { withCertainBatch } from '../../src/fortran/batch.js';
import { declarationOf } from '../../src/fortran/dummies.js';
import { moduleText } from '../../src/fortran/module.js';
import { proceduresOf } from '../../src/fortran/procedures.js';
import { parseInputSpec } from '../../src/signature/text.js';
import { buildFlags } from '../../src/toolchain/flags.js';
import { fortranCompiler } from '../../src/toolchain/programs.js';
import { cli, fixture, scratch, succeed } from '../support/commands.js';

const side = (text) => text.split(' ').map(parseInputSpec);
const specOf = (flags, inputs = 'x=float32:?,11', outputs = 'y=float32:?,10') => ({
  name: 'net',
  axes: flags.axes ?? 'reversed',
  ...assignArguments({ inputs: side(inputs), outputs: side(outputs) }, renamesFrom(flags)),
  ...featuresFrom(flags),
});
const declared = (procedure, spec) =>
  proceduresOf(spec)
    .procedures.find(({ name }) => name === procedure)
    .dummies.map((dummy) => declarationOf(dummy, spec.axes, spec.grids?.[0]).replace(/^real\(c_float\) :: /, ''));

describe('arguments', () => {
  const chemistry = { grid: ['3'], split: ['x=T, p, Y:9', 'y=wdot:9,heat'] };

  test.each([
    ['reversed', ['T(:, :, :)', 'p(:, :, :)', 'Y(9, :, :, :)', 'wdot(9, :, :, :)', 'heat(:, :, :)']],
    ['same', ['T(:, :, :)', 'p(:, :, :)', 'Y(:, :, :, 9)', 'wdot(:, :, :, 9)', 'heat(:, :, :)']],
  ])('of a grid with the axes %s', (axes, expected) =>
    expect(declared('predict', specOf({ ...chemistry, axes }))).toEqual(expected),
  );

  test.each([
    ['reversed', 'dy_dx(10, 11, :)'],
    ['same', 'dy_dx(:, 10, 11)'],
  ])("of a Jacobian with the axes %s have the output's subscript first", (axes, expected) =>
    expect(declared('jacobian', specOf({ derivatives: true, axes }))[1]).toBe(expected),
  );

  test('that are new give way to the tensors', () => {
    const spec = specOf(
      { derivatives: true, wrt: ['x'], guards: true },
      'x=float32:? x_tl=int32:? where=float32:?',
      'valid=float32:?',
    );
    const names = proceduresOf(spec).procedures[1].dummies.map(({ name }) => name);
    expect(names).toEqual(['x', 'x_tl', 'where', 'x_tl_2', 'valid_tl', 'valid', 'where_2', 'valid_2']);
  });

  test('that may be a table are asked about, unless the compiler has named their extents', () => {
    const spec = specOf({ grid: ['2'] }, 'x=float32:?,3 table=float32:?,3', 'y=float32:?,3');
    expect(() => withCertainBatch(spec)).toThrow('--input x=float32:batch,3 --input table=float32:batch,3');
    const named = { inputs: side('x=float32:n,3 table=float32:m,3'), outputs: side('y=float32:n,3') };
    expect(declared('predict', withCertainBatch(spec, named))).toEqual(['x(3, :, :)', 'table(3, :)', 'y(3, :, :)']);
  });

  test('of a table are not on the grid', () => {
    const spec = specOf({ grid: ['2'] }, 'x=float32:batch,3 table=float32:m,3', 'y=float32:?,3');
    expect(declared('predict', spec)).toEqual(['x(3, :, :)', 'table(3, m)', 'y(3, :, :)']);
  });
});

test.each([
  [{ split: ['x=T,p,Y:8'] }, '1 + 1 + 8 = 10, but it has 11'],
  [{ split: ['x=T,t,Y:9', 'y=w:10'] }, "'T' and 't' are one name"],
  [{ split: ['x=T,p,Y:9'] }, '--rename y=NAME'],
  [{ split: ['x=stat,b:10'] }, "uses the name 'stat'"],
  [{ split: ['x=present,b:10'], guards: true }, "uses the name 'present'"],
  [{ split: ['x=2a,b:10'] }, 'no Fortran name'],
  [{ split: ['x@0=a,b:10'] }, 'axis 0 holds no features'],
  [{ split: ['z=a'] }, "no tensor 'z'"],
  [{ split: ['x=a:11', 'x=b:11'] }, 'twice'],
  [{ split: ['x=a:0'] }, 'is not a split'],
  [{ as: ['x=index'] }, 'cannot be held as index'],
  [{ as: ['y=integer'] }, 'cannot be held as integer'],
  [{ as: ['x=real16'] }, 'one of real32'],
  [{ as: ['T=real64'] }, "no argument 'T'"],
  [{ grid: ['8'] }, 'ranks from 0 to 7'],
  [{ grid: ['7'] }, 'would have rank 8'],
  [{ wrt: ['x'] }, '--derivatives'],
  [{ wrt: ['y'], derivatives: true }, "no real input 'y'"],
  [{ wrt: ['x'], derivatives: true, as: ['x=integer'] }, '--wrt x and --as x=integer do not combine'],
  [{ grid: ['2'] }, "which 'y' lacks", 'x=float32:?,3', 'y=float32:3'],
  [{ guards: true }, '--guards needs a batch', 'x=float32:5', 'y=float32:3'],
  [{ guards: true }, 'could be any of n, m', 'x=float32:n t=float32:m', 'y=float32:?'],
  [{ trainable: true }, 'needs a real output', 'x=float32:?', 'y=int32:?'],
])('the flags %j are refused with "%s"', (flags, expected, inputs = undefined, outputs = undefined) =>
  expect(() => moduleText(specOf(flags, inputs, outputs))).toThrow(expected),
);

test('any text for a flag is parsed or refused', () => {
  const text = fc
    .array(fc.constantFrom(...'x y = @ , : 1 11 0 - T index \n'.split(' '), ' '))
    .map((pieces) => pieces.join(''));
  const property = fc.property(fc.constantFrom('grid', 'split', 'as'), text, (flag, value) => {
    try {
      expect(moduleText(specOf({ [flag]: [value] }))).toMatch(/^[ -~\n]*$/);
    } catch (error) {
      expect(error).toBeInstanceOf(UsageError);
    }
  });
  fc.assert(property, { seed: 4, numRuns: 1000 });
});

describe('flags in pairs', () => {
  const [inputs, outputs] = ['x=float32:?,3 s=float64:? n=uint8:? c=complex64:2', 'out=float32:?,3 b=bool:?'];
  /** Each flag, and what shows in a module only if it is obeyed. */
  const FLAGS = [
    [{ axes: 'same' }, /here \((:, )+[23]\)/],
    [{ grid: ['0,2'] }, / :: s\(:, :\)/],
    [{ split: ['x=T,Y:2', 'out=w:2,heat'] }, /features 2:3 of 'x'/],
    [{ as: ['n=index', 'b=logical'] }, /counted from 1/],
    [{ rename: ['c=phase'] }, / :: phase\(2\)/],
    [{ guards: true }, /set_bounds/],
    [{ derivatives: true }, /\bs_tl\b/],
    [{ derivatives: true, wrt: ['x'] }, /^(?!.*\bs_tl\b).*\b(x|T)_tl\b/s],
    [{ trainable: true }, /\b(out|heat)_target\b/],
  ];
  const pairs = FLAGS.flatMap((first, at) => FLAGS.slice(at + 1).map((second) => [first, second])).filter(
    (pair) => !pair.every(([flags]) => flags.derivatives),
  );
  const sets = [...pairs, FLAGS.toSpliced(6, 1)];
  const textOf = (set, name = 'net') =>
    moduleText({ ...specOf(Object.assign({}, ...set.map(([flags]) => flags)), inputs, outputs), name });

  test('are both obeyed, and so are all at once', () => {
    for (const [, mark] of FLAGS) expect(textOf([])).not.toMatch(mark);
    for (const set of sets) for (const [, mark] of set) expect(textOf(set)).toMatch(mark);
  });

  test('give standard modules', () => {
    const cwd = scratch();
    writeFileSync(join(cwd, 'modules.f90'), sets.map((set, at) => textOf(set, `net${at}`)).join(''));
    const strict = ['-fsyntax-only', '-std=f2018', '-Wall', '-Wextra', '-Werror'];
    const compiler = fortranCompiler();
    succeed(compiler, [...strict, ...buildFlags({ compiler }).compile, 'modules.f90'], { cwd });
  });
});

test('inspect shows the declarations that the flags give', () => {
  const printed = cli(['inspect', fixture('fields/mixer.onnx'), '--grid', '2', '--split', 'x=a,b:6']);
  expect(printed).toMatch(/b\(6, 3, :, :\) +features 2:7 of x/);
});
