/** Operators that TensorFlow and ONNX have in common, most of them under the same name. */

import { type Node, sharedType } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar, vector } from '../../graph/ops/constant.js';
import { compute, map } from '../../graph/ops/elementwise.js';
import { iota } from '../../graph/ops/iota.js';
import { power } from '../../layers/arithmetic.js';
import { cumulative } from '../../layers/running.js';
import { LIMITS } from '../../limits.js';
import { refuse } from '../../refusal.js';
import type { Formula } from '../../vocabulary/formula.js';
import type { Operator } from '../../vocabulary/scalar-operators.js';
import { axisIn, product, range } from '../../vocabulary/shapes.js';
import { ceilDivide, isFixed, subtract } from '../../vocabulary/size.js';
import type { PlanDType } from '../../vocabulary/types.js';
import type { Lowerings, Operands } from './operands.js';

type Lowering = (call: Operands) => Node;

export const identity: Lowering = ({ x }) => x;

export function operator(name: Operator): Lowering {
  return ({ all: [first, ...others] }) => compute(name, first, ...others);
}

/** An operator of two operands, applied to any number. */
export function folded(name: Operator): Lowering {
  return ({ all }) => all.reduce((sofar, next) => compute(name, sofar, next));
}

export function formula(own: Formula): Lowering {
  return ({ all }) => map(own, all);
}

export function running(kind: 'sum' | 'product'): (call: Operands & { flag(name: string): boolean }) => Node {
  return (call) =>
    cumulative(kind, call.x, axisIn(call.x.shape.length, call.number(1)), call.flag('exclusive'), call.flag('reverse'));
}

/** Integers are whole already. */
function rounding(name: Operator): Lowering {
  return (call) => (call.x.dtype.startsWith('float') ? operator(name)(call) : call.x);
}

export function sizeOf(x: Node, dtype: PlanDType): Node {
  return scalar(dtype, product(x.shape));
}

function numberRange(call: Operands): Node {
  const dtype = sharedType(call.all);
  const [start, end, step] = [call.size(0), call.size(1), call.number(2)];
  if (!isFixed(start) || !isFixed(end)) {
    if (
      !(Number.isInteger(step) && step > 0) ||
      [start, end].filter(isFixed).some((bound) => !Number.isInteger(bound))
    ) {
      refuse('a free length, and steps that are not whole and positive');
    }
    const places = cast(iota(ceilDivide(subtract(end, start), step)), dtype);
    return start === 0 && step === 1 ? places : compute('add', compute('multiply', places, step), scalar(dtype, start));
  }
  const rounded = dtype === 'float32' ? Math.fround : Number;
  const count = Math.ceil(rounded(rounded(end - start) / step));
  if (!(count <= LIMITS.listLength) || step === 0) refuse(`${count} entries; the limit is ${LIMITS.listLength}`);
  return vector(
    dtype,
    range(0, count).map((at) => start + at * step),
  );
}

export const SHARED: Lowerings<Operands> = {
  Abs: operator('abs'),
  Acos: operator('acos'),
  Acosh: operator('acosh'),
  Add: operator('add'),
  Asin: operator('asin'),
  Asinh: operator('asinh'),
  Atan: operator('atan'),
  Atanh: operator('atanh'),
  Ceil: rounding('ceil'),
  Cos: operator('cos'),
  Cosh: operator('cosh'),
  Div: operator('divide'),
  Equal: operator('equal'),
  Erf: operator('erf'),
  // ONNX has neither Erfc nor Expm1, but tf2onnx writes them for Keras's activations.
  Erfc: operator('erfc'),
  Exp: operator('exp'),
  Expm1: operator('expm1'),
  Floor: rounding('floor'),
  Greater: operator('greater'),
  Identity: identity,
  Less: operator('less'),
  Log: operator('log'),
  Mul: operator('multiply'),
  Neg: operator('negate'),
  Pow: (call) => power(call.x, call.input(1), call.knownNumber(1)),
  Range: numberRange,
  Reciprocal: operator('reciprocal'),
  Relu: operator('relu'),
  Round: rounding('round'),
  Sigmoid: operator('sigmoid'),
  Sign: operator('sign'),
  Sin: operator('sin'),
  Sinh: operator('sinh'),
  Softplus: operator('softplus'),
  Softsign: operator('softsign'),
  Sqrt: operator('sqrt'),
  Sub: operator('subtract'),
  Tan: operator('tan'),
  Tanh: operator('tanh'),
};
