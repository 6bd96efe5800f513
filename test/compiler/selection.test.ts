/** Extents that a step computes, against plain JavaScript. One model takes calls whose counts rise, fall and are 0. */
import { describe, expect, it } from 'vitest';
import { programsOf } from '../../src/compiler/compile.js';
import { decodePlan } from '../../src/compiler/emit/tbm/decode.js';
import { encodePlan } from '../../src/compiler/emit/tbm/encode.js';
import { cast } from '../../src/compiler/graph/ops/cast.js';
import { concat } from '../../src/compiler/graph/ops/concat.js';
import { compute } from '../../src/compiler/graph/ops/elementwise.js';
import { input } from '../../src/compiler/graph/ops/input.js';
import { iota } from '../../src/compiler/graph/ops/iota.js';
import { reduce } from '../../src/compiler/graph/ops/reduce.js';
import { reshape } from '../../src/compiler/graph/ops/reshape.js';
import { nonzero, repeatedPlaces, selected, triangleIndices, unique } from '../../src/compiler/layers/selection.js';
import { product } from '../../src/compiler/vocabulary/shapes.js';
import { runJobs } from '../engine/engine.js';
import { seeded } from '../engine/tensors.js';

function compile(build, options) {
  const toGraph = () => {
    const x = input('x', 'float64', ['n', 2]);
    return { inputs: [x], outputs: [{ name: 'y', node: build(x) }] };
  };
  return encodePlan(...programsOf({ origin: { path: 'model' }, toGraph }, options));
}

/** An output has a known shape, so a list is given as a sum that depends on its order. */
function digest(...lists) {
  const all = concat(
    lists.map((list) => cast(reshape(list, [product(list.shape)]), 'float64')),
    0,
  );
  return reduce('sum', compute('multiply', all, cast(compute('add', iota(all.shape[0]), 1), 'float64')), [0]);
}
const digestOf = (...lists) => lists.flat(2).reduce((sum, value, at) => sum + value * (at + 1), 0);

const random = seeded(3);
const CALLS = [3, 40, 5, 300].map((rows) => Array.from({ length: 2 * rows }, () => random.between(0, 3)));
CALLS.push([0, 0], CALLS[1]);
const tensorOf = (values) => ({ shape: [values.length / 2, 2], data: Float64Array.from(values) });
const large = (x) => compute('greater', x, 1);
const distinct = (values) => [...new Set(values)].sort();

describe('a length that depends on the values', () => {
  it.each([
    ['nonzero', (x) => digest(nonzero(x)), (v) => digestOf(v.flatMap((own, at) => (own ? [at >> 1, at & 1] : [])))],
    [
      'a mask',
      (x) => digest(selected(x, large(x), 0), x),
      (v) =>
        digestOf(
          v.filter((own) => own > 1),
          v,
        ),
    ],
    [
      'a mask of what a mask left',
      (x) => digest(((kept) => selected(kept, compute('less', kept, 3), 0))(selected(x, large(x), 0))),
      (v) => digestOf(v.filter((own) => own === 2)),
    ],
    [
      'unique',
      (x) => digest(...Object.values(unique(reshape(x, [-1])))),
      (v, own = distinct(v)) =>
        digestOf(
          own,
          own.map((a) => v.indexOf(a)),
          v.map((a) => own.indexOf(a)),
          own.map((a) => v.filter((b) => a === b).length),
        ),
    ],
    [
      'repeats',
      (x) => digest(repeatedPlaces(cast(x, 'int64'))),
      (v) => digestOf(v.map((own, at) => Array(own).fill(at))),
    ],
    [
      'a triangle',
      (x) => digest(triangleIndices(x.shape[0], x.shape[0], 1, true)),
      (v, places = [...Array(v.length / 2).keys()]) =>
        digestOf(...[0, 1].map((side) => places.map((i) => places.slice(i + 1).map((j) => [i, j][side])))),
    ],
  ])('%s', (_, build, reference) => {
    const plan = compile(build);
    const [{ calls, error }] = runJobs([{ plan, calls: CALLS.map((values) => ({ inputs: [tensorOf(values)] })) }]);
    expect(error ?? calls.map((call) => call.error ?? call.outputs[0].data[0])).toEqual(
      CALLS.map((own) => reference(own)),
    );
    expect(decodePlan(plan).entries[0].program.steps.map(({ kind }) => kind)).toContain('extent');
  });

  it('has an adjoint', () => {
    const plan = compile((x) => digest(selected(x, large(x), 0)), { derivatives: true });
    const inputs = [tensorOf([2, 0, 1, 3]), { shape: [1], data: Float64Array.of(1) }];
    expect([...runJobs([{ plan, entry: 'adjoint', calls: [{ inputs }] }])[0].calls[0].outputs[1].data]).toEqual([
      1, 0, 0, 2,
    ]);
  });

  it('is refused as an output', () => {
    expect(() => compile(nonzero)).toThrow("the output 'y', whose shape depends on the values in a call");
  });
});
