/** Shapes of subgraph that more than one pass looks for. */
import { isSymbolic } from '../graph/nodes.js';
import type { Node, NodeOf } from '../graph/types.js';
import { isFloat } from '../plan/program.js';

export type ProductNode = NodeOf<'matmul' | 'convolve'>;

/** A product that has no activation yet. */
export function isOpenProduct(node: Node): node is ProductNode {
  return (node.op === 'matmul' || node.op === 'convolve') && isFloat(node.dtype) && node.activation === undefined;
}

/** True if the node has one value for each entry of the last axis, or one for all. */
export function isPerChannel(node: Node): boolean {
  return node.shape.slice(0, -1).every((extent) => extent === 1);
}

const ARITHMETIC = ['add', 'subtract', 'multiply', 'divide'] as const;

export interface BinaryWithConstant {
  readonly operator: (typeof ARITHMETIC)[number];
  readonly operand: Node;
  readonly constant: Node;
  readonly values: Float32Array | Float64Array;
}

/** Recognises `operand + constant`, and likewise for the other three operators, on floats. */
export function binaryWithConstant(node: Node): BinaryWithConstant | undefined {
  if (node.op !== 'map' || !('operator' in node.formula) || !isFloat(node.dtype)) return undefined;
  const { operator: own, operands } = node.formula;
  const operator = ARITHMETIC.find((candidate) => candidate === own);
  const sources = operands.flatMap((part) => ('input' in part ? [node.inputs[part.input]] : []));
  if (!operator || sources.length !== 2 || sources.some((source) => source.dtype !== node.dtype)) return undefined;
  const commutes = operator === 'add' || operator === 'multiply';
  const [operand, constant] = commutes && sources[0].op === 'constant' ? sources.toReversed() : sources;
  if (constant.op !== 'constant' || isSymbolic(constant.value.elements)) return undefined;
  return { operator, operand, constant, values: constant.value.elements };
}
