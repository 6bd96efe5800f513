import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { LIMITS } from '../../limits.js';
import { quoted, refuse } from '../../refusal.js';
import { fixed, product } from '../../vocabulary/shapes.js';
import { isFixed, type Size } from '../../vocabulary/size.js';

/** A node's inputs, and the values of those that are known at compile time. */
export class Operands {
  constructor(
    private readonly inputs: readonly (Node | undefined)[],
    protected readonly evaluator: Evaluator,
  ) {}

  /** The first input. */
  get x(): Node {
    return this.input(0);
  }

  get all(): Node[] {
    return this.inputs.length > 0 ? this.inputs.map((_, at) => this.input(at)) : [this.x];
  }

  has(at: number): boolean {
    return this.inputs[at] !== undefined;
  }

  input(at: number): Node {
    return this.inputs[at] ?? refuse(`no input ${at}`);
  }

  /** The input's value, if that is one number and is known. */
  knownNumber(at: number): number | undefined {
    const node = this.input(at);
    const value = product(node.shape) === 1 ? this.evaluator.valueOf(node)?.elements[0] : undefined;
    return value !== undefined && isFixed(value) ? value : undefined;
  }

  /** The input's elements, which may depend on free extents but not on the model's inputs. */
  sizes(at: number): Size[] {
    const { elements } =
      this.evaluator.valueOf(this.input(at)) ??
      refuse(`an input ${at} that is not known until a call; if it depends on free extents, fix them with --input`);
    if (elements.length > LIMITS.listLength) refuse(`a list of ${elements.length}; the limit is ${LIMITS.listLength}`);
    return [...elements];
  }

  /** A short list, such as a shape or some axes. */
  shape(at: number): Size[] {
    const sizes = this.sizes(at);
    if (sizes.length > 2 * LIMITS.tensors) refuse(`a list of ${sizes.length} as input ${at}`);
    return sizes;
  }

  numbers(at: number): number[] {
    return this.shape(at).map(fixed);
  }

  size(at: number): Size {
    const sizes = this.sizes(at);
    return sizes.length === 1 ? sizes[0] : refuse(`${sizes.length} values as input ${at}, where one is needed`);
  }

  number(at: number): number {
    return fixed(this.size(at));
  }
}

/** How each of a format's operators becomes nodes of the graph, one for each of its outputs. */
export type Lowerings<Call extends Operands> = Readonly<Record<string, (call: Call) => Node | readonly Node[]>>;

/** A model may use a key such as `constructor`, which every object inherits. */
export function lookUp<Value>(table: Readonly<Record<string, Value>>, key: string): Value | undefined {
  return Object.hasOwn(table, key) ? table[key] : undefined;
}

const WIDEST = 16 * LIMITS.tensors;

/** Counts the nodes that an import visits and how deep it goes, as functions can call each other without end. */
export class Effort {
  #nodes = 0;
  #depth = 0;

  constructor(private readonly tooMuch: (reason: string) => Error) {}

  spend(nodes: number): void {
    this.#nodes += nodes;
    if (this.#nodes > LIMITS.nodes) throw this.tooMuch(`it has over ${LIMITS.nodes} nodes, with functions inlined`);
  }

  /** For a node with so many inputs and outputs. */
  spendOn(node: string, width: number): void {
    if (width > WIDEST) throw this.tooMuch(`${quoted(node)} has ${width} inputs and outputs; the limit is ${WIDEST}`);
    this.spend(width / 16);
  }

  nested<Result>(run: () => Result): Result {
    if (this.#depth >= LIMITS.nesting) throw this.tooMuch(`its functions nest more than ${LIMITS.nesting} deep`);
    this.#depth++;
    try {
      return run();
    } finally {
      this.#depth--;
    }
  }
}
