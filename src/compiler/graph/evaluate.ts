import { LIMITS } from '../limits.js';
import { isFloat, type Operator, type Reduction } from '../plan/program.js';
import type { Size } from '../plan/size.js';
import { isSymbolic, makeTensor, numericElements } from './nodes.js';
import { applyOperator, convert, formulaValue } from './scalar-values.js';
import { countOf, isFixed, permuted, range } from './shapes.js';
import { postOrder } from './traverse.js';
import type { Elements, Node, NodeOf, Tensor } from './types.js';

/** The element at a place of the result, in row-major order. */
type ElementAt = (at: number) => Size | undefined;

/** Strides in elements, with 0 along an extent of 1, so that they broadcast. */
function stridesOf(shape: readonly number[]): number[] {
  return shape.map((extent, axis) => (extent === 1 ? 0 : countOf(shape.slice(axis + 1))));
}

/** Turns a place in `shape` into an offset through `strides`. */
function locator(shape: readonly number[], strides: readonly number[]): (at: number) => number {
  return (at) => {
    let offset = 0;
    for (let axis = shape.length - 1, rest = at; axis >= 0; axis--) {
      const next = Math.floor(rest / shape[axis]);
      offset += (rest - next * shape[axis]) * strides[axis];
      rest = next;
    }
    return offset;
  };
}

function viewOf({ elements }: Tensor, shape: readonly number[], strides: readonly number[]): (at: number) => Size {
  const locate = locator(shape, strides);
  return (at) => elements[locate(at)];
}

/** For a result whose entry `i` along `axis` is entry `source(i)[1]` of the tensor `source(i)[0]`. */
function picking(shape: readonly number[], axis: number, source: (entry: number) => [Tensor, number]): ElementAt {
  const inner = countOf(shape.slice(axis + 1));
  return (at) => {
    const line = Math.floor(at / inner);
    const [tensor, entry] = source(line % shape[axis]);
    if (!(entry >= 0 && entry < tensor.shape[axis])) return undefined;
    return tensor.elements[(Math.floor(line / shape[axis]) * tensor.shape[axis] + entry) * inner + (at % inner)];
  };
}

function concatenating(parts: readonly Tensor[], shape: readonly number[], axis: number): ElementAt {
  let [part, start] = [0, 0];
  return picking(shape, axis, (entry) => {
    if (entry < start) [part, start] = [0, 0];
    while (entry - start >= parts[part].shape[axis]) start += parts[part++].shape[axis];
    return [parts[part], entry - start];
  });
}

const COMBINERS: Record<Reduction, Operator> = { sum: 'add', product: 'multiply', min: 'min', max: 'max' };

function reducing({ reduction, axes, dtype }: NodeOf<'reduce'>, x: Tensor): ElementAt {
  const order = [...range(0, x.shape.length).filter((axis) => !axes.includes(axis)), ...axes];
  const source = viewOf(x, permuted(x.shape, order), permuted(stridesOf(x.shape), order));
  const depth = countOf(permuted(x.shape, axes));
  const computeAs = isFloat(dtype) ? 'float64' : 'int64';
  const empty = { sum: 0, product: 1, min: undefined, max: undefined }[reduction];
  return (at) => {
    let result = depth === 0 ? empty : source(at * depth);
    for (let term = 1; term < depth && result !== undefined; term++) {
      result = applyOperator(COMBINERS[reduction], result, source(at * depth + term), computeAs);
    }
    return result === undefined ? undefined : convert(result, dtype);
  };
}

function mapping({ formula, computeAs, dtype }: NodeOf<'map'>, inputs: readonly Tensor[], shape: number[]): ElementAt {
  const sources = inputs.map((x) => viewOf(x, shape, stridesOf(x.shape)));
  return (at) => {
    const operands = sources.map((source) => source(at));
    const result = formulaValue(formula, operands, computeAs);
    return result === undefined ? undefined : convert(result, dtype);
  };
}

function multiplying(node: NodeOf<'matmul'>, [x, y, bias]: readonly Tensor[]): ElementAt | undefined {
  const [left, right] = [x.elements, y.elements];
  if (bias || node.activation || y.shape.length > 2 || !isFloat(x.dtype)) return undefined;
  if (isSymbolic(left) || isSymbolic(right)) return undefined;
  const [depth, columns] = y.shape;
  return (at) => {
    const [row, column] = [Math.floor(at / columns) * depth, at % columns];
    let sum = 0;
    for (let term = 0; term < depth; term++) sum += left[row + term] * right[term * columns + column];
    return sum;
  };
}

function padding({ before, fill, dtype }: NodeOf<'pad'>, x: Tensor, shape: readonly number[]): ElementAt | undefined {
  if (typeof fill !== 'number' || !before.every(isFixed)) return undefined;
  const [strides, own] = [stridesOf(shape), stridesOf(x.shape)];
  return (at) => {
    const place = strides.map((stride, axis) => (stride && Math.floor(at / stride) % shape[axis]) - before[axis]);
    if (place.some((entry, axis) => entry < 0 || entry >= x.shape[axis])) return convert(fill, dtype);
    return x.elements[place.reduce((offset, entry, axis) => offset + entry * own[axis], 0)];
  };
}

function ruleFor(node: Node, inputs: readonly Tensor[], shape: number[]): ElementAt | undefined {
  const [x] = inputs;
  switch (node.op) {
    case 'map':
      return mapping(node, inputs, shape);
    case 'matmul':
      return multiplying(node, inputs);
    case 'reduce':
      return reducing(node, x);
    case 'broadcast':
      return viewOf(x, shape, stridesOf(x.shape));
    case 'transpose':
      return viewOf(x, shape, permuted(stridesOf(x.shape), node.order));
    case 'pad':
      return padding(node, x, shape);
    case 'concat':
      return concatenating(inputs, shape, node.axis);
    case 'slice': {
      const { start, step } = node;
      return isFixed(start) ? picking(shape, node.axis, (entry) => [x, start + entry * step]) : undefined;
    }
    case 'gather': {
      const places = inputs[1].elements;
      const end = node.negativeFromEnd ? x.shape[node.axis] : 0;
      if (isSymbolic(places)) return undefined;
      return picking(shape, node.axis, (entry) => [x, places[entry] < 0 ? places[entry] + end : places[entry]]);
    }
    default:
      return undefined;
  }
}

/** A result this small is always worked out, as it may be a shape. */
const ALWAYS_FOLDED = 64;
/** A larger result than this is left to run time if it is much larger than its operands, to keep the plan small. */
const FREELY_EXPANDED = 2 ** 16;
/** Each stored element may be rearranged or scaled this many times without counting against the limit. */
const USES_OF_A_WEIGHT = 8;
/** Arithmetic on sizes is this much slower than on numbers. */
const COST_OF_A_SIZE = 1024;

/** Works out the nodes that depend on no input's values. Past its budget it gives up, and they run in each call. */
export class Evaluator {
  readonly #values = new Map<Node, Tensor | undefined>();
  #budget: number = LIMITS.foldedElements;

  valueOf(root: Node): Tensor | undefined {
    for (const node of postOrder([root], (own) => (this.#values.has(own) ? [] : own.inputs))) {
      if (!this.#values.has(node)) this.#values.set(node, this.#compute(node));
    }
    return this.#values.get(root);
  }

  #compute(node: Node): Tensor | undefined {
    if (node.op === 'constant') {
      this.#budget += USES_OF_A_WEIGHT * node.value.elements.length;
      return node.value;
    }
    if (node.op === 'input' || !node.shape.every(isFixed) || node.assumptions.length > 0) return undefined;
    const shape = [...node.shape];
    const count = countOf(shape);
    if (count === 0) return makeTensor(node.dtype, shape, []);
    const inputs = node.inputs.map((source) => this.#values.get(source));
    if (!inputs.every((value) => value !== undefined)) return undefined;
    if (node.op === 'reshape') return { ...inputs[0], shape };
    const hasSizes = inputs.some((value) => isSymbolic(value.elements));
    const rule = ruleFor(node, inputs, shape);
    if (!rule || !this.#affords(node, inputs, count, hasSizes)) return undefined;
    const elements: Elements = hasSizes ? [] : numericElements(node.dtype, count);
    for (let at = 0; at < count; at++) {
      const element = rule(at);
      if (element === undefined) return undefined;
      elements[at] = element;
    }
    return makeTensor(node.dtype, shape, elements);
  }

  #affords(node: Node, inputs: readonly Tensor[], count: number, hasSizes: boolean): boolean {
    const read = inputs.reduce((total, value) => total + value.elements.length, 0);
    if (count > Math.max(FREELY_EXPANDED, 4 * read)) return false;
    const work = node.op === 'matmul' ? (count * inputs[1].shape[0]) / 16 : node.op === 'reduce' ? read : count;
    const cost = work <= ALWAYS_FOLDED ? 0 : work * (hasSizes ? COST_OF_A_SIZE : 1);
    if (cost > this.#budget) return false;
    this.#budget -= cost;
    return true;
  }
}
