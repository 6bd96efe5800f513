/** One scalar operator. The inputs have the node's rank, and broadcast. */

import { refuse } from '../../refusal.js';
import type { Formula } from '../../vocabulary/formula.js';
import { memoised } from '../../vocabulary/order.js';
import { arityOf, type Operator, SCALAR_OPERATORS } from '../../vocabulary/scalar-operators.js';
import { applyOperator } from '../../vocabulary/scalar-values.js';
import { withLength } from '../../vocabulary/shapes.js';
import { isFloat, type PlanDType } from '../../vocabulary/types.js';
import { commonShape } from '../assumptions.js';
import { makeNode, type Node, type NodeOf, remake, sharedType } from '../node.js';
import { lifted, notLinear, type Rules, rowsWhere, type Some } from '../rules.js';
import { reader } from '../tensors.js';
import { broadcast } from './broadcast.js';
import { cast } from './cast.js';
import { scalar } from './constant.js';
import { sumTo } from './reduce.js';
import { withRank } from './reshape.js';

declare module '../node.js' {
  interface Operations {
    elementwise: { readonly operator: Operator };
  }
}

export function isElementwise(node: Node): node is NodeOf<'elementwise' | 'cast'> {
  return node.op === 'elementwise' || node.op === 'cast';
}

/** The type of the operands, other than a condition. */
export function operandType({ inputs }: Node): PlanDType {
  return inputs[inputs.length - 1].dtype;
}

function typeOf(operator: Operator, inputs: readonly Node[]): PlanDType {
  const { types } = SCALAR_OPERATORS[operator];
  withLength(inputs, arityOf(operator), 'operands');
  if (operator === 'select' && inputs[0].dtype !== 'bool') refuse(`a condition of type ${inputs[0].dtype}`);
  const dtype = sharedType(operator === 'select' ? inputs.slice(1) : inputs);
  if (types === (isFloat(dtype) ? 'integers' : 'reals')) refuse(`operands of type ${dtype}`);
  return types === 'test' ? 'bool' : dtype;
}

/** What a change in one operand does to the result. A scalar slope is its own transpose. */
function throughSlope(node: NodeOf<'elementwise'>, change: Node, operand: number): Node | undefined {
  const slope = SCALAR_OPERATORS[node.operator].slopes[operand];
  const [x, y = x, z = x] = node.inputs;
  return slope && map(slope, [x, y, z, node, change]);
}

const ELEMENTWISE: Rules<'elementwise'> = {
  op: 'elementwise',
  type: ({ operator }, inputs) => ({ dtype: typeOf(operator, inputs), shape: commonShape(inputs.map((x) => x.shape)) }),
  value(node, inputs, { shape }) {
    const [sources, dtype] = [inputs.map((x) => reader(x, shape)), operandType(node)];
    return (at) =>
      applyOperator(
        node.operator,
        sources.map((source) => source(at)),
        dtype,
      );
  },
  rows: rowsWhere((_, from, axis) => from === axis),
  tangent(node, tangents) {
    const total = sumOf(tangents.map((tangent, operand) => tangent && throughSlope(node, tangent, operand)));
    return total && broadcast(total, node.shape);
  },
  transpose: (node, adjoint, operand) =>
    sumTo(broadcast(throughSlope(node, adjoint, operand) ?? notLinear(node), node.shape), node.inputs[operand].shape),
  batch: (node, stacks) => remake(node, lifted(node, stacks)),
  permute: (node, inputs) => remake(node, inputs),
};

/** The operands broadcast as in NumPy. A number is a scalar of the others' type. A test gives bool. */
export function compute(operator: Operator, ...operands: readonly (Node | number)[]): Node {
  const nodes = operands.filter((x) => typeof x !== 'number');
  if (nodes.length === 0) refuse('no operands');
  const [{ dtype }, rank] = [nodes[nodes.length - 1], Math.max(...nodes.map((x) => x.shape.length))];
  if (!isFloat(dtype) && operands.some((x) => typeof x === 'number' && !Number.isInteger(x))) {
    refuse(`operands of type ${dtype}`);
  }
  const inputs = operands.map((x) => withRank(typeof x === 'number' ? scalar(dtype, x) : x, rank));
  return makeNode(ELEMENTWISE, { operator }, inputs);
}

export function select(condition: Node, whereTrue: Node | number, whereFalse: Node | number): Node {
  return compute('select', condition, whereTrue, whereFalse);
}

/** An absent term is zero, and so is an absent result. */
export function sumOf(terms: Some): Node | undefined {
  return terms.reduce((sum, term) => (sum && term ? compute('add', sum, term) : (sum ?? term)), undefined);
}

/** One node for each operator of the formula. In arithmetic, a truth value is 1 or 0 of the inputs' type. */
export function map(formula: Formula, inputs: readonly Node[]): Node {
  const { dtype } = inputs.find((x) => x.dtype !== 'bool') ?? inputs[0] ?? refuse('no operands');
  const nodeOf: (part: Formula) => Node = memoised((part) => {
    if ('input' in part) return inputs[part.input] ?? refuse('too few operands');
    if ('size' in part) return scalar(dtype, part.size);
    if ('constant' in part) {
      const value = Number(part.constant);
      return isFloat(dtype) || Number.isInteger(value) ? scalar(dtype, value) : refuse(`operands of type ${dtype}`);
    }
    const operands = part.operands.map(nodeOf);
    const isLogic = SCALAR_OPERATORS[part.operator].types === 'test' || dtype === 'bool';
    const type = isLogic && operands.every((x) => x.dtype === 'bool') ? 'bool' : dtype;
    const typed = (x: Node, at: number): Node =>
      part.operator === 'select' && at === 0 ? cast(x, 'bool') : x.dtype === 'bool' ? cast(x, type) : x;
    return compute(part.operator, ...operands.map(typed));
  });
  return nodeOf(formula);
}
