import { inTrainingMode } from '../../graph/effects.js';
import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, map } from '../../graph/ops/elementwise.js';
import { reduce } from '../../graph/ops/reduce.js';
import { reshape } from '../../graph/ops/reshape.js';
import { sumOfSquares } from '../../layers/arithmetic.js';
import { onChannelsFirst } from '../../layers/axes.js';
import { BINARY } from '../../layers/formulas.js';
import { inRange, moments } from '../../layers/moments.js';
import {
  batchNormalise,
  normaliseByRms,
  normaliseLocally,
  scaleAndShift,
  standardise,
} from '../../layers/normalisation.js';
import { refuse } from '../../refusal.js';
import { minus, over, plus, X, Y, Z } from '../../vocabulary/formula.js';
import { axisIn, product, range } from '../../vocabulary/shapes.js';
import { floorDivide } from '../../vocabulary/size.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

const epsilonOf = (call: OnnxCall): number => call.float('epsilon', 1e-5);

function trailingAxes(call: OnnxCall): number[] {
  const rank = call.x.shape.length;
  return range(axisIn(rank, call.int('axis', -1)), rank);
}

function batchNormalisation(call: OnnxCall): Node {
  const { version, outputCount } = call.site;
  if (!call.flag('spatial', true)) refuse('statistics for each place');
  const axis = call.x.shape.length > 1 ? 1 : 0;
  if (!call.flag('training_mode') && call.flag('is_test', version >= 7) && outputCount === 1)
    return batchNormalise(call.x, axis, call.all.slice(1), epsilonOf(call));
  const { y } = standardise(call.x, range(0, call.x.shape.length).toSpliced(axis, 1), epsilonOf(call));
  return inTrainingMode('BatchNorm', scaleAndShift(y, axis, call.input(1), call.input(2)));
}

function layerNormalisation(call: OnnxCall): Node[] {
  const { y, centre, factor } = standardise(call.x, trailingAxes(call), epsilonOf(call));
  const scaled = compute('multiply', y, call.input(1));
  const result = call.has(2) ? compute('add', scaled, call.input(2)) : scaled;
  return [result, cast(centre, 'float32'), cast(factor, 'float32')];
}

function rmsNormalisation(call: OnnxCall): Node {
  return compute('multiply', normaliseByRms(call.x, trailingAxes(call), epsilonOf(call)).y, call.input(1));
}

/** Version 18 has a scale and an offset for each group, and version 21 for each channel. */
function groupNormalisation(call: OnnxCall): Node {
  const [x, groups] = [call.x, call.int('num_groups')];
  if (x.shape.length < 2 || groups < 1) refuse(`${groups} groups of an operand of rank ${x.shape.length}`);
  const grouped = reshape(x, [x.shape[0], groups, floorDivide(product(x.shape.slice(1)), groups)]);
  const { y } = standardise(grouped, [2], epsilonOf(call));
  const scaled = (own: Node): Node => scaleAndShift(own, 1, call.input(1), call.input(2));
  return call.site.version < 21 ? reshape(scaled(y), x.shape) : scaled(reshape(y, x.shape));
}

function instanceNormalisation(call: OnnxCall): Node {
  const { y } = standardise(call.x, range(2, call.x.shape.length), epsilonOf(call));
  return scaleAndShift(y, 1, call.input(1), call.input(2));
}

function meanVariance(call: OnnxCall): Node {
  const given = call.ints('axes', [0, 2, 3]);
  const axes = given.length > 0 ? given : range(0, call.x.shape.length);
  const { centre, deviation } = moments(
    call.x,
    axes,
    scalar(call.x.dtype, product(axes.map((axis) => call.x.shape.at(axis) ?? 1))),
  );
  return map(over(minus(X, Y), plus(Z, call.float('epsilon', 1e-9))), [call.x, centre, deviation]);
}

function lpNormalisation(call: OnnxCall): Node {
  const [axes, order] = [[call.int('axis', -1)], call.int('p', 2)];
  const [x] = inRange(call.x, axes);
  if (order !== 1 && order !== 2) refuse(`p = ${order}`);
  const norm = order === 1 ? reduce('sum', compute('abs', x), axes) : compute('rootOfSquares', sumOfSquares(x, axes));
  return map(BINARY.divideOrZero, [x, norm]);
}

function localResponse(call: OnnxCall): Node {
  const size = call.int('size');
  const reach = [Math.floor((size - 1) / 2), Math.ceil((size - 1) / 2)];
  const [bias, alpha, beta] = [call.float('bias', 1), call.float('alpha', 1e-4), call.float('beta', 0.75)];
  return onChannelsFirst(call.x, (x) => normaliseLocally(x, reach, bias, alpha / size, beta));
}

export const NORMALISATION: Lowerings<OnnxCall> = {
  BatchNormalization: batchNormalisation,
  GroupNormalization: groupNormalisation,
  InstanceNormalization: instanceNormalisation,
  LayerNormalization: layerNormalisation,
  LpNormalization: lpNormalisation,
  LRN: localResponse,
  MeanVarianceNormalization: meanVariance,
  RMSNormalization: rmsNormalisation,
};
