/** The operators of autograd, which a graph has if a gradient, such as a force, was taken while it was traced. */

import { gradientsOf } from '../../../derive/gradient.js';
import type { Node } from '../../../graph/node.js';
import { filled, zerosLike } from '../../../graph/ops/broadcast.js';
import { compute, map } from '../../../graph/ops/elementwise.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { dropAxes, reshape, withRank } from '../../../graph/ops/reshape.js';
import { call, type Formula, less, minus, plus, times, where, X, Y, Z } from '../../../vocabulary/formula.js';
import { range } from '../../../vocabulary/shapes.js';
import type { Lowering, Operand } from '../common/operands.js';
import { type Args, inEachRank, type Table, tensorOf } from './arguments.js';
import { lookUp } from './table.js';

/** The adjoints of some of an operator's arguments, from the first of `args`. They come from its own lowering. */
function adjointsThrough(name: string, args: Args, variables: Readonly<Record<string, Node>>): Node[] {
  const own = Object.values(variables).map((x) => reshape(withRank(x, x.shape.length + 1), x.shape));
  const given = Object.keys(variables).map((key, at) => [key, own[at]] as const);
  const others = [...args.call.args].filter(([key]) => !Object.hasOwn(variables, key));
  const result = (lookUp(name) as Lowering)({ name, overload: '', args: new Map([...given, ...others]) });
  const adjoints = gradientsOf([[tensorOf([result].flat()[0]), args.x]], own);
  return adjoints.map((adjoint, at) => adjoint ?? zerosLike(own[at]));
}

/** `self` is given or, for a linear operator, only its shape. */
function ofSelf(args: Args): Node {
  const self = args.optional('self') ?? filled(args.x.dtype, args.sizes('input_sizes input_size'), 0);
  return adjointsThrough(args.name.replace(/_backward$/, ''), args, { self })[0];
}

function ofLayer(args: Args): Operand[] {
  const weight = args.optional('weight');
  const name = args.name.replace(/_backward$/, '');
  const [input, ofWeight] = adjointsThrough(name, args, { input: args.tensor('input'), ...(weight && { weight }) });
  const summed = name.includes('layer')
    ? range(0, args.rank - args.list('normalized_shape').length)
    : [0, ...range(2, args.rank)];
  return [input, ofWeight ?? null, dropAxes(reduce('sum', args.x, summed), summed)];
}

/** `slope` is in terms of the operator's operand or result, whichever autograd has kept. */
const bySlope =
  (slopeFor: (args: Args) => Formula): Table[string] =>
  (args) =>
    map(call('scale', Y, slopeFor(args)), [args.tensor('output self_or_result self'), args.x]);

function eluSlope(args: Args): Formula {
  const [alpha, scale, steepness] = ['alpha', 'scale', 'input_scale'].map((key) => args.number(key));
  const below = args.flag('is_result')
    ? plus(X, alpha * scale)
    : times(call('exp', times(X, steepness)), alpha * scale);
  return where(less(0, X), scale, times(below, steepness));
}

const FORWARD_OPERATORS = `
  avg_pool2d avg_pool3d _adaptive_avg_pool2d diagonal gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu
  log_sigmoid logit max_pool2d_with_indices max_pool3d_with_indices mish ${inEachRank('reflection_pad#d', 'replication_pad#d')}
  select silu slice softplus softshrink ${inEachRank('upsample_nearest#d')} upsample_linear1d upsample_bilinear2d`;

export const BACKWARD: Table = {
  [FORWARD_OPERATORS.trim()
    .split(/\s+/)
    .map((name) => `${name}_backward`)
    .join(' ')]: ofSelf,
  'convolution_backward native_layer_norm_backward native_group_norm_backward': ofLayer,
  tanh_backward: bySlope(() => minus(1, call('square', X))),
  sigmoid_backward: bySlope(() => times(X, minus(1, X))),
  threshold_backward: bySlope((args) => less(args.number('threshold'), X)),
  elu_backward: bySlope(eluSlope),
  _softmax_backward_data(args) {
    const shares = args.tensor('output');
    return map(times(Y, minus(X, Z)), [
      args.x,
      shares,
      reduce('sum', compute('multiply', args.x, shares), args.axes()),
    ]);
  },
  _log_softmax_backward_data: (args) =>
    map(minus(X, times(call('exp', Y), Z)), [args.x, args.tensor('output'), reduce('sum', args.x, args.axes())]),
};
