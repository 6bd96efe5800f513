/** What each operation must say about itself, and the answers that many of them share. */

import { type Size, sameSize } from '../vocabulary/size.js';
import { type Node, type NodeOf, type Op, type Operations, remake, type Type } from './node.js';
import { zerosLike } from './ops/broadcast.js';
import { reshape } from './ops/reshape.js';
import type { Region } from './regions.js';
import type { Elements, Tensor } from './tensors.js';

/** An axis that runs over all of the batch's rows `rounds` times, with a fixed number of elements from each row. */
export interface Rows {
  readonly axis: number;
  readonly rounds: Size;
}

/** The element at a place of the result, in row-major order. */
export type ElementAt = (at: number) => Size | undefined;

/** The result's shape, and any other size of the node, as numbers. */
export interface Resolved {
  readonly shape: readonly number[];
  readonly numberOf: (size: Size) => number;
}

/** One for each input; `undefined` for an input that has none. */
export type Some = readonly (Node | undefined)[];

export interface Rules<Name extends Op> {
  readonly op: Name;
  /** Checks the inputs, notes what it assumes of their free extents, and gives the result's type and shape. */
  type(attributes: Operations[Name], inputs: readonly Node[]): Type;
  /** The reference value, which folds constants and checks the passes. Nothing if only a call can tell. */
  value(node: NodeOf<Name>, inputs: readonly Tensor[], resolved: Resolved): ElementAt | Elements | undefined;
  /** The `rounds` of the result's `axis`, if that holds the rows of input `operand` unmixed. */
  rows(node: NodeOf<Name>, operand: number, from: Rows, axis: number): Size | undefined;
  /** Linear in `tangents`. An absent tangent, or result, is zero. */
  tangent(node: NodeOf<Name>, tangents: Some): Node | undefined;
  /** The adjoint of an input in which the node is linear. */
  transpose(node: NodeOf<Name>, adjoint: Node, operand: number): Node;
  /** The results for `count` versions of some inputs, stacked along a new axis 0. Nothing if that takes a loop. */
  batch(node: NodeOf<Name>, stacks: Some, count: Size): Node | undefined;

  /** The sizes that the value depends on, other than the shape. */
  sizes?(node: NodeOf<Name>): readonly Size[];
  /** Roughly, the operations for each element of the result, if there are many. */
  work?(inputs: readonly Tensor[]): number;
  /** The result, transposed as `inputs` are: their axis `order[i]` is the node's axis `i`. */
  permute?(node: NodeOf<Name>, inputs: readonly Node[], order: readonly number[]): Node;
  /** For those that enter or leave a loop. `around` are the regions of the inputs. */
  regions?(attributes: Operations[Name], around: readonly Region[]): readonly Region[];
  /** It may have rows that no input has. */
  readonly makesRows?: boolean;
}

/** For a rule that does not apply: the node has no inputs, or no real result, or is not known until a call. */
export function none(): undefined {
  return undefined;
}

export function notLinear(node: Node): never {
  throw new Error(`${node.op} cannot be transposed, as it is not linear`);
}

/** The rules of an operation whose result has no derivative, and is not worth computing for a stack of inputs. */
export function flat(): Record<'value' | 'rows' | 'tangent' | 'batch', typeof none> & { transpose: typeof notLinear } {
  return { value: none, rows: none, tangent: none, transpose: notLinear, batch: none };
}

/** The tangent of an operation that is linear in all of its inputs together. */
export function linear(node: Node, tangents: Some): Node {
  return remake(
    node,
    node.inputs.map((x, at) => tangents[at] ?? zerosLike(x)),
  );
}

/** The `rows` rule of an operation that moves whole axes. `keeps` says whether input axis `from` becomes `axis`. */
export function rowsWhere<Own extends Node>(
  keeps: (node: Own, from: number, axis: number, operand: number) => boolean,
): (node: Own, operand: number, from: Rows, axis: number) => Size | undefined {
  return (node, operand, from, axis) =>
    sameSize(node.inputs[operand].shape[from.axis], node.shape[axis]) && keeps(node, from.axis, axis, operand)
      ? from.rounds
      : undefined;
}

/** Each input with a new axis 0: its stack, or else itself under an extent of 1. */
export function lifted(node: Node, stacks: Some): Node[] {
  return node.inputs.map((x, at) => stacks[at] ?? reshape(x, [1, ...x.shape]));
}
