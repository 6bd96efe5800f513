/** The module, the arguments and the constants of a method, as values. */

import { stateOf } from '../../../graph/effects.js';
import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { constant } from '../../../graph/ops/constant.js';
import { makeTensor, type Tensor as Stored } from '../../../graph/tensors.js';
import { quoted, Refusal } from '../../../refusal.js';
import { Gap } from '../../common/gaps.js';
import { Complex } from '../aten/complex.js';
import type { Cell } from '../common/heap.js';
import { Int, Scalar } from '../common/operands.js';
import { type Change, refuseState } from '../common/state.js';
import { asComplex, COMPLEX_PARTS } from '../common/stored.js';
import { Tensor } from '../common/tensors.js';
import type { Context } from './context.js';
import type { Literal, StoredTensor } from './format.js';
import { Dictionary, type Held, Instance, List } from './values.js';

const SPECIAL_FLOATS: Readonly<Record<string, number>> = { inf: Infinity, '-inf': -Infinity };

/** A stored tensor, as one run has it. */
interface Kept {
  readonly name: string;
  readonly first: Node;
  readonly memory: Tensor['storage'];
  /** How many attributes, lists and constants hold it. */
  holders: number;
}

const isNumber = (value: unknown): value is Int | number | boolean =>
  value instanceof Int || typeof value === 'number' || typeof value === 'boolean';

export class Literals {
  private readonly tensors = new Map<number, Held>();
  private readonly kept = new Map<unknown, Kept>();
  /** The attributes, lists and dictionaries that last from call to call, with their names. */
  private readonly lasting = new Map<Cell<unknown>, string>();

  constructor(
    private readonly context: Context,
    private readonly inputs: readonly Node[],
    private readonly states: ReadonlySet<string>,
    private readonly described: readonly StoredTensor[],
    private readonly stored: (index: number) => Stored,
  ) {}

  /** `name` is given for what the module holds. */
  read(literal: Literal, name?: string): Held {
    const value = this.make(literal, name);
    if (name !== undefined && (value instanceof List || value instanceof Dictionary))
      this.lasting.set(value.cell, name);
    return value;
  }

  /** What the next call would find changed. `nodeOf` gives the values of a tensor or a number. */
  changes(nodeOf: (name: string, value: Held) => Node): Change[] {
    const replaced = [...this.lasting].filter(([cell]) => cell.firstWasRead && cell.peek() !== cell.first);
    const written = [...this.kept.values()].filter(({ first, memory }) => (memory.cell.peek() ?? first) !== first);
    const changes = new Map<string, Change>();
    for (const { name, first, memory } of written)
      changes.set(name, { name, first, last: () => memory.cell.peek() as Node });
    for (const [cell, name] of replaced) {
      const [before, after, kept] = [cell.first, cell.peek() as Held, this.kept.get(cell.first)];
      if (!(kept && before instanceof Tensor) && !isNumber(before) && !(before instanceof Scalar))
        refuseState(name, 'does not start as a real tensor or a number');
      if (kept && kept.holders > 1) refuseState(name, 'is replaced while another attribute holds it too');
      if (after instanceof Tensor && written.some(({ memory }) => memory === after.storage && memory !== kept?.memory))
        refuseState(name, 'comes to share memory with another');
      const first = kept?.first ?? this.context.nodeOf(before as Held);
      changes.set(name, { name, first, last: () => nodeOf(name, after) });
    }
    return [...changes.values()];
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
      const cell = context.aten.heap.cell(this.attribute(inner, path));
      this.lasting.set(cell, path);
      return [own, cell] as const;
    });
    return new Instance(new Map(attributes));
  }

  private argument(node: Node, type: string): Held {
    if (type === 'Tensor') return this.context.aten.tensor(node);
    return new Scalar(cast(node, type === 'float' ? 'float64' : type === 'int' ? 'int64' : 'bool'));
  }

  private attribute(literal: Literal, name: string): Held {
    const value = this.read(literal, name);
    if (!isNumber(value) || !this.states.has(name)) return value;
    const { dtype } = this.context.nodeOf(value);
    return new Scalar(stateOf(name, makeTensor(dtype, [], [value instanceof Int ? value.size : Number(value)])));
  }

  private tensor(index: number, place = ''): Held {
    if (!this.tensors.has(index)) {
      try {
        this.tensors.set(index, this.newTensor(index));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.tensors.set(index, new Gap([], { operator: 'constant', node: place, reason: error.message }));
      }
    }
    const kept = this.kept.get(this.tensors.get(index));
    if (kept) kept.holders++;
    return this.tensors.get(index) as Held;
  }

  private newTensor(index: number): Held {
    const [{ aten, marked }, value] = [this.context, this.stored(index)];
    const { dtype, name: own, parameter, frozen, strided } = this.described[index];
    const name = own ?? `constant_${index}`;
    const weight = own === undefined ? undefined : { name, isParameter: parameter === true && !frozen };
    const first = this.states.has(name) ? stateOf(name, value) : constant(value, weight);
    if (parameter) marked.add(first);
    const parts = aten.tensor(first, !strided);
    const tensor = COMPLEX_PARTS.has(dtype) ? asComplex(aten, parts) : parts;
    this.kept.set(tensor, { name, first, memory: parts.storage, holders: 0 });
    return tensor;
  }
}
