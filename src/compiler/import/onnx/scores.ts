/** What ONNX-ML's models share: their features, and the way from scores to results. */

import { assumeEqual } from '../../graph/assumptions.js';
import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { concat } from '../../graph/ops/concat.js';
import { constant, vector } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { dropAxes, withRank } from '../../graph/ops/reshape.js';
import { makeTensor } from '../../graph/tensors.js';
import { placeOfExtreme } from '../../layers/places.js';
import { softmax } from '../../layers/softmax.js';
import { refuse } from '../../refusal.js';
import { isFloat, type PlanDType } from '../../vocabulary/types.js';
import type { Value } from '../common/gaps.js';
import type { OnnxCall } from './call.js';

/** `[rows, features]`, as reals. One row may come without its axis. */
export function featuresOf({ x }: OnnxCall): Node {
  if (x.shape.length < 1 || x.shape.length > 2) refuse(`features of rank ${x.shape.length}`);
  return withRank(isFloat(x.dtype) ? x : cast(x, 'float32'), 2);
}

/** A list of reals, which may be stored as a tensor so that it keeps double precision. */
export function realsOf(call: OnnxCall, name: string): readonly number[] {
  return call.attribute(`${name}_as_tensor`) ? call.elements(`${name}_as_tensor`) : call.floats(name, []);
}

export function matrixOf(dtype: PlanDType, values: readonly number[], rows: number): Node {
  if (!(rows >= 1) || values.length % rows !== 0) refuse(`${values.length} coefficients in ${rows} rows`);
  return constant(makeTensor(dtype, [rows, values.length / rows], values));
}

/** Scores of 0 stay 0. */
function softmaxOfOthers(scores: Node): Node {
  const isZero = compute('lessOrEqual', compute('abs', scores), 1e-7);
  return select(isZero, 0, softmax(select(isZero, -Infinity, scores), [1]));
}

/** In the order of their codes. */
export const TRANSFORMS: Readonly<Record<string, (scores: Node) => Node>> = {
  NONE: (scores) => scores,
  SOFTMAX: (scores) => softmax(scores, [1]),
  LOGISTIC: (scores) => compute('sigmoid', scores),
  SOFTMAX_ZERO: softmaxOfOthers,
};

export function transformed(call: OnnxCall, scores: Node): Node {
  return cast(call.choice('post_transform', 'NONE', TRANSFORMS)(scores), 'float32');
}

/** The classes, from the attribute `name` or from its fellow for text. */
export function classesOf(call: OnnxCall, name: string): { count: number; labelsAt(places: Node): Value } {
  const [numbers, texts] = [call.table(name), call.attribute('classlabels_strings')?.texts ?? []];
  return {
    count: numbers.length || texts.length,
    labelsAt: (places) =>
      numbers.length > 0
        ? take(vector('int64', numbers), dropAxes(places, [1]), 0, 'lenient')
        : call.gap('labels that are text; choose its scores with --output'),
  };
}

/** The label and the scores. One score for two classes is the second's, and `isShare` if the two add up to 1. */
export function classified(call: OnnxCall, labelsName: string, scores: Node, isShare = false): Value[] {
  const { count, labelsAt } = classesOf(call, labelsName);
  const isBinary = count === 2 && scores.shape[1] === 1;
  const all = isBinary ? concat([compute('subtract', Number(isShare), scores), scores], 1) : scores;
  assumeEqual(all.shape[1], count);
  return [labelsAt(placeOfExtreme('max', all, 1, false)), transformed(call, all)];
}
