/** JAX writes its functions out in small pieces. Whole, they are faster, and have JAX's slopes where the pieces have none. */

import { Evaluator } from '../../graph/evaluate.js';
import { type Node, remake, sameType } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { constant } from '../../graph/ops/constant.js';
import { compute, isElementwise, map, select } from '../../graph/ops/elementwise.js';
import { makeTensor } from '../../graph/tensors.js';
import { softmax } from '../../layers/softmax.js';
import { digamma, inverseErf, logGamma } from '../../layers/special-functions.js';
import { call, over, times, where, X } from '../../vocabulary/formula.js';
import { postOrder } from '../../vocabulary/order.js';
import type { Operator } from '../../vocabulary/scalar-operators.js';
import { range, withLeadingOnes } from '../../vocabulary/shapes.js';
import { sameSizes } from '../../vocabulary/size.js';
import { isFloat } from '../../vocabulary/types.js';
import { lookUp } from '../common/operands.js';
import { compact, compactly, literalIn } from './values.js';

type Layer = (x: Node) => Node;

/** Gives a function's first result for other operands. */
type Again = (operands: readonly Node[]) => Node;

const named = (operator: Operator): [string, Layer] => [operator, (x) => compute(operator, x)];

const FUNCTIONS: Readonly<Record<string, Layer>> = {
  ...Object.fromEntries(
    (
      [
        'relu',
        'softplus',
        'silu',
        'mish',
        'erf',
        'erfc',
        'acos',
        'acosh',
        'asin',
        'asinh',
        'atanh',
        'cosh',
        'sinh',
      ] as const
    ).map(named),
  ),
  relu6: (x) => compute('hardTanh', x, 0, 6),
  lgamma: (x) => logGamma({ x }),
  digamma: (x) => digamma({ x }),
  erf_inv: (x) => inverseErf({ x }),
};

const PROBES = [
  ...range(-48, 49).map((at) => at / 8 + 1 / 64),
  ...range(-12, 24).flatMap((at) => [3.1 ** at, -(3.1 ** at)]),
];

/** The values of `result` with the probes in place of `x`, if it is a function of each element of that alone. */
function probed(x: Node, result: Node): number[] | undefined {
  const made = new Map([
    [
      x,
      constant(makeTensor(x.dtype, withLeadingOnes([PROBES.length], Math.max(x.shape.length, 1)) as number[], PROBES)),
    ],
  ]);
  const sourcesOf = (node: Node): readonly Node[] => (node === x || literalIn(node) !== undefined ? [] : node.inputs);
  for (const node of postOrder([result], sourcesOf).filter((own) => own !== x)) {
    const inputs = node.inputs.map((own) => made.get(own) as Node);
    if (literalIn(node) !== undefined) made.set(node, compact(node));
    else if (x.shape.length > 0 && isElementwise(node)) made.set(node, remake(node, inputs));
    else if (node.op === 'broadcast') made.set(node, inputs[0]);
    else if (node.op === 'reshape' && node.shape.every((extent) => extent === 1)) made.set(node, remake(node, inputs));
    else return undefined;
  }
  const values = new Evaluator().valueOf(made.get(result) as Node)?.elements;
  return values && [...values].map(Number);
}

/** `layer(x)`, if the pieces that made `result` give its values too. A name or a form alone could be the user's own. */
function ifSame(layer: Layer, x: Node, result: Node): Node | undefined {
  if (!isFloat(x.dtype) || result.dtype !== x.dtype) return undefined;
  const whole = layer(x);
  const [found, wanted] = [probed(x, result), probed(x, whole)];
  const tolerance = x.dtype === 'float32' ? 1e-5 : 1e-12;
  const agrees = (value: number, at: number): boolean =>
    Object.is(value, found?.[at]) || Math.abs(value - (found?.[at] as number)) <= tolerance * (1 + Math.abs(value));
  return wanted?.every(agrees) ? whole : undefined;
}

/** One of CHLO's functions, which a composite names. */
export function chloFunction(name: string, x: Node): Node | undefined {
  const layer = name.startsWith('chlo.') ? lookUp(FUNCTIONS, name.slice('chlo.'.length)) : undefined;
  return layer && isFloat(x.dtype) ? compactly([x], layer) : undefined;
}

/** 0, with the derivatives of `x`. */
function changeIn(x: Node): Node {
  return select(compute('isFinite', x), compute('subtract', x, compute('detach', x)), 0);
}

/** The value of `result`, with this slope in `x`. */
function withSlope(result: Node, x: Node, slope: Node): Node {
  // Subtracting keeps the sign of a 0.
  const less = compute('scale', changeIn(compute('negate', x)), compute('detach', slope));
  return compute('subtract', compute('detach', result), less);
}

const sinc: Layer = (x) => map(where(X, over(call('sin', times(X, Math.PI)), times(X, Math.PI)), 1), [x]);

/** JAX has slopes of its own for these. Their pieces work on bits, or write out the zeros, and so are flat. */
function resloped(
  name: string,
  operands: readonly Node[],
  [result, exponent]: readonly Node[],
  again: Again,
): Node | undefined {
  const at = operands.findIndex(({ dtype }) => isFloat(dtype));
  const x = operands[at];
  if (!x || !sameType(x, result)) return undefined;
  if (name === 'ldexp') return withSlope(result, x, again(operands.with(at, filled(x.dtype, x.shape, 1))));
  if (name === 'frexp' && exponent) return withSlope(result, x, compute('power', 0.5, cast(exponent, x.dtype)));
  if (name === '_gamma_real')
    return compute('multiply', compute('detach', result), compute('exp', changeIn(logGamma({ x }))));
  const whole = name === 'sinc' ? ifSame(sinc, x, result) : undefined;
  const isZero = compute('and', compute('equal', result, 0), compute('isFinite', x));
  return whole && select(isZero, withSlope(result, whole, filled(x.dtype, [], 1)), result);
}

/** The results of a function of the program, such as `softplus_3`. Free extents come first among its operands. */
export function recognisedCall(
  symbol: string,
  operands: readonly Node[],
  results: readonly Node[],
  again: Again,
): Node[] {
  const name = symbol.replace(/(_impl)?(_\d+)?$/, '');
  const [layer, x, [result, ...others]] = [lookUp(FUNCTIONS, name), operands[operands.length - 1], results];
  const isWhole = layer && others.length === 0 && x === compact(x) && sameSizes(x.shape, result.shape);
  return [(isWhole ? ifSame(layer, x, result) : resloped(name, operands, results, again)) ?? result, ...others];
}

/** The other operand, if the node is that operator and one operand is the number. */
function besides(node: Node, operator: Operator, value: number): Node | undefined {
  const at =
    node.op === 'elementwise' && node.operator === operator ? node.inputs.findIndex((x) => literalIn(x) === value) : -1;
  return at < 0 ? undefined : node.inputs[1 - at];
}

function operandOf(node: Node | undefined, operator: Operator): Node | undefined {
  return node?.op === 'elementwise' && node.operator === operator ? node.inputs[0] : undefined;
}

/** `1 / (1 + exp(-x))`, whose slope in pieces is NaN far out, and `exp(x - m) / sum(exp(x - m))`. */
export function recognisedQuotient(top: Node, bottom: Node): Node | undefined {
  const gate = literalIn(top) === 1 ? operandOf(operandOf(besides(bottom, 'add', 1), 'exp'), 'negate') : undefined;
  if (gate) return compute('sigmoid', gate);
  let total = bottom;
  while (total.op === 'reshape') [total] = total.inputs;
  const shifted = operandOf(top, 'exp');
  const x = operandOf(shifted, 'subtract');
  if (!x || total.op !== 'reduce' || total.reduction !== 'sum' || total.inputs[0] !== top) return undefined;
  const isShift = [bottom, shifted?.inputs[1]].every((own) => own && sameSizes(own.shape, total.shape));
  return isShift && sameSizes(x.shape, top.shape) ? softmax(x, total.axes) : undefined;
}

/** `erfc` ends in `x < 0 ? 2 - tail : tail`. */
export function recognisedChoice(choice: Node): Node {
  const [condition, reflected] = choice.inputs;
  const x = condition && besides(reflected, 'subtract', 2) && operandOf(condition, 'less');
  return (x && ifSame(FUNCTIONS.erfc, x, choice)) || choice;
}
