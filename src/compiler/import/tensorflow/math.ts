import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { compute, map, select } from '../../graph/ops/elementwise.js';
import { matmul } from '../../graph/ops/matmul.js';
import { reduce } from '../../graph/ops/reduce.js';
import { dropAxes } from '../../graph/ops/reshape.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { cumulative, flooredQuotient, mean, remainder, sumOfSquares } from '../../layers/arithmetic.js';
import { alongAxis, keeping } from '../../layers/axes.js';
import { einsum } from '../../layers/einsum.js';
import { BINARY, elu, leakyRelu, SELU } from '../../layers/formulas.js';
import { batchNormalise, normaliseLocally, scaleAndShift, standardise } from '../../layers/normalisation.js';
import { placeOfExtreme } from '../../layers/places.js';
import { logSoftmax, softmax } from '../../layers/softmax.js';
import { refuse } from '../../refusal.js';
import { call, X, Y, Z } from '../../vocabulary/formula.js';
import { axisIn, range } from '../../vocabulary/shapes.js';
import type { Lowerings } from '../common/operands.js';
import { folded, formula, operator } from '../common/operators.js';
import type { TfCall } from './call.js';

type Lowering = (call: TfCall) => Node;

function reduction(over: (x: Node, axes: readonly number[]) => Node): Lowering {
  return (call) => keeping(call.flag('keep_dims'), over(call.x, call.numbers(1)), call.numbers(1));
}

function product(...flags: readonly string[]): Lowering {
  return (call) => {
    const [x, y] = flags.map((flag, at) => (call.flag(flag) ? moveAxis(call.input(at), -1, -2) : call.input(at)));
    return matmul(x, y);
  };
}

function extreme(kind: 'min' | 'max'): Lowering {
  return (call) => {
    const axis = axisIn(call.x.shape.length, call.number(1));
    return cast(dropAxes(placeOfExtreme(kind, call.x, axis, false), [axis]), call.type('output_type', 'int64'));
  };
}

/** Keras 2 uses the training form, which takes its statistics from the operand, for layer normalisation. */
function fusedBatchNorm(call: TfCall): Node {
  const { x } = call;
  const axis = call.hasChannelsFirst ? 1 : x.shape.length - 1;
  const epsilon = call.float('epsilon', 1e-4);
  if (!call.flag('is_training', true)) return batchNormalise(x, axis, call.all.slice(1), epsilon);
  const others = range(0, x.shape.length).filter((own) => own !== axis);
  return scaleAndShift(standardise(x, others, epsilon).y, axis, call.input(1), call.input(2));
}

function localResponse(call: TfCall): Node {
  const radius = call.int('depth_radius', 5);
  return normaliseLocally(
    call.x,
    [radius, radius],
    call.float('bias', 1),
    call.float('alpha', 1),
    call.float('beta', 0.5),
  );
}

/** In the first version, a condition of rank 1 picks whole rows. */
function selectRows(call: TfCall): Node {
  const [condition, whereTrue] = [call.x, call.input(1)];
  return select(
    condition.shape.length === 1 ? alongAxis(condition, whereTrue, 0) : condition,
    whereTrue,
    call.input(2),
  );
}

const addBias: Lowering = (call) =>
  compute('add', call.x, alongAxis(call.input(1), call.x, call.hasChannelsFirst ? 1 : -1));

export const MATH: Lowerings<TfCall> = {
  AddN: folded('add'),
  AddV2: operator('add'),
  All: reduction((x, axes) => reduce('min', x, axes)),
  Any: reduction((x, axes) => reduce('max', x, axes)),
  ArgMax: extreme('max'),
  ArgMin: extreme('min'),
  Atan2: operator('atan2'),
  BatchMatMul: product('adj_x', 'adj_y'),
  BatchMatMulV2: product('adj_x', 'adj_y'),
  BatchMatMulV3: (call) => cast(product('adj_x', 'adj_y')(call), call.type('Tout')),
  BiasAdd: addBias,
  BiasAddV1: addBias,
  Cast: (call) => (call.flag('Truncate') ? refuse('truncation') : cast(call.x, call.type('DstT'))),
  ClipByValue: formula(call('atLeast', call('atMost', X, Z), Y)),
  Cumsum: (call) =>
    cumulative(
      'sum',
      call.x,
      axisIn(call.x.shape.length, call.number(1)),
      call.flag('exclusive'),
      call.flag('reverse'),
    ),
  DivNoNan: formula(BINARY.divideOrZero),
  Einsum: (call) => einsum(call.text('equation'), call.all),
  Elu: formula(elu(1)),
  EuclideanNorm: reduction((x, axes) => compute('rootOfSquares', sumOfSquares(x, axes))),
  FloorDiv: (call) => flooredQuotient(call.x, call.input(1)),
  FloorMod: (call) => remainder(call.x, call.input(1), true),
  FusedBatchNorm: fusedBatchNorm,
  FusedBatchNormV2: fusedBatchNorm,
  FusedBatchNormV3: fusedBatchNorm,
  GreaterEqual: operator('greaterOrEqual'),
  Inv: operator('reciprocal'),
  IsFinite: operator('isFinite'),
  IsInf: operator('isInfinite'),
  IsNan: operator('isNan'),
  LeakyRelu: (call) => map(leakyRelu(call.float('alpha', 0.2)), [call.x]),
  LessEqual: operator('lessOrEqual'),
  Log1p: operator('log1p'),
  LogicalAnd: operator('and'),
  LogicalNot: operator('not'),
  LogicalOr: operator('or'),
  LogSoftmax: ({ x }) => logSoftmax(x, [-1]),
  LRN: localResponse,
  MatMul: product('transpose_a', 'transpose_b'),
  Max: reduction((x, axes) => reduce('max', x, axes)),
  Maximum: operator('max'),
  Mean: reduction(mean),
  Min: reduction((x, axes) => reduce('min', x, axes)),
  Minimum: operator('min'),
  MulNoNan: formula(BINARY.multiplyOrZero),
  NotEqual: operator('notEqual'),
  Prod: reduction((x, axes) => reduce('product', x, axes)),
  RealDiv: operator('divide'),
  Relu6: formula(call('hardTanh', X, 0, 6)),
  Rint: operator('round'),
  Rsqrt: operator('rsqrt'),
  Select: selectRows,
  SelectV2: (call) => select(call.x, call.input(1), call.input(2)),
  Selu: formula(elu(SELU.alpha, SELU.scale)),
  Softmax: ({ x }) => softmax(x, [-1]),
  Square: operator('square'),
  SquaredDifference: formula(BINARY.squaredDifference),
  Sum: reduction((x, axes) => reduce('sum', x, axes)),
  Xlogy: formula(BINARY.timesLog),
};
