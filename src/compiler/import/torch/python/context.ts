/** What the parts of an interpreter share. */

import type { Node } from '../../../graph/node.js';
import { scalar } from '../../../graph/ops/constant.js';
import { refuse } from '../../../refusal.js';
import { fixed, range } from '../../../vocabulary/shapes.js';
import { isFixed, type Size } from '../../../vocabulary/size.js';
import { isFloat } from '../../../vocabulary/types.js';
import { Gap } from '../../common/gaps.js';
import { type AnyValue, applyToAny, Complex } from '../aten/complex.js';
import type { Cell, Changes } from '../common/heap.js';
import type { AtenInterpreter } from '../common/interpreter.js';
import { Int, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { Dictionary, gapsIn, type Held, Instance, keyOf, List, UNSET, Unbound } from './values.js';

/** A statement cannot go on, for want of these. */
export class Blocked extends Error {
  constructor(readonly gaps: readonly Gap[]) {
    super();
  }
}

export class Context {
  /** For each loop that is being kept as one, the extent that stands for its iteration, and the number of iterations. */
  readonly tripCount = new Map<string, Size>();
  readonly recordsGradients: Cell<boolean>;
  /** Parameters, and what `requires_grad_` has marked. */
  readonly marked = new Set<Node>();
  /** What `backward` has added up for each of them. */
  readonly gradients: Cell<ReadonlyMap<Node, Node>>;

  /** Of statements that may have had an effect, so that the model cannot be compiled even if no output needs them. */
  readonly fault: Cell<Gap | null>;

  constructor(
    readonly aten: AtenInterpreter,
    /** Axis 0 of the first input. */
    readonly batch: Size | undefined,
  ) {
    this.fault = aten.heap.cell<Gap | null>(null);
    this.gradients = aten.heap.cell<ReadonlyMap<Node, Node>>(new Map());
    this.recordsGradients = aten.heap.cell(true);
  }

  addFault(gap: Gap): void {
    this.fault.set(new Gap([this.fault.peek() ?? gap, gap]));
  }

  /** What kept a trial from being compiled whole. */
  gapsOf({ result, changes }: { readonly result: unknown; readonly changes: Changes }): Gap[] {
    return gapsIn([result, changes]);
  }

  list(items: readonly (Held | Unbound)[]): List {
    return new List(this.aten.heap.cell(items));
  }

  dictionary(entries: readonly (readonly [Held, Held])[]): Dictionary {
    return new Dictionary(this.aten.heap.cell(new Map(entries.map((entry) => [keyOf(entry[0]), entry]))));
  }

  /** An ATen operator that gives one tensor. */
  call(name: string, args: Readonly<Record<string, AnyValue>>, overload = ''): Tensor {
    return applyToAny(this.aten, name, overload, new Map(Object.entries(args))) as Tensor;
  }

  entryOf({ tensor, axis }: Unbound, index: Size): Tensor {
    return this.call('select', { self: tensor, dim: new Int(axis), index: new Int(index) }, 'int');
  }

  /** The elements of a list or a tuple, one by one. */
  itemsOf(sequence: Held): readonly Held[] {
    if (Array.isArray(sequence)) return sequence;
    if (!(sequence instanceof List)) return refuse('an operand that is no list');
    return sequence.cell.get().flatMap((item) => {
      if (item === UNSET) refuse('a list that is read while a loop fills it');
      return item instanceof Unbound ? range(0, fixed(item.length)).map((at) => this.entryOf(item, at)) : [item];
    });
  }

  /** As the interpreter takes it. */
  forAten(held: Held): AnyValue {
    if (held instanceof List || Array.isArray(held)) return this.itemsOf(held).map((item) => this.forAten(item));
    const isPlain = !(held instanceof Dictionary || held instanceof Instance || held === UNSET);
    return isPlain ? (held as AnyValue) : refuse('an operand that is neither a tensor nor a number');
  }

  /** A number or a truth value, as a node of rank 0. */
  nodeOf(number: Held): Node {
    if (number instanceof Scalar) return number.node;
    if (number instanceof Int) return scalar('int64', number.size);
    if (typeof number === 'boolean') return scalar('bool', Number(number));
    return typeof number === 'number' ? scalar('float64', number) : refuse('an operand that is no number');
  }

  /** The reverse, with the value itself where that is known. */
  numberIn(node: Node): Held {
    const value = this.aten.evaluator.valueOf(node)?.elements[0];
    if (value === undefined) return new Scalar(node);
    if (node.dtype !== 'bool' && !isFloat(node.dtype)) return new Int(value);
    if (!isFixed(value)) return new Scalar(node);
    return node.dtype === 'bool' ? value !== 0 : value;
  }

  tensorOf(held: Held): Tensor {
    if (held instanceof Complex) refuse('complex numbers; return torch.view_as_real of them');
    return held instanceof Tensor ? held : this.aten.tensor(this.nodeOf(held));
  }
}

/** An operation of the language. Nothing means that it is not for these operands. */
export type Builtin = (context: Context, operands: readonly Held[], types: readonly string[]) => Held | undefined;
