import { cast, compute, flooredQuotient, map, mean, reduce, remainder, select } from '../../graph/arithmetic.js';
import { einsum } from '../../graph/einsum.js';
import { BINARY, clip, elu, leakyRelu, TESTS, UNARY, X, Y, Z } from '../../graph/formulas.js';
import {
  alongAxis,
  batchNormalise,
  keeping,
  logSoftmax,
  normaliseLocally,
  placeOfExtreme,
  runningSum,
  scaleAndShift,
  softmax,
  standardise,
  sumOfSquares,
} from '../../graph/layers.js';
import { dropAxes, moveAxis } from '../../graph/movement.js';
import { matmul } from '../../graph/products.js';
import { axisIn, range } from '../../graph/shapes.js';
import type { Node } from '../../graph/types.js';
import { refuse } from '../../refusal.js';
import type { Lowerings } from '../operands.js';
import { comparison, folded, formula, operator, SELU } from '../shared-lowerings.js';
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
  ClipByValue: formula(clip(X, Y, Z)),
  Cumsum: (call) =>
    runningSum(call.x, axisIn(call.x.shape.length, call.number(1)), call.flag('exclusive'), call.flag('reverse')),
  DivNoNan: formula(BINARY.divideOrZero),
  Einsum: (call) => einsum(call.text('equation'), call.all),
  Elu: formula(elu(1)),
  EuclideanNorm: reduction((x, axes) => compute('sqrt', sumOfSquares(x, axes))),
  FloorDiv: (call) => flooredQuotient(call.x, call.input(1)),
  FloorMod: (call) => remainder(call.x, call.input(1), true),
  FusedBatchNorm: fusedBatchNorm,
  FusedBatchNormV2: fusedBatchNorm,
  FusedBatchNormV3: fusedBatchNorm,
  GreaterEqual: comparison(TESTS.greaterOrEqual),
  Inv: formula(UNARY.reciprocal),
  IsFinite: comparison(TESTS.isFinite),
  IsInf: comparison(TESTS.isInfinite),
  IsNan: comparison(TESTS.isNan),
  LeakyRelu: (call) => map(leakyRelu(call.float('alpha', 0.2)), [call.x]),
  LessEqual: comparison(TESTS.lessOrEqual),
  Log1p: operator('log1p'),
  LogicalAnd: comparison(TESTS.and),
  LogicalNot: comparison(TESTS.not),
  LogicalOr: comparison(TESTS.or),
  LogSoftmax: ({ x }) => logSoftmax(x, [-1]),
  LRN: localResponse,
  MatMul: product('transpose_a', 'transpose_b'),
  Max: reduction((x, axes) => reduce('max', x, axes)),
  Maximum: operator('max'),
  Mean: reduction(mean),
  Min: reduction((x, axes) => reduce('min', x, axes)),
  Minimum: operator('min'),
  MulNoNan: formula(BINARY.multiplyOrZero),
  NotEqual: comparison(TESTS.notEqual),
  Prod: reduction((x, axes) => reduce('product', x, axes)),
  RealDiv: operator('divide'),
  Relu6: formula(UNARY.relu6),
  Rint: operator('round'),
  Rsqrt: formula(UNARY.rsqrt),
  Select: selectRows,
  SelectV2: (call) => select(call.x, call.input(1), call.input(2)),
  Selu: formula(elu(SELU.alpha, SELU.scale)),
  Softmax: ({ x }) => softmax(x, [-1]),
  Square: formula(UNARY.square),
  SquaredDifference: formula(BINARY.squaredDifference),
  Sum: reduction((x, axes) => reduce('sum', x, axes)),
  Xlogy: formula(BINARY.timesLog),
};
