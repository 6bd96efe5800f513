/** Models from each exporter, against their own framework's numbers. TENSORBRIDGE_ZOO names a wider set; see zoo/make.py. */
import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { compileToProgram, differences, FIXTURES, readCase, rowsOf, runProgram } from './plans.js';

const root = process.env.TENSORBRIDGE_ZOO ?? FIXTURES;
const MIXES_ROWS = /anomaly|whole-batch|converging/;
/** Other tests use these, which have no one result. */
const SPECIAL = /^tf-(signatures|squeezes|noise|checks|held|state-.*)$|-tunable$|-training-/;

describe('an exported model', () => {
  const names = readdirSync(root).filter((name) => !SPECIAL.test(name));

  it.each(names)('%s gives the numbers of its framework', (name) => {
    const { format, path, inputs, outputs } = readCase(name, root);
    const program = compileToProgram(format, path);
    expect(program.outputs.map((port) => port.name).sort()).toEqual(Object.keys(outputs).sort());
    expect(differences(runProgram(program, inputs), outputs)).toEqual([]);
    expect(program.rowExtent === undefined).toBe(MIXES_ROWS.test(name));
    if (program.rowExtent) expect(differences(runProgram(program, rowsOf(inputs, 1)), rowsOf(outputs, 1))).toEqual([]);
  });
});
