/** Normalising layers. */

import type { Node } from '../../../graph/node.js';
import { filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { dropAxes, reshape } from '../../../graph/ops/reshape.js';
import { alongAxis } from '../../../layers/axes.js';
import { batchNormalise, normaliseByRms, standardise } from '../../../layers/normalisation.js';
import { refuse } from '../../../refusal.js';
import { axisIn, quotient, range, repeated } from '../../../vocabulary/shapes.js';
import type { Args, Table } from './arguments.js';
import { vectorNorm } from './reductions.js';

/** With the weight and bias that the call has, each given a shape by `aligned`. */
function affine(y: Node, args: Args, aligned: (values: Node) => Node): Node {
  const [weight, bias] = ['weight', 'bias'].map((key) => args.optional(key));
  const scaled = weight ? compute('multiply', y, aligned(cast(weight, y.dtype))) : y;
  return bias ? compute('add', scaled, aligned(cast(bias, y.dtype))) : scaled;
}

const perChannel = (y: Node, args: Args): Node => affine(y, args, (values) => alongAxis(values, y, 1));
const epsilonOf = (args: Args): number => args.number('eps', 1e-5);
const trailingAxes = (args: Args): number[] => range(args.rank - args.list('normalized_shape').length, args.rank);

function layerNorm(args: Args): Node[] {
  const { y, centre, factor } = standardise(args.x, trailingAxes(args), epsilonOf(args));
  return [affine(y, args, (values) => values), centre, factor];
}

function groupNorm(args: Args): Node[] {
  const [{ shape }, groups] = [args.x, args.number('num_groups group')];
  const grouped = reshape(args.x, [shape[0], groups, quotient(shape.slice(1), [groups])]);
  const { y, centre, factor } = standardise(grouped, [2], epsilonOf(args));
  return [perChannel(reshape(y, shape), args), ...[centre, factor].map((own) => dropAxes(own, [2]))];
}

/** With the stored statistics, or else with those of the input over `axes`. */
function channelNorm(args: Args, axes: readonly number[]): Node[] {
  const { x } = args;
  if (args.flag('training use_input_stats')) {
    if (args.has('running_mean') && args.name !== 'instance_norm') {
      refuse('training mode, in which each call changes its statistics; call .eval() before saving');
    }
    const { y, centre, factor } = standardise(x, axes, epsilonOf(args));
    return [perChannel(y, args), ...[centre, factor].map((own) => reshape(own, [-1]))];
  }
  const statistics = [
    args.optional('weight') ?? scalar(x.dtype, 1),
    args.optional('bias') ?? scalar(x.dtype, 0),
    args.tensor('running_mean'),
    args.tensor('running_var'),
  ];
  return [batchNormalise(x, 1, statistics, epsilonOf(args)), ...repeated(filled(x.dtype, [0], 0), 2)];
}

const batchNorm = (args: Args): Node[] => channelNorm(args, [0, ...range(2, args.rank)]);

function rmsNorm(args: Args): Node[] {
  const epsilon = args.number('eps', args.x.dtype === 'float32' ? 2 ** -23 : Number.EPSILON);
  const { y, factor } = normaliseByRms(args.x, trailingAxes(args), epsilon);
  return [affine(y, args, (values) => values), factor];
}

/** The norm over all axes but one, or over all if that is -1. */
function normExcept(x: Node, axis: number, order: number): Node {
  const kept = axis === -1 ? axis : axisIn(x.shape.length, axis);
  const norms = vectorNorm(
    x,
    range(0, x.shape.length).filter((own) => own !== kept),
    order,
  );
  return axis === -1 ? reshape(norms, []) : norms;
}

function weightNorm(args: Args): Node[] {
  const norms = normExcept(args.x, args.number('dim', 0), 2);
  return [compute('multiply', args.x, compute('divide', args.tensor('g'), norms)), norms];
}

export const NORMALISATION: Table = {
  layer_norm: (args) => layerNorm(args)[0],
  native_layer_norm: layerNorm,
  group_norm: (args) => groupNorm(args)[0],
  native_group_norm: groupNorm,
  batch_norm: (args) => batchNorm(args)[0],
  'native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training _native_batch_norm_legit_functional':
    batchNorm,
  _batch_norm_no_update: (args) => [...batchNorm(args), filled('uint8', [0], 0)],
  instance_norm: (args) => channelNorm(args, range(2, args.rank))[0],
  rms_norm: (args) => rmsNorm(args)[0],
  _fused_rms_norm: rmsNorm,
  _weight_norm: (args) => weightNorm(args)[0],
  _weight_norm_interface: weightNorm,
  norm_except_dim: (args) => normExcept(args.x, args.number('dim', 0), args.number('pow', 2)),
};
