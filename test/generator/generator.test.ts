import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assignArguments } from '../../src/fortran/arguments.js';
import { moduleText } from '../../src/fortran/module.js';
import { FortranWriter, literal } from '../../src/fortran/writer.js';
import { DTYPES } from '../../src/signature/types.js';
import { scratch, succeed } from '../support/commands.js';
import { buildFortran } from '../support/programs.js';

const named = (names) => names.map((name) => ({ name }));
const argumentsOf = (inputs, outputs, renames = []) => {
  const assigned = assignArguments({ inputs: named(inputs), outputs: named(outputs) }, new Map(renames));
  return [...assigned.inputs, ...assigned.outputs].map(({ argument }) => argument);
};

const PIECES = [
  ...[
    'x',
    'X',
    '_',
    '/',
    '2',
    ':0',
    '_in',
    '_out',
    '_model',
    'stat',
    'self',
    'size',
    'report',
    'c_float',
    'net',
    'tb_pass',
  ],
  ...['predict_real32', "'", '"', '\\', '&', '!', '\n', '/*', 'é', '温', ' ', 'a'.repeat(60)],
];
const anyName = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
const anyNames = fc.uniqueArray(anyName, { minLength: 1, maxLength: 12 });

describe('argument names', () => {
  // Callers are written against these, so they can never change.
  test.each([
    [['wind', 'efeITG'], ['dense/BiasAdd:0'], ['wind', 'efeITG', 'dense_BiasAdd_0']],
    [
      ['stat', 'Size'],
      ['2m/T', 'errmsg'],
      ['stat_in', 'Size_in', 'out_2m_T', 'errmsg_out'],
    ],
    [
      ['température', '_x'],
      ['x2', 'net_model'],
      ['temperature', 'x', 'x2', 'net_model_out'],
    ],
    [['state'], ['state'], ['state_in', 'state_out']],
    [['a_b', 'a/b'], ['y'], ['a_b', expect.stringMatching(/^a_b_[0-9a-f]{6}$/), 'y']],
  ])('%j and %j', (inputs, outputs, expected) => expect(argumentsOf(inputs, outputs)).toEqual(expected));

  test('are legal, unique and independent of order', () => {
    const property = fc.property(anyNames, anyNames, (inputs, outputs) => {
      const names = argumentsOf(inputs, outputs);
      for (const name of names) expect(name).toMatch(/^[a-zA-Z]\w{0,62}$/);
      expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(names.length);
      const reversed = argumentsOf(inputs.toReversed(), outputs.toReversed());
      expect([...reversed.slice(0, inputs.length).reverse(), ...reversed.slice(inputs.length).reverse()]).toEqual(
        names,
      );
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("follow the user's choice, and make way for it", () => {
    expect(argumentsOf(['a'], ['b'], [['a', 'b']])).toEqual(['b', 'b_out']);
    expect(argumentsOf(['s'], ['s'], [['s_out', 'next']])).toEqual(['s_in', 'next']);
  });

  test.each([
    [[['c', 'd']], "no tensor 'c'"],
    [[['a', '2x']], 'no Fortran name'],
    [[['a', 'stat']], 'uses the name'],
    [
      [
        ['a', 'u'],
        ['b', 'U'],
      ],
      'two tensors',
    ],
  ])('refuse the renaming %j', (renames, words) => expect(() => argumentsOf(['a'], ['b'], renames)).toThrow(words));
});

test('random signatures give standard, ASCII modules within 132 columns', () => {
  const shape = fc.array(fc.constantFrom(null, 'n', 1, 40, 2 ** 32), { maxLength: 7 });
  const tensor = fc.record({ name: anyName, dtype: fc.constantFrom(...DTYPES), shape });
  const side = (minLength) => fc.uniqueArray(tensor, { minLength, maxLength: 6, selector: ({ name }) => name });
  const signatures = fc.sample(fc.record({ inputs: side(0), outputs: side(1), signature: anyName }), {
    seed: 2,
    numRuns: 30,
  });
  const text = signatures
    .map((found, i) => {
      const name = i % 3 ? `net${i}` : `n${i}`.padEnd(57, 'n');
      return moduleText({ ...found, ...assignArguments(found), name, axes: i % 2 ? 'same' : 'reversed' });
    })
    .join('');
  for (const line of text.split('\n')) expect(line).toMatch(/^[ -~]{0,132}$/);
  const source = join(scratch(), 'modules.f90');
  writeFileSync(source, text);
  const options = ['-O0', '-cpp', '-std=f2018', '-Wall', '-Wextra', '-Werror'];
  succeed(buildFortran({ sources: [source], text: 'program main\nend program main\n', options }));
});

test('a literal holds the bytes of any name', () => {
  const names = [...fc.sample(anyName, { seed: 3, numRuns: 100 }), '温'.repeat(300)];
  const writer = new FortranWriter();
  for (const name of names) writer.statement(["write(*, '(a)')", ...literal(name)]);
  expect(succeed(buildFortran({ text: `${writer}end\n` })).stdout).toBe(`${names.join('\n')}\n`);
});
