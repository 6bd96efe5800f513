/** The one builder of loops, through PyTorch's `while_loop`, and on bodies that are written here. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compileGraph, programsOf } from '../../src/compiler/compile.js';
import { withAssumptions } from '../../src/compiler/graph/assumptions.js';
import { assertThat, withEffects } from '../../src/compiler/graph/effects.js';
import { zerosLike } from '../../src/compiler/graph/ops/broadcast.js';
import { scalar } from '../../src/compiler/graph/ops/constant.js';
import { compute } from '../../src/compiler/graph/ops/elementwise.js';
import { gather } from '../../src/compiler/graph/ops/gather.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { reduce } from '../../src/compiler/graph/ops/reduce.js';
import { withRank } from '../../src/compiler/graph/ops/reshape.js';
import { scatter } from '../../src/compiler/graph/ops/scatter.js';
import { whileLoop } from '../../src/compiler/import/common/while.js';
import { openExported } from '../../src/compiler/import/torch/exported/model.js';
import { PYTHON, scratch, succeed } from '../support/commands.js';
import { compileToProgram, differences, reals, runProgram, runPrograms } from './plans.js';

describe("PyTorch's while_loop", () => {
  const folder = scratch();
  succeed(PYTHON, ['-B', join(import.meta.dirname, 'loops.py')], { cwd: folder });

  it.each(['counted', 'converging', 'row_by_row'])('%s gives the numbers of eager PyTorch', (name) => {
    const program = compileToProgram('exported-program', join(folder, `${name}.pt2`));
    expect(program.rowExtent === undefined).toBe(name === 'converging');
    for (const { x, outputs } of JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'))) {
      expect(differences(runProgram(program, { x }), outputs)).toEqual([]);
    }
  });

  it.each([
    ['converging', 'output_0', ['tangent']],
    ['converging', 'output_4', ['tangent', 'adjoint']],
    ['row_by_row', 'output_1', ['tangent', 'adjoint']],
  ])('%s has the slope of a square root in %s, by %s', (name, output, entries) => {
    const programs = programsOf(openExported(join(folder, `${name}.pt2`), { outputs: [output] }), {
      derivatives: true,
    });
    const [predict, ...derived] = programs.filter((own) => own.name !== 'jacobian');
    const [x, ones, slopes] = [
      [4, 25, 1, 0.25],
      [1, 1, 1, 1],
      [0.25, 0.1, 0.5, 1],
    ].map((values) => reals([2, 2], values));
    expect(derived.map((own) => own.name)).toEqual(entries);
    const inputs = { x, x_tl: ones, [`${output}_ad`]: ones };
    for (const [at, result] of runPrograms(derived.map((program) => ({ predict, program, inputs }))).entries()) {
      expect(differences(result, { [at === 0 ? `${output}_tl` : 'x_ad']: slopes }, 1e-3)).toEqual([]);
    }
  });
});

/** The programs of a function of `x`, which has the shape [n, levels]. */
function compiled(build, options) {
  const x = input('x', 'float32', ['n', 'levels']);
  const [[node, effects], assumptions] = withAssumptions(() => withEffects(() => build(x)));
  return compileGraph({ inputs: [x], outputs: [{ name: 'y', node }], assumptions, effects }, options);
}

/** `for (i = first; i < levels; i++) y[:, i] = entry(at)`, where `at(z, k)` is `z[:, i + k]`. */
const filling = (first, indexing, entry) => (x) => {
  const holds = (i) => compute('less', i, scalar('int64', 'levels'));
  const body = ([i, y]) => {
    const at = (z, k = 0, place = (own) => own) => gather(z, withRank(place(compute('add', i, k)), 2), 1, indexing);
    const nexts = [compute('add', i, 1), scatter('replace', y, withRank(i, 2), entry(x, y, at), 1, indexing)];
    return { goesOn: holds(nexts[0]), nexts };
  };
  const start = scalar('int64', first);
  return whileLoop({ starts: [start, zerosLike(x)], enters: holds(start), body })[1];
};

describe('a loop that fills a tensor', () => {
  const x = reals([1, 4], [1, 2, 4, 8]);
  const clamped = (i) => compute('min', compute('max', i, 0), compute('subtract', scalar('int64', 'levels'), 1));
  const plus = (a, b) => compute('add', a, b);

  it.each([
    ['its own entry', 0, 'lenient', (x, y, at) => plus(at(x), at(y)), [1, 2, 4, 8], 0],
    ['the entry before', 1, 'strict', (x, y, at) => plus(at(x), at(y, -1)), [0, 2, 6, 14], 0],
    ['the one before that', 2, 'strict', (x, y, at) => plus(at(x, -2), plus(at(y, -1), at(y, -2))), [0, 0, 1, 3], 3],
    ['an entry that wraps round', 0, 'fromEnd', (x, _, at) => at(x, -1), [8, 1, 2, 4], 1],
    ['an entry that is clamped', 0, 'lenient', (x, _, at) => at(x, 1), [2, 4, 8, 8], 1],
    ['its own entry, by a clamped index', 0, 'lenient', (x, _, at) => at(x, 0, clamped), [1, 2, 4, 8], 0],
  ])('from %s', (_, first, indexing, entry, values, indexed) => {
    const [program] = compiled(filling(first, indexing, entry));
    expect(runProgram(program, { x }).outputs.y.values).toEqual(values);
    expect(program.steps.filter(({ kind }) => kind === 'gather' || kind === 'scatter')).toHaveLength(indexed);
    expect(program.rowExtent).toBe('n');
  });

  it('asserts in every iteration, and keeps rows independent', () => {
    const entry = (x, y, at) => {
      const total = plus(at(x), at(y, -1));
      assertThat(reduce('min', compute('less', total, 10), [0, 1]), 'too deep');
      return total;
    };
    const [program] = compiled(filling(1, 'strict', entry));
    expect(runProgram(program, { x: reals([1, 3], [1, 2, 4]) }).outputs.y.values).toEqual([0, 2, 6]);
    expect(runProgram(program, { x }).error).toMatch('too deep');
    expect(program.rowExtent).toBe('n');
  });
});

describe('a loop that halves while anything is above 1', () => {
  const halving = (x) => {
    const holds = (y) => reduce('max', compute('less', 1, y), [0, 1]);
    const body = ([y]) => {
      assertThat(compute('less', 0.6, y), 'too small');
      const next = compute('multiply', y, 0.5);
      return { goesOn: holds(next), nexts: [next] };
    };
    return whileLoop({ starts: [x], enters: holds(x), body })[0];
  };
  const run = (values, options) => runProgram(compiled(halving, options)[0], { x: reals([1, 2], values) });

  it('asserts only in the iterations that it takes', () => {
    expect(run([4, 2]).outputs.y.values).toEqual([1, 0.5]);
    expect(run([1, 0]).outputs.y.values).toEqual([1, 0]);
    expect(run([8, 2]).error).toMatch('too small');
  });

  it('fails the call if it never ends, even with no assertions', () => {
    expect(run([Infinity, 1], { asserts: false }).error).toMatch('a loop has not ended after 100000 iterations');
  });
});

it('a loop whose counter is the count of an inner loop has an adjoint', () => {
  const upTo = (end, start, step) => {
    const [zero, holds] = [scalar('int64', 0), (i) => compute('less', i, end)];
    const body = ([i, y]) => {
      const nexts = [compute('add', i, 1), step(i, y)];
      return { goesOn: holds(nexts[0]), nexts };
    };
    return whileLoop({ starts: [zero, start], enters: holds(zero), body })[1];
  };
  const doubled = (x) => upTo(4, x, (i, y) => upTo(i, y, (_, z) => compute('multiply', z, 2)));
  const [predict, , program] = compiled(doubled, { derivatives: true });
  const one = reals([1, 1], [1]);
  expect(runPrograms([{ predict, program, inputs: { x: one, y_ad: one } }])[0].outputs.x_ad.values).toEqual([2 ** 6]);
});
