import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { LIMITS } from '../../limits.js';
import { quoted, refuse } from '../../refusal.js';
import { fixed, type Shape } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import { Operands } from '../common/operands.js';
import { type Attribute, Dense } from './attributes.js';
import type { Block, Operation } from './bytecode.js';
import { type Item, isComplex, itemFrom, itemIn, partsOf } from './values.js';

export interface Context {
  readonly evaluator: Evaluator;
  /** Runs a region or a function. One that is written for scalars takes tensors too. */
  run(body: Block | string, given: readonly Item[]): Item[];
}

/** An operation, and the values of its operands. As `Operands`, it has their real parts. */
export class HloCall extends Operands {
  constructor(
    readonly operation: Operation,
    readonly items: readonly Item[],
    readonly context: Context,
  ) {
    super(
      items.map((item) => partsOf(item)[0]),
      context.evaluator,
    );
  }

  get hasComplex(): boolean {
    return this.items.some(isComplex);
  }

  /** The type of the first operand's elements. */
  get element(): string {
    return this.operation.operands[0]?.type.element ?? refuse('no operands');
  }

  get resultElement(): string {
    return this.operation.results[0]?.type.element ?? refuse('no result');
  }

  /** Of the result, where the file fixes it. */
  get resultShape(): Shape {
    return (
      this.operation.results[0]?.type.shape.map((extent) => extent ?? refuse('a free extent')) ?? refuse('no result')
    );
  }

  with(items: readonly Item[]): HloCall {
    return new HloCall(this.operation, items, this.context);
  }

  attribute(name: string): Attribute {
    return this.operation.attributes.get(name);
  }

  int(name: string): number {
    const value = this.attribute(name);
    return typeof value === 'number' ? value : refuse(`no attribute ${quoted(name)}`);
  }

  ints(name: string, fallback?: number[]): number[] {
    const dense = this.attribute(name);
    if (!(dense instanceof Dense)) return fallback ?? refuse(`no attribute ${quoted(name)}`);
    const [list] = partsOf(itemIn(dense));
    const { elements } = this.context.evaluator.valueOf(list) ?? refuse(`the attribute ${quoted(name)}`);
    return elements.length <= 2 * LIMITS.rank
      ? [...elements].map((own: Size) => fixed(own))
      : refuse(`a long ${quoted(name)}`);
  }

  /** A setting of a custom call or a composite. */
  setting(name: string): Attribute {
    const holders = ['backend_config', 'mhlo.backend_config', 'composite_attributes'].map((key) => this.attribute(key));
    return holders.find((own): own is Map<unknown, Attribute> => own instanceof Map && own.has(name))?.get(name);
  }

  /** The region, or else the function that a custom call names in its place. */
  get body(): Block | string {
    const called = this.attribute('called_computations');
    return this.operation.regions[0] ?? (Array.isArray(called) ? `${called[0]}` : refuse('no region'));
  }
}

export type Lowering = (call: HloCall) => Item | readonly Item[];
export type HloLowerings = Readonly<Record<string, Lowering>>;

export function real(lower: (call: HloCall) => Node | readonly Node[]): Lowering {
  return (call) => (call.hasComplex ? refuse('complex operands') : lower(call));
}

/** For what treats real and imaginary parts alike. */
export function byParts(lower: (call: HloCall) => Node): Lowering {
  return (call) => {
    if (!call.hasComplex) return lower(call);
    return itemFrom([0, 1].map((part) => lower(call.with(call.items.map((item) => partsOf(item)[part] ?? item)))));
  };
}
