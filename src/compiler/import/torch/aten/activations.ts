/** Activation functions. */

import type { Node } from '../../../graph/node.js';
import { filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { map } from '../../../graph/ops/elementwise.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { softmaxOrZero } from '../../../layers/attention.js';
import { split } from '../../../layers/axes.js';
import { elu, leakyRelu, SELU, shrink } from '../../../layers/formulas.js';
import { logSoftmax, softmax } from '../../../layers/softmax.js';
import { refuse } from '../../../refusal.js';
import { call, type Formula, less, over, plus, times, where, X, Y } from '../../../vocabulary/formula.js';
import type { Operator } from '../../../vocabulary/scalar-operators.js';
import { repeated } from '../../../vocabulary/shapes.js';
import { floorDivide } from '../../../vocabulary/size.js';
import type { Args, Table } from './arguments.js';

const applying =
  (formulaFor: (args: Args) => Formula) =>
  (args: Args): Node =>
    map(formulaFor(args), [args.x]);
const named = (operator: Operator): Table[string] => applying(() => call(operator, X));
const logSigmoid = call('negate', call('softplus', call('negate', X)));

function softplus(args: Args): Formula {
  const beta = args.number('beta', 1);
  const steep = beta === 1 ? X : times(X, beta);
  const smooth = call('softplus', steep);
  return where(less(args.number('threshold', 20), steep), X, beta === 1 ? smooth : over(smooth, beta));
}

function alongDim(layer: (x: Node, axes: readonly number[]) => Node): Table[string] {
  return (args) => layer(cast(args.x, args.dtype(args.x.dtype)), args.axes());
}

export const ACTIVATIONS: Table = {
  relu: named('relu'),
  silu: named('silu'),
  mish: named('mish'),
  hardswish: named('hardSwish'),
  gelu: applying((args) => call(args.choice<Operator>('approximate', { none: 'gelu', tanh: 'geluByTanh' }, 'none'), X)),
  relu6: applying(() => call('hardTanh', X, 0, 6)),
  hardtanh: applying((args) => call('hardTanh', X, args.number('min_val', -1), args.number('max_val', 1))),
  hardsigmoid: applying(() => over(call('hardTanh', plus(X, 3), 0, 6), 6)),
  leaky_relu: applying((args) => leakyRelu(args.number('negative_slope', 0.01))),
  'rrelu rrelu_with_noise': applying((args) =>
    args.flag('training')
      ? refuse('training mode; call .eval() before saving')
      : leakyRelu((args.number('lower', 1 / 8) + args.number('upper', 1 / 3)) / 2),
  ),
  prelu: (args) =>
    map(leakyRelu(Y), [
      args.x,
      reshape(args.tensor('weight'), args.rank === 0 ? [] : [-1, ...repeated(1, args.rank - 2)]),
    ]),
  _prelu_kernel: (args) => map(leakyRelu(Y), [args.x, args.tensor('weight')]),
  elu: applying((args) => elu(args.number('alpha', 1), args.number('scale', 1), 1 / args.number('input_scale', 1))),
  celu: applying((args) => elu(args.number('alpha', 1), 1, args.number('alpha', 1))),
  selu: applying(() => elu(SELU.alpha, SELU.scale)),
  softplus: applying(softplus),
  log_sigmoid: applying(() => logSigmoid),
  log_sigmoid_forward: ({ x }) => [map(logSigmoid, [x]), filled(x.dtype, x.shape, 0)],
  threshold: applying((args) => where(call('lessOrEqual', X, args.number('threshold')), args.number('value'), X)),
  hardshrink: applying((args) => shrink(args.number('lambd', 0.5), 0)),
  softshrink: applying((args) => shrink(args.number('lambd', 0.5), args.number('lambd', 0.5))),
  glu(args) {
    const axis = args.axis('dim', -1);
    return map(times(X, call('sigmoid', Y)), split(args.x, axis, repeated(floorDivide(args.x.shape[axis], 2), 2)));
  },
  'softmax _softmax special_softmax': alongDim(softmax),
  'log_softmax _log_softmax special_log_softmax': alongDim(logSoftmax),
  _safe_softmax: alongDim(softmaxOrZero),
};
