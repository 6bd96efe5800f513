/** The module, the arguments and the constants of a method, as values. */

import { stateOf } from '../../../graph/effects.js';
import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { makeTensor } from '../../../graph/tensors.js';
import { quoted, Refusal } from '../../../refusal.js';
import { Gap } from '../../common/gaps.js';
import { Complex } from '../aten/complex.js';
import type { Cell } from '../common/heap.js';
import { Int, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { refuseState } from '../python/state.js';
import type { Kept, Stored, Translation } from '../python/translation.js';
import { Dictionary, type Held, Instance, List } from '../python/values.js';
import type { Literal } from './format.js';

const SPECIAL_FLOATS: Readonly<Record<string, number>> = { inf: Infinity, '-inf': -Infinity };

const isNumber = (value: unknown): value is Int | number | boolean =>
  value instanceof Int || typeof value === 'number' || typeof value === 'boolean';

export class Literals {
  /** Each stored tensor, and how many attributes, lists and constants hold it. */
  private readonly holders = new Map<unknown, readonly [Kept, number]>();
  /** The attributes, lists and dictionaries that last from call to call, with their names. */
  private readonly lasting = new Map<Cell<unknown>, string>();

  constructor(
    private readonly translation: Translation,
    private readonly stored: (index: number) => Stored & { readonly isMarked: boolean },
  ) {}

  /** `name` is given for what the module holds. */
  read(literal: Literal, name?: string): Held {
    const value = this.make(literal, name);
    if (name !== undefined && (value instanceof List || value instanceof Dictionary))
      this.lasting.set(value.cell, name);
    return value;
  }

  /** Tells the translation of each attribute that the next call would find replaced. */
  noteReplaced(): void {
    const { written, context } = this.translation;
    for (const [cell, name] of this.lasting) {
      const [before, after] = [cell.first as Held, cell.peek() as Held];
      if (!cell.firstWasRead || after === before) continue;
      const [kept, holders = 1] = this.holders.get(before) ?? [];
      if (!(before instanceof Tensor || before instanceof Scalar || isNumber(before)))
        refuseState(name, 'does not start as a real tensor or a number');
      if (holders > 1) refuseState(name, 'is replaced while another attribute holds it too');
      if (after instanceof Tensor && written.some((own) => own.memory === after.storage && own !== kept))
        refuseState(name, 'comes to share memory with another');
      this.translation.replace(kept ?? { name, first: context.nodeOf(before) }, after);
    }
  }

  private make(literal: Literal, name: string | undefined): Held {
    const { context, inputs } = this.translation;
    const part = (inner: Literal): Held => this.read(inner, name);
    if (literal === null || typeof literal !== 'object') return literal;
    if ('int' in literal) return new Int(Number(literal.int));
    if ('float' in literal) return SPECIAL_FLOATS[literal.float] ?? Number(literal.float);
    if ('complex' in literal) return new Complex(...(literal.complex.map(part) as [number, number]));
    if ('list' in literal) return context.list(literal.list.map(part));
    if ('tuple' in literal) return literal.tuple.map(part);
    if ('dictionary' in literal)
      return context.dictionary(literal.dictionary.map(([key, value]) => [part(key), part(value)]));
    if ('input' in literal) return this.argument(inputs[literal.input], literal.type);
    if ('tensor' in literal) return this.tensor(literal.tensor, name);
    if ('unsupported' in literal)
      return new Gap([], { operator: 'constant', node: name ?? '', reason: `the type ${quoted(literal.unsupported)}` });
    const attributes = literal.object.map(([own, inner]) => {
      const path = name ? `${name}.${own}` : own;
      const cell = context.aten.heap.cell(this.attribute(inner, path));
      this.lasting.set(cell, path);
      return [own, cell] as const;
    });
    return new Instance(new Map(attributes));
  }

  private argument(node: Node, type: string): Held {
    if (type === 'Tensor') return this.translation.aten.tensor(node);
    return new Scalar(cast(node, type === 'float' ? 'float64' : type === 'int' ? 'int64' : 'bool'));
  }

  private attribute(literal: Literal, name: string): Held {
    const [{ context, states }, value] = [this.translation, this.read(literal, name)];
    if (!isNumber(value) || !states.has(name)) return value;
    const first = makeTensor(context.nodeOf(value).dtype, [], [value instanceof Int ? value.size : Number(value)]);
    return new Scalar(stateOf(name, first));
  }

  private tensor(index: number, place = ''): Held {
    try {
      const stored = this.stored(index);
      const kept = this.translation.keep(index, stored);
      if (stored.isMarked) this.translation.context.marked.add(kept.first);
      this.holders.set(kept.held, [kept, (this.holders.get(kept.held)?.[1] ?? 0) + 1]);
      return kept.held;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return new Gap([], { operator: 'constant', node: place, reason: error.message });
    }
  }
}
