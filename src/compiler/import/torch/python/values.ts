/** What a variable of Python can hold while the compiler runs it. */

import type { Assumption } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { reduce } from '../../../graph/ops/reduce.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { refuse } from '../../../refusal.js';
import { axisIn, fixed } from '../../../vocabulary/shapes.js';
import type { Size } from '../../../vocabulary/size.js';
import { Gap } from '../../common/gaps.js';
import type { Complex } from '../aten/complex.js';
import type { Cell } from '../common/heap.js';
import { Int, Scalar } from '../common/operands.js';
import type { Tensor } from '../common/tensors.js';

/** A comparison of sizes that only a call can decide. */
export class Condition extends Scalar {
  constructor(
    node: Node,
    readonly whenTrue: Assumption,
    readonly whenFalse: Assumption,
  ) {
    super(node);
  }
}

/** Elements of a list that are a tensor's entries along one axis. There may be a free number of them. */
export class Unbound {
  constructor(
    readonly tensor: Tensor,
    readonly axis: number,
  ) {}

  get length(): Size {
    return this.tensor.form.shape[this.axis];
  }
}

export class List {
  constructor(readonly cell: Cell<readonly (Held | Unbound)[]>) {}
}

type Key = string | number | boolean;

/** A dictionary, or an object's attributes. Each entry holds the key as the model has it, and then the value. */
export class Dictionary {
  constructor(readonly cell: Cell<ReadonlyMap<Key, readonly [Held, Held]>>) {}
}

export class Instance {
  constructor(readonly attributes: Map<string, Cell<Held>>) {}
}

/** What a variable holds on a path that never reads it. */
export const UNSET = { isUnset: true } as const;

/** An array is a tuple, and a plain number is a float. */
export type Held =
  | Tensor
  | Int
  | number
  | Scalar
  | Complex
  | boolean
  | string
  | null
  | readonly Held[]
  | List
  | Dictionary
  | Instance
  | Gap
  | typeof UNSET;

export function keyOf(key: Held): Key {
  if (key instanceof Int) return fixed(key.size);
  return typeof key === 'string' || typeof key === 'number' || typeof key === 'boolean'
    ? key
    : refuse('a key that is not known until a call');
}

export function sizeOf(value: Held): Size {
  if (typeof value === 'boolean') return Number(value);
  return value instanceof Int ? value.size : refuse('a count or a subscript that depends on the data');
}

/** That of a selection by a mask is a count that only a call knows. */
export function extentOf(tensor: Tensor, along: number): Int | Scalar {
  const [{ selection }, axis] = [tensor.layout, axisIn(tensor.form.shape.length, along)];
  if (axis !== selection?.axis) return new Int(tensor.form.shape[axis]);
  return new Scalar(reshape(reduce('sum', cast(selection.mask, 'int64'), [0]), []));
}

export function expect<Kind>(value: Held, kind: { prototype: Kind; name: string }): Kind {
  return Object.prototype.isPrototypeOf.call(kind.prototype, value as object)
    ? (value as Kind)
    : refuse(`an operand that is no ${kind.name.toLowerCase()}`);
}

/** The gaps in a value or in a cell's content, however deep. Modules are not searched. */
export function gapsIn(value: unknown): Gap[] {
  if (value instanceof Gap) return [value];
  if (Array.isArray(value) || value instanceof Map) return [...value.values()].flatMap(gapsIn);
  return value instanceof List || value instanceof Dictionary ? gapsIn(value.cell.peek()) : [];
}
