import { TensorbridgeError } from '../../errors.js';
import { refuse } from '../refusal.js';
import { type Formula, X } from '../vocabulary/formula.js';
import { countOf, locator, type Shape } from '../vocabulary/shapes.js';
import { formatSize, multiply, type Size, sameSize, sameSizes, sizeKey, subtract } from '../vocabulary/size.js';
import { arithmeticOf, BYTES_PER_ELEMENT, type PlanDType, type Purpose, type Weight } from '../vocabulary/types.js';
import {
  type Check,
  iterationOf,
  MAX_LOOP_DEPTH,
  type Port,
  type Program,
  type Step,
  type StepLoop,
  type View,
  type Work,
} from './steps.js';
import {
  broadcast,
  denseView,
  fastestAxes,
  isPackable,
  isWhole,
  memoryOrder,
  reshapeInPlace,
  SHORTEST_RUN,
  transpose,
} from './view.js';

/** Collects steps in the order in which they run. The other files of this folder add to one. */
export class ProgramBuilder {
  readonly #inputs: Port[] = [];
  readonly #outputs: Port[] = [];
  readonly #steps: Step[] = [];
  readonly #checks = new Map<string, Check>();
  #loops: readonly StepLoop[] = [];
  /** Of the steps that are added from now on. */
  label = '';

  /** With `isBfloat16`, float32 products round their factors. */
  constructor(readonly isBfloat16 = false) {}

  /** A name in `shape` is a free extent; give each independent one a name of its own. */
  input(
    name: string,
    dtype: PlanDType,
    shape: Shape,
    purpose: Purpose = { role: 'value', input: this.#inputs.length },
  ): View {
    const view = this.allocate(dtype, shape);
    this.#inputs.push({ name, shape, storage: view.storage, purpose });
    return view;
  }

  /** `data` is a typed array of `dtype` (bytes for bool), in row-major order. It is not copied. */
  constant(dtype: PlanDType, shape: readonly number[], data: ArrayBufferView, weight?: Weight): View {
    const length = countOf(shape);
    if (data.byteLength !== length * BYTES_PER_ELEMENT[dtype]) {
      throw new TensorbridgeError(`a ${dtype} constant of shape [${shape.join(', ')}] has ${data.byteLength} bytes.`);
    }
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    return denseView({ dtype, length, bytes, weight: weight && { ...weight, shape } }, shape);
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
  output(name: string, view: View, purpose: Purpose = { role: 'value', output: this.#outputs.length }): void {
    const taken = [...this.#inputs, ...this.#outputs].some((port) => port.storage === view.storage);
    const { storage } = isWhole(view) && !taken && !view.storage.bytes ? view : this.copy(view);
    this.#outputs.push({ name, shape: view.shape, storage, purpose });
  }

  /** Refuses, with `message`, a call whose extents make the two differ. */
  checkEqual(a: Size, b: Size, message = `${formatSize(a)} must equal ${formatSize(b)}`): void {
    if (sameSize(a, b)) return;
    const size = subtract(a, b);
    if (typeof size === 'number') throw new TensorbridgeError(`the model's shapes do not fit: ${message}.`);
    if (!this.#checks.has(sizeKey(size))) this.#checks.set(sizeKey(size), { size, message });
  }

  addStep(work: Work, output: View, inputs: readonly View[]): void {
    this.#steps.push({ ...work, output, inputs, label: this.label, loops: this.#loops });
  }

  /** Repeats the steps that `body` adds. Their views may move on with the size that it is given. */
  loop(tripCount: Size, body: (iteration: Size) => void, going?: View): void {
    const outer = this.#loops;
    if (outer.length === MAX_LOOP_DEPTH) refuse(`loops nested more than ${MAX_LOOP_DEPTH} deep`);
    this.#loops = [...outer, { tripCount, going }];
    body(iterationOf(outer.length));
    this.#loops = outer;
  }

  /** Like `broadcast`, and extents that may differ are compared at run time. */
  broadcastTo(view: View, shape: readonly Size[]): View {
    view.shape.forEach((extent, axis) => {
      if (extent !== 1) this.checkEqual(extent, shape[axis + shape.length - view.shape.length]);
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
    this.mapInto(
      output,
      formula,
      inputs.map((input) => this.#withLongRuns(input, output)),
      computeAs,
    );
    return output;
  }

  /** A small input that repeats along a short last axis would cut the output into short runs, so it is written out. */
  #withLongRuns(input: View, output: View): View {
    const [fastest, next, ...slower] = fastestAxes(output);
    const { shape } = input;
    const isCutting = shape[fastest] === 1 && shape[next] !== 1 && Number(output.shape[fastest]) < SHORTEST_RUN;
    if (shape.length < output.shape.length || !isCutting || !slower.some((axis) => shape[axis] === 1)) return input;
    const spread = this.allocateLike(output, input.storage.dtype, shape.with(fastest, output.shape[fastest]));
    this.mapInto(spread, X, [input]);
    return spread;
  }

  mapInto(output: View, formula: Formula, inputs: readonly View[], computeAs: PlanDType = output.storage.dtype): void {
    const spread = inputs.map((input) => this.broadcastTo(input, output.shape));
    this.addStep({ kind: 'map', arithmetic: arithmeticOf(computeAs), formula }, output, spread);
  }

  /** A dense copy; with `dtype`, a cast. */
  copy(view: View, dtype: PlanDType = view.storage.dtype): View {
    const output = this.allocate(dtype, view.shape);
    this.mapInto(output, X, [view], view.storage.dtype);
    return output;
  }

  /** The same in row-major order. A constant is rearranged now, and not in each call. */
  dense(view: View): View {
    const { dtype, bytes, weight } = view.storage;
    if (!bytes || weight || !isPackable(view)) return this.copy(view);
    const [shape, strides] = [view.shape, view.strides] as number[][];
    const [width, offsetOf] = [BYTES_PER_ELEMENT[dtype], locator(shape, strides)];
    const data = new Uint8Array(countOf(shape) * width);
    for (let at = 0; at * width < data.length; at++) {
      const from = ((view.offset as number) + offsetOf(at)) * width;
      for (let byte = 0; byte < width; byte++) data[at * width + byte] = bytes[from + byte];
    }
    return this.constant(dtype, shape, data);
  }

  /** Applies a step that has only the arithmetic types to a view of any type. */
  widened(view: View, apply: (wide: View) => View): View {
    const { dtype } = view.storage;
    return arithmeticOf(dtype) === dtype ? apply(view) : this.copy(apply(this.copy(view, 'int64')), dtype);
  }

  /** Copies only if strides cannot express the new shape. */
  reshape(view: View, shape: readonly Size[]): View {
    this.checkEqual(multiply(...view.shape), multiply(...shape));
    return reshapeInPlace(view, shape) ?? denseView(this.dense(view).storage, shape);
  }

  /**
   * `rowExtent` promises that rows along it are independent. It must be one axis of every output, and of every input that
   * has it, and no other extent of theirs may depend on it.
   */
  finish(rowExtent?: string, name = 'predict'): Program {
    const checks = [...this.#checks.values()];
    return { name, inputs: this.#inputs, outputs: this.#outputs, steps: this.#steps, checks, rowExtent };
  }
}
