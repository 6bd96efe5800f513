/** Joins what a file says of its inputs and outputs with what the user selects. */

import { TensorbridgeError } from '../../../errors.js';
import { formatShape } from '../../../signature/text.js';
import { type Extent, MAX_RANK, type ModelSelection, type TensorSpec } from '../../../signature/types.js';
import type { Graph, NodeOf } from '../../graph/node.js';
import { input } from '../../graph/ops/input.js';
import { LIMITS } from '../../limits.js';
import { quoted, quotedList, Refusal, refuse } from '../../refusal.js';
import type { PlanDType } from '../../vocabulary/types.js';
import { cannotCompile, type Origin } from './gaps.js';
import { dtypeNamed } from './stored-tensors.js';

export interface DeclaredInput {
  readonly name: string;
  /** In the words of `DTYPES`, or the format's own for a type that is not among them. */
  readonly dtype: string | undefined;
  /** Nothing if even the rank is not known. */
  readonly shape: readonly Extent[] | undefined;
}

/** A model that has been read. `toGraph` may be called again, to give some free extents the names of others. */
export interface OpenModel {
  readonly origin: Origin;
  /** What the file says of the selected tensors and its signatures, whether or not the model compiles. */
  readonly declared?: {
    readonly inputs: readonly DeclaredInput[];
    readonly outputs: readonly DeclaredInput[];
    readonly signature?: string;
    readonly signatures?: readonly string[];
  };
  /** What the file's author wrote about it, as keys and texts. */
  readonly metadata?: ReadonlyMap<string, string>;
  toGraph(aliases: ReadonlyMap<string, string>): Pick<Graph, 'inputs' | 'outputs'>;
}

export function mergedShape(declared: DeclaredInput, given: TensorSpec | undefined): readonly Extent[] {
  const { name, dtype, shape } = declared;
  if (!given) {
    if (shape) return shape;
    throw new TensorbridgeError(
      `the model does not say the shape of input ${quoted(name)}. Give it, as in --input ${quoted(`${name}=${dtype}:n,40`)}.`,
    );
  }
  const clashes = (extent: Extent, axis: number): boolean =>
    typeof extent === 'number' && typeof given.shape[axis] === 'number' && extent !== given.shape[axis];
  if (given.dtype !== dtype || (shape && (shape.length !== given.shape.length || shape.some(clashes)))) {
    throw new TensorbridgeError(
      `--input says that ${quoted(name)} is ${given.dtype} ${formatShape(given.shape)}, but the model has ` +
        `${dtype}${shape ? ` ${formatShape(shape)}` : ''}. Correct the flag, or leave it out.`,
    );
  }
  return given.shape.map((extent, axis) =>
    typeof shape?.[axis] === 'number' ? shape[axis] : (extent ?? shape?.[axis] ?? null),
  );
}

export function givenFor(declared: readonly DeclaredInput[], given: readonly TensorSpec[]): (TensorSpec | undefined)[] {
  if (declared.length === 1 && given.length === 1) return [...given];
  const names = declared.map(({ name }) => name);
  const stray = given.find(({ name }) => !names.includes(name));
  if (stray) throw new TensorbridgeError(`the model has no input ${quoted(stray.name)}. It has ${quotedList(names)}.`);
  return names.map((name) => given.find((spec) => spec.name === name));
}

export function makeInputs(
  origin: Origin,
  declared: readonly DeclaredInput[],
  selection: ModelSelection,
  aliases: ReadonlyMap<string, string>,
): NodeOf<'input'>[] {
  if (declared.length > LIMITS.tensors) throw cannotCompile(origin, [`it has over ${LIMITS.tensors} inputs`]);
  const given = givenFor(declared, selection.inputs ?? []);
  return declared.map((own, at) => {
    try {
      const dtype: PlanDType = dtypeNamed(own.dtype);
      const shape = mergedShape(own, given[at]).map((extent, axis) => {
        const named = extent ?? `?${at}.${axis}`;
        return typeof named === 'string' ? (aliases.get(named) ?? named) : named;
      });
      if (shape.length > MAX_RANK) refuse(`rank ${shape.length}; the limit is ${MAX_RANK}`);
      return input(own.name, dtype, shape);
    } catch (error) {
      throw error instanceof Refusal
        ? cannotCompile(origin, [`input ${quoted(own.name)} has ${error.message}`])
        : error;
    }
  });
}

/** The names of the outputs to compute. */
export function selectOutputs(available: readonly string[], { outputs }: ModelSelection): readonly string[] {
  const known = new Set(available);
  const stray = outputs?.find((name) => !known.has(name));
  if (stray === undefined) return outputs?.length ? outputs : available;
  throw new TensorbridgeError(`the model has no output ${quoted(stray)}. It has ${quotedList(available)}.`);
}

/** By name, with `output_2` before `output_10`. */
export function inOrder(names: readonly string[]): string[] {
  const padded = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(20, '0'));
  return names.toSorted().sort((a, b) => Number(padded(a) > padded(b)) - Number(padded(a) < padded(b)));
}
