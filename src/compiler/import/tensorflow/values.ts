/** What flows between TensorFlow's nodes. Only real tensors reach the graph: the others are made of them. */

import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { scalar } from '../../graph/ops/constant.js';
import { slice } from '../../graph/ops/slice.js';
import { refuse } from '../../refusal.js';
import type { Shape } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { attempt, Gap, type Problem, type Value } from '../common/gaps.js';

export class Complex {
  constructor(
    readonly re: Node,
    readonly im: Node,
  ) {}
}

/** A TensorList or a TensorArray. An item that was never set is 0. */
interface ListFields {
  readonly dtype: PlanDType;
  readonly length: Size;
  /** The items along axis 0, once one is set. Those that were popped are still there. */
  readonly items?: Node;
  /** The shape of an item, if the model states all of it. */
  readonly itemShape?: Shape;
  /** Setting an item past the end makes it longer. */
  readonly grows?: boolean;
}

export class TensorList {
  constructor(readonly fields: ListFields) {}

  with(items: Node): TensorList {
    return new TensorList({ ...this.fields, length: items.shape[0], items });
  }

  cutTo(length: Size): TensorList {
    return new TensorList({ ...this.fields, length });
  }

  stacked(itemShape = this.fields.itemShape): Node {
    const { dtype, length, items } = this.fields;
    if (items) return slice(items, 0, 0, length);
    return filled(dtype, [length, ...(itemShape ?? refuse('a list whose items have no known shape'))], 0);
  }
}

/** In a loop's body, a list that each iteration makes longer. It cannot be read there. */
export class GrowingList {
  constructor(
    readonly first: TensorList,
    /** Where a pushed item goes. */
    readonly end: Size,
    readonly change?: { readonly place: Node; readonly item: Node },
  ) {}

  with(place: Node, item: Node): GrowingList {
    if (this.change) refuse('a list that grows twice in an iteration');
    return new GrowingList(this.first, this.end, { place, item });
  }
}

/** Stands for a variable, whose value depends on when it is read. */
export class Handle {
  constructor(readonly stored: Whole) {}
}

export type Whole = Node | Complex | TensorList | GrowingList | Handle;
export type TfValue = Whole | Gap;

export function isNode(value: TfValue | undefined): value is Node {
  return value !== undefined && 'op' in value;
}

export function asTensor(value: Whole): Node {
  return isNode(value) ? value : refuse(value instanceof Complex ? 'complex numbers' : 'a list of tensors');
}

export function asList(value: Whole): TensorList {
  if (value instanceof GrowingList) refuse('a list that a loop both extends and reads');
  return value instanceof TensorList ? value : refuse('a tensor where a list is needed');
}

/** A value of the same kind, with other tensors. */
export function mapTensors(value: Whole, change: (part: Node) => Node): Whole {
  return value instanceof Complex ? new Complex(change(value.re), change(value.im)) : change(asTensor(value));
}

/** Stands for a result that nothing may use as a number. */
export const DONE = scalar('bool', 1);

export const tryTo = attempt<Whole>;

/** The value, if it is a real tensor. */
export function tensorOrGap(problem: Problem, value: TfValue): Value {
  return value instanceof Gap || isNode(value) ? value : attempt(problem, [], () => asTensor(value))[0];
}
