import type { DType } from '../../signature/types.js';
import { refuse } from '../refusal.js';
import type { Shape } from './shapes.js';

export type PlanDType = Exclude<DType, 'complex64' | 'complex128'>;

export const ARRAY_TYPES = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  bool: Uint8Array,
} as const;

export const BYTES_PER_ELEMENT = Object.fromEntries(
  Object.entries(ARRAY_TYPES).map(([dtype, { BYTES_PER_ELEMENT: bytes }]) => [dtype, bytes]),
) as Readonly<Record<PlanDType, number>>;

export function isFloat(dtype: PlanDType): boolean {
  return dtype === 'float32' || dtype === 'float64';
}

/** The type that a step computes in. Every integer type, and bool, is computed as int64. */
export type Arithmetic = 'float32' | 'float64' | 'int64';

export function arithmeticOf(dtype: PlanDType): Arithmetic {
  return dtype === 'float32' || dtype === 'float64' ? dtype : 'int64';
}

/** The least and the greatest value of a type. */
export function boundsOf(dtype: PlanDType): [number, number] {
  if (isFloat(dtype)) return [-Infinity, Infinity];
  const half = 2 ** (8 * BYTES_PER_ELEMENT[dtype] - 1);
  return dtype === 'bool' ? [0, 1] : dtype === 'uint8' ? [0, 255] : [-half, half - 1];
}

// In each list, an item's place is its code in a .tbm file.
export const COMBINATIONS = ['sum', 'product', 'min', 'max', 'replace'] as const;
/**
 * An index outside its axis fails the call; or may count from the end; or is clamped, and in a scatter dropped; or
 * fails the call with the step's label as the message.
 */
export const INDEXINGS = ['strict', 'fromEnd', 'lenient', 'assertion'] as const;
export const ROLES = [
  'value',
  'tangent',
  'adjoint',
  'jacobian',
  'target',
  'loss',
  'gradient',
  'weight',
  'state',
] as const;

export type Combination = (typeof COMBINATIONS)[number];
export type Reduction = Exclude<Combination, 'replace'>;
export type Indexing = (typeof INDEXINGS)[number];

/** What an entry's input or output is, and the places of the model's own tensors that it belongs to. */
export interface Purpose {
  readonly role: (typeof ROLES)[number];
  readonly input?: number;
  readonly output?: number;
}

/** Outputs of these roles have no rows, and go to the engine itself. It adds up a loss or a gradient over blocks. */
export function isSum(purpose: Purpose | undefined): boolean {
  return purpose?.role === 'loss' || purpose?.role === 'gradient' || purpose?.role === 'state';
}

/** A stored tensor's name in the model. Training changes parameters, and leaves buffers as they are. */
export interface Weight {
  readonly name: string;
  readonly isParameter: boolean;
  /** The file does not say which of its weights are parameters, so the user must. */
  readonly isUnmarked?: boolean;
  /** The model itself changes it, from call to call. */
  readonly isState?: boolean;
}

/** A constant, or a mirror without (`reflect`) or with (`symmetric`) the edge, or the edge repeated, or the far end. */
export type Padding = number | 'reflect' | 'symmetric' | 'edge' | 'wrap';

/** One item for each spatial axis. */
export interface Window {
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
  /** Padding; for a transposed convolution, what is cut from the full result (negative to extend it). */
  readonly before: Shape;
  readonly after: Shape;
}

/** How far a window of `taps` reaches. */
export function spanOf(taps: number, dilation: number): number {
  return (taps - 1) * dilation + 1;
}

/** Integers are doubles at compile time, which hold int64's two bounds, and otherwise only what is below 2^53. */
export function toInt64(value: number | bigint): bigint {
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return BigInt(value);
  if (Math.abs(value) !== 2 ** 63) refuse('an int64 constant beyond 2^53 in a calculation');
  return value > 0 ? 2n ** 63n - 1n : -(2n ** 63n);
}
