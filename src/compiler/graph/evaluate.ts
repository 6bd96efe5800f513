import { LIMITS } from '../limits.js';
import { postOrder } from '../vocabulary/order.js';
import { convert } from '../vocabulary/scalar-values.js';
import { countOf } from '../vocabulary/shapes.js';
import { isFixed, type Size, substituteExtents } from '../vocabulary/size.js';
import { type Node, type NodeOf, rulesOf } from './node.js';
import { pairsIn, type Region } from './regions.js';
import { type Elements, isSymbolic, makeTensor, numericElements, type Tensor } from './tensors.js';

/** A result this small is always worked out, as it may be a shape. */
const ALWAYS_FOLDED = 64;
/** A larger result than this is left to run time if it is much larger than its operands, to keep the plan small. */
const FREELY_EXPANDED = 2 ** 16;
/** Each stored element may be rearranged or scaled this many times without counting against the limit. */
const USES_OF_A_WEIGHT = 8;
/** Arithmetic on sizes, and an iteration of a loop, are this much slower than arithmetic on numbers. */
const COST_OF_A_SIZE = 1024;

/** The values in one iteration of a loop or, with no region, outside all loops. */
interface Frame {
  readonly values: Map<Node, Tensor | undefined>;
  readonly outer?: Frame;
  readonly region?: Region;
  readonly iteration: number;
}

function homeOf(node: Node, frame: Frame): Frame {
  return frame.outer && !node.regions.includes(frame.region as Region) ? homeOf(node, frame.outer) : frame;
}

/**
 * Works out the nodes that depend on no input's values. Past its budget it gives up, and they run in each call. Given
 * the inputs, it is the reference that passes and the engine are tested against.
 */
export class Evaluator {
  readonly #outside: Frame;
  readonly #extents = new Map<Size, number>();
  #budget: number = LIMITS.foldedElements;

  constructor(given: ReadonlyMap<Node, Tensor> = new Map()) {
    this.#outside = { values: new Map(given), iteration: 0 };
    for (const [node, { shape }] of given)
      for (const [axis, own] of node.shape.entries()) this.#extents.set(own, shape[axis]);
  }

  valueOf(root: Node): Tensor | undefined {
    return this.#valueIn(this.#outside, root);
  }

  #valueIn(frame: Frame, root: Node): Tensor | undefined {
    const isKnown = (node: Node): boolean => homeOf(node, frame).values.has(node);
    for (const node of postOrder([root], (own) => (isKnown(own) || own.op === 'scanOutput' ? [] : own.inputs))) {
      if (!isKnown(node)) homeOf(node, frame).values.set(node, this.#compute(frame, node));
    }
    return homeOf(root, frame).values.get(root);
  }

  readonly #resolve = (size: Size): Size =>
    this.#extents.size === 0 || isFixed(size)
      ? size
      : substituteExtents(size, (name) => this.#extents.get(name) ?? name);

  #compute(frame: Frame, node: Node): Tensor | undefined {
    if (node.op === 'constant') {
      const { dtype, shape, elements } = node.value;
      this.#budget += USES_OF_A_WEIGHT * elements.length;
      return isSymbolic(elements) ? makeTensor(dtype, shape, elements.map(this.#resolve)) : node.value;
    }
    const [rules, shape] = [rulesOf(node), node.shape.map(this.#resolve)];
    if (!shape.every(isFixed) || !(rules.sizes?.(node) ?? []).map(this.#resolve).every(isFixed)) return undefined;
    const count = countOf(shape);
    if (count === 0 && node.op !== 'input' && node.op !== 'carried') return makeTensor(node.dtype, shape, []);
    if (node.op === 'scanOutput') return this.#runLoop(frame, node, shape);
    const inputs = node.inputs.map((source) => homeOf(source, frame).values.get(source));
    if (!inputs.every((value) => value !== undefined)) return undefined;
    if (node.op === 'reshape') return { ...inputs[0], shape };
    if (node.op === 'scanInput') {
      const { region, iteration } = homeOf(node, frame);
      const elements = inputs[0].elements.slice(iteration * count, (iteration + 1) * count);
      return region === node.region ? makeTensor(node.dtype, shape, elements) : undefined;
    }
    const hasSizes = inputs.some((value) => isSymbolic(value.elements));
    const read = inputs.reduce((total, value) => total + value.elements.length, 0);
    const work = Math.max(count * (rules.work?.(inputs) ?? 1), node.op === 'reduce' ? read : 0);
    const cost = work <= ALWAYS_FOLDED ? 0 : work * (hasSizes ? COST_OF_A_SIZE : 1);
    if (count > Math.max(FREELY_EXPANDED, 4 * read) || !this.#spend(cost)) return undefined;
    const rule = rules.value(node, inputs, { shape, numberOf: this.#resolve as (size: Size) => number });
    if (typeof rule !== 'function') return rule && makeTensor(node.dtype, shape, rule);
    const elements: Elements = hasSizes ? [] : numericElements(node.dtype, count);
    for (let at = 0; at < count; at++) {
      const exact = rule(at);
      const element = exact === undefined ? exact : convert(exact, node.dtype);
      if (element === undefined) return undefined;
      elements[at] = element;
    }
    return makeTensor(node.dtype, shape, elements);
  }

  #spend(cost: number): boolean {
    if (cost > this.#budget) return false;
    this.#budget -= cost;
    return true;
  }

  #runLoop(outer: Frame, { region, keeps, inputs, dtype }: NodeOf<'scanOutput'>, shape: number[]): Tensor | undefined {
    const [pairs, stack] = [pairsIn(inputs), [] as Size[][]];
    let values = new Map(pairs.map(([carried]) => [carried, this.#valueIn(outer, carried.inputs[0])]));
    for (let iteration = 0; iteration < (this.#resolve(region.tripCount) as number); iteration++) {
      const [, going] = [...values].find(([state]) => state.op === 'carried' && state.isGoing) ?? [];
      if (keeps === 'final' && going?.elements.every((own) => own === 0)) break;
      const frame = { values, outer, region, iteration };
      const value = this.#spend(COST_OF_A_SIZE) ? this.#valueIn(frame, inputs[0]) : undefined;
      if (!value) return undefined;
      if (keeps === 'all') stack.push([...value.elements]);
      values = new Map(pairs.map(([carried, next]) => [carried, this.#valueIn(frame, next)]));
    }
    return keeps === 'all' ? makeTensor(dtype, shape, stack.flat()) : values.get(inputs[0]);
  }
}
