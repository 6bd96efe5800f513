import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { literal, scalar } from '../../graph/ops/constant.js';
import { compute, map, select } from '../../graph/ops/elementwise.js';
import { matmul } from '../../graph/ops/matmul.js';
import { reduce } from '../../graph/ops/reduce.js';
import { dropAxes, reshape } from '../../graph/ops/reshape.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { divideBySize, flooredQuotient, mean, remainder, sumOfSquares } from '../../layers/arithmetic.js';
import { alongAxis, keeping } from '../../layers/axes.js';
import { einsum } from '../../layers/einsum.js';
import { BINARY, elu, leakyRelu, SELU } from '../../layers/formulas.js';
import { batchNormalise, normaliseLocally, scaleAndShift, standardise } from '../../layers/normalisation.js';
import { placeOfExtreme } from '../../layers/places.js';
import { logSoftmax, softmax } from '../../layers/softmax.js';
import { digamma, inverseErf, logGamma, normalQuantile } from '../../layers/special-functions.js';
import { call, not, over, plus, times, where, X, Y, Z } from '../../vocabulary/formula.js';
import { axisIn, exactQuotient, fixed, permuted, range } from '../../vocabulary/shapes.js';
import { floorDivide, isFixed, max, multiply, sameSizes, subtract } from '../../vocabulary/size.js';
import { isFloat } from '../../vocabulary/types.js';
import type { Lowerings } from '../common/operands.js';
import { folded, formula, operator, running } from '../common/operators.js';
import type { TfCall } from './call.js';

type Lowering = (call: TfCall) => Node;

function reduction(over: (x: Node, axes: readonly number[]) => Node): Lowering {
  return (call) => keeping(call.flag('keep_dims'), over(call.x, call.numbers(1)), call.numbers(1));
}

function product(...flags: readonly string[]): Lowering {
  return (call) => {
    const [x, y] = flags.map((flag, at) => (call.flag(flag) ? moveAxis(call.input(at), -1, -2) : call.input(at)));
    // Narrow integers are widened before they are multiplied.
    const dtype = call.type('Tout', x.dtype);
    return matmul(cast(x, dtype), cast(y, dtype));
  };
}

function extreme(kind: 'min' | 'max'): Lowering {
  return (call) => {
    const axis = axisIn(call.x.shape.length, call.number(1));
    return cast(dropAxes(placeOfExtreme(kind, call.x, axis, false), [axis]), call.type('output_type', 'int64'));
  };
}

/**
 * Keras 2 uses the training form, which takes its statistics from the operand, for layer normalisation. After the result
 * come the running mean and variance, and then three outputs that are meant for the gradient.
 */
function fusedBatchNorm(call: TfCall): Node[] {
  const { x } = call;
  const axis = call.hasChannelsFirst ? 1 : x.shape.length - 1;
  const [epsilon, share] = [call.float('epsilon', 1e-4), call.float('exponential_avg_factor', 1)];
  const [given, spare] = [call.all.slice(3), scalar(x.dtype, 0)];
  if (!call.flag('is_training', true))
    return [batchNormalise(x, axis, call.all.slice(1), epsilon), ...given, ...given, spare];
  const others = range(0, x.shape.length).filter((own) => own !== axis);
  const { y, centre } = standardise(x, others, epsilon);
  const squares = sumOfSquares(compute('subtract', x, centre), others);
  const count = multiply(...permuted(x.shape, others));
  const [average, biased, unbiased] = [
    centre,
    divideBySize(squares, count),
    divideBySize(squares, max(subtract(count, 1), 1)),
  ].map((own) => dropAxes(own, others));
  const running = [average, unbiased].map((own, at) =>
    share === 1 ? own : map(plus(times(X, 1 - share), times(Y, share)), [call.input(3 + at), own]),
  );
  return [scaleAndShift(y, axis, call.input(1), call.input(2)), ...running, average, biased, spare];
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

/**
 * Gradients divide one shape by another as `a // max(b, 1)`. Where `b` is 0 the result only scales an empty tensor, so
 * the exact quotient serves, and it does not depend on the batch.
 */
function floorDivision(call: TfCall): Node {
  const [x, y] = [call.x, call.input(1)];
  const isGuarded = y.op === 'elementwise' && y.operator === 'max' && !isFloat(y.dtype) && sameSizes(x.shape, y.shape);
  const [above, below, floor] = (isGuarded ? [x, ...y.inputs] : []).map((own) => call.sizesOf(own));
  if (above && below?.length === above.length && floor?.every((own) => own === 1) && !below.every(isFixed)) {
    const exact = below.flatMap((own, at) =>
      isFixed(own) ? floorDivide(above[at], Math.max(own, 1)) : (exactQuotient(above[at], own) ?? []),
    );
    if (exact.length === above.length) return literal(x.dtype, x.shape.map(fixed), exact);
  }
  return flooredQuotient(x, y);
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
  BatchMatMulV3: product('adj_x', 'adj_y'),
  BiasAdd: addBias,
  BiasAddV1: addBias,
  BitwiseAnd: operator('bitAnd'),
  BitwiseOr: operator('bitOr'),
  BitwiseXor: operator('bitXor'),
  ClipByValue: formula(call('atLeast', call('atMost', X, Z), Y)),
  Cumprod: running('product'),
  Cumsum: running('sum'),
  Digamma: digamma,
  DivNoNan: formula(BINARY.divideOrZero),
  Einsum: (call) => einsum(call.text('equation'), call.all),
  Elu: formula(elu(1)),
  Erfinv: inverseErf,
  EuclideanNorm: reduction((x, axes) => compute('rootOfSquares', sumOfSquares(x, axes))),
  FloorDiv: floorDivision,
  FloorMod: (call) => remainder(call.x, call.input(1), true),
  FusedBatchNorm: fusedBatchNorm,
  FusedBatchNormV2: fusedBatchNorm,
  FusedBatchNormV3: fusedBatchNorm,
  GreaterEqual: operator('greaterOrEqual'),
  Inv: operator('reciprocal'),
  IsFinite: operator('isFinite'),
  IsInf: operator('isInfinite'),
  IsNan: operator('isNan'),
  L2Loss: ({ x }) => compute('multiply', reshape(sumOfSquares(x, range(0, x.shape.length)), []), 0.5),
  LeakyRelu: (call) => map(leakyRelu(call.float('alpha', 0.2)), [call.x]),
  LessEqual: operator('lessOrEqual'),
  Lgamma: logGamma,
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
  Mod: (call) => remainder(call.x, call.input(1), false),
  MulNoNan: formula(BINARY.multiplyOrZero),
  Ndtri: normalQuantile,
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
  TruncateMod: (call) => remainder(call.x, call.input(1), false),
  Xdivy: formula(where(not(X), 0, over(X, Y))),
  Xlog1py: formula(where(not(X), 0, times(X, call('log1p', Y)))),
  Xlogy: formula(BINARY.timesLog),
};
