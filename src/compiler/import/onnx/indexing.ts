/** Gathering and scattering by indices that are known at compile time. */

import type { Node } from '../../graph/node.js';
import { concat } from '../../graph/ops/concat.js';
import { scalar, vector } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { reshape } from '../../graph/ops/reshape.js';
import { alongAxis } from '../../layers/axes.js';
import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import { axisIn, countOf, fixed, range, repeated, type Shape } from '../../vocabulary/shapes.js';
import { isFixed, type Size, sameSize, sameSizes } from '../../vocabulary/size.js';
import { type Lowerings, Operands } from '../common/operands.js';
import type { OnnxCall } from './call.js';

function placeIn(extent: number, index: number): number {
  return index >= -extent && index < extent
    ? (index + extent) % extent
    : refuse(`the index ${index} into ${extent} entries`);
}

/** Known tuples of indices into the first axes, as places in those axes flattened. */
function flatPlaces(call: OnnxCall): { rows: Node; places: number[]; outer: Shape; inner: Shape } {
  const { shape } = call.x;
  const depth = fixed(call.input(1).shape.at(-1) ?? 0);
  if (depth < 1 || depth > shape.length) refuse(`indices of ${depth} axes`);
  const [extents, inner, tuples] = [shape.slice(0, depth).map(fixed), shape.slice(depth), call.sizes(1).map(fixed)];
  const places = range(0, tuples.length / depth).map((at) =>
    extents.reduce((place, extent, axis) => place * extent + placeIn(extent, tuples[at * depth + axis]), 0),
  );
  return {
    rows: reshape(call.x, [countOf(extents), ...inner]),
    places,
    outer: call.input(1).shape.slice(0, -1),
    inner,
  };
}

function gatherTuples(call: OnnxCall): Node {
  if (call.int('batch_dims', 0) !== 0) refuse('batch_dims');
  const { rows, places, outer, inner } = flatPlaces(call);
  return reshape(take(rows, vector('int64', places), 0, 'lenient'), [...outer, ...inner]);
}

/** For each axis that is indexed, the entries that are picked, or nothing for all of a free axis. */
type Grid = readonly (readonly number[] | undefined)[];

function withoutReshapes(node: Node): Node {
  return node.op === 'reshape' ? withoutReshapes(node.inputs[0]) : node;
}

/** Recognises indices that are every combination of one list for each axis, as those of `y[:, 1:3]` are. */
function gridOf(call: OnnxCall): Grid | undefined {
  const indices = call.input(1);
  const outer = indices.shape.slice(0, -1);
  if (indices.op !== 'concat' || indices.axis !== outer.length || indices.shape.every(isFixed)) return undefined;
  const lists = indices.inputs.map((part) => {
    const spread = withoutReshapes(part);
    return spread.op === 'broadcast' && sameSizes(spread.shape, outer) ? spread.inputs[0] : reshape(part, outer);
  });
  const varying = lists.flatMap((list) => range(0, outer.length).filter((axis) => list.shape[axis] !== 1));
  const isLine = (list: Node): boolean => list.shape.filter((extent) => extent !== 1).length <= 1;
  if (
    !lists.every(isLine) ||
    !sameSizes(
      varying,
      range(0, outer.length).filter((axis) => outer[axis] !== 1),
    )
  )
    return undefined;
  return lists.map(withoutReshapes).map((list, axis) => {
    const isWhole = list.op === 'iota' && sameSize(list.shape[0], call.x.shape[axisIn(call.x.shape.length, axis)]);
    return isWhole ? undefined : new Operands([list], call.site.evaluator).sizes(0).map(fixed);
  });
}

function scatterGrid(x: Node, grid: Grid, updates: Node): Node {
  let spread = reshape(
    updates,
    x.shape.map((extent, axis) => grid[axis]?.length ?? extent),
  );
  let isNew = scalar('bool', 1);
  for (const [axis, places] of grid.entries()) {
    if (!places) continue;
    const sources = sourcesOf(x.shape[axisIn(x.shape.length, axis)], places);
    spread = take(
      spread,
      vector(
        'int64',
        sources.map((source) => source ?? 0),
      ),
      axis,
      'lenient',
    );
    const isPicked = vector(
      'bool',
      sources.map((source) => Number(source !== undefined)),
    );
    isNew = compute('and', isNew, alongAxis(isPicked, x, axis));
  }
  return select(isNew, spread, x);
}

/** For each entry of an axis, where it stands in `places`. */
function sourcesOf(extent: Size, places: readonly number[]): (number | undefined)[] {
  const count = fixed(extent);
  if (count > LIMITS.listLength) refuse(`${count} entries; the limit is ${LIMITS.listLength}`);
  const sources = repeated<number | undefined>(undefined, count);
  for (const [at, place] of places.entries()) sources[placeIn(count, place)] = at;
  return sources;
}

/** PyTorch writes an assignment to a slice in this way. It is a gather from the old rows and the new. */
function scatterTuples(call: OnnxCall): Node {
  call.choice('reduction', 'none', { none: true });
  const grid = gridOf(call);
  if (grid) return scatterGrid(call.x, grid, call.input(2));
  const { rows, places, inner } = flatPlaces(call);
  const count = fixed(rows.shape[0]);
  const sources = sourcesOf(count, places).map((source, at) => (source === undefined ? at : count + source));
  const both = concat([rows, reshape(call.input(2), [places.length, ...inner])], 0);
  return reshape(take(both, vector('int64', sources), 0, 'lenient'), call.x.shape);
}

/** For indices that are one known list along the axis, the same on every line. */
function lineOf(call: OnnxCall): { axis: number; places: number[] } {
  const [x, indices] = [call.x, call.input(1)];
  const axis = axisIn(x.shape.length, call.int('axis', 0));
  const list = indices.op === 'broadcast' ? indices.inputs[0] : indices;
  const isLine = sameSizes(
    list.shape,
    x.shape.map((_, at) => (at === axis ? (indices.shape[at] ?? 0) : 1)),
  );
  if (!isLine || !sameSizes(indices.shape.with(axis, 1), x.shape.with(axis, 1)))
    refuse('indices that differ from line to line');
  return { axis, places: new Operands([list], call.site.evaluator).sizes(0).map(fixed) };
}

function gatherElements(call: OnnxCall): Node {
  const { axis, places } = lineOf(call);
  return take(call.x, vector('int64', places), axis, 'fromEnd');
}

function scatterElements(call: OnnxCall): Node {
  call.choice('reduction', 'none', { none: true });
  const { axis, places } = lineOf(call);
  return scatterGrid(call.x, [...repeated(undefined, axis), places], call.input(2));
}

export const INDEXING: Lowerings<OnnxCall> = {
  GatherElements: gatherElements,
  GatherND: gatherTuples,
  ScatterElements: scatterElements,
  ScatterND: scatterTuples,
};
