/** What the native engine runs: steps over strided views of flat memory. See docs/plan-format.md. */

import { type Formula, partsOf } from '../vocabulary/formula.js';
import type { Transform } from '../vocabulary/fourier.js';
import type { Shape } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import type { Arithmetic, Combination, Indexing, PlanDType, Purpose, Reduction, Weight } from '../vocabulary/types.js';

/** Flat memory, known by its identity. */
export interface Storage {
  readonly dtype: PlanDType;
  /** In elements. */
  readonly length: Size;
  /** A constant's elements, little-endian. */
  readonly bytes?: Uint8Array;
  /** Of a constant that keeps its name. */
  readonly weight?: Weight & { readonly shape: readonly number[] };
}

/** Element `[i, j, …]` is `storage[offset + i * strides[0] + j * strides[1] + …]`. */
export interface View {
  readonly storage: Storage;
  readonly shape: Shape;
  readonly strides: Shape;
  /** Inside a loop, it may depend on `iterationOf` that loop's depth. */
  readonly offset: Size;
}

/** Known by its identity. Its steps follow each other. */
export interface StepLoop {
  readonly tripCount: Size;
  /** Truth values. The loop may end before an iteration in which none is true. */
  readonly going?: View;
}

export const MAX_LOOP_DEPTH = 4;
export const MAX_MAP_INPUTS = 16;
/** A thread of a device holds a query, and its result. */
export const MAX_ATTENTION_FEATURES = 256;

/** The size that counts the iterations of a loop, from 0. No free extent can have its name. */
export function iterationOf(depth: number): string {
  return `\0iteration ${depth}`;
}

/** Each kind of step, with its settings. docs/plan-format.md says which views each takes. */
export type Work =
  /** Inputs are converted to `arithmetic`, and the result from it. */
  | { readonly kind: 'map'; readonly arithmetic: Arithmetic; readonly formula: Formula }
  /** The formula is the epilogue. Its input 0 is the sum, and the others are the step's inputs after the two factors. */
  | { readonly kind: 'product'; readonly batchRank: number; readonly isBfloat16: boolean; readonly formula: Formula }
  /** The formula gives a score. Its input 0 is a query times a key, and the others follow the values. */
  | { readonly kind: 'attention'; readonly sparesBlind: boolean; readonly formula: Formula }
  | { readonly kind: 'reduce'; readonly reduction: Reduction }
  | { readonly kind: 'gather'; readonly indexing: Indexing }
  | { readonly kind: 'scatter'; readonly indexing: Indexing; readonly combination: Combination }
  | { readonly kind: 'iota' }
  | { readonly kind: 'sort'; readonly isFalling: boolean }
  | { readonly kind: 'random'; readonly stream: number }
  | { readonly kind: 'trees' }
  | ({ readonly kind: 'fourier' } & Pick<Transform, 'length' | 'isInverse' | 'exponent'>)
  /** It reads its `output`, one number, which is the free extent of that name in the steps that follow. */
  | { readonly kind: 'extent'; readonly extent: string };

export type Step = Work & {
  readonly output: View;
  readonly inputs: readonly View[];
  /** The model's name for the layer or, for an index that may be out of range, for the input that it comes from. */
  readonly label: string;
  /** Those around it, from the outermost. */
  readonly loops: readonly StepLoop[];
};

export type StepOf<Kind extends Step['kind']> = Extract<Step, { readonly kind: Kind }>;

export function viewsOf(step: Step): View[] {
  return [step.output, ...step.inputs];
}

/** Every size on which the step's work depends. */
export function sizesIn(step: Step): Size[] {
  const terms = 'formula' in step ? partsOf(step.formula) : [];
  return [
    ...viewsOf(step).flatMap(({ shape, strides, offset }) => [...shape, ...strides, offset]),
    ...step.loops.map(({ tripCount }) => tripCount),
    ...(step.kind === 'fourier' ? [step.length] : []),
    ...terms.flatMap((term) => ('size' in term ? [term.size] : [])),
  ];
}

/** How many loops the two are in together. */
export function sharedDepth(a: readonly StepLoop[], b: readonly StepLoop[]): number {
  return a.filter((loop, depth) => loop === b[depth]).length;
}

/** An input or output: all of its storage, in row-major order. An input's extents are numbers or names. */
export interface Port {
  readonly name: string;
  readonly shape: Shape;
  readonly storage: Storage;
  readonly purpose: Purpose;
}

/** A call is refused with `message` unless `size` is 0. */
export interface Check {
  readonly size: Size;
  readonly message: string;
}

/** The steps of one entry of a plan. */
export interface Program {
  readonly name: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly steps: readonly Step[];
  readonly checks: readonly Check[];
  /** The free extent along which rows are independent, so that a call may run in blocks and on several threads. */
  readonly rowExtent?: string;
}

/** The storages that the loops themselves read. */
export function loopStorages(steps: readonly Step[]): Storage[] {
  return [...new Set(steps.flatMap(({ loops }) => loops))].flatMap(({ going }) => going?.storage ?? []);
}

export function portStorages({ inputs, outputs }: Program): Set<Storage> {
  return new Set([...inputs, ...outputs].map((port) => port.storage));
}
