/** A model's assertions fail the same calls as its own logic says, and those that hold row by row keep rows independent. */
import { describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { assertThat, inTrainingMode, stateOf, updateState, whenever } from '../../src/compiler/graph/effects.js';
import { Loop } from '../../src/compiler/graph/loop.js';
import { labelled } from '../../src/compiler/graph/node.js';
import { cast } from '../../src/compiler/graph/ops/cast.js';
import { constant, scalar } from '../../src/compiler/graph/ops/constant.js';
import { compute, select } from '../../src/compiler/graph/ops/elementwise.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { uniform } from '../../src/compiler/graph/ops/random.js';
import { reduce } from '../../src/compiler/graph/ops/reduce.js';
import { reshape } from '../../src/compiler/graph/ops/reshape.js';
import { moveAxis } from '../../src/compiler/graph/ops/transpose.js';
import { makeTensor } from '../../src/compiler/graph/tensors.js';
import { reals, runPrograms } from './plans.js';

function compile(build, options = {}) {
  const toGraph = () => {
    const x = input('x', 'float32', ['n', 2]);
    return { inputs: [x], outputs: [{ name: 'y', node: build(x) ?? compute('add', x, 1) }] };
  };
  return programsOf({ origin: { path: 'model' }, toGraph }, options);
}

const over = (reduction, x) => reshape(reduce(reduction, x, [...x.shape.keys()]), []);
const [all, any, not] = [(x) => over('min', x), (x) => over('max', x), (x) => compute('not', x)];
const positive = (x) => compute('greater', x, 0);
const check = (holds) => assertThat(holds, "x isn't positive");
const fail = () => check(scalar('bool', 0));

const POSITIVE = {
  'all(x > 0)': (x) => check(all(positive(x))),
  'not any(x <= 0)': (x) => check(not(any(compute('lessOrEqual', x, 0)))),
  'min(x) > 0': (x) => check(positive(over('min', x))),
  '0 > max(-x)': (x) => check(compute('greater', 0, over('max', compute('negate', x)))),
  'sum(x <= 0) == 0': (x) => check(compute('equal', over('sum', cast(not(positive(x)), 'int64')), 0)),
  'int(all(x > 0)) == 1': (x) => check(compute('equal', cast(all(positive(x)), 'int64'), 1)),
  'all(x > 0) and max(x) < 9': (x) => check(compute('and', all(positive(x)), compute('less', over('max', x), 9))),
  'if min(x) <= 0: raise': (x) => whenever(compute('lessOrEqual', over('min', x), 0), fail),
  'if not all(x > 0): assert all(x > 0)': (x) => whenever(not(all(positive(x))), () => check(all(positive(x)))),
  'True if all(x > 0) else False': (x) => check(select(all(positive(x)), scalar('bool', 1), scalar('bool', 0))),
  'for each column: all(column > 0)': (x) => {
    const loop = new Loop(2);
    check(loop.stacked(all(positive(loop.scanInput(moveAxis(x, 1, 0))))));
  },
};
const batch = (last) => ({ x: reals([200, 2], [...Array(399).fill(1), last]) });
const outcomes = (program, ...lasts) =>
  runPrograms(lasts.map((last) => ({ program, inputs: batch(last) }))).map(
    (own) => own.error ?? own.outputs.y.values[399],
  );
const FAILURE = expect.stringContaining("x isn't positive");

describe('an assertion', () => {
  it.each(Object.entries(POSITIVE))('%s fails with its message, and leaves rows independent', (_, build) => {
    const [program] = compile(build);
    expect([program.rowExtent, ...outcomes(program, 2, 0, -3)]).toEqual(['n', 3, FAILURE, FAILURE]);
  });

  it.each([
    ['any(x < 0)', (x) => check(any(compute('less', x, 0))), [FAILURE, -2]],
    ['sum(x > 1) < 2', (x) => check(compute('less', over('sum', cast(compute('greater', x, 1), 'int64')), 2)), [3, -2]],
    ['max(x) > 1', (x) => check(compute('greater', over('max', x), 1)), [3, FAILURE]],
  ])('%s is about the whole batch', (_, build, expected) => {
    const notes = [];
    const [program] = compile(build, { note: (text) => notes.push(text) });
    expect([program.rowExtent, ...outcomes(program, 2, -3)]).toEqual([undefined, ...expected]);
    expect(notes.join()).toContain('--no-asserts');
  });

  it('on extents is a check of the call', () => {
    const atLeast = (rows) => compile(() => check(compute('greaterOrEqual', scalar('int64', 'n'), rows)))[0];
    expect([atLeast(1).rowExtent, ...outcomes(atLeast(200), 2), ...outcomes(atLeast(201), 2)]).toEqual([
      'n',
      3,
      FAILURE,
    ]);
  });

  it('is left out on request', () => {
    expect(outcomes(compile(POSITIVE['all(x > 0)'], { asserts: false })[0], -3)).toEqual([-2]);
  });

  it('holds in derivatives too', () => {
    const [predict, program] = compile(POSITIVE['all(x > 0)'], { derivatives: true });
    expect(runPrograms([{ predict, program, inputs: { ...batch(-1), x_tl: batch(1).x } }])).toEqual([
      { error: FAILURE },
    ]);
  });
});

describe('a layer in training mode', () => {
  const dropout = (x) => inTrainingMode('Dropout', compute('multiply', x, uniform('float32', x.shape)));

  it('is refused, unless it is wanted or no output needs it', () => {
    expect(() => compile(dropout)).toThrow(/Dropout.*eval\(\).*--keep-dropout/);
    expect(compile(dropout, { keepDropout: true })[0].steps.map(({ kind }) => kind)).toContain('random');
    expect(compile((x) => [dropout(x), x][1])[0].steps.map(({ kind }) => kind)).not.toContain('random');
  });
});

it("derivatives name each of the model's own cuts that lies on a path from an input", () => {
  const notes = [];
  const cut = (label, x) => labelled(label, () => compute('stopGradient', x));
  const build = (x) =>
    compute('multiply', compute('add', x, cut('on the path', x)), cut('constant', scalar('float32', 2)));
  compile(build, { derivatives: true, note: (text) => notes.push(text) });
  expect(notes.filter((text) => text.includes('detach'))).toEqual([expect.stringContaining("at 'on the path'. ")]);
});

describe('state', () => {
  const counting = (x) => {
    const calls = stateOf('calls', makeTensor('float32', [], [5]));
    updateState('calls', compute('add', calls, 1));
    return compute('multiply', x, calls);
  };

  it('is widened with the rest of the model', () => {
    const [{ outputs }] = compile(counting, { precision: 'float64' });
    expect(outputs.map(({ name, storage }) => `${name} ${storage.dtype}`)).toEqual(['y float64', 'calls float64']);
  });

  it.each(['derivatives', 'trainable'])('is refused with --%s', (flag) => {
    expect(() => compile(counting, { [flag]: true })).toThrow(
      'a model that keeps state has no derivatives or training',
    );
  });
});

describe('training changes', () => {
  const weight = (name, more) => constant(makeTensor('float32', [], [2]), { name, isParameter: true, ...more });
  const trained = (build, options) =>
    compile(build, { trainable: true, ...options })[1]
      .outputs.slice(1)
      .map(({ name }) => name);

  it('no parameter that is read only through detach or a comparison', () => {
    const build = (x) =>
      select(
        compute('less', x, weight('limit')),
        compute('multiply', x, weight('slope')),
        compute('detach', weight('fixed')),
      );
    expect(trained(build)).toEqual(['slope']);
  });

  it('only those that are named, where the file does not mark its parameters', () => {
    const unmarked = (name) => weight(name, { isUnmarked: true });
    const build = (x) => compute('multiply', compute('subtract', x, unmarked('mean')), unmarked('net.slope'));
    expect(() => trained(build)).toThrow(/--train PATTERN.*'mean' \[\].*'net.slope' \[\]/s);
    expect(trained(build, { train: ['net.*'] })).toEqual(['net.slope']);
    expect(() => trained(build, { train: ['nets.*'] })).toThrow("--train 'nets.*' matches no weight");
  });
});
