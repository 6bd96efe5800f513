/** The graph that every importer makes and every pass rewrites. Nodes never change; a pass makes new ones. */
import type { Padding } from '../plan/operations.js';
import type { Formula, PlanDType, Reduction } from '../plan/program.js';
import type { Size } from '../plan/size.js';
import type { Window } from '../plan/windows.js';

export type Shape = readonly Size[];

/** Row-major. Integers and truth values are doubles. A plain array holds sizes that depend on free extents. */
export type Elements = Float32Array | Float64Array | Size[];

export interface Tensor {
  readonly dtype: PlanDType;
  readonly shape: readonly number[];
  readonly elements: Elements;
}

/** Inputs: the operand, the weights, and perhaps a bias of rank 1. */
interface Product {
  /** A formula of the result. */
  readonly activation?: Formula;
}

export type Operation =
  | { readonly op: 'input'; readonly name: string }
  | { readonly op: 'constant'; readonly value: Tensor }
  /** Element by element. The inputs have the node's rank, and broadcast. */
  | { readonly op: 'map'; readonly formula: Formula; readonly computeAs: PlanDType }
  /** The operand has rank 2 or more; the weights have rank 2, or the operand's. */
  | ({ readonly op: 'matmul' } & Product)
  /** On `[batch, space…, channels]`, with weights `[taps…, input channels / groups, output channels]`. */
  | ({
      readonly op: 'convolve';
      readonly window: Window;
      readonly groups: number;
      readonly transposed: boolean;
    } & Product)
  | {
      readonly op: 'pool';
      readonly reduction: 'max' | 'sum';
      readonly kernel: readonly number[];
      readonly window: Window;
    }
  /** The axes stay, with extent 1. */
  | { readonly op: 'reduce'; readonly reduction: Reduction; readonly axes: readonly number[] }
  | { readonly op: 'reshape' }
  | { readonly op: 'broadcast' }
  | { readonly op: 'transpose'; readonly order: readonly number[] }
  | { readonly op: 'slice'; readonly axis: number; readonly start: Size; readonly step: number }
  | { readonly op: 'concat'; readonly axis: number }
  /** Inputs: the data, and indices of rank 1. */
  | { readonly op: 'gather'; readonly axis: number; readonly negativeFromEnd: boolean }
  | { readonly op: 'pad'; readonly before: Shape; readonly after: Shape; readonly fill: Padding };

/** What must hold of the free extents. It is checked in each call. */
export interface Assumption {
  readonly left: Size;
  readonly relation: 'equal' | 'be at least';
  readonly right: Size;
}

export type Node = Operation & {
  readonly inputs: readonly Node[];
  readonly dtype: PlanDType;
  readonly shape: Shape;
  readonly assumptions: readonly Assumption[];
};

export type NodeOf<Op extends Operation['op']> = Extract<Node, { readonly op: Op }>;

export interface Output {
  readonly name: string;
  readonly node: Node;
}

export interface Graph {
  readonly inputs: readonly NodeOf<'input'>[];
  readonly outputs: readonly Output[];
}
