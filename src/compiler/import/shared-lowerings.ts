/** Operators that TensorFlow and ONNX have in common, most of them under the same name. */

import { cast, compute, map, test } from '../graph/arithmetic.js';
import { countTo } from '../graph/counting.js';
import { TESTS, UNARY } from '../graph/formulas.js';
import { power } from '../graph/layers.js';
import { scalar, sharedType, vector } from '../graph/nodes.js';
import { isFixed, product, range } from '../graph/shapes.js';
import type { Node } from '../graph/types.js';
import { LIMITS } from '../limits.js';
import type { Formula, Operator, PlanDType } from '../plan/program.js';
import { ceilDivide, subtract } from '../plan/size.js';
import { refuse } from '../refusal.js';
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

export function comparison(own: Formula): Lowering {
  return ({ all }) => test(own, all);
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
    const places = cast(countTo(ceilDivide(subtract(end, start), step)), dtype);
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
  Acos: formula(UNARY.acos),
  Acosh: formula(UNARY.acosh),
  Add: operator('add'),
  Asin: formula(UNARY.asin),
  Asinh: formula(UNARY.asinh),
  Atan: formula(UNARY.atan),
  Atanh: formula(UNARY.atanh),
  Ceil: rounding('ceil'),
  Cos: operator('cos'),
  Cosh: formula(UNARY.cosh),
  Div: operator('divide'),
  Equal: comparison(TESTS.equal),
  Erf: operator('erf'),
  // ONNX has neither Erfc nor Expm1, but tf2onnx writes them for Keras's activations.
  Erfc: operator('erfc'),
  Exp: operator('exp'),
  Expm1: operator('expm1'),
  Floor: rounding('floor'),
  Greater: comparison(TESTS.greater),
  Identity: identity,
  Less: comparison(TESTS.less),
  Log: operator('log'),
  Mul: operator('multiply'),
  Neg: operator('negate'),
  Pow: (call) => power(call.x, call.input(1), call.knownNumber(1)),
  Range: numberRange,
  Reciprocal: formula(UNARY.reciprocal),
  Relu: operator('relu'),
  Round: rounding('round'),
  Sigmoid: operator('sigmoid'),
  Sign: operator('sign'),
  Sin: operator('sin'),
  Sinh: formula(UNARY.sinh),
  Softplus: operator('softplus'),
  Softsign: formula(UNARY.softsign),
  Sqrt: operator('sqrt'),
  Sub: operator('subtract'),
  Tan: formula(UNARY.tan),
  Tanh: operator('tanh'),
};

export const SELU = { alpha: 1.6732632423543772, scale: 1.0507009873554805 } as const;
