/** Operators that TensorFlow and ONNX have in common, most of them under the same name. */
import { compute, map, test } from '../graph/arithmetic.js';
import { TESTS, UNARY } from '../graph/formulas.js';
import { power } from '../graph/layers.js';
import { scalar, sharedType, vector } from '../graph/nodes.js';
import { product, range } from '../graph/shapes.js';
import type { Node } from '../graph/types.js';
import { LIMITS } from '../limits.js';
import type { Formula, Operator, PlanDType } from '../plan/program.js';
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
  const [start, end, step] = [0, 1, 2].map((at) => call.number(at));
  const dtype = sharedType(call.all);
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
  Exp: operator('exp'),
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
