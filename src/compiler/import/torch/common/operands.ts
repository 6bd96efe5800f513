/** What the table of ATen operators takes and gives. It sees values only: the interpreter deals with views and writes. */

import type { Node } from '../../../graph/node.js';
import type { Size } from '../../../vocabulary/size.js';

/** A Python int. A Python float is a plain number. */
export class Int {
  constructor(readonly size: Size) {}
}

/** A Python number or truth value that only a call knows. The node has rank 0, and is float64, int64 or bool. */
export class Scalar {
  constructor(readonly node: Node) {}
}

export type Operand = Node | Int | number | Scalar | boolean | string | null | readonly Operand[];

export interface Call {
  /** With no namespace, and no `_` for writing in place. */
  readonly name: string;
  readonly overload: string;
  /** By the schema's names, in its order. An argument that has its default may be left out. */
  readonly args: ReadonlyMap<string, Operand>;
}

/** Several results are an array. */
export type Lowering = (call: Call) => Operand;

export function isNode(operand: unknown): operand is Node {
  return typeof operand === 'object' && operand !== null && 'op' in operand;
}
