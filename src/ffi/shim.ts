// The C library, through koffi. c-shim/include/tensorbridge.h describes each function.
import { join } from 'node:path';
import koffi from 'koffi';
import { RuntimeRefusal, TensorbridgeError } from '../errors.js';
import { MAX_RANK } from '../signature/types.js';
import { CORE_FILE } from '../toolchain/system.js';

/** A tb_model or tb_tensor, in memory that C can update. */
export type Handle = BigUint64Array;
type Integer = number | bigint;
type TypeSpec = Parameters<typeof koffi.out>[0];
type Prototype = [parameters: TypeSpec[], ...written: TypeSpec[]];

export interface CArray {
  data: bigint | null;
  dtype: number;
  rank: number;
  shape: ArrayLike<Integer>;
  strides: ArrayLike<Integer>;
}

export interface CSpec {
  name: string;
  dtype: number;
  rank: number;
  shape: ArrayLike<Integer>;
}

export interface CArgument {
  array?: CArray;
  tensor?: bigint;
}

/** In the order of `tb_entry`. */
export const ENTRIES = ['predict', 'tangent', 'adjoint', 'jacobian', 'backward', 'train'] as const;

// koffi lays members out in order, so they may have TypeScript's names.
export const OPTIMIZER_AMOUNTS = ['rate', 'weightDecay', 'momentum', 'beta1', 'beta2', 'epsilon', 'clip'] as const;
const STATS = [
  'calls',
  'bytesBorrowed',
  'bytesCopiedIn',
  'bytesCopiedOut',
  'arenaBytes',
  'rowsSkipped',
  'rowsRejected',
];

const membersOf = (names: readonly string[], type: TypeSpec) => Object.fromEntries(names.map((name) => [name, type]));
const extents = koffi.array('int64_t', MAX_RANK);
const arrayType = koffi.struct({ data: 'void *', dtype: 'int32_t', rank: 'int32_t', shape: extents, strides: extents });
const argumentType = koffi.struct({ array: arrayType, tensor: 'void *' });
const specType = koffi.struct({ name: 'str', dtype: 'int32_t', rank: 'int32_t', shape: extents });
const optionsType = koffi.struct({
  size: 'size_t',
  inputs: koffi.pointer(specType),
  input_count: 'size_t',
  outputs: koffi.pointer(specType),
  output_count: 'size_t',
  signature: 'str',
  tags: 'str',
  threads: 'int64_t',
  independent_rows: 'bool',
  zero_copy: 'bool',
  reversed_axes: 'bool',
  seed: 'int64_t',
  has_seed: 'bool',
  device: 'str',
  operators: koffi.pointer('str'),
  operator_count: 'size_t',
  input_fields: 'void *',
  input_field_count: 'size_t',
  output_fields: 'void *',
  output_field_count: 'size_t',
  ...membersOf(['input_units', 'output_units', 'ranks'], 'void *'),
});
const callType = koffi.struct({
  ...membersOf(['size', 'input_count', 'output_count'], 'size_t'),
  ...membersOf(['inputs', 'outputs', 'input_tangents', 'output_tangents'], koffi.pointer(argumentType)),
  ...membersOf(['input_adjoints', 'output_adjoints', 'jacobians', 'targets'], koffi.pointer(argumentType)),
  ...membersOf(['where', 'valid'], koffi.pointer(arrayType)),
  loss: 'void *',
  ...membersOf(['accumulate', 'output_axes_first'], 'bool'),
  row_ids: koffi.pointer(arrayType),
  step: 'int64_t',
  loss_weights: koffi.pointer(argumentType),
});
const optimizerType = koffi.struct({ size: 'size_t', name: 'str', ...membersOf(OPTIMIZER_AMOUNTS, 'double') });
const statsType = koffi.struct({ size: 'size_t', ...membersOf(STATS, 'int64_t') });
const stepTimeType = koffi.struct({
  label: 'str',
  description: koffi.array('char', 128, 'String'),
  ...membersOf(['seconds', 'multiplyAdds', 'peak'], 'double'),
});

export const STRUCT_BYTES = {
  options: koffi.sizeof(optionsType),
  call: koffi.sizeof(callType),
  optimizer: koffi.sizeof(optimizerType),
  stats: koffi.sizeof(statsType),
};

const [id, address, list] = ['uint64_t', 'void *', koffi.pointer(argumentType)];
const out = (type: TypeSpec): TypeSpec => koffi.out(koffi.pointer(type));
const declared = <Name extends string>(table: Record<Name, Prototype>): Record<Name, Prototype> => table;

/** Each gives a tb_status: its parameters, and then the types of what it writes through further ones. */
const FUNCTIONS = declared({
  tb_internal_identify: [['str', out('int32_t'), address]],
  tb_internal_runtime_version: [['int32_t'], 'str'],
  tb_internal_load_with_hints: [['str', koffi.pointer(optionsType), address]],
  tb_internal_plain_graph: [[id], 'str', address, 'size_t'],
  tb_internal_start_profile: [[id], address, 'size_t'],
  tb_internal_traits: [[id], 'bool', 'int32_t'],
  tb_model_close: [[address]],
  tb_model_inputs: [[id], address, 'size_t'],
  tb_model_outputs: [[id], address, 'size_t'],
  tb_model_describe: [[id], address],
  tb_model_rejections: [[id], address],
  tb_model_call: [[id, 'int', koffi.pointer(callType)]],
  tb_model_set_bounds: [[id, list, list, 'size_t']],
  tb_model_record: [[id, 'str', 'int64_t', 'int64_t']],
  tb_model_set_optimizer: [[id, koffi.pointer(optimizerType)]],
  tb_model_gradient: [[id], arrayType],
  tb_model_update: [[id]],
  tb_model_save: [[id, 'str']],
  tb_model_stats: [[id, koffi.inout(koffi.pointer(statsType))]],
  tb_tensor_view: [[id, 'bool'], arrayType],
  tb_tensor_from_array: [[koffi.pointer(arrayType), address]],
  tb_tensor_release: [[address]],
  tb_tensor_to_dlpack: [[address], address],
  tb_tensor_to_legacy_dlpack: [[address], address],
  tb_tensor_from_dlpack: [[address, address]],
  tb_tensor_from_legacy_dlpack: [[address, address]],
});

/** TB_ERROR_FILE and TB_ERROR_NO_RUNTIME. */
const REFUSALS = [3, 4];
// Runtimes recurse deeply as they read a graph, and koffi calls them on a stack of its own.
const STACK_BYTES = 16 << 20;

export class Shim {
  readonly #library: ReturnType<typeof koffi.load>;
  readonly #bound = new Map<string, (...args: unknown[]) => unknown>();

  constructor(folder: string) {
    try {
      koffi.config({ ...koffi.config(), sync_stack_size: STACK_BYTES });
    } catch {
      // The host program has used koffi already, and its settings stand.
    }
    this.#library = koffi.load(join(folder, CORE_FILE));
  }

  /** Gives what the function wrote, or throws its message. */
  call<Written extends unknown[] = []>(name: keyof typeof FUNCTIONS, ...args: unknown[]): Written {
    const [parameters, ...results] = FUNCTIONS[name];
    if (!this.#bound.has(name))
      this.#bound.set(name, this.#library.func(name, 'int', [...parameters, ...results.map(out)]));
    const written = results.map(() => [null]);
    const status = this.#bound.get(name)?.(...args, ...written) as number;
    if (status === 0) return written.flat() as Written;
    throw new (REFUSALS.includes(status) ? RuntimeRefusal : TensorbridgeError)(
      this.#library.func('tb_error_message', 'str', [])(),
    );
  }

  text(name: 'tb_model_describe' | 'tb_model_rejections', model: Handle): string {
    const [text] = this.call<[bigint]>(name, model[0]);
    const copy = koffi.decode(text, 'char', -1);
    this.#library.func('tb_free', 'void', [address])(text);
    return copy;
  }

  /** Gives a function that reads the list as it then is. */
  list<Item>(name: 'tb_model_inputs' | 'tb_model_outputs' | 'tb_internal_start_profile', model: Handle): () => Item[] {
    const [first, length] = this.call<[bigint, number]>(name, model[0]);
    const type = name === 'tb_internal_start_profile' ? stepTimeType : specType;
    return () => Array.from({ length }, (_, i) => koffi.decode(first, i * koffi.sizeof(type), type));
  }

  signatureName(model: Handle, index: number): string | null {
    return this.#library.func('tb_internal_signature_name', 'str', [id, 'int32_t'])(model[0], index);
  }
}

export function addressOf(view: ArrayBufferView): bigint {
  // Asking for the buffer moves a small array off the garbage collector's heap, so its address holds still.
  return view.buffer.byteLength ? koffi.address(new Uint8Array(view.buffer)) + BigInt(view.byteOffset) : 0n;
}

export function memoryAt(address: bigint, bytes: number): ArrayBuffer {
  return koffi.view(address, bytes);
}
