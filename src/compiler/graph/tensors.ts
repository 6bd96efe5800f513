/** Values that are known at compile time, and ways to index them. */

import { refuse } from '../refusal.js';
import { countOf, locator, shapeText } from '../vocabulary/shapes.js';
import { isFixed, type Size } from '../vocabulary/size.js';
import type { PlanDType } from '../vocabulary/types.js';
import { checkShape } from './node.js';

/** Row-major. Integers and truth values are doubles. A plain array holds sizes that depend on free extents. */
export type Elements = Float32Array | Float64Array | Size[];

export interface Tensor {
  readonly dtype: PlanDType;
  readonly shape: readonly number[];
  readonly elements: Elements;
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

/** The elements of each, unless some depend on free extents. */
export function numbersOf(tensors: readonly Tensor[]): (Float32Array | Float64Array)[] | undefined {
  const all = tensors.map(({ elements }) => elements);
  return all.every((elements) => ArrayBuffer.isView(elements)) ? all : undefined;
}

/** Strides in elements, with 0 along an extent of 1, so that they broadcast. */
export function stridesOf(shape: readonly number[]): number[] {
  return shape.map((extent, axis) => (extent === 1 ? 0 : countOf(shape.slice(axis + 1))));
}

/** Reads the tensor as one of `shape`. Without `strides`, it broadcasts. */
export function reader(
  { elements, shape: own }: Tensor,
  shape: readonly number[],
  strides = stridesOf(own),
  offset = 0,
): (at: number) => Size {
  const locate = locator(shape, strides);
  return (at) => elements[offset + locate(at)];
}

/** The subscripts of a row-major place in `shape`. */
export function subscriptsOf(shape: readonly number[], at: number): number[] {
  return stridesOf(shape).map((stride, axis) => stride && Math.floor(at / stride) % shape[axis]);
}

/** Nothing outside the tensor. */
export function elementOf({ shape, elements }: Tensor, subscripts: readonly number[]): Size | undefined {
  if (!subscripts.every((subscript, axis) => subscript >= 0 && subscript < shape[axis])) return undefined;
  return elements[subscripts.reduce((offset, subscript, axis) => offset * shape[axis] + subscript, 0)];
}
