/** Random numbers. The seed that `load` is given decides them, and not a node's own. */

import { inTrainingMode } from '../../graph/effects.js';
import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { uniform } from '../../graph/ops/random.js';
import { categorical, normal } from '../../layers/random.js';
import type { Shape } from '../../vocabulary/shapes.js';
import type { PlanDType } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import type { OnnxCall } from './call.js';

type Draw = (call: OnnxCall, dtype: PlanDType, shape: Shape) => Node;

const stretched = (x: Node, scale: number, offset: number): Node =>
  compute('add', compute('multiply', x, scale), offset);

const between: Draw = (call, dtype, shape) =>
  stretched(uniform(dtype, shape), call.float('high', 1) - call.float('low', 0), call.float('low', 0));
const around: Draw = (call, dtype, shape) =>
  stretched(normal(dtype, shape), call.float('scale', 1), call.float('mean', 0));

function dropout(call: OnnxCall): Node[] {
  const { x } = call;
  const ratio = call.has(1) ? cast(call.input(1), x.dtype) : scalar(x.dtype, call.float('ratio', 0.5));
  const isTraining = !call.flag('is_test', call.site.version >= 7) || (call.has(2) && call.number(2) !== 0);
  if (!isTraining || (call.has(1) && call.knownNumber(1) === 0)) return [x, filled('bool', x.shape, 1)];
  const isKept = inTrainingMode('Dropout', compute('greaterOrEqual', uniform(x.dtype, x.shape), ratio));
  return [select(isKept, compute('divide', x, compute('subtract', 1, ratio)), 0), isKept];
}

export const RANDOM: Lowerings<OnnxCall> = {
  Bernoulli: (call) =>
    cast(compute('less', uniform(call.x.dtype, call.x.shape), call.x), call.type('dtype', call.x.dtype)),
  Dropout: dropout,
  Multinomial: (call) => cast(categorical(call.x, call.int('sample_size', 1)), call.type('dtype', 'int32')),
  RandomNormal: (call) => around(call, call.type('dtype', 'float32'), call.ints('shape')),
  RandomNormalLike: (call) => around(call, call.type('dtype', call.x.dtype), call.x.shape),
  RandomUniform: (call) => between(call, call.type('dtype', 'float32'), call.ints('shape')),
  RandomUniformLike: (call) => between(call, call.type('dtype', call.x.dtype), call.x.shape),
};
