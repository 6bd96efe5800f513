/** Gathering, scattering and sorting. */

import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { placesAlong } from '../../graph/ops/iota.js';
import { reshape } from '../../graph/ops/reshape.js';
import { scatter } from '../../graph/ops/scatter.js';
import { reverse } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { remainder } from '../../layers/arithmetic.js';
import { alongAxis } from '../../layers/axes.js';
import {
  byFirstPlace,
  gatherElements,
  gatherTuples,
  reducedOnto,
  reverseSequences,
  scatterElements,
  scatterTuples,
  topK,
} from '../../layers/indexing.js';
import { besideDiagonal, oneHot } from '../../layers/places.js';
import { entryAt } from '../../layers/python-slice.js';
import { nonzero, placesOfTruths, unique } from '../../layers/selection.js';
import { axisIn, product, withLength } from '../../vocabulary/shapes.js';
import { isFixed, type Size, sameSize } from '../../vocabulary/size.js';
import type { Combination } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

/** Whether every element of an input is known to be `size`, however many there are. */
export function isFilledWith(call: OnnxCall, at: number, size: Size): boolean {
  let source = call.input(at);
  const widens = (x: Node): boolean => x.op === 'cast' && /^int(32|64)$/.test(x.dtype);
  while (source.op === 'broadcast' || source.op === 'reshape' || widens(source)) [source] = source.inputs;
  const elements: Iterable<Size> | undefined = call.site.evaluator.valueOf(source)?.elements;
  return elements !== undefined && [...elements].every((own) => sameSize(own, size));
}

/** One known entry is a slice, which costs nothing. */
function gathered(call: OnnxCall): Node {
  const [axis, indices] = [axisIn(call.x.shape.length, call.int('axis', 0)), call.input(1)];
  const place = call.knownNumber(1);
  if (place === undefined) return take(call.x, indices, axis, 'fromEnd');
  return reshape(entryAt(call.x, axis, place), call.x.shape.toSpliced(axis, 1, ...indices.shape));
}

type Scattering = (call: OnnxCall, combination: Combination, base: Node, updates: Node) => Node;

function scattering(scatterOnto: Scattering): (call: OnnxCall) => Node {
  return (call) => {
    const kinds = { none: 'replace', add: 'sum', mul: 'product', max: 'max', min: 'min', mean: 'mean' } as const;
    return reducedOnto(call.choice('reduction', 'none', kinds), [call.x, call.input(2)], scatterOnto.bind(null, call));
  };
}

const scatteredElements = scattering((call, combination, base, updates) =>
  scatterElements(combination, base, call.input(1), updates, call.int('axis', 0), 'fromEnd'),
);

function oneHotOf(call: OnnxCall): Node {
  const [indices, depth] = [cast(call.x, 'int64'), call.size(1)];
  const count = isFixed(depth) ? Math.trunc(depth) : depth;
  const places = select(compute('less', indices, 0), compute('add', indices, scalar('int64', count)), indices);
  const [off, on] = [0, 1].map((at) => entryAt(call.input(2), 0, at));
  return oneHot(places, count, call.int('axis', -1), on, off);
}

function reversedSequences(call: OnnxCall): Node {
  const [{ x }, time, batch] = [call, axisIn(call.x.shape.length, call.int('time_axis', 0)), call.int('batch_axis', 1)];
  return isFilledWith(call, 1, x.shape[time]) ? reverse(x, time) : reverseSequences(x, call.input(1), time, batch);
}

function compressed(call: OnnxCall): Node {
  const x = call.attribute('axis') ? call.x : reshape(call.x, [product(call.x.shape)]);
  return take(x, placesOfTruths(call.input(1)), call.int('axis', 0), 'strict');
}

/** Writes a run of entries into a cache, from a place that each row has for itself. */
function cached(call: OnnxCall): Node {
  const [cache, update] = [call.x, call.input(1)];
  const axis = axisIn(cache.shape.length, call.int('axis', -2));
  const steps = placesAlong(withLength(update.shape, cache.shape.length, 'axes'), axis);
  const places = call.has(2) ? compute('add', steps, alongAxis(call.input(2), cache, 0)) : steps;
  const wraps = call.choice('mode', 'linear', { linear: false, circular: true });
  const wrapped = wraps ? remainder(places, scalar('int64', cache.shape[axis]), true) : places;
  return scatter('replace', cache, wrapped, update, axis, 'strict');
}

export const INDEXING: Lowerings<OnnxCall> = {
  Compress: compressed,
  EyeLike: (call) =>
    cast(besideDiagonal(withLength(call.x.shape, 2, 'axes'), call.int('k', 0)), call.type('dtype', call.x.dtype)),
  Gather: gathered,
  GatherElements: (call) => gatherElements(call.x, call.input(1), call.int('axis', 0), 'fromEnd'),
  GatherND: (call) => gatherTuples(call.x, call.input(1), call.int('batch_dims', 0), 'fromEnd'),
  NonZero: (call) => moveAxis(nonzero(call.x), 0, 1),
  OneHot: oneHotOf,
  ReverseSequence: reversedSequences,
  Scatter: scatteredElements,
  ScatterElements: scatteredElements,
  ScatterND: scattering((call, combination, base, updates) =>
    scatterTuples(combination, base, call.input(1), updates, 'fromEnd'),
  ),
  TensorScatter: cached,
  Unique(call) {
    const axis = call.int('axis', 0);
    const sorted = unique(call.attribute('axis') ? moveAxis(call.x, axis, 0) : reshape(call.x, [-1]));
    const { values, places, inverse, counts } = call.flag('sorted', true) ? sorted : byFirstPlace(sorted);
    return [moveAxis(values, 0, axis), places, inverse, counts];
  },
  TopK: (call) => {
    call.attribute('sorted');
    return topK(call.x, call.has(1) ? call.size(1) : call.int('k'), call.int('axis', -1), call.flag('largest', true));
  },
};
