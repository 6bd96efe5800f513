/** The module, the arguments and the constants of a method, as values. */

import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { quoted, Refusal, refuse } from '../../../refusal.js';
import { Gap } from '../../common/gaps.js';
import { Complex } from '../aten/complex.js';
import type { Cell } from '../common/heap.js';
import { Int, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import type { Context } from './context.js';
import type { Literal } from './format.js';
import { Dictionary, type Held, Instance, List } from './values.js';

const SPECIAL_FLOATS: Readonly<Record<string, number>> = { inf: Infinity, '-inf': -Infinity };

export class Literals {
  private readonly tensors = new Map<number, Held>();
  /** What lasts from call to call, with its name. */
  private readonly lasting = new Map<Cell<unknown>, string>();

  constructor(
    private readonly context: Context,
    private readonly inputs: readonly Node[],
    private readonly stored: (index: number) => Held,
  ) {}

  /** `name` is given for what the module holds. */
  read(literal: Literal, name?: string): Held {
    const value = this.make(literal, name);
    const cell =
      value instanceof Tensor
        ? value.storage.cell
        : value instanceof List || value instanceof Dictionary
          ? value.cell
          : undefined;
    if (cell && (name !== undefined || (literal !== null && typeof literal === 'object' && 'tensor' in literal))) {
      if (!this.lasting.has(cell)) this.lasting.set(cell, name ?? 'a constant');
    }
    return value;
  }

  /** Refuses a model whose next call would depend on this one. */
  checkStateless(): void {
    for (const [cell, name] of this.lasting) {
      if (cell.firstWasRead && cell.peek() !== cell.first && cell.peek() !== undefined) {
        refuse(`state: it changes ${quoted(name)} from call to call. Pass that in and out as an argument`);
      }
    }
  }

  private make(literal: Literal, name: string | undefined): Held {
    const { context } = this;
    const part = (inner: Literal): Held => this.read(inner, name);
    if (literal === null || typeof literal !== 'object') return literal;
    if ('int' in literal) return new Int(Number(literal.int));
    if ('float' in literal) return SPECIAL_FLOATS[literal.float] ?? Number(literal.float);
    if ('complex' in literal) return new Complex(...(literal.complex.map(part) as [number, number]));
    if ('list' in literal) return context.list(literal.list.map(part));
    if ('tuple' in literal) return literal.tuple.map(part);
    if ('dictionary' in literal)
      return context.dictionary(literal.dictionary.map(([key, value]) => [part(key), part(value)]));
    if ('input' in literal) return this.argument(this.inputs[literal.input], literal.type);
    if ('tensor' in literal) return this.tensor(literal.tensor, name);
    if ('unsupported' in literal)
      return new Gap([], { operator: 'constant', node: name ?? '', reason: `the type ${quoted(literal.unsupported)}` });
    const attributes = literal.object.map(([own, inner]) => {
      const path = name ? `${name}.${own}` : own;
      const cell = context.machine.heap.cell(this.read(inner, path));
      this.lasting.set(cell, path);
      return [own, cell] as const;
    });
    return new Instance(new Map(attributes));
  }

  private argument(node: Node, type: string): Held {
    if (type === 'Tensor') return this.context.machine.tensor(node);
    return new Scalar(cast(node, type === 'float' ? 'float64' : type === 'int' ? 'int64' : 'bool'));
  }

  private tensor(index: number, name = ''): Held {
    if (!this.tensors.has(index)) {
      try {
        this.tensors.set(index, this.stored(index));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.tensors.set(index, new Gap([], { operator: 'constant', node: name, reason: error.message }));
      }
    }
    return this.tensors.get(index) as Held;
  }
}
