/** In the order of `tb_dtype`, whose codes start at 1. */
export const DTYPES = [
  'float32',
  'float64',
  'int8',
  'int16',
  'int32',
  'int64',
  'uint8',
  'bool',
  'complex64',
  'complex128',
] as const;

export type DType = (typeof DTYPES)[number];

export const MAX_RANK = 7;

/** A size, or a free extent: `null`, or a word. Extents with the same word are equal in a call. */
export type Extent = number | string | null;

/** A tensor of a model, with its shape in the model's own axis order. */
export interface TensorSpec {
  readonly name: string;
  readonly dtype: DType;
  readonly shape: readonly Extent[];
  /** As a plan states them. */
  readonly units?: string;
  /** Where rows are proven independent: the axis that holds them, or null for a tensor that all rows share. */
  readonly batchAxis?: number | null;
}

export interface Signature {
  readonly inputs: readonly TensorSpec[];
  readonly outputs: readonly TensorSpec[];
}

/** Which part of a model file to use, and what the file does not say. */
export interface ModelSelection {
  /** A SavedModel's signature. */
  readonly signature?: string;
  /** A SavedModel's tags. */
  readonly tags?: readonly string[];
  /** Types and shapes for inputs whose file gives none, or leaves extents free. */
  readonly inputs?: readonly TensorSpec[];
  /** The outputs to compute; all of them by default. */
  readonly outputs?: readonly string[];
}

export type ModelFormat =
  | 'saved-model'
  | 'frozen-graph'
  | 'torchscript'
  | 'onnx'
  | 'tflite'
  | 'plan'
  | 'exported-program'
  | 'keras'
  | 'aot-inductor'
  | 'jax';

/** A tensor as a file describes it: `shape` is null where even the rank is not known. */
export interface FoundSpec extends Omit<TensorSpec, 'shape'> {
  readonly shape: readonly Extent[] | null;
}
