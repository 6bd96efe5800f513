import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute, map, select } from '../../graph/ops/elementwise.js';
import { placesAlong } from '../../graph/ops/iota.js';
import { matmul } from '../../graph/ops/matmul.js';
import { reduce } from '../../graph/ops/reduce.js';
import { reshape } from '../../graph/ops/reshape.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { mean, remainder, sumOfSquares } from '../../layers/arithmetic.js';
import { keeping } from '../../layers/axes.js';
import { einsum } from '../../layers/einsum.js';
import { elu, hardSigmoid, leakyRelu, SELU, shrink, swish, thresholdedRelu } from '../../layers/formulas.js';
import { placeOfExtreme } from '../../layers/places.js';
import { cumulativeLogSumExp } from '../../layers/running.js';
import { logSoftmax, logSumExp, softmax } from '../../layers/softmax.js';
import { type Formula, Y } from '../../vocabulary/formula.js';
import { axisIn, permuted, product, range, repeated } from '../../vocabulary/shapes.js';
import type { Lowerings } from '../common/operands.js';
import { folded, operator, running } from '../common/operators.js';
import type { OnnxCall } from './call.js';
import { dtypeOf } from './tensors.js';

type Lowering = (call: OnnxCall) => Node;
type OverAxes = (x: Node, axes: readonly number[]) => Node;

function activation(formulaOf: (call: OnnxCall) => Formula): Lowering {
  return (call) => map(formulaOf(call), [call.x]);
}

function reduction(over: OverAxes): Lowering {
  return (call) => {
    const given = call.list('axes', 1) ?? [];
    const isAll = !call.flag('noop_with_empty_axes') && given.length === 0;
    const axes = isAll ? range(0, call.x.shape.length) : given;
    return keeping(call.flag('keepdims', true), over(call.x, axes), axes);
  };
}

/** Before version 13, the axis and all that follow it count as one. */
function normalised(over: OverAxes): Lowering {
  return (call) => {
    const [rank, isOld] = [call.x.shape.length, call.site.version < 13];
    const axis = axisIn(rank, call.int('axis', isOld ? 1 : -1));
    return over(call.x, range(axis, isOld ? rank : axis + 1));
  };
}

function extreme(kind: 'min' | 'max'): Lowering {
  return (call) => {
    const axis = axisIn(call.x.shape.length, call.int('axis', 0));
    const places = placeOfExtreme(kind, call.x, axis, call.flag('select_last_index'));
    return keeping(call.flag('keepdims', true), places, [axis]);
  };
}

function gemm(call: OnnxCall): Node {
  const [x, y] = ['transA', 'transB'].map((flag, at) => {
    const factor = call.input(at);
    return call.flag(flag) && factor.shape.length > 1 ? moveAxis(factor, -1, -2) : factor;
  });
  const scaled = (term: Node, factor: number): Node => (factor === 1 ? term : compute('multiply', term, factor));
  const [product, beta] = [scaled(matmul(x, y), call.float('alpha', 1)), call.float('beta', 1)];
  return call.has(2) && beta !== 0 ? compute('add', product, scaled(call.input(2), beta)) : product;
}

function clip(call: OnnxCall): Node {
  return (['min', 'max'] as const).reduce((x, name, at) => {
    const given = call.has(at + 1) ? call.input(at + 1) : undefined;
    const bound = call.attribute(name) ? scalar(x.dtype, call.float(name, 0)) : given;
    return bound ? compute(name === 'min' ? 'atLeast' : 'atMost', x, bound) : x;
  }, call.x);
}

/** Before version 7, a list of slopes goes along the channels. */
function parametricRelu(call: OnnxCall): Node {
  const [x, slopes] = [call.x, call.input(1)];
  const isList = call.site.version < 7 && slopes.shape.length === 1 && x.shape.length > 2;
  return map(leakyRelu(Y), [x, isList ? reshape(slopes, [-1, ...repeated(1, x.shape.length - 2)]) : slopes]);
}

function isInfinite(call: OnnxCall): Node {
  const [low, high] = [call.flag('detect_negative', true), call.flag('detect_positive', true)];
  return compute(
    'or',
    compute('equal', call.x, low ? -Infinity : NaN),
    compute('equal', call.x, high ? Infinity : NaN),
  );
}

function hardMaximum(x: Node, axes: readonly number[]): Node {
  const lines = reshape(x, x.shape.toSpliced(axes[0], axes.length, product(permuted(x.shape, axes))));
  const isFirst = compute('equal', placesAlong(lines.shape, axes[0]), placeOfExtreme('max', lines, axes[0], false));
  return reshape(cast(isFirst, x.dtype), x.shape);
}

const gelu: Lowering = (call) =>
  compute(call.choice('approximate', 'none', { none: 'gelu', tanh: 'geluByTanh' } as const), call.x);
const swished = activation((call) => swish(call.float('alpha', 1)));
const gated =
  (gate: Lowering): Lowering =>
  (call) =>
    compute('multiply', gate(call), call.input(1));

const sum: OverAxes = (x, axes) => reduce('sum', x, axes);

export const MATH: Lowerings<OnnxCall> = {
  And: operator('and'),
  ArgMax: extreme('max'),
  ArgMin: extreme('min'),
  BitShift: (call) =>
    operator(call.choice('direction', undefined, { LEFT: 'shiftLeft', RIGHT: 'shiftRight' } as const))(call),
  BitwiseAnd: operator('bitAnd'),
  BitwiseNot: ({ x }) => compute('bitXor', x, x.dtype === 'uint8' ? 255 : -1),
  BitwiseOr: operator('bitOr'),
  BitwiseXor: operator('bitXor'),
  Cast: (call) => cast(call.x, dtypeOf(call.int('to'))),
  CastLike: (call) => cast(call.x, call.input(1).dtype),
  Celu: activation((call) => elu(call.float('alpha', 1), 1, call.float('alpha', 1))),
  Clip: clip,
  CumProd: running('product'),
  CumSum: running('sum'),
  Einsum: (call) => einsum(call.text('equation'), call.all),
  Elu: activation((call) => elu(call.float('alpha', 1))),
  GeGLU: gated(gelu),
  Gelu: gelu,
  Gemm: gemm,
  GreaterOrEqual: operator('greaterOrEqual'),
  Hardmax: normalised(hardMaximum),
  HardSigmoid: activation((call) => hardSigmoid(call.float('alpha', 0.2), call.float('beta', 0.5))),
  HardSwish: operator('hardSwish'),
  IsInf: isInfinite,
  IsNaN: operator('isNan'),
  LeakyRelu: activation((call) => leakyRelu(call.float('alpha', 0.01))),
  LessOrEqual: operator('lessOrEqual'),
  Log1p: operator('log1p'),
  LogCumSumExp: (call) => cumulativeLogSumExp(call.x, axisIn(call.x.shape.length, call.int('axis', 0))),
  LogSoftmax: normalised(logSoftmax),
  MatMul: (call) => matmul(call.x, call.input(1)),
  Max: folded('max'),
  Mean: (call) => compute('divide', folded('add')(call), call.all.length),
  Min: folded('min'),
  Mish: operator('mish'),
  Mod: (call) => remainder(call.x, call.input(1), !call.flag('fmod')),
  Not: operator('not'),
  Or: operator('or'),
  PRelu: parametricRelu,
  ReduceL1: reduction((x, axes) => sum(compute('abs', x), axes)),
  ReduceL2: reduction((x, axes) => compute('rootOfSquares', sumOfSquares(x, axes))),
  ReduceLogSum: reduction((x, axes) => compute('log', sum(x, axes))),
  ReduceLogSumExp: reduction(logSumExp),
  ReduceMax: reduction((x, axes) => reduce('max', x, axes)),
  ReduceMean: reduction(mean),
  ReduceMin: reduction((x, axes) => reduce('min', x, axes)),
  ReduceProd: reduction((x, axes) => reduce('product', x, axes)),
  ReduceSum: reduction(sum),
  ReduceSumSquare: reduction(sumOfSquares),
  Selu: activation((call) => elu(call.float('alpha', SELU.alpha), call.float('gamma', SELU.scale))),
  Shrink: activation((call) => shrink(call.float('lambd', 0.5), call.float('bias', 0))),
  Softmax: normalised(softmax),
  Sum: folded('add'),
  SwiGLU: gated(swished),
  Swish: swished,
  ThresholdedRelu: activation((call) => thresholdedRelu(call.float('alpha', 1))),
  Where: (call) => select(call.x, call.input(1), call.input(2)),
  Xor: operator('notEqual'),
};
