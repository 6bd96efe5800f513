/** Gathering, scattering and sorting. */

import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { literal, scalar, vector } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { gather, take } from '../../graph/ops/gather.js';
import { placesAlong } from '../../graph/ops/iota.js';
import { reshape } from '../../graph/ops/reshape.js';
import { scanInput } from '../../graph/ops/scan-input.js';
import { scatter } from '../../graph/ops/scatter.js';
import { reverse } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { subscriptsOf } from '../../graph/tensors.js';
import { remainder } from '../../layers/arithmetic.js';
import { alongAxis } from '../../layers/axes.js';
import { gatherElements, gatherTuples, scatterElements, scatterTuples, topK } from '../../layers/indexing.js';
import { oneHot } from '../../layers/places.js';
import { entryAt } from '../../layers/python-slice.js';
import { axisIn, fixed, product, withLength } from '../../vocabulary/shapes.js';
import { isFixed, type Size, sameSize } from '../../vocabulary/size.js';
import { type Combination, isFloat } from '../../vocabulary/types.js';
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

/** NumPy's `take`. A loop that reads an axis by its iteration's number scans it, which copies nothing. */
export function entriesAt(x: Node, indices: Node, axis: number): Node {
  const iteration = indices.op === 'cast' && indices.dtype === 'int32' ? indices.inputs[0] : indices;
  const isScan =
    iteration.op === 'scanInput' &&
    iteration.inputs[0].op === 'iota' &&
    sameSize(iteration.region.tripCount, x.shape[axis]);
  return isScan && !x.regions.includes(iteration.region)
    ? scanInput(iteration.region, moveAxis(x, axis, 0))
    : take(x, indices, axis, 'fromEnd');
}

/** One known entry is a slice, which costs nothing. */
function gathered(call: OnnxCall): Node {
  const [axis, indices] = [axisIn(call.x.shape.length, call.int('axis', 0)), call.input(1)];
  const place = call.knownNumber(1);
  if (place === undefined) return entriesAt(call.x, indices, axis);
  return reshape(entryAt(call.x, axis, place), call.x.shape.toSpliced(axis, 1, ...indices.shape));
}

type Scattering = (call: OnnxCall, combination: Combination, base: Node, updates: Node) => Node;

function scattering(scatterOnto: Scattering): (call: OnnxCall) => Node {
  return (call) => {
    const [base, updates] = [call.x, call.input(2)];
    const kinds = { none: 'replace', add: 'sum', mul: 'product', max: 'max', min: 'min', mean: 'mean' } as const;
    const kind = call.choice('reduction', 'none', kinds);
    if (kind !== 'mean') return scatterOnto(call, kind, base, updates);
    const dtype = isFloat(base.dtype) ? base.dtype : 'int64';
    const total = scatterOnto(call, 'sum', cast(base, dtype), cast(updates, dtype));
    const count = scatterOnto(call, 'sum', filled(dtype, base.shape, 1), filled(dtype, updates.shape, 1));
    return cast(compute(isFloat(dtype) ? 'divide' : 'floorDivideIntegers', total, count), base.dtype);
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
  const { x } = call;
  const [time, batch] = [call.int('time_axis', 0), call.int('batch_axis', 1)].map((axis) =>
    axisIn(x.shape.length, axis),
  );
  if (isFilledWith(call, 1, x.shape[time])) return reverse(x, time);
  const [places, lengths] = [placesAlong(x.shape, time), alongAxis(call.input(1), x, batch)];
  const mirrored = compute('subtract', compute('subtract', lengths, 1), places);
  return gather(x, select(compute('less', places, lengths), mirrored, places), time, 'strict');
}

function compressed(call: OnnxCall): Node {
  const x = call.attribute('axis') ? call.x : reshape(call.x, [product(call.x.shape)]);
  return take(x, vector('int64', call.placesOfTruths(1)), call.int('axis', 0), 'strict');
}

function nonZero(call: OnnxCall): Node {
  const found = call.placesOfTruths(0).map((place) => subscriptsOf(call.x.shape.map(fixed), place));
  const rows = call.x.shape.flatMap((_, axis) => found.map((subscripts) => subscripts[axis]));
  return literal('int64', [call.x.shape.length, found.length], rows);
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

function identityLike(call: OnnxCall): Node {
  const shape = withLength(call.x.shape, 2, 'axes');
  const isOne = compute('equal', compute('add', placesAlong(shape, 0), call.int('k', 0)), placesAlong(shape, 1));
  return cast(isOne, call.type('dtype', call.x.dtype));
}

export const INDEXING: Lowerings<OnnxCall> = {
  Compress: compressed,
  EyeLike: identityLike,
  Gather: gathered,
  GatherElements: (call) => gatherElements(call.x, call.input(1), call.int('axis', 0), 'fromEnd'),
  GatherND: (call) => gatherTuples(call.x, call.input(1), call.int('batch_dims', 0), 'fromEnd'),
  NonZero: nonZero,
  OneHot: oneHotOf,
  ReverseSequence: reversedSequences,
  Scatter: scatteredElements,
  ScatterElements: scatteredElements,
  ScatterND: scattering((call, combination, base, updates) =>
    scatterTuples(combination, base, call.input(1), updates, 'fromEnd'),
  ),
  TensorScatter: cached,
  TopK: (call) => {
    call.attribute('sorted');
    return topK(call.x, call.has(1) ? call.size(1) : call.int('k'), call.int('axis', -1), call.flag('largest', true));
  },
};
