import { TensorbridgeError } from '../../errors.js';
import {
  type Arithmetic,
  BYTES_PER_ELEMENT,
  type Formula,
  type PlanDType,
  type Port,
  type Program,
  type Requirement,
  type Step,
  type View,
} from './program.js';
import { formatSize, multiply, type Size, sameSize, sameSizes, sizeKey, subtract } from './size.js';
import { broadcast, denseView, isWhole, memoryOrder, reshapeInPlace, transpose } from './view.js';

export const FIRST_INPUT: Formula = { input: 0 };

function arithmeticOf(dtype: PlanDType): Arithmetic {
  return dtype === 'float32' || dtype === 'float64' ? dtype : 'int64';
}

/** Collects steps in the order in which they run. The functions of operations.ts and windows.ts add to one. */
export class ProgramBuilder {
  readonly #inputs: Port[] = [];
  readonly #outputs: Port[] = [];
  readonly #steps: Step[] = [];
  readonly #requirements = new Map<string, Requirement>();

  /** A name in `shape` is a free extent; give each independent one a name of its own. */
  input(name: string, dtype: PlanDType, shape: readonly (number | string)[]): View {
    const view = this.allocate(dtype, shape);
    this.#inputs.push({ name, shape, storage: view.storage });
    return view;
  }

  /** `data` is a typed array of `dtype` (bytes for bool), in row-major order. It is not copied. */
  constant(dtype: PlanDType, shape: readonly number[], data: ArrayBufferView): View {
    const length = shape.reduce((product, extent) => product * extent, 1);
    if (data.byteLength !== length * BYTES_PER_ELEMENT[dtype]) {
      throw new TensorbridgeError(`a ${dtype} constant of shape [${shape.join(', ')}] has ${data.byteLength} bytes.`);
    }
    return denseView({ dtype, length, bytes: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) }, shape);
  }

  /** New memory, for steps to fill. */
  allocate(dtype: PlanDType, shape: readonly Size[]): View {
    return denseView({ dtype, length: multiply(...shape) }, shape);
  }

  /** New memory whose axes lie in the same order as those of `model`, which spares a transposition. */
  allocateLike(model: View | undefined, dtype: PlanDType, shape: readonly Size[]): View {
    if (!model) return this.allocate(dtype, shape);
    const order = memoryOrder(model);
    const stored = this.allocate(
      dtype,
      order.map((axis) => shape[axis]),
    );
    return transpose(
      stored,
      shape.map((_, axis) => order.indexOf(axis)),
    );
  }

  /** The step that makes `view` writes straight into the caller's array, where its layout allows. */
  output(name: string, view: View): void {
    const taken = [...this.#inputs, ...this.#outputs].some((port) => port.storage === view.storage);
    const { storage } = isWhole(view) && !taken && !view.storage.bytes ? view : this.copy(view);
    this.#outputs.push({ name, shape: view.shape, storage });
  }

  /** Refuses, with `message`, a call whose extents make the two differ. */
  requireEqual(a: Size, b: Size, message = `${formatSize(a)} must equal ${formatSize(b)}`): void {
    if (sameSize(a, b)) return;
    const size = subtract(a, b);
    if (typeof size === 'number') throw new TensorbridgeError(`the model's shapes do not fit: ${message}.`);
    if (!this.#requirements.has(sizeKey(size))) this.#requirements.set(sizeKey(size), { size, message });
  }

  addStep(step: Step): void {
    this.#steps.push(step);
  }

  /** Like `broadcast`, and extents that may differ are compared at run time. */
  broadcastTo(view: View, shape: readonly Size[]): View {
    view.shape.forEach((extent, axis) => {
      if (extent !== 1) this.requireEqual(extent, shape[axis + shape.length - view.shape.length]);
    });
    return broadcast(view, shape);
  }

  /** The shape that the views broadcast to. */
  commonShape(shapes: readonly (readonly Size[])[]): Size[] {
    const rank = Math.max(0, ...shapes.map((shape) => shape.length));
    return Array.from({ length: rank }, (_, axis) => {
      const extents = shapes.map((shape) => shape[axis + shape.length - rank] ?? 1).filter((extent) => extent !== 1);
      return extents.find((extent) => typeof extent === 'number') ?? extents[0] ?? 1;
    });
  }

  /**
   * `formula` of up to MAX_MAP_INPUTS broadcast inputs, computed in the arithmetic of `computeAs`. Inputs of other types
   * are converted first (bool is 0 or 1), and the result is converted to `dtype` (to bool: not 0).
   */
  map(formula: Formula, inputs: readonly View[], computeAs: PlanDType, dtype: PlanDType = computeAs): View {
    const shape = this.commonShape(inputs.map((input) => input.shape));
    const model = inputs.find((input) => !input.storage.bytes && sameSizes(input.shape, shape));
    const output = this.allocateLike(model, dtype, shape);
    this.mapInto(output, formula, inputs, computeAs);
    return output;
  }

  mapInto(output: View, formula: Formula, inputs: readonly View[], computeAs: PlanDType = output.storage.dtype): void {
    const spread = inputs.map((input) => this.broadcastTo(input, output.shape));
    this.addStep({ kind: 'map', arithmetic: arithmeticOf(computeAs), formula, inputs: spread, output });
  }

  /** A dense copy; with `dtype`, a cast. */
  copy(view: View, dtype: PlanDType = view.storage.dtype): View {
    const output = this.allocate(dtype, view.shape);
    this.mapInto(output, FIRST_INPUT, [view], view.storage.dtype);
    return output;
  }

  /** Copies only if strides cannot express the new shape. */
  reshape(view: View, shape: readonly Size[]): View {
    this.requireEqual(multiply(...view.shape), multiply(...shape));
    return reshapeInPlace(view, shape) ?? denseView(this.copy(view).storage, shape);
  }

  /**
   * `rowExtent` promises that rows along it are independent. It must be axis 0 of every output, and of every input that
   * has it, and no other extent of theirs may depend on it.
   */
  finish(rowExtent?: string): Program {
    const requirements = [...this.#requirements.values()];
    return { inputs: this.#inputs, outputs: this.#outputs, steps: this.#steps, requirements, rowExtent };
  }
}
