// What a module is generated from.
import type { TensorSpec } from '../signature/types.js';
import type { WithArgument } from './arguments.js';
import type { Axes } from './types.js';

export type Argument = WithArgument<TensorSpec>;

export const HOLDINGS = ['real32', 'real64', 'integer', 'logical', 'index'] as const;

/** A type that the caller holds an argument in, whatever the model's is. */
export type Holding = (typeof HOLDINGS)[number];

export interface Split {
  readonly tensor: string;
  /** The model's axis of features; by default its last. */
  readonly axis?: number;
  /** One with no width is a single feature, and has no axis for it. */
  readonly parts: readonly { readonly name: string; readonly width?: number }[];
}

export interface ModuleFeatures {
  /** The ranks of the grids that stand where the batch stood. */
  readonly grids?: readonly number[];
  readonly splits?: readonly Split[];
  readonly holdings?: readonly (readonly [argument: string, holding: Holding])[];
  readonly guards?: boolean;
  readonly derivatives?: boolean;
  /** The inputs that derivatives are taken by; by default each real one. */
  readonly wrt?: readonly string[];
  readonly trainable?: boolean;
  readonly mpi?: boolean;
}

export interface ModuleSpec extends ModuleFeatures {
  /** The module is NAME_mod, and its type NAME_model. */
  readonly name: string;
  readonly axes: Axes;
  readonly inputs: readonly Argument[];
  readonly outputs: readonly Argument[];
  readonly signature?: string;
  readonly tags?: readonly string[];
  readonly stochastic?: boolean;
  readonly stateful?: boolean;
  /** The names that --rename gave. */
  readonly chosenNames?: readonly string[];
}

/** Whether the arguments are anything but one array for each tensor, as the model has it. */
export function hasFields({ grids, splits, holdings, guards }: ModuleFeatures): boolean {
  return Boolean(grids || splits?.length || holdings?.length || guards);
}
