import { TensorbridgeError } from '../errors.js';
import { ANY, decodeExtent, encodeExtent, wordsIn } from '../signature/extent-codes.js';
import { DTYPES, type FoundSpec, MAX_RANK, type ModelSelection, type TensorSpec } from '../signature/types.js';
import { type NdArray, toCArray } from './arrays.js';
import { prepareModel } from './identify.js';
import { shim } from './session.js';
import { addressOf, type CArgument, type CSpec, type Handle } from './shim.js';
import { handleOf, Tensor } from './tensor.js';

export interface LoadOptions extends ModelSelection {
  /** 1, the default, is the calling thread; 0 is every core of the affinity mask. */
  readonly threads?: number;
  /** No row along axis 0 affects another, so a batch may run in blocks. */
  readonly independentRows?: boolean;
  /** A call that would copy an input throws. */
  readonly zeroCopy?: boolean;
}

/** Totals since the load; `arenaBytes` is the scratch memory held now. */
export interface Stats {
  readonly calls: number;
  readonly bytesBorrowed: number;
  readonly bytesCopiedIn: number;
  readonly bytesCopiedOut: number;
  readonly arenaBytes: number;
}

/** Arrays or tensors, by the model's names for them. */
export type Arguments = Readonly<Record<string, NdArray | Tensor>>;

export interface Model {
  readonly inputs: readonly FoundSpec[];
  readonly outputs: readonly FoundSpec[];
  /** A SavedModel's chosen signature, and all that it has. */
  readonly signature: string | null;
  readonly signatures: readonly string[];
  /** Fills every output: an array in place, or a tensor with the runtime's own buffer. */
  predict(inputs: Arguments, outputs: Arguments): void;
  /** `predict` into new tensors. */
  run(inputs: Arguments): Record<string, Tensor>;
  stats(): Stats;
  /** Closing twice is harmless. */
  close(): void;
}

function toCSpec({ name, dtype, shape }: TensorSpec, words: readonly string[]): CSpec {
  if (!DTYPES.includes(dtype) || shape.length > MAX_RANK) {
    throw new TensorbridgeError(
      `input '${name}' needs one of the types ${DTYPES.join(', ')}, and a rank up to ${MAX_RANK}`,
    );
  }
  const extents = shape.map((extent) => encodeExtent(extent, words));
  return { name, dtype: DTYPES.indexOf(dtype) + 1, rank: shape.length, shape: extents };
}

function fromCSpec({ name, dtype, rank, shape }: CSpec, words: readonly string[]): FoundSpec {
  const extents = Array.from(shape, Number).map((code) => decodeExtent(code, words));
  return { name, dtype: DTYPES[dtype - 1], shape: rank === ANY ? null : extents.slice(0, rank) };
}

function toCArguments(role: string, specs: readonly FoundSpec[], given: Arguments): CArgument[] {
  const names = Object.keys(given);
  const lone = specs.length === 1 && names.length === 1;
  const listed = (): string => specs.map(({ name }) => `'${name}'`).join(', ') || 'none';
  const unknown = lone ? undefined : names.find((name) => !specs.some((spec) => spec.name === name));
  if (unknown !== undefined) throw new TensorbridgeError(`the model has no ${role} '${unknown}'; it has ${listed()}`);
  return specs.map(({ name }) => {
    if (!lone && !names.includes(name)) throw new TensorbridgeError(`${role} '${name}' is missing; give ${listed()}`);
    const value = given[lone ? names[0] : name];
    return value instanceof Tensor
      ? { tensor: addressOf(handleOf(value)) }
      : { array: toCArray(value, `${role} '${name}'`) };
  });
}

function listSignatures(handle: Handle): string[] {
  const names: string[] = [];
  for (;;) {
    const name = shim().signatureName(handle, names.length);
    if (name === null) return names;
    names.push(name);
  }
}

/** Loads a model whose back end is built already. */
export function openModel(path: string, options: LoadOptions): Model {
  const handle: Handle = new BigUint64Array(1);
  const hints = options.inputs ?? [];
  const words = wordsIn(hints);
  shim().load(
    path,
    {
      inputs: hints.length ? hints.map((spec) => toCSpec(spec, words)) : null,
      outputs: options.outputs?.length
        ? options.outputs.map((name) => ({ name, dtype: 0, rank: ANY, shape: [] }))
        : null,
      signature: options.signature ?? null,
      tags: options.tags?.join(',') ?? null,
      threads: options.threads ?? 1,
      independent_rows: options.independentRows ?? false,
      zero_copy: options.zeroCopy ?? false,
    },
    handle,
  );
  const inputs = shim()
    .specs(handle, 'inputs')
    .map((spec) => fromCSpec(spec, words));
  const outputs = shim()
    .specs(handle, 'outputs')
    .map((spec) => fromCSpec(spec, []));
  const predict = (given: Arguments, results: Arguments): void =>
    shim().predict(handle, toCArguments('input', inputs, given), toCArguments('output', outputs, results));
  return {
    inputs,
    outputs,
    signature: shim().signatureName(handle, ANY),
    signatures: listSignatures(handle),
    predict,
    run(given) {
      const results = Object.fromEntries(outputs.map(({ name }) => [name, new Tensor()]));
      predict(given, results);
      return results;
    },
    stats() {
      const counts = shim().stats(handle);
      return {
        calls: counts.calls,
        bytesBorrowed: counts.bytes_borrowed,
        bytesCopiedIn: counts.bytes_copied_in,
        bytesCopiedOut: counts.bytes_copied_out,
        arenaBytes: counts.arena_bytes,
      };
    },
    close: () => shim().close(handle),
  };
}

/** Loads a model into this process. The first use of a runtime builds its back end. */
export function loadModel(path: string, options: LoadOptions = {}): Model {
  prepareModel(path);
  return openModel(path, options);
}
