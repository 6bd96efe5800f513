import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { LIMITS } from '../../limits.js';
import { quoted, refuse } from '../../refusal.js';
import { lookUp, Operands } from './operands.js';

/** How a format stores each kind of value in an attribute. Nothing stands for the default. */
export interface AttributeFormat<Attribute> {
  int(attribute: Attribute): number;
  ints(attribute: Attribute): readonly number[] | undefined;
  float(attribute: Attribute): number;
  floats(attribute: Attribute): readonly number[] | undefined;
  flag(attribute: Attribute): boolean;
  text(attribute: Attribute): string;
}

/** A node's inputs and attributes. An attribute that is absent, and has no fallback, is a refusal. */
export class Call<Attribute> extends Operands {
  readonly #read = new Set<string>();

  constructor(
    inputs: readonly (Node | undefined)[],
    evaluator: Evaluator,
    private readonly attributes: ReadonlyMap<string, Attribute>,
    private readonly format: AttributeFormat<Attribute>,
  ) {
    super(inputs, evaluator);
  }

  attribute(name: string): Attribute | undefined {
    this.#read.add(name);
    return this.attributes.get(name);
  }

  read<Result>(name: string, from: (attribute: Attribute) => Result | undefined, fallback?: Result): Result {
    const attribute = this.attribute(name);
    return (attribute && from(attribute)) ?? fallback ?? refuse(`no attribute ${quoted(name)}`);
  }

  int(name: string, fallback?: number): number {
    return this.read(name, this.format.int, fallback);
  }

  /** A short list, such as a shape or some axes. */
  ints(name: string, fallback?: readonly number[]): readonly number[] {
    const list = this.read(name, this.format.ints, fallback);
    return list.length <= LIMITS.tensors ? list : refuse(`a list of ${list.length} as ${quoted(name)}`);
  }

  /** Files store single precision, so the fallback is rounded likewise. */
  float(name: string, fallback?: number): number {
    return this.read(name, this.format.float, fallback && Math.fround(fallback));
  }

  floats(name: string, fallback?: readonly number[]): readonly number[] {
    return this.read(name, this.format.floats, fallback);
  }

  flag(name: string, fallback = false): boolean {
    return this.read(name, this.format.flag, fallback);
  }

  text(name: string, fallback?: string): string {
    return this.read(name, this.format.text, fallback);
  }

  /** The entry of `choices` that a text attribute names. */
  choice<Result>(name: string, fallback: string | undefined, choices: Readonly<Record<string, Result>>): Result {
    const text = this.text(name, fallback);
    return lookUp(choices, text) ?? refuse(`${name} ${quoted(text)}`);
  }

  /** Call it after the lowering, so that no attribute is ignored in silence. */
  refuseUnread(withoutEffect: readonly string[]): void {
    for (const name of this.attributes.keys()) {
      if (!this.#read.has(name) && !withoutEffect.includes(name)) refuse(`the attribute ${quoted(name)}`);
    }
  }
}
