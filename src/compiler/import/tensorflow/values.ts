/** What flows between TensorFlow's nodes. Only real tensors reach the graph: the others are made of them. */

import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { scalar } from '../../graph/ops/constant.js';
import { refuse } from '../../refusal.js';
import type { Shape } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { attempt, Gap, gapsAmong, type Problem, type Value } from '../common/gaps.js';
import type { Sweep } from '../common/turns.js';
import type { Iteration } from './turns.js';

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
  /** The items along axis 0, once one is set. */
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

  stacked(itemShape = this.fields.itemShape): Node {
    const { dtype, length, items } = this.fields;
    return items ?? filled(dtype, [length, ...(itemShape ?? refuse('a list whose items have no known shape'))], 0);
  }
}

/** What one iteration does to a list. */
type ListChange =
  | { readonly kind: 'set'; readonly sweep: Sweep; readonly item: Node; readonly grows: boolean }
  | { readonly kind: 'pop' };

/** In a loop's body, a list that each iteration changes once, at a place that follows from the iteration. It need not be carried. */
export class SweptList {
  constructor(
    readonly start: TensorList,
    readonly iteration: Iteration,
    /** Tells the loop that the body does more with the list. */
    readonly giveUp: () => never,
    readonly change?: ListChange,
  ) {}

  after(change: ListChange): SweptList {
    return this.change ? this.giveUp() : new SweptList(this.start, this.iteration, this.giveUp, change);
  }
}

export type Whole = Node | Complex | TensorList | SweptList;
export type TfValue = Whole | Gap;

export function isNode(value: TfValue | undefined): value is Node {
  return value !== undefined && 'op' in value;
}

export function asTensor(value: Whole): Node {
  return isNode(value) ? value : refuse(value instanceof Complex ? 'complex numbers' : 'a list of tensors');
}

export function asList(value: Whole): TensorList {
  if (value instanceof SweptList) value.giveUp();
  return value instanceof TensorList ? value : refuse('a tensor where a list is needed');
}

/** The real tensors that a value is made of. */
export function tensorsIn(value: Whole): Node[] {
  if (value instanceof Complex) return [value.re, value.im];
  return [isNode(value) ? value : asList(value).stacked()];
}

/** A value of the same kind, with other tensors. */
export function mapTensors(value: Whole, change: (part: Node) => Node): Whole {
  const [first, second] = tensorsIn(value).map(change);
  if (value instanceof Complex) return new Complex(first, second);
  return isNode(value) ? first : asList(value).with(first);
}

/** Stands for a result that nothing may use as a number. */
export const DONE = scalar('bool', 1);

/** `attempt`, for results of every kind. */
export function tryTo(
  problem: Problem,
  inputs: readonly TfValue[],
  lower: (() => Whole | readonly Whole[]) | undefined,
): readonly TfValue[] {
  let results: Whole[] = [];
  const run = (own: () => Whole | readonly Whole[]): Node[] => {
    results = [own()].flat();
    return results.map((result) => (isNode(result) ? result : DONE));
  };
  const gaps = gapsAmong(attempt(problem, inputs, lower && (() => run(lower))));
  return gaps.length > 0 ? gaps : results;
}

/** The value, if it is a real tensor. */
export function tensorOrGap(problem: Problem, value: TfValue): Value {
  return value instanceof Gap || isNode(value) ? value : attempt(problem, [], () => asTensor(value))[0];
}
