import { cast, compute, map, mean, reduce, remainder, select, test } from '../../graph/arithmetic.js';
import { einsum } from '../../graph/einsum.js';
import {
  call as apply,
  elu,
  hardSigmoid,
  leakyRelu,
  shrink,
  swish,
  TESTS,
  thresholdedRelu,
  UNARY,
  X,
  Y,
} from '../../graph/formulas.js';
import {
  keeping,
  logSoftmax,
  logSumExp,
  placeOfExtreme,
  runningSum,
  softmax,
  sumOfSquares,
} from '../../graph/layers.js';
import { reshape, transpose } from '../../graph/movement.js';
import { scalar } from '../../graph/nodes.js';
import { matmul } from '../../graph/products.js';
import { axisIn, range, repeated } from '../../graph/shapes.js';
import type { Node } from '../../graph/types.js';
import type { Formula } from '../../plan/program.js';
import type { Lowerings } from '../operands.js';
import { comparison, folded, formula, SELU } from '../shared-lowerings.js';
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
  const [x, y] = ['transA', 'transB'].map((flag, at) => transpose(call.input(at), call.flag(flag) ? [1, 0] : [0, 1]));
  const scaled = (term: Node, factor: number): Node => (factor === 1 ? term : compute('multiply', term, factor));
  const [product, beta] = [scaled(matmul(x, y), call.float('alpha', 1)), call.float('beta', 1)];
  return call.has(2) && beta !== 0 ? compute('add', product, scaled(call.input(2), beta)) : product;
}

function clip(call: OnnxCall): Node {
  return (['min', 'max'] as const).reduce((x, name, at) => {
    const given = call.has(at + 1) ? call.input(at + 1) : undefined;
    const bound = call.attribute(name) ? scalar(x.dtype, call.float(name, 0)) : given;
    return bound ? compute(name === 'min' ? 'max' : 'min', x, bound) : x;
  }, call.x);
}

/** Before version 7, a list of slopes goes along the channels. */
function parametricRelu(call: OnnxCall): Node {
  const [x, slopes] = [call.x, call.input(1)];
  const isList = call.site.version < 7 && slopes.shape.length === 1 && x.shape.length > 2;
  return map(leakyRelu(Y), [x, isList ? reshape(slopes, [-1, ...repeated(1, x.shape.length - 2)]) : slopes]);
}

function isInfinite(call: OnnxCall): Node {
  const equals = (name: string, value: number): Formula | number =>
    call.flag(name, true) ? apply('equal', X, value) : 0;
  return test(apply('max', equals('detect_negative', -Infinity), equals('detect_positive', Infinity)), [call.x]);
}

const sum: OverAxes = (x, axes) => reduce('sum', x, axes);

export const MATH: Lowerings<OnnxCall> = {
  And: comparison(TESTS.and),
  ArgMax: extreme('max'),
  ArgMin: extreme('min'),
  Cast: (call) => cast(call.x, dtypeOf(call.int('to'))),
  CastLike: (call) => cast(call.x, call.input(1).dtype),
  Celu: activation((call) => elu(call.float('alpha', 1), 1, call.float('alpha', 1))),
  Clip: clip,
  CumSum: (call) =>
    runningSum(call.x, axisIn(call.x.shape.length, call.number(1)), call.flag('exclusive'), call.flag('reverse')),
  Einsum: (call) => einsum(call.text('equation'), call.all),
  Elu: activation((call) => elu(call.float('alpha', 1))),
  Gelu: activation((call) => call.choice('approximate', 'none', { none: UNARY.gelu, tanh: UNARY.geluByTanh })),
  Gemm: gemm,
  GreaterOrEqual: comparison(TESTS.greaterOrEqual),
  HardSigmoid: activation((call) => hardSigmoid(call.float('alpha', 0.2), call.float('beta', 0.5))),
  HardSwish: formula(UNARY.hardSwish),
  IsInf: isInfinite,
  IsNaN: comparison(TESTS.isNan),
  LeakyRelu: activation((call) => leakyRelu(call.float('alpha', 0.01))),
  LessOrEqual: comparison(TESTS.lessOrEqual),
  LogSoftmax: normalised(logSoftmax),
  MatMul: (call) => matmul(call.x, call.input(1)),
  Max: folded('max'),
  Mean: (call) => compute('divide', folded('add')(call), call.all.length),
  Min: folded('min'),
  Mish: formula(UNARY.mish),
  Mod: (call) => remainder(call.x, call.input(1), !call.flag('fmod')),
  Not: comparison(TESTS.not),
  Or: comparison(TESTS.or),
  PRelu: parametricRelu,
  ReduceL1: reduction((x, axes) => sum(compute('abs', x), axes)),
  ReduceL2: reduction((x, axes) => compute('sqrt', sumOfSquares(x, axes))),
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
  Swish: activation((call) => swish(call.float('alpha', 1))),
  ThresholdedRelu: activation((call) => thresholdedRelu(call.float('alpha', 1))),
  Where: (call) => select(call.x, call.input(1), call.input(2)),
  Xor: comparison(TESTS.notEqual),
};
