/** A function that has its own derivatives, and is written in other operations once those have been taken. */

import { countOf, locator, type Shape } from '../../vocabulary/shapes.js';
import { commonShape } from '../assumptions.js';
import { Evaluator } from '../evaluate.js';
import { makeNode, type Node, type NodeOf, remake, sharedType } from '../node.js';
import { lifted, none, notLinear, type Rules, type Some } from '../rules.js';
import { numbersOf, numericElements, stridesOf } from '../tensors.js';
import { constant } from './constant.js';
import { sumTo } from './reduce.js';
import { withRank } from './reshape.js';

export interface Composite {
  /** It tells the function, with any options, from all others. */
  readonly name: string;
  /** The inputs have one rank and type, and may gain leading axes, which broadcast. */
  shape(...inputs: Node[]): Shape;
  expansion(...inputs: Node[]): Node;
  tangent(node: Node, tangents: Some): Node | undefined;
  /** If the function is linear in its first input. */
  transpose?(adjoint: Node, ...others: Node[]): Node;
  /** The slice of the result, if there is a cheaper way to it. */
  sliced?(slice: NodeOf<'slice'>, inputs: readonly Node[]): Node | undefined;
  /** One row-major matrix of the result, far faster than the expansion would give it. It may overwrite the matrices. */
  ofConstants?(order: number, ...matrices: Float64Array[]): Float64Array;
}

declare module '../node.js' {
  interface Operations {
    composite: { readonly composite: Composite };
  }
}

const COMPOSITE: Rules<'composite'> = {
  op: 'composite',
  type: ({ composite }, inputs) => ({
    dtype: sharedType(inputs),
    shape: composite.shape(...inputs),
  }),
  value({ composite, dtype }, inputs, { shape }) {
    const numbers = numbersOf(inputs);
    if (!numbers || !composite.ofConstants)
      return new Evaluator().valueOf(composite.expansion(...inputs.map((x) => constant(x))))?.elements;
    const [batch, [rows, columns]] = [shape.slice(0, -2), shape.slice(-2)];
    const result = numericElements(dtype, countOf(shape));
    for (let at = 0; at < countOf(batch); at++) {
      const matrices = inputs.map(({ shape: own }, operand) => {
        const start = locator(batch, stridesOf(own).slice(0, -2))(at);
        return new Float64Array(numbers[operand].subarray(start, start + countOf(own.slice(-2))));
      });
      result.set(composite.ofConstants(columns, ...matrices), at * rows * columns);
    }
    return result;
  },
  // Rows are proved on the expansion.
  rows: none,
  tangent: (node, tangents) => node.composite.tangent(node, tangents),
  transpose: (node, adjoint, operand) =>
    operand === 0 && node.composite.transpose
      ? sumTo(node.composite.transpose(adjoint, ...node.inputs.slice(1)), node.inputs[0].shape)
      : notLinear(node),
  batch: (node, stacks) => remake(node, lifted(node, stacks)),
};

/** The `shape` of a function of the matrices on the last two axes, given its last two extents. */
export function ofMatrices(sides: (first: Node) => Shape): Composite['shape'] {
  return (...inputs) => [...commonShape(inputs.map(({ shape }) => shape.slice(0, -2))), ...sides(inputs[0])];
}

export function applied(composite: Composite, ...inputs: readonly Node[]): Node {
  const rank = Math.max(...inputs.map(({ shape }) => shape.length));
  return makeNode(
    COMPOSITE,
    { composite },
    inputs.map((x) => withRank(x, rank)),
  );
}
