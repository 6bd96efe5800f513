/** Gathering, scattering, segments and searching. */

import type { Node } from '../../graph/node.js';
import { broadcast, filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar, vector } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { insertAxes } from '../../graph/ops/reshape.js';
import { scatter } from '../../graph/ops/scatter.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import {
  byFirstPlace,
  gatherTuples,
  insertionPlaces,
  reduceSegments,
  reverseSequences,
  scatterAt,
  scatterTuples,
  takeInBatches,
  topK,
} from '../../layers/indexing.js';
import { entryAt } from '../../layers/python-slice.js';
import { nonzero, unique } from '../../layers/selection.js';
import type { Operator } from '../../vocabulary/scalar-operators.js';
import { axisIn, product, range, withLength } from '../../vocabulary/shapes.js';
import { add, max, type Size } from '../../vocabulary/size.js';
import { type Combination, type Indexing, isFloat, type PlanDType, type Reduction } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import type { TfCall } from './call.js';
import { adjointThrough } from './gradients.js';
import { stridedSlice } from './slices.js';

function entries(call: TfCall, along: number): Node {
  const [{ x }, indices, given] = [call, call.input(1), call.int('batch_dims', 0)];
  const [axis, batchAxes] = [axisIn(x.shape.length, along), given < 0 ? given + indices.shape.length : given];
  if (batchAxes > 0) return takeInBatches(x, indices, axis, batchAxes, 'strict');
  return take(x, indices, axis, 'strict');
}

/** Out of range is an error, unless the model asks for something else. */
function strictly(call: TfCall): Indexing {
  return call.choice('bad_indices_policy', '', { '': 'strict', DEFAULT: 'strict', ERROR: 'strict' } as const);
}

const gatherNd = (call: TfCall): Node => gatherTuples(call.x, call.input(1), 0, strictly(call));

function update(combination: Combination, change = (updates: Node): Node => updates): (call: TfCall) => Node {
  return (call) => scatterTuples(combination, call.x, call.input(1), change(call.input(2)), strictly(call));
}

function scatterOnZeros(call: TfCall): Node {
  const updates = call.input(1);
  const combination = updates.dtype === 'bool' ? 'max' : 'sum';
  return scatterTuples(combination, filled(updates.dtype, call.shape(2), 0), call.x, updates, strictly(call));
}

const LARGEST: Partial<Record<PlanDType, number>> = { float32: 3.4028234663852886e38, float64: Number.MAX_VALUE };

/** A negative id drops its entry, and one past the end is an error. An extreme of nothing is finite. */
function unsortedSegments(reduction: Reduction): (call: TfCall) => Node {
  return (call) => {
    const [{ x }, ids, count] = [call, call.input(1), call.size(2)];
    const places = compute('add', compute('max', cast(ids, 'int64'), -1), 1);
    const largest = LARGEST[x.dtype];
    const empty = largest && { min: largest, max: -largest, sum: undefined, product: undefined }[reduction];
    return slice(reduceSegments(reduction, x, places, add(count, 1), 'strict', empty), 0, 1, count);
  };
}

/** The last id sets the extent of the result, so the ids must be known. */
function sortedSegments(reduction: Reduction | 'mean'): (call: TfCall) => Node {
  return (call) => {
    const count = add(call.sizes(1).at(-1) ?? -1, 1);
    const empty = reduction === 'min' || reduction === 'max' ? 0 : undefined;
    return reduceSegments(reduction, call.x, call.input(1), count, 'strict', empty);
  };
}

function sparseProduct(call: TfCall): Node {
  const flip = Number(call.flag('adjoint_a'));
  const [rows, columns] = [flip, 1 - flip].map((at) => entryAt(call.x, axisIn(call.x.shape.length, 1), at));
  const dense = call.flag('adjoint_b') ? moveAxis(call.input(3), 0, 1) : call.input(3);
  const terms = compute('multiply', take(dense, columns, 0, 'strict'), insertAxes(call.input(1), [1]));
  return reduceSegments('sum', terms, rows, withLength(call.shape(2), 2, 'extents')[flip], 'strict');
}

/** Later parts replace earlier ones. */
function stitch(call: TfCall): Node {
  const count = Math.floor(call.all.length / 2);
  const last = range(0, count)
    .flatMap((at) => call.sizes(at))
    .reduce(max, -1);
  const first = call.input(count);
  return range(0, count).reduce(
    (base, at) => scatterAt('replace', base, [call.input(at)], call.input(count + at), 'strict'),
    filled(first.dtype, [add(last, 1), ...first.shape.slice(call.x.shape.length)], 0),
  );
}

function largest(call: TfCall): Node[] {
  const [values, places] = topK(call.x, call.size(1), -1, true);
  return [values, cast(places, call.type('index_type', 'int32'))];
}

function search(isRight: boolean): (call: TfCall) => Node {
  return (call) => {
    const places = insertionPlaces(call.x, call.input(1), isRight);
    // TensorFlow's lower bound of NaN is 0.
    return cast(isRight ? places : select(compute('isNan', call.input(1)), 0, places), call.type('out_type', 'int32'));
  };
}

function bucketize(call: TfCall): Node {
  const dtype = isFloat(call.x.dtype) ? call.x.dtype : 'float64';
  return cast(insertionPlaces(vector(dtype, call.floats('boundaries', [])), cast(call.x, dtype), true), 'int32');
}

/** `bincount` clips the count that its data need, which fixes it if `minlength` and `maxlength` are equal. */
function binCount(call: TfCall): Size {
  const boundOf = (x: Node | undefined, operator: Operator): Size | undefined =>
    x?.op === 'elementwise' && x.operator === operator ? call.sizesOf(x.inputs[0])?.[0] : undefined;
  const clipped = call.input(1);
  const most = boundOf(clipped, 'min');
  return most !== undefined && most === boundOf(clipped.inputs[1], 'max') ? most : call.size(1);
}

/** Along the last axis. A value past the last bin is left out, and a negative one is an error. */
function countInBins(call: TfCall): Node {
  const [{ x }, bins, weights] = [call, binCount(call), call.input(2)];
  const isBinary = call.flag('binary_output');
  const amounts = isBinary || product(weights.shape) === 0 ? filled(weights.dtype, x.shape, 1) : weights;
  const places = compute('min', cast(x, 'int64'), scalar('int64', bins));
  const [last, zeros] = [x.shape.length - 1, filled(weights.dtype, x.shape.with(-1, add(bins, 1)), 0)];
  return slice(scatter(isBinary ? 'max' : 'sum', zeros, places, amounts, last, 'strict'), last, 0, bins);
}

/** The adjoint of a slice puts values in its places. */
function updateSlice(call: TfCall): Node {
  const { x } = call;
  const isSet = (mask: Node): Node => compute('notEqual', mask, 0);
  const spread = (values: Node): Node =>
    adjointThrough((whole) => stridedSlice(call, whole), filled(values.dtype, x.shape, 0), values);
  const { shape } = stridedSlice(call);
  const values = cast(broadcast(call.input(4), shape), isFloat(x.dtype) ? x.dtype : 'float64');
  return select(isSet(spread(filled('float32', shape, 1))), cast(spread(values), x.dtype), x);
}

function distinct(call: TfCall): Node[] {
  const { values, inverse, counts } = byFirstPlace(unique(call.x));
  return [values, ...[inverse, counts].map((own) => cast(own, call.type('out_idx', 'int32')))];
}

export const INDEXING: Lowerings<TfCall> = {
  Bucketize: bucketize,
  DenseBincount: countInBins,
  DynamicStitch: stitch,
  Gather: (call) => entries(call, 0),
  GatherNd: gatherNd,
  GatherV2: (call) => entries(call, call.number(2)),
  LowerBound: search(false),
  ParallelDynamicStitch: stitch,
  ResourceGather: (call) => entries(call, call.int('batch_dims', 0)),
  ResourceGatherNd: gatherNd,
  ReverseSequence: (call) => reverseSequences(call.x, call.input(1), call.int('seq_dim'), call.int('batch_dim', 0)),
  ScatterNd: scatterOnZeros,
  SegmentMax: sortedSegments('max'),
  SegmentMean: sortedSegments('mean'),
  SegmentMin: sortedSegments('min'),
  SegmentProd: sortedSegments('product'),
  SegmentSum: sortedSegments('sum'),
  SparseTensorDenseMatMul: sparseProduct,
  TensorScatterAdd: update('sum'),
  TensorScatterMax: update('max'),
  TensorScatterMin: update('min'),
  TensorScatterSub: update('sum', (updates) => compute('negate', updates)),
  TensorScatterUpdate: update('replace'),
  TensorStridedSliceUpdate: updateSlice,
  TopKV2: largest,
  Unique: distinct,
  UniqueWithCounts: distinct,
  UnsortedSegmentMax: unsortedSegments('max'),
  UnsortedSegmentMin: unsortedSegments('min'),
  UnsortedSegmentProd: unsortedSegments('product'),
  UnsortedSegmentSum: unsortedSegments('sum'),
  UpperBound: search(true),
  Where: (call) => nonzero(call.x),
};
