/** Programs from `torch.export.save`, against PyTorch's own values, tangents and adjoints. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import AdmZip from 'adm-zip';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { conditionMeant, sizeMeant } from '../../src/compiler/import/torch/exported/expressions.js';
import { openExported } from '../../src/compiler/import/torch/exported/model.js';
import { TensorbridgeError } from '../../src/errors.js';
import { PYTHON } from '../support/commands.js';
import { differences, reals, runProgram, runPrograms } from './plans.js';

const ZOO = join(import.meta.dirname, 'exported');
const CASES = ['operators.py', 'networks.py'].flatMap((file) =>
  [...readFileSync(join(ZOO, file), 'utf8').matchAll(/\)\ndef (\w+)/g)].map(([, name]) => name),
);
/** Name a folder that make.py has filled, to skip exporting. */
const kept = process.env.EXPORTED_ZOO;
const folder = kept ?? mkdtempSync(join(tmpdir(), 'exported-'));

beforeAll(() => {
  if (!kept) execFileSync(PYTHON, ['-B', join(ZOO, 'make.py'), folder], { stdio: 'pipe' });
}, 900_000);
afterAll(() => kept || rmSync(folder, { recursive: true }));

function compiled(name, options = {}, selection = {}) {
  return programsOf(openExported(join(folder, `${name}.pt2`), selection), options);
}

/** The engine's test driver takes only so many tensors. */
const OUTPUTS_AT_ONCE = 28;

/** What is wrong with each entry. The outputs go in groups, whose adjoints add up. */
function faultsIn(file, { entries, independentRows }) {
  const names = Object.keys(entries.predict.outputs);
  const [notes, runs] = [new Set(), []];
  while (names.length > 0) {
    const options = { derivatives: 'adjoint' in entries, note: (text) => notes.add(text) };
    const programs = compiled(file, options, { outputs: names.splice(0, OUTPUTS_AT_ONCE) });
    for (const program of programs.filter(({ name }) => name in entries)) {
      runs.push({ program, predict: programs[0], inputs: entries[program.name].inputs });
    }
  }
  const results = runPrograms(runs);
  const wrong = Object.entries(entries).flatMap(([entry, expected]) => {
    const own = results.filter((_, at) => runs[at].program.name === entry);
    const outputs = {};
    for (const [name, tensor] of own.flatMap((result) => Object.entries(result.outputs ?? {}))) {
      const before = outputs[name]?.values;
      outputs[name] = before ? { ...tensor, values: tensor.values.map((value, at) => value + before[at]) } : tensor;
    }
    return differences(own.find(({ error }) => error) ?? { outputs }, expected.outputs, 5e-5);
  });
  return [...wrong, ...[...notes].filter((note) => independentRows && note.startsWith('A call runs whole'))];
}

describe('the zoo', () => {
  it.each(CASES)('%s', (name) => {
    const text = readFileSync(join(folder, `${name}.json`), 'utf8');
    const record = JSON.parse(text, (key, value) => (key === 'values' ? value.map(Number) : value));
    expect.soft(faultsIn(name, record)).toEqual([]);
    if (record.decomposed) expect(faultsIn(`${name}-decomposed`, record), 'decomposed').toEqual([]);
  });
});

const zeros = (...shape) => reals(shape, new Array(shape.reduce((a, b) => a * b)).fill(0));
const run = (name, x) => runProgram(compiled(name, { keepDropout: name === 'draws' })[0], { x });
const namesOf = (tensors) => tensors.map(({ name }) => name);

describe('arguments and results', () => {
  it('are named after their lists and dictionaries', () => {
    const [{ inputs, outputs }] = compiled('nested');
    expect(namesOf(inputs)).toEqual(['x', 'parts_0', 'parts_1', 'state_t', 'state_q', 'extra']);
    expect(namesOf(outputs)).toEqual(['output_0', 'sum', 'pair_0', 'pair_1', 'output_2']);
  });

  it('can be picked and fixed', () => {
    const selection = { outputs: ['easy'], inputs: [{ name: 'x', dtype: 'float32', shape: [7, 2] }] };
    expect(compiled('lacking', {}, selection)[0].outputs).toMatchObject([{ name: 'easy', shape: [7, 2] }]);
  });

  it('keep to the sizes that were exported, but for a batch of independent rows', () => {
    expect(run('bounded', zeros(9, 1)).outputs.output_0.values).toEqual(new Array(9).fill(1));
    expect(run('bounded', zeros(2, 4)).error).toMatch(/3 must be at least/);
    expect(run('derived', reals([2, 2], [1, 2, 3, 4])).outputs.output_0.values).toEqual([4, 6]);
    expect(run('derived', zeros(3, 2)).error).toMatch(/must equal/);
    expect(run('branching', zeros(2, 2)).outputs.output_0.values).toEqual([1, 1, 1, 1]);
    expect(run('branching', zeros(3, 2)).error).toMatch(/must equal/);
  });

  it('fail a call whose index is out of range', () => {
    const indices = (...values) => ({ dtype: 'int64', shape: [values.length], values });
    expect(run('lookup', indices(-1, 1)).outputs.output_0.values).toEqual([2, 1]);
    expect(run('lookup', indices(3)).error).toMatch(/'x'/);
  });
});

it('reads weights that are tied, strided or shared, under their own names', () => {
  expect(run('stored', reals([1, 2], [1, 0])).outputs.output_0.values).toEqual([113, 220]);
  const gradients = compiled('stored', { trainable: true }).flatMap(({ outputs }) => outputs);
  const trained = gradients.filter(({ purpose }) => purpose?.role === 'gradient');
  expect([...new Set(namesOf(trained))].sort()).toEqual(['first.bias', 'first.weight']);
});

it.each([
  ['partly-frozen', [3, 6]],
  ['wholly-frozen', [6, 12]],
])('honours no_grad unless it wraps the model: %s', (name, slopes) => {
  const programs = compiled(name, { derivatives: true });
  const inputs = { x: reals([1, 2], [1, 2]), x_tl: reals([1, 2], [1, 1]) };
  const [{ outputs }] = runPrograms([
    { predict: programs[0], program: programs.find((own) => own.name === 'tangent'), inputs },
  ]);
  expect(outputs.output_0_tl.values).toEqual(slopes);
});

it('draws numbers with the right means and variances', () => {
  const moments = {
    rand: [0.5, 1 / 12],
    randn: [0, 1],
    normal: [3, 4],
    uniform: [1, 4 / 3],
    exponential: [0.5, 0.25],
    bernoulli: [0.25, 3 / 16],
    randint: [3.5, 1.25],
    dropout: [1, 0.25],
    multinomial: [0.75, 3 / 16],
  };
  const { outputs } = run('draws', zeros(40_000, 2));
  for (const [name, [mean, variance]] of Object.entries(moments)) {
    const { values } = outputs[name];
    const average = (of) => values.reduce((sum, value) => sum + of(value), 0) / values.length;
    expect(Math.abs(average((value) => value - mean)) / Math.sqrt(variance), name).toBeLessThan(0.03);
    expect(average((value) => (value - mean) ** 2) / variance, name).toBeCloseTo(1, 1);
  }
});

describe('a refusal', () => {
  it('names every missing operator, with its module and its line', () => {
    expect(() => compiled('lacking')).toThrow(
      /lacks the operators linalg_matrix_exp, special_airy_ai\n.*linalg_matrix_exp: node 'spectral', from 'interfaces\.py:\d+'/,
    );
  });

  it.each([
    ['half', /the type float16/],
    ['complex', /return torch\.view_as_real/],
  ])('says what is wrong with %s', (name, message) => {
    expect(() => compiled(name)).toThrow(message);
  });
});

describe('a damaged file', () => {
  const bytesOf = (name) => readFileSync(join(folder, `${name}.pt2`));

  function compiledBytes(bytes) {
    writeFileSync(join(folder, 'damaged.pt2'), bytes);
    return compiled('damaged');
  }

  /** The archive with each member changed by the edit whose key ends its name. An edit that gives nothing drops it. */
  function edited(name, edits) {
    const zip = new AdmZip();
    for (const member of new AdmZip(bytesOf(name)).getEntries()) {
      const [, edit = (bytes) => bytes] = Object.entries(edits).find(([end]) => member.entryName.endsWith(end)) ?? [];
      const bytes = edit(member.getData());
      if (bytes) zip.addFile(member.entryName, Buffer.from(bytes));
    }
    return zip.toBuffer();
  }

  const replacing = (pattern, text) => (bytes) => bytes.toString().replace(pattern, text);
  const deep = `${'{"as_sym_int": '.repeat(5000)}{"as_int": 0}${'}'.repeat(5000)}`;

  it.each([
    [{ 'model.json': replacing('"major": 8', '"major": 9') }, /schema version 9\.\d+.*Update tensorbridge/],
    [{ archive_version: () => '1' }, /archive of version '1'/],
    [{ byteorder: () => 'big' }, /big-endian/],
    [{ weight_0: (bytes) => bytes.subarray(4) }, /damaged.*weight '.*' needs 16 bytes, and has 12/],
    [{ weight_0: (bytes) => Buffer.concat([bytes, bytes.subarray(1)]) }, /damaged.*needs 16 bytes, and has 31/],
    [{ weight_0: () => undefined }, /damaged.*lacks 'data\/weights\/weight_0'/],
    [{ 'weights_config.json': replacing(/"use_pickle": false/g, '"use_pickle": true') }, /pickle/],
    [{ 'weights_config.json': replacing(/{"as_int": 2}/g, '{"as_int": 2000000000}') }, /the limit is/],
    [{ 'model.json': (bytes) => bytes.subarray(0, 900) }, /damaged.*is not JSON/],
    [{ 'model.json': replacing('"arg": {"as_int": 0}', `"arg": ${deep}`) }, /nest more than 64 deep/],
  ])('is refused: %#', (edits, message) => {
    expect(() => compiledBytes(edited('stored', edits))).toThrow(message);
  });

  it('is refused if one bit of a weight has changed', () => {
    const bytes = bytesOf('stored');
    bytes[bytes.indexOf(Buffer.from(Float32Array.of(0.5, -0.5).buffer))] ^= 1;
    expect(() => compiledBytes(bytes)).toThrow(/damaged.*CRC/);
  });

  function compilesOrIsRefused(bytes) {
    try {
      compiledBytes(bytes);
    } catch (error) {
      if (!(error instanceof TensorbridgeError)) throw error;
    }
  }

  const runs = { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 100), endOnFailure: true };

  it('never crashes the reader when its bytes change', () => {
    const change = fc.tuple(fc.boolean(), fc.nat(1500), fc.nat(255));
    fc.assert(
      fc.property(fc.array(change, { minLength: 1, maxLength: 3 }), fc.option(fc.nat(9000)), (changes, cut) => {
        const bytes = bytesOf('stored');
        for (const [fromEnd, at, value] of changes) bytes[fromEnd ? bytes.length - 1 - at : at] = value;
        compilesOrIsRefused(bytes.subarray(0, cut ?? undefined));
      }),
      runs,
    );
  });

  it('never crashes the reader when its program changes', () => {
    const odd = [
      null,
      true,
      -1,
      0,
      1,
      3,
      0.5,
      2 ** 31 - 1,
      2 ** 63,
      '',
      'x',
      '__proto__',
      [],
      {},
      [[]],
      { as_none: true },
    ];
    const slotsIn = (value) =>
      typeof value === 'object' && value !== null
        ? Object.keys(value).flatMap((key) =>
            /metadata|tensor_values/.test(key) ? [] : [[value, key], ...slotsIn(value[key])],
          )
        : [];
    const files = fc.constantFrom(
      'stored',
      'nested',
      'u_net',
      'layers_on_lines',
      'shapes',
      'branches_and_loops',
      'recurrent_layers',
    );
    const members = fc.constantFrom('model.json', 'model.json', 'weights_config.json');
    fc.assert(
      fc.property(files, members, fc.nat(), fc.nat(), fc.boolean(), (name, member, place, choice, borrows) => {
        const change = (bytes) => {
          const document = JSON.parse(bytes.toString());
          const slots = slotsIn(document);
          const [[owner, key], [lender, lent]] = [place, choice].map((at) => slots[at % slots.length]);
          owner[key] = borrows ? structuredClone(lender[lent]) : odd[choice % odd.length];
          return JSON.stringify(document);
        };
        compilesOrIsRefused(edited(name, { [member]: change }));
      }),
      runs,
    );
  });

  it('never crashes the parser of sizes', () => {
    const words = "s0 1 0 2.5 1e400 ( ( ) ) , + - * / // % ** == < and or not Max FloorDiv Symbol 's0' L [ ] . size";
    const texts = fc.array(fc.constantFrom(...words.split(' ')), { maxLength: 9 }).map((all) => all.join(' '));
    fc.assert(
      fc.property(texts, (text) => {
        for (const meant of [sizeMeant, conditionMeant]) meant(text, () => 'n');
      }),
      { ...runs, numRuns: 50 * runs.numRuns },
    );
    expect(sizeMeant("Add(Mul(Integer(2), Symbol('s0', positive=True)), Integer(-1))", () => 5)).toBe(9);
    expect(sizeMeant("(-1 + L['x'].size()[2]) // 2 + math.ceil(7 / 2) * 2 ** 2", (_, axis) => 4 + axis)).toBe(18);
  });
});
