/** How StableHLO's types are held in the graph. An unsigned integer lies in a wider signed one, or for 64 bits in its bits. */

import { checkShape, type Node } from '../../graph/node.js';
import { broadcast, filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { constant } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { makeTensor } from '../../graph/tensors.js';
import type { Pair } from '../../layers/complex.js';
import { refuse } from '../../refusal.js';
import type { Operator } from '../../vocabulary/scalar-operators.js';
import { countOf, range, withLength } from '../../vocabulary/shapes.js';
import type { PlanDType, Weight } from '../../vocabulary/types.js';
import { lookUp } from '../common/operands.js';
import { dtypeNamed, tensorFromBytes } from '../common/stored-tensors.js';
import type { Dense } from './attributes.js';

/** A real or a complex tensor. */
export type Item = Node | Required<Pair>;

export const isComplex = (item: Item): item is Required<Pair> => 're' in item;
export const partsOf = (item: Item): Node[] => (isComplex(item) ? [item.re, item.im] : [item]);
export const itemFrom = ([re, im]: readonly Node[]): Item => (im ? { re, im } : re);

const HOLDERS = { uint16: 'int32', uint32: 'int64', uint64: 'int64', complex64: 'float32', complex128: 'float64' };

export function holderOf(element: string): PlanDType {
  return dtypeNamed(lookUp(HOLDERS, element) ?? element);
}

export function bitsOf(element: string): number {
  return element === 'bool' ? 1 : Number(element.match(/\d+/));
}

/** The low bits of an integer, as a number of the type `element`. */
export function wrapped(x: Node, element: string): Node {
  if (element !== 'uint16' && element !== 'uint32') return cast(x, holderOf(element));
  return cast(elementwise('bitAnd', cast(x, 'int64'), 2 ** bitsOf(element) - 1), holderOf(element));
}

/** The node before it was broadcast, which StableHLO does to every operand that needs it. */
export function compact(x: Node): Node {
  return x.op === 'broadcast' ? compact(x.inputs[0]) : x;
}

/** Works on compact operands, and broadcasts the result. */
export function compactly(operands: readonly Node[], apply: (...compacted: Node[]) => Node): Node {
  if (apply.length > 0 || operands.length === 0) withLength(operands, apply.length || 1, 'operands');
  return broadcast(apply(...operands.map(compact)), operands[0].shape);
}

export function elementwise(operator: Operator, x: Node, y?: number): Node {
  return compactly([x], (own) => compute(operator, own, ...(y === undefined ? [] : [y])));
}

/** The one number that the node holds everywhere, if it is written so. */
export function literalIn(x: Node): number | undefined {
  if (x.op === 'broadcast' || x.op === 'reshape') return literalIn(x.inputs[0]);
  const [value] = x.op === 'constant' && x.value.elements.length === 1 ? x.value.elements : [];
  return typeof value === 'number' ? value : undefined;
}

function realsIn(element: string, shape: readonly number[], bytes: Buffer, weight?: Weight): Node {
  const count = countOf(shape);
  const listed = (read: (at: number) => number): Node =>
    constant(makeTensor(holderOf(element), shape, range(0, count).map(read)));
  // Truth values may be packed into bits.
  if (element === 'bool' && bytes.length === Math.ceil(count / 8))
    return listed((at) => (bytes[at >> 3] >> (at & 7)) & 1);
  const width = Math.ceil(bitsOf(element) / 8);
  if (count * width !== bytes.length) refuse(`a constant of ${count} elements in ${bytes.length} bytes`);
  if (element === 'uint16' || element === 'uint32') return listed((at) => bytes.readUIntLE(at * width, width));
  const tensor = tensorFromBytes(holderOf(element), shape, bytes);
  if (tensor.dtype !== 'int64' || tensor.elements.every(Number.isSafeInteger)) return constant(tensor, weight);
  // Compile-time numbers are doubles, so these are put together in each call.
  const [high, low] = [listed((at) => bytes.readInt32LE(8 * at + 4)), listed((at) => bytes.readUInt32LE(8 * at))];
  return compute('bitOr', compute('shiftLeft', high, 32), low);
}

export function isSplat({ type, bytes }: Dense): boolean {
  const isPacked =
    type.element === 'bool' && bytes[0] !== 0 && bytes[0] !== 0xff && countOf(type.shape as number[]) <= 8;
  return bytes.length === Math.ceil(bitsOf(type.element) / 8) && !isPacked;
}

/** One element may stand for all. As a `weight`, it is written out. */
export function itemIn(dense: Dense, weight?: Weight): Item {
  const { element, shape: extents } = dense.type;
  const shape = extents.map((extent) => extent ?? refuse('a constant of a free extent'));
  checkShape(shape);
  holderOf(element);
  const stored = isSplat(dense) ? [] : shape;
  if (element.startsWith('complex')) {
    const both = tensorFromBytes(holderOf(element), [countOf(stored), 2], dense.bytes);
    const part = (at: number): Node =>
      broadcast(
        constant(
          makeTensor(
            both.dtype,
            stored,
            both.elements.filter((_, place) => place % 2 === at),
          ),
        ),
        shape,
      );
    return { re: part(0), im: part(1) };
  }
  const own = realsIn(element, stored, dense.bytes, stored === shape ? weight : undefined);
  if (!weight || stored === shape) return shape.includes(0) ? filled(own.dtype, shape, 0) : broadcast(own, shape);
  return constant(makeTensor(own.dtype, shape, new Array(countOf(shape)).fill(literalIn(own))), weight);
}
