import { DTYPES, type DType } from '../signature/types.js';
import { allocate, denseStrides, elementBytes, elementCount, type NdArray, toCArray, typedView } from './arrays.js';
import { ADDRESS, check, checkOptions, SWITCH } from './checks.js';
import { shim } from './session.js';
import { type CArray, type Handle, memoryAt } from './shim.js';

export interface DLPackOptions {
  /** A `DLManagedTensor`, in place of a `DLManagedTensorVersioned`. */
  readonly legacy?: boolean;
}

const handles = new WeakMap<Tensor, Handle>();
const unreachable = new FinalizationRegistry<Handle>((handle) => {
  if (handle[0]) shim().call('tb_tensor_release', handle);
});

// From Node 21, `transfer()` moves memory to a buffer that we cannot watch, and a buffer that forbids it aborts Node 24
// as it exits. So there the memory must be JavaScript's own.
const CAN_LEND = !('transfer' in ArrayBuffer.prototype);

function protocolOf(options: DLPackOptions): 'dlpack' | 'legacy_dlpack' {
  checkOptions(options, { legacy: SWITCH });
  return options.legacy ? 'legacy_dlpack' : 'dlpack';
}

function firstOf(values: CArray['shape'], count: number): number[] {
  return Array.from(values, Number).slice(0, count);
}

export function handleOf(tensor: Tensor): Handle {
  return handles.get(tensor) as Handle;
}

/** Memory with one owner, and the deleter of whoever allocated it. It outlives the model that made it. */
export class Tensor {
  /** An empty tensor, for `predict` to fill. */
  constructor() {
    const handle = new BigUint64Array(1);
    handles.set(this, handle);
    unreachable.register(this, handle);
  }

  /** A copy of the array. */
  static from(array: NdArray): Tensor {
    const tensor = new Tensor();
    shim().call('tb_tensor_from_array', toCArray(array, 'the array'), handleOf(tensor));
    return tensor;
  }

  /** Adopts the managed tensor at that address. If this throws, the tensor is still the caller's. */
  static fromDLPack(address: bigint, options: DLPackOptions = {}): Tensor {
    check('the managed tensor', address, ADDRESS);
    const tensor = new Tensor();
    shim().call(`tb_tensor_from_${protocolOf(options)}`, address, handleOf(tensor));
    return tensor;
  }

  get dtype(): DType {
    return DTYPES[this.#view().dtype - 1];
  }

  get shape(): number[] {
    const { shape, rank } = this.#view();
    return firstOf(shape, rank);
  }

  /** A dense, writable copy. */
  clone(): Tensor {
    const copy = new Tensor();
    shim().call('tb_tensor_from_array', this.#view(), handleOf(copy));
    return copy;
  }

  /**
   * Moves the memory into a dense array, which the garbage collector frees, and leaves this tensor empty.
   * A strided tensor is copied, as is every one from Node 21 on; a read-only one is refused.
   */
  intoArray(): NdArray {
    const { dtype, shape } = this;
    const view = this.#view(true);
    const bytes = elementCount(shape) * elementBytes(dtype);
    const strides = firstOf(view.strides, view.rank);
    const dense = denseStrides(shape).every((step, i) => shape[i] === 1 || step * elementBytes(dtype) === strides[i]);
    if (bytes && !dense) {
      const copy = this.clone();
      this.release();
      return copy.intoArray();
    }
    const buffer = bytes && view.data ? memoryAt(view.data, bytes) : new ArrayBuffer(0);
    if (!CAN_LEND) {
      const own = allocate(dtype, shape);
      new Uint8Array(own.data.buffer, own.data.byteOffset, bytes).set(new Uint8Array(buffer));
      this.release();
      return own;
    }
    unreachable.register(buffer, handleOf(this).slice());
    handleOf(this)[0] = 0n;
    return { data: typedView(dtype, buffer, 0, bytes), shape, dtype };
  }

  /** Hands the memory over, and leaves this tensor empty. The receiver calls the deleter, once. */
  toDLPack(options: DLPackOptions = {}): bigint {
    return shim().call<[bigint]>(`tb_tensor_to_${protocolOf(options)}`, handleOf(this))[0];
  }

  /** Frees the memory now, without waiting for the garbage collector. */
  release(): void {
    shim().call('tb_tensor_release', handleOf(this));
  }

  #view(isWritable = false): CArray {
    return shim().call<[CArray]>('tb_tensor_view', handleOf(this)[0], isWritable)[0];
  }
}
