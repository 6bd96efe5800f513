// The C library, through koffi. c-shim/include/tensorbridge.h describes each function.
import { join } from 'node:path';
import koffi from 'koffi';
import { RuntimeRefusal, TensorbridgeError } from '../errors.js';
import { MAX_RANK } from '../signature/types.js';
import { CORE_FILE } from '../toolchain/library.js';

/** A tb_model or tb_tensor, in memory that C can update. */
export type Handle = BigUint64Array;
type Integer = number | bigint;
type TypeSpec = Parameters<typeof koffi.out>[0];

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

export interface COptions {
  inputs: CSpec[] | null;
  outputs: CSpec[] | null;
  signature: string | null;
  tags: string | null;
  threads: number;
  independent_rows: boolean;
  zero_copy: boolean;
  seed: number;
  has_seed: boolean;
  device: string | null;
  operators: string[] | null;
}

/** In the order of `tb_entry`. */
const ENTRIES = ['predict', 'tangent', 'adjoint', 'jacobian', 'backward', 'train'] as const;
const OPTIONAL_LISTS = [
  'input_tangents',
  'output_tangents',
  'input_adjoints',
  'output_adjoints',
  'jacobians',
  'targets',
] as const;

export interface CCall extends Partial<Record<(typeof OPTIONAL_LISTS)[number], CArgument[]>> {
  inputs: CArgument[];
  outputs: CArgument[];
  where?: CArray;
  valid?: CArray;
  loss?: bigint;
  accumulate?: boolean;
  output_axes_first?: boolean;
  row_ids?: CArray;
  step?: number;
  loss_weights?: CArgument[];
}

const OPTIMIZER_AMOUNTS = ['rate', 'weight_decay', 'momentum', 'beta1', 'beta2', 'epsilon', 'clip'] as const;
type COptimizer = { name: string } & Record<(typeof OPTIMIZER_AMOUNTS)[number], number>;

type CStats = Record<
  | 'calls'
  | 'bytes_borrowed'
  | 'bytes_copied_in'
  | 'bytes_copied_out'
  | 'arena_bytes'
  | 'rows_skipped'
  | 'rows_rejected',
  number
>;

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
  ...membersOf(['inputs', 'outputs', ...OPTIONAL_LISTS], koffi.pointer(argumentType)),
  ...membersOf(['where', 'valid'], koffi.pointer(arrayType)),
  loss: 'void *',
  ...membersOf(['accumulate', 'output_axes_first'], 'bool'),
  row_ids: koffi.pointer(arrayType),
  step: 'int64_t',
  loss_weights: koffi.pointer(argumentType),
});
const optimizerType = koffi.struct({ size: 'size_t', name: 'str', ...membersOf(OPTIMIZER_AMOUNTS, 'double') });
const statsType = koffi.struct({
  size: 'size_t',
  calls: 'int64_t',
  bytes_borrowed: 'int64_t',
  bytes_copied_in: 'int64_t',
  bytes_copied_out: 'int64_t',
  arena_bytes: 'int64_t',
  rows_skipped: 'int64_t',
  rows_rejected: 'int64_t',
});

const stepTimeType = koffi.struct({
  label: 'str',
  description: koffi.array('char', 128, 'String'),
  ...membersOf(['seconds', 'multiply_adds', 'peak'], 'double'),
});

/** A tbn_step_time. */
interface CStepTime {
  label: string;
  description: string;
  seconds: number;
  multiply_adds: number;
  peak: number;
}

/** TB_ERROR_FILE and TB_ERROR_NO_RUNTIME. */
const REFUSALS = [3, 4];
const PATH_MAX = 4096;
// Runtimes recurse deeply as they read a graph, and koffi calls them on a stack of its own.
const STACK_BYTES = 16 << 20;

export interface Shim {
  identify(path: string): { format: number; path: string };
  runtimeVersion(format: number): string;
  load(path: string, options: COptions, model: Handle): void;
  close(model: Handle): void;
  specs(model: Handle, side: 'inputs' | 'outputs'): CSpec[];
  signatureName(model: Handle, index: number): string | null;
  predict(model: Handle, inputs: CArgument[], outputs: CArgument[]): void;
  call(model: Handle, entry: (typeof ENTRIES)[number], call: CCall): void;
  setBounds(model: Handle, lowest: CArgument[], highest: CArgument[]): void;
  record(model: Handle, folder: string | null, every: number, most: number): void;
  setOptimizer(model: Handle, optimizer: COptimizer): void;
  gradient(model: Handle): CArray;
  update(model: Handle): void;
  save(model: Handle, path: string): void;
  text(model: Handle, subject: 'describe' | 'rejections'): string;
  isStochastic(model: Handle): boolean;
  plainGraph(model: Handle): { json: string; bytes: Uint8Array };
  /** Gives a function that reads the totals so far. */
  startProfile(model: Handle): () => CStepTime[];
  stats(model: Handle): CStats;
  view(tensor: Handle, writable: boolean): CArray;
  copy(array: CArray, tensor: Handle): void;
  release(tensor: Handle): void;
  toDLPack(tensor: Handle, legacy: boolean): bigint;
  fromDLPack(managed: bigint, legacy: boolean, tensor: Handle): void;
}

function bind(folder: string): Shim {
  const library = koffi.load(join(folder, CORE_FILE));
  const errorMessage = library.func('tb_error_message', 'str', []);
  const checked = (name: string, ...parameters: TypeSpec[]) => {
    let call: ReturnType<typeof library.func> | undefined;
    return (...args: unknown[]): void => {
      call ??= library.func(name, 'int', parameters);
      const status = call(...args);
      if (status !== 0) throw new (REFUSALS.includes(status) ? RuntimeRefusal : TensorbridgeError)(errorMessage());
    };
  };
  const [id, address] = ['uint64_t', 'void *'];
  const out = (type: string) => koffi.out(koffi.pointer(type));
  const identify = checked('tb_internal_identify', 'str', out('int32_t'), address);
  const runtimeVersion = checked('tb_internal_runtime_version', 'int32_t', out('str'));
  const load = checked('tb_internal_load_with_hints', 'str', koffi.pointer(optionsType), address);
  const list = {
    inputs: checked('tb_model_inputs', id, out(address), out('size_t')),
    outputs: checked('tb_model_outputs', id, out(address), out('size_t')),
  };
  const signatureName = library.func('tb_internal_signature_name', 'str', [id, 'int32_t']);
  const argumentList = koffi.pointer(argumentType);
  const predict = checked('tb_model_predict', id, argumentList, 'size_t', argumentList, 'size_t');
  const call = checked('tb_model_call', id, 'int', koffi.pointer(callType));
  const setBounds = checked('tb_model_set_bounds', id, argumentList, argumentList, 'size_t');
  const record = checked('tb_model_record', id, 'str', 'int64_t', 'int64_t');
  const setOptimizer = checked('tb_model_set_optimizer', id, koffi.pointer(optimizerType));
  const gradient = checked('tb_model_gradient', id, koffi.out(koffi.pointer(arrayType)));
  const update = checked('tb_model_update', id);
  const save = checked('tb_model_save', id, 'str');
  const texts = {
    describe: checked('tb_model_describe', id, out(address)),
    rejections: checked('tb_model_rejections', id, out(address)),
  };
  const plainGraph = checked('tb_internal_plain_graph', id, out('str'), out(address), out('size_t'));
  const startProfile = checked('tb_internal_start_profile', id, out(address), out('size_t'));
  const traits = checked('tb_internal_traits', id, out('bool'), out('int32_t'));
  const stats = checked('tb_model_stats', id, koffi.inout(koffi.pointer(statsType)));
  const view = checked('tb_tensor_view', id, 'bool', koffi.out(koffi.pointer(arrayType)));
  const exporters = ['tb_tensor_to_dlpack', 'tb_tensor_to_legacy_dlpack'].map((name) =>
    checked(name, address, address),
  );
  const importers = ['tb_tensor_from_dlpack', 'tb_tensor_from_legacy_dlpack'].map((name) =>
    checked(name, address, address),
  );
  return {
    identify(path) {
      const [format, resolved] = [[0], Buffer.alloc(PATH_MAX)];
      identify(path, format, resolved);
      return { format: format[0], path: resolved.toString('utf8', 0, resolved.indexOf(0)) };
    },
    runtimeVersion(format) {
      const version = [''];
      runtimeVersion(format, version);
      return version[0];
    },
    load(path, options, model) {
      const counts = {
        input_count: options.inputs?.length ?? 0,
        output_count: options.outputs?.length ?? 0,
        operator_count: options.operators?.length ?? 0,
      };
      load(path, { size: koffi.sizeof(optionsType), ...options, ...counts, reversed_axes: false }, model);
    },
    close: checked('tb_model_close', address),
    specs(model, side) {
      const [first, count] = [[null], [0]];
      list[side](model[0], first, count);
      return Array.from({ length: count[0] }, (_, i) => koffi.decode(first[0], i * koffi.sizeof(specType), specType));
    },
    signatureName: (model, index) => signatureName(model[0], index),
    predict: (model, inputs, outputs) => predict(model[0], inputs, inputs.length, outputs, outputs.length),
    call(model, entry, lists) {
      const counts = { input_count: lists.inputs.length, output_count: lists.outputs.length };
      call(model[0], ENTRIES.indexOf(entry), { size: koffi.sizeof(callType), ...counts, ...lists });
    },
    setBounds: (model, lowest, highest) => setBounds(model[0], lowest, highest, lowest.length),
    record: (model, folder, every, most) => record(model[0], folder, every, most),
    setOptimizer: (model, optimizer) => setOptimizer(model[0], { size: koffi.sizeof(optimizerType), ...optimizer }),
    gradient(model) {
      const array = {};
      gradient(model[0], array);
      return array as CArray;
    },
    update: (model) => update(model[0]),
    save: (model, path) => save(model[0], path),
    text(model, subject) {
      const text = [null];
      texts[subject](model[0], text);
      const copy = koffi.decode(text[0], 'char', -1);
      library.func('tb_free', 'void', [address])(text[0]);
      return copy;
    },
    plainGraph(model) {
      const [json, first, size] = [[''], [0n], [0]];
      plainGraph(model[0], json, first, size);
      return { json: json[0], bytes: new Uint8Array(size[0] ? memoryAt(first[0], size[0]).slice(0) : []) };
    },
    startProfile(model) {
      const [first, count] = [[null], [0]];
      startProfile(model[0], first, count);
      return () =>
        Array.from({ length: count[0] }, (_, i) =>
          koffi.decode(first[0], i * koffi.sizeof(stepTimeType), stepTimeType),
        );
    },
    isStochastic(model) {
      const stochastic = [false];
      traits(model[0], stochastic, [0]);
      return stochastic[0];
    },
    stats(model) {
      const counts = { size: koffi.sizeof(statsType) };
      stats(model[0], counts);
      return counts as unknown as CStats;
    },
    view(tensor, writable) {
      const array = {};
      view(tensor[0], writable, array);
      return array as CArray;
    },
    copy: checked('tb_tensor_from_array', koffi.pointer(arrayType), address),
    release: checked('tb_tensor_release', address),
    toDLPack(tensor, legacy) {
      const managed = new BigUint64Array(1);
      exporters[Number(legacy)](tensor, managed);
      return managed[0];
    },
    fromDLPack: (managed, legacy, tensor) => importers[Number(legacy)](managed, tensor),
  };
}

export function openShim(folder: string): Shim {
  try {
    koffi.config({ ...koffi.config(), sync_stack_size: STACK_BYTES });
  } catch {
    // The host program has used koffi already, and its settings stand.
  }
  return bind(folder);
}

export function addressOf(view: ArrayBufferView): bigint {
  // Asking for the buffer moves a small array off the garbage collector's heap, so its address holds still.
  return view.buffer.byteLength ? koffi.address(new Uint8Array(view.buffer)) + BigInt(view.byteOffset) : 0n;
}

export function memoryAt(address: bigint, bytes: number): ArrayBuffer {
  return koffi.view(address, bytes);
}
