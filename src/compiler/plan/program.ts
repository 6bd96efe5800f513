/** What the native engine runs: four kinds of step over strided views of flat buffers. See docs/plan-format.md. */
import type { DType } from '../../signature/types.js';
import type { Size } from './size.js';

export type PlanDType = Exclude<DType, 'complex64' | 'complex128'>;

export const BYTES_PER_ELEMENT: Readonly<Record<PlanDType, number>> = {
  float32: 4,
  float64: 8,
  int8: 1,
  int16: 2,
  int32: 4,
  int64: 8,
  uint8: 1,
  bool: 1,
};

export const isFloat = (dtype: PlanDType): boolean => dtype === 'float32' || dtype === 'float64';

/** Flat memory, known by its identity. */
export interface Storage {
  readonly dtype: PlanDType;
  /** In elements. */
  readonly length: Size;
  /** A constant's elements, little-endian. */
  readonly bytes?: Uint8Array;
}

/** Element `[i, j, …]` is `storage[offset + i * strides[0] + j * strides[1] + …]`. */
export interface View {
  readonly storage: Storage;
  readonly shape: readonly Size[];
  readonly strides: readonly Size[];
  readonly offset: Size;
}

/** Each operator's number of operands. An operator's place in this list is its code in the file. */
export const OPERATOR_ARITY = {
  negate: 1,
  abs: 1,
  sign: 1,
  relu: 1,
  add: 2,
  subtract: 2,
  multiply: 2,
  /** Integers round towards 0, and a divisor of 0 fails the call. */
  divide: 2,
  min: 2,
  max: 2,
  /** Comparisons give 1 or 0. Logic is arithmetic on those: and is `min`, or is `max`, not is `equal` to 0. */
  equal: 2,
  less: 2,
  lessOrEqual: 2,
  /** The second operand where the first is not 0, and otherwise the third. */
  select: 3,
  // The rest are for floats only.
  floor: 1,
  ceil: 1,
  /** Halves go to the even neighbour. */
  round: 1,
  sqrt: 1,
  exp: 1,
  expm1: 1,
  log: 1,
  log1p: 1,
  tanh: 1,
  sigmoid: 1,
  softplus: 1,
  erf: 1,
  erfc: 1,
  sin: 1,
  cos: 1,
  power: 2,
  /** The angle of the point (second, first). */
  atan2: 2,
} as const;

export type Operator = keyof typeof OPERATOR_ARITY;

/** An element-wise expression. A part that is used twice is computed once. */
export type Formula =
  | { readonly input: number }
  | { readonly constant: number | bigint }
  /** The value of a size, such as the number of elements that a mean divides by. */
  | { readonly size: Size }
  | { readonly operator: Operator; readonly operands: readonly Formula[] };

/** The type that a formula is computed in. Every integer type, and bool, is computed as int64. */
export type Arithmetic = 'float32' | 'float64' | 'int64';

export const MAX_MAP_INPUTS = 16;

/** `output = formula(inputs)`. All have one shape; inputs are converted to `arithmetic`, and the result from it. */
export interface MapStep {
  readonly kind: 'map';
  readonly arithmetic: Arithmetic;
  readonly formula: Formula;
  readonly inputs: readonly View[];
  readonly output: View;
}

/**
 * `output[r…, n] = bias[n] + Σ input[r…, d…] * weights[d…, n]`, with constant weights and bias. A convolution is this
 * step on a view of overlapping windows. The last axes of `input` and `output` have stride 1.
 */
export interface DenseStep {
  readonly kind: 'dense';
  readonly relu: boolean;
  readonly inputs: readonly [input: View, weights: View, bias: View];
  readonly output: View;
}

export const REDUCTIONS = ['sum', 'product', 'min', 'max'] as const;
export type Reduction = (typeof REDUCTIONS)[number];

/** `output[r…]` is the reduction of `input[r…, d…]` over `d…`. A sum may take two inputs, and adds their products. */
export interface ReduceStep {
  readonly kind: 'reduce';
  readonly reduction: Reduction;
  readonly inputs: readonly View[];
  readonly output: View;
}

/** `output[a, i, b] = data[a, indices[i], b]`. An index out of range fails the call. Indices are int64. */
export interface GatherStep {
  readonly kind: 'gather';
  /** Whether -1 is the last entry, or an error. */
  readonly negativeFromEnd: boolean;
  readonly inputs: readonly [data: View, indices: View];
  readonly output: View;
}

export type Step = MapStep | DenseStep | ReduceStep | GatherStep;

/** An input or output: all of its storage, in row-major order. An input's extents are numbers or names. */
export interface Port {
  readonly name: string;
  readonly shape: readonly Size[];
  readonly storage: Storage;
}

/** A call is refused with `message` unless `size` is 0. */
export interface Requirement {
  readonly size: Size;
  readonly message: string;
}

export interface Program {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly steps: readonly Step[];
  readonly requirements: readonly Requirement[];
  /** The free extent along which rows are independent, so that a call may run in blocks and on several threads. */
  readonly rowExtent?: string;
}
