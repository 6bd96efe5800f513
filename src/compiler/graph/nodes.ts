import { LIMITS } from '../limits.js';
import type { PlanDType } from '../plan/program.js';
import { type Size, sizeKey } from '../plan/size.js';
import { refuse } from '../refusal.js';
import { countOf, isFixed, shapeText } from './shapes.js';
import type { Assumption, Elements, Node, NodeOf, Operation, Shape, Tensor } from './types.js';

export function checkShape(shape: Shape): void {
  if (shape.length > LIMITS.rank) refuse(`a tensor of rank ${shape.length}; the limit is ${LIMITS.rank}`);
  if (shape.some((extent) => sizeKey(extent).length > LIMITS.sizeText)) {
    refuse('an extent that depends on the free ones in too involved a way; fix them with --input');
  }
  const known = shape.filter(isFixed);
  if (known.some((extent) => !Number.isInteger(extent) || extent < 0)) refuse(`the shape ${shapeText(shape)}`);
  if (countOf(known.filter((extent) => extent > 0)) > LIMITS.elements) {
    refuse(`a tensor of shape ${shapeText(shape)}; the limit is ${LIMITS.elements} elements`);
  }
}

export function makeNode(
  operation: Operation,
  inputs: readonly Node[],
  dtype: PlanDType,
  shape: Shape,
  assumptions: readonly Assumption[] = [],
): Node {
  checkShape(shape);
  return { ...operation, inputs, dtype, shape, assumptions };
}

export function input(name: string, dtype: PlanDType, shape: Shape): NodeOf<'input'> {
  return makeNode({ op: 'input', name }, [], dtype, shape) as NodeOf<'input'>;
}

export function numericElements(dtype: PlanDType, count: number): Float32Array | Float64Array {
  return dtype === 'float32' ? new Float32Array(count) : new Float64Array(count);
}

export function isSymbolic(elements: Elements): elements is Size[] {
  return Array.isArray(elements);
}

export function makeTensor(dtype: PlanDType, shape: readonly number[], values: Elements | readonly Size[]): Tensor {
  checkShape(shape);
  if (values.length !== countOf(shape)) refuse(`a tensor of shape ${shapeText(shape)} with ${values.length} elements`);
  if (ArrayBuffer.isView(values)) return { dtype, shape, elements: values };
  if (!values.every(isFixed)) return { dtype, shape, elements: [...values] };
  const elements = numericElements(dtype, values.length);
  elements.set(values as readonly number[]);
  return { dtype, shape, elements };
}

export function constant(value: Tensor): Node {
  return makeNode({ op: 'constant', value }, [], value.dtype, value.shape);
}

export function scalar(dtype: PlanDType, value: Size): Node {
  return constant(makeTensor(dtype, [], [value]));
}

export function vector(dtype: PlanDType, values: readonly Size[]): Node {
  return constant(makeTensor(dtype, [values.length], values));
}

/** The type that all of the nodes have. */
export function sharedType(nodes: readonly Node[]): PlanDType {
  if (nodes.length === 0) refuse('no operands');
  const other = nodes.find((node) => node.dtype !== nodes[0].dtype);
  return other ? refuse(`operands of both ${nodes[0].dtype} and ${other.dtype}`) : nodes[0].dtype;
}

/** The same values, with more for each call to check. */
export function assuming(x: Node, assumptions: readonly Assumption[]): Node {
  return assumptions.length > 0 ? makeNode({ op: 'reshape' }, [x], x.dtype, x.shape, assumptions) : x;
}
