/** Python's arithmetic between a program's operators, mostly on sizes. */
import type { Assumption } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { quotient } from '../../../vocabulary/shapes.js';
import { add, isFixed, max, min, multiply, type Size, subtract } from '../../../vocabulary/size.js';
import { isFloat } from '../../../vocabulary/types.js';
import { lookUp } from '../../common/operands.js';
import { tensorOf } from '../aten/arguments.js';
import { numberIn } from '../aten/creation.js';
import { lookUp as operatorNamed } from '../aten/table.js';
import { nodeAs, resultType } from '../aten/types.js';
import { Int, type Operand, Scalar } from '../common/operands.js';

/** A comparison of sizes, which an assertion turns into a check of each call. */
export class Comparison extends Scalar {
  constructor(
    node: Node,
    readonly assumption: Assumption,
  ) {
    super(node);
  }
}

const ON_SIZES: Readonly<Record<string, (a: Size, b: Size) => Size>> = {
  add,
  sub: subtract,
  mul: multiply,
  sym_max: max,
  sym_min: min,
};
const BY_POSITIVE: Readonly<Record<string, (a: Size, b: Size) => Size>> = {
  floordiv: (a, b) => quotient([a], [b]),
  mod: (a, b) => subtract(a, multiply(b, quotient([a], [b]))),
};

const RELATIONS: Readonly<Record<string, (a: Size, b: Size) => Assumption>> = {
  eq: (left, right) => ({ left, relation: 'equal', right }),
  ne: (left, right) => ({ left, relation: 'differ from', right }),
  ge: (left, right) => ({ left, relation: 'be at least', right }),
  gt: (left, right) => RELATIONS.ge(left, add(right, 1)),
  le: (left, right) => RELATIONS.ge(right, left),
  lt: (left, right) => RELATIONS.gt(right, left),
};

/** Where ATen's operator has another name. */
// biome-ignore format: a list of names reads best in rows
const TWINS: Readonly<Record<string, string>> = {
  truediv: 'div', floordiv: 'floor_divide', mod: 'remainder', pos: 'positive', and_: 'bitwise_and', or_: 'bitwise_or',
  sym_not: 'logical_not', sym_max: 'maximum', sym_min: 'minimum', sym_ite: 'where', sym_sqrt: 'sqrt', _sym_sqrt: 'sqrt',
  sym_int: 'trunc', sym_float: 'positive',
};

/** `name` is a function of Python's `operator` or `math`, or of `torch`. Nothing if we lack it. */
export function numberFunction(name: string): ((operands: readonly Operand[]) => Operand) | undefined {
  const twin = lookUp(TWINS, name) ?? name;
  const lowering = operatorNamed(twin);
  if (!lowering) return undefined;
  return (operands) => {
    const sizes = operands.flatMap((operand) => (operand instanceof Int ? [operand.size] : []));
    const [a, b] = sizes.length === 2 && operands.length === 2 ? sizes : [];
    const onSizes = lookUp(ON_SIZES, name) ?? (isFixed(b) && b <= 0 ? undefined : lookUp(BY_POSITIVE, name));
    if (onSizes && b !== undefined) return new Int(onSizes(a, b));
    const own = resultType(operands);
    const dtype = isFloat(own) || /truediv|sqrt|float/.test(name) ? 'float64' : own;
    const args = new Map(operands.map((operand, at) => [`${at}`, nodeAs(operand, dtype)]));
    const result = tensorOf(lowering({ name: twin, overload: '', args }));
    const relation = b === undefined ? undefined : lookUp(RELATIONS, name)?.(a, b);
    const number = numberIn(/^(trunc|floor|ceil|round|sym_int)$/.test(name) ? cast(result, 'int64') : result);
    return relation && number instanceof Scalar ? new Comparison(number.node, relation) : number;
  };
}
