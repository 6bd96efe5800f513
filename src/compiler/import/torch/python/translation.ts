/** One run of a model on its inputs, in either format: its stored tensors, its outputs, and what it changes. */

import { stateOf } from '../../../graph/effects.js';
import type { Node, NodeOf, Output } from '../../../graph/node.js';
import { constant } from '../../../graph/ops/constant.js';
import type { Tensor as Values } from '../../../graph/tensors.js';
import { attempt, type Origin, wholeOutputs } from '../../common/gaps.js';
import { type AnyValue, applyToAny } from '../aten/complex.js';
import { lookUp } from '../aten/table.js';
import { AtenInterpreter } from '../common/interpreter.js';
import type { Tensor } from '../common/tensors.js';
import { Context } from './context.js';
import { type Change, withState } from './state.js';
import { withUnitExtents } from './unit-extents.js';
import type { Held } from './values.js';

/** A complex tensor is stored as a real one, with its two parts as one more axis. */
export const COMPLEX_PARTS: ReadonlyMap<string, string> = new Map([
  ['complex64', 'float32'],
  ['complex128', 'float64'],
]);

export interface Stored {
  readonly name: string;
  readonly value: Values;
  /** A constant is no weight, so a plan does not keep its name. */
  readonly role: 'parameter' | 'buffer' | 'constant';
  readonly isComplex: boolean;
  readonly isDense: boolean;
}

export interface Kept {
  readonly name: string;
  readonly first: Node;
  readonly memory: Tensor['storage'];
  readonly held: AnyValue;
}

export class Translation {
  readonly aten = new AtenInterpreter(lookUp);
  readonly context: Context;
  readonly #kept = new Map<unknown, Kept>();
  readonly #replaced = new Map<string, Change>();

  constructor(
    private readonly origin: Origin,
    readonly inputs: readonly Node[],
    readonly states: ReadonlySet<string>,
  ) {
    this.context = new Context(this.aten, inputs[0]?.shape[0]);
  }

  /** Tensors with one key are one, as tied weights are. */
  keep(key: unknown, { name, value, role, isComplex, isDense }: Stored): Kept {
    if (!this.#kept.has(key)) {
      const weight = role === 'constant' ? undefined : { name, isParameter: role === 'parameter' };
      const first = this.states.has(name) ? stateOf(name, value) : constant(value, weight);
      const self = this.aten.tensor(first, isDense);
      const held = isComplex ? applyToAny(this.aten, 'view_as_complex', '', new Map([['self', self]])) : self;
      this.#kept.set(key, { name, first, memory: self.storage, held });
    }
    return this.#kept.get(key) as Kept;
  }

  /** The stored tensors that have been written to in place. */
  get written(): Kept[] {
    return [...this.#kept.values()].filter(({ first, memory }) => (memory.cell.peek() ?? first) !== first);
  }

  /** Says that the next call finds `value` where this one found `first`. */
  replace({ name, first }: Pick<Change, 'name' | 'first'>, value: Held): void {
    this.#replaced.set(name, { name, first, last: () => this.nodesOf([name], () => value)[0].node });
  }

  get changes(): Change[] {
    const written = this.written.map(({ name, first, memory }) => ({
      name,
      first,
      last: () => memory.cell.peek() as Node,
    }));
    return [...written.filter(({ name }) => !this.#replaced.has(name)), ...this.#replaced.values()];
  }

  /** Throws an error that names every gap in their way. */
  nodesOf(names: readonly string[], valueFor: (name: string) => Held | undefined): Output[] {
    const { context } = this;
    const nodes = names.map((name) => {
      const value = valueFor(name) ?? null;
      const problem = { operator: 'an output', node: name };
      return [name, attempt(problem, [value, context.fault.peek()], () => context.tensorOf(value).read())[0]] as const;
    });
    return wholeOutputs(this.origin, new Map(nodes));
  }
}

/** `run` is called several times, to learn what is state and whether a batch of 1 makes a difference. */
export function translate(
  origin: Origin,
  inputs: readonly NodeOf<'input'>[],
  run: (translation: Translation) => Output[],
): Output[] {
  return withUnitExtents(inputs, (nodes, observe) =>
    withState((states) => {
      const translation = new Translation(origin, nodes, states);
      translation.aten.observe = observe;
      return { outputs: run(translation), changes: translation.changes };
    }),
  );
}
