/** The reduced axes stay, with extent 1. */

import type { Operator } from '../../vocabulary/scalar-operators.js';
import { applyOperator } from '../../vocabulary/scalar-values.js';
import { axesIn, countOf, permuted, product, range, type Shape } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import { boundsOf, isFloat, type PlanDType, type Reduction } from '../../vocabulary/types.js';
import { Loop } from '../loop.js';
import { makeNode, type Node, type NodeOf } from '../node.js';
import { linear, notLinear, type Rules, rowsWhere } from '../rules.js';
import { reader, stridesOf } from '../tensors.js';
import { broadcast, filled } from './broadcast.js';
import { cast } from './cast.js';
import { compute, select } from './elementwise.js';
import { iota } from './iota.js';
import { reshape } from './reshape.js';
import { transpose } from './transpose.js';

/** Which of several equal extremes a derivative follows: all alike, as in `amax`, or the first, as in pooling. */
export type Ties = 'shared' | 'first';

declare module '../node.js' {
  interface Operations {
    reduce: { readonly reduction: Reduction; readonly axes: readonly number[]; readonly ties: Ties };
  }
}

const COMBINERS: Readonly<Record<Reduction, Operator>> = { sum: 'add', product: 'multiply', min: 'min', max: 'max' };

export function combined(reduction: Reduction, a: Size | undefined, b: Size, dtype: PlanDType): Size | undefined {
  return a === undefined ? a : applyOperator(COMBINERS[reduction], [a, b], isFloat(dtype) ? 'float64' : 'int64');
}

/** The reduction of nothing. */
export function identityOf(reduction: Reduction, dtype: PlanDType): number {
  const [least, greatest] = boundsOf(dtype);
  return { sum: 0, product: 1, min: greatest, max: least }[reduction];
}

/** The elements that equal their `extreme`. A NaN is the extreme, as in NumPy. */
export function isExtreme(x: Node, extreme: Node): Node {
  return compute('or', compute('equal', x, extreme), compute('isNan', x));
}

function tangentOfExtreme(node: NodeOf<'reduce'>, tangent: Node): Node {
  const { axes, ties, dtype } = node;
  const [x] = node.inputs;
  const chosen = isExtreme(x, node);
  const among = (mask: Node): Node => reduce('sum', select(mask, tangent, 0), axes);
  if (ties === 'shared')
    return compute('scale', among(chosen), compute('reciprocal', reduce('sum', cast(chosen, dtype), axes)));
  const window = x.shape.map((extent, axis) => (axes.includes(axis) ? extent : 1));
  const places = cast(reshape(iota(product(window)), window), dtype);
  return among(compute('equal', places, reduce('min', select(chosen, places, Infinity), axes)));
}

/** The product rule, one factor at a time. Dividing the product by each factor would fail at a 0. */
function tangentOfProduct({ axes, inputs: [x], shape, dtype }: NodeOf<'reduce'>, tangent: Node): Node {
  const order = [...axes, ...range(0, shape.length).filter((axis) => !axes.includes(axis))];
  const loop = new Loop(product(permuted(x.shape, axes)));
  const [factor, change] = [x, tangent].map((own) =>
    loop.scanInput(reshape(transpose(own, order), [loop.tripCount, ...shape])),
  );
  const [sofar, slope] = [1, 0].map((start) => loop.carry(filled(dtype, shape, start)));
  loop.next(sofar, compute('multiply', sofar, factor));
  loop.next(slope, compute('add', compute('scale', slope, factor), compute('scale', change, sofar)));
  return loop.final(slope);
}

const REDUCE: Rules<'reduce'> = {
  op: 'reduce',
  type: ({ axes }, [x]) => ({
    dtype: x.dtype,
    shape: x.shape.map((extent, axis) => (axes.includes(axis) ? 1 : extent)),
  }),
  value({ reduction, axes, dtype }, [x]) {
    const order = [...range(0, x.shape.length).filter((axis) => !axes.includes(axis)), ...axes];
    const source = reader(x, permuted(x.shape, order), permuted(stridesOf(x.shape), order));
    const depth = countOf(permuted(x.shape, axes));
    return (at) => {
      let result: Size | undefined = depth === 0 ? identityOf(reduction, dtype) : source(at * depth);
      for (let term = 1; term < depth; term++) result = combined(reduction, result, source(at * depth + term), dtype);
      return result;
    };
  },
  rows: rowsWhere((_, from, axis) => from === axis),
  tangent(node, [tangent]) {
    if (node.reduction === 'sum') return linear(node, [tangent]);
    return (node.reduction === 'product' ? tangentOfProduct : tangentOfExtreme)(node, tangent as Node);
  },
  transpose: (node, adjoint) => (node.reduction === 'sum' ? broadcast(adjoint, node.inputs[0].shape) : notLinear(node)),
  batch: ({ reduction, axes, ties }, [x]) =>
    reduce(
      reduction,
      x as Node,
      axes.map((axis) => axis + 1),
      ties,
    ),
  permute: ({ reduction, axes, ties }, [x], order) => reduce(reduction, x, permuted(order, axes), ties),
};

/** For bool, `min` is "all" and `max` is "any". */
export function reduce(reduction: Reduction, x: Node, along: readonly number[], ties: Ties = 'shared'): Node {
  const axes = axesIn(x.shape.length, along).filter((axis) => x.shape[axis] !== 1);
  return axes.length === 0 ? x : makeNode(REDUCE, { reduction, axes, ties }, [x]);
}

/** Undoes a broadcast from `shape`, which has the same rank, by adding up. */
export function sumTo(x: Node, shape: Shape): Node {
  return reshape(
    reduce(
      'sum',
      x,
      range(0, shape.length).filter((axis) => shape[axis] === 1),
    ),
    shape,
  );
}
