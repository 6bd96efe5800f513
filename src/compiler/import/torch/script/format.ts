/** A TorchScript method as the LibTorch back end writes it out, in c-shim/backends/torch/plain_graph.cpp. */

import type { FoundSpec } from '../../../../signature/types.js';

export interface PlainScript {
  readonly inputs: readonly FoundSpec[];
  /** Of a `Method`. */
  readonly json: string;
  readonly bytes: Uint8Array;
}

/** Numbers are text, so that none is rounded and NaN can be written. */
export type Literal =
  | null
  | boolean
  | string
  | { readonly int: string }
  | { readonly float: string }
  | { readonly complex: readonly [Literal, Literal] }
  | { readonly tensor: number }
  | { readonly input: number; readonly type: string }
  | { readonly list: readonly Literal[] }
  | { readonly tuple: readonly Literal[] }
  | { readonly dictionary: readonly (readonly [Literal, Literal])[] }
  | { readonly object: readonly (readonly [string, Literal])[] }
  | { readonly unsupported: string };

interface StoredTensor {
  readonly dtype: string;
  readonly shape: readonly number[];
  /** Its place among the bytes. */
  readonly start: number;
  readonly end: number;
  /** As `state_dict` has it. */
  readonly name?: string;
  readonly parameter?: true;
  /** It has `requires_grad=False`. */
  readonly frozen?: true;
  /** It is not contiguous. */
  readonly strided?: true;
}

interface Schema {
  readonly overload: string;
  readonly parameters: readonly { readonly name: string; readonly written?: true }[];
}

/** Inputs and outputs are the numbers of variables, each of which is assigned in one place. */
export interface Statement {
  readonly kind: string;
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  readonly types: readonly string[];
  readonly blocks: readonly Block[];
  readonly schema?: Schema;
  /** Of a constant. */
  readonly value?: Literal;
  /** Of an attribute or a method. */
  readonly name?: string;
  /** The types that `isinstance` asks for. */
  readonly tested?: readonly string[];
  /** In the user's Python. */
  readonly place?: string;
}

export interface Block {
  readonly inputs: readonly number[];
  readonly nodes: readonly Statement[];
  readonly outputs: readonly number[];
}

/** The method is inlined and in evaluation mode. Its body takes `self` and then the arguments. */
export interface Method {
  /** The type that Python's default is taken to have been. */
  readonly real: 'float32' | 'float64';
  readonly self: Literal;
  readonly arguments: readonly Literal[];
  readonly body: Block;
  readonly tensors: readonly StoredTensor[];
}

export function statementsIn(block: Block): Statement[] {
  return block.nodes.flatMap((statement) => [statement, ...statement.blocks.flatMap(statementsIn)]);
}
