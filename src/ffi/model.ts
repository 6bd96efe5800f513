import { prepareModel } from '../models/identify.js';
import { ANY, decodeExtent, encodeExtent, wordsIn } from '../signature/extent-codes.js';
import { DTYPES, type FoundSpec, type ModelSelection, type TensorSpec } from '../signature/types.js';
import { type Arguments, type CallOptions, callerOf } from './calls.js';
import { check, checkOptions, INTEGER, SIZE, SPECS, SWITCH, TEXT, TEXTS } from './checks.js';
import { type Derivatives, derivativesOf } from './derivatives.js';
import { type Guards, guardsOf } from './guards.js';
import { prepareDevice, shim } from './session.js';
import { type CSpec, type Handle, STRUCT_BYTES } from './shim.js';
import { Tensor } from './tensor.js';
import { type Training, trainingOf } from './training.js';

export interface LoadOptions extends ModelSelection {
  /** 1, the default, is the calling thread; 0 is every core of the affinity mask. */
  readonly threads?: number;
  /** No row along axis 0 affects another, so a batch may run in blocks. */
  readonly independentRows?: boolean;
  /** A call that would copy an input throws. */
  readonly zeroCopy?: boolean;
  /** Fixes the model's random numbers. */
  readonly seed?: number;
  /** Where a plan runs: `cpu`, the default, or `cuda`, `cuda:1`, `opencl` and so on. */
  readonly device?: string;
  /** Paths of libraries of custom operators. */
  readonly operators?: readonly string[];
}

const LOAD_OPTIONS = {
  signature: TEXT,
  tags: TEXTS,
  inputs: SPECS,
  outputs: TEXTS,
  threads: SIZE,
  independentRows: SWITCH,
  zeroCopy: SWITCH,
  seed: INTEGER,
  device: TEXT,
  operators: TEXTS,
};

/** Totals since the load; `arenaBytes` is the scratch memory held now. */
export interface Stats {
  readonly calls: number;
  readonly bytesBorrowed: number;
  readonly bytesCopiedIn: number;
  readonly bytesCopiedOut: number;
  readonly arenaBytes: number;
  /** Rows outside `where`, and rows inside it that were not valid. */
  readonly rowsSkipped: number;
  readonly rowsRejected: number;
}

export interface Model extends Derivatives, Guards, Training {
  readonly inputs: readonly FoundSpec[];
  readonly outputs: readonly FoundSpec[];
  /** A SavedModel's chosen signature, or TorchScript's method, and all that it has. */
  readonly signature: string | null;
  readonly signatures: readonly string[];
  /** It draws random numbers. */
  readonly stochastic: boolean;
  /** Fills every output: an array in place, or a tensor with the runtime's own buffer. */
  predict(inputs: Arguments, outputs: Arguments, options?: CallOptions): void;
  /** `predict` into new tensors. */
  run(inputs: Arguments, options?: Pick<CallOptions, 'step' | 'rowIds'>): Record<string, Tensor>;
  /** Where the model is from, what it states of itself, and what it runs on. */
  describe(): string;
  stats(): Stats;
  /** Closing twice is harmless. */
  close(): void;
}

function toCSpec({ name, dtype, shape }: TensorSpec, words: readonly string[]): CSpec {
  const extents = shape.map((extent) => encodeExtent(extent, words));
  return { name, dtype: DTYPES.indexOf(dtype) + 1, rank: shape.length, shape: extents };
}

function fromCSpec({ name, dtype, rank, shape }: CSpec, words: readonly string[]): FoundSpec {
  const extents = Array.from(shape, Number).map((code) => decodeExtent(code, words));
  return { name, dtype: DTYPES[dtype - 1], shape: rank === ANY ? null : extents.slice(0, rank) };
}

function toCOptions({ inputs, outputs, ...options }: LoadOptions, words: readonly string[]): object {
  return {
    size: STRUCT_BYTES.options,
    inputs: inputs?.length ? inputs.map((spec) => toCSpec(spec, words)) : null,
    input_count: inputs?.length ?? 0,
    outputs: outputs?.length ? outputs.map((name) => ({ name, dtype: 0, rank: ANY, shape: [] })) : null,
    output_count: outputs?.length ?? 0,
    signature: options.signature ?? null,
    tags: options.tags?.join(',') ?? null,
    threads: options.threads ?? 1,
    independent_rows: options.independentRows ?? false,
    zero_copy: options.zeroCopy ?? false,
    seed: options.seed ?? 0,
    has_seed: typeof options.seed === 'number',
    device: options.device ?? null,
    operators: options.operators?.length ? [...options.operators] : null,
    operator_count: options.operators?.length ?? 0,
  };
}

function signaturesOf(handle: Handle, from = 0): string[] {
  const name = shim().signatureName(handle, from);
  return name === null ? [] : [name, ...signaturesOf(handle, from + 1)];
}

/** Loads a model whose back end is built already. */
export function openModel(path: string, options: LoadOptions, handle: Handle = new BigUint64Array(1)): Model {
  const words = wordsIn(options.inputs ?? []);
  shim().call('tb_internal_load_with_hints', path, toCOptions(options, words), handle);
  const [ins, outs] = [shim().list<CSpec>('tb_model_inputs', handle), shim().list<CSpec>('tb_model_outputs', handle)];
  const [inputs, outputs] = [ins().map((spec) => fromCSpec(spec, words)), outs().map((spec) => fromCSpec(spec, []))];
  const call = callerOf(handle, { inputs, outputs });
  return {
    inputs,
    outputs,
    signature: shim().signatureName(handle, ANY),
    signatures: signaturesOf(handle),
    stochastic: shim().call<[boolean]>('tb_internal_traits', handle[0])[0],
    predict: (given, results, options) => void call('predict', given, { outputs: results }, options),
    run(given, options) {
      const results = Object.fromEntries(outputs.map(({ name }) => [name, new Tensor()]));
      call('predict', given, { outputs: results }, options);
      return results;
    },
    describe: () => shim().text('tb_model_describe', handle),
    ...derivativesOf(call),
    ...guardsOf(handle, inputs, outputs),
    ...trainingOf(handle, call),
    stats() {
      const filled = { size: STRUCT_BYTES.stats };
      shim().call('tb_model_stats', handle[0], filled);
      const { size, ...counts } = filled;
      return counts as Stats;
    },
    close: () => void shim().call('tb_model_close', handle),
  };
}

/** Loads a model into this process. The first use of a runtime builds its back end. */
export function loadModel(path: string, options: LoadOptions = {}): Model {
  check("the model's path", path, TEXT);
  checkOptions(options, LOAD_OPTIONS);
  prepareModel(path);
  prepareDevice(options.device);
  return openModel(path, options);
}
