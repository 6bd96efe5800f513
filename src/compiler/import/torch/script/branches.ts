/** `if`. Where only a call can decide it, both branches run and each result is picked. */

import { type Assumption, assume, withAssumptions } from '../../../graph/assumptions.js';
import type { Node } from '../../../graph/node.js';
import { select } from '../../../graph/ops/elementwise.js';
import { Refusal, refuse } from '../../../refusal.js';
import type { Changes } from '../common/heap.js';
import type { Context } from './context.js';
import { joined, type Relate } from './joins.js';
import { holdsTypically, mentionsTurn } from './numbers.js';
import { Condition, type Held } from './values.js';

/** The model's own exception. */
export class Raised extends Error {}

export type Branch = () => readonly Held[];

interface Outcome {
  readonly result: readonly Held[];
  readonly changes: Changes;
  readonly assumptions: readonly Assumption[];
}

function outcomeOf(context: Context, branch: Branch): Outcome | Raised {
  try {
    const [outcome, assumptions] = withAssumptions(() => context.machine.heap.tryOut(branch));
    return { ...outcome, assumptions };
  } catch (error) {
    if (error instanceof Raised) return error;
    throw error;
  }
}

function taking(context: Context, { result, changes, assumptions }: Outcome, assumed?: Assumption): readonly Held[] {
  for (const assumption of [...assumptions, ...(assumed ? [assumed] : [])]) assume(assumption);
  context.machine.heap.commit(changes);
  return result;
}

function merged(context: Context, condition: Node, whenTrue: Outcome, whenFalse: Outcome): Outcome {
  const pick = (a: Node, b: Node): Node => select(condition, a, b);
  const relate: Relate = (made, a, b) => made.mayShare(a).mayShare(b);
  const outcome = context.machine.heap.tryOut(() => {
    for (const cell of new Set([...whenTrue.changes.keys(), ...whenFalse.changes.keys()])) {
      const [a, b] = [whenTrue, whenFalse].map(({ changes }) => (changes.has(cell) ? changes.get(cell) : cell.get()));
      cell.set(joined(context, a, b, pick, relate));
    }
    return joined(context, whenTrue.result, whenFalse.result, pick, relate);
  });
  return { ...outcome, assumptions: [...whenTrue.assumptions, ...whenFalse.assumptions] };
}

/** A branch that raises is left out. If a size decides that, each call checks the size; values are not checked. */
export function runIf(context: Context, condition: Held, ifTrue: Branch, ifFalse: Branch): readonly Held[] {
  if (typeof condition === 'boolean') return condition ? ifTrue() : ifFalse();
  const sizes = condition instanceof Condition ? condition : undefined;
  const [whenTrue, whenFalse] = [ifTrue, ifFalse].map((branch) => outcomeOf(context, branch));
  if (whenTrue instanceof Raised) {
    if (whenFalse instanceof Raised) throw whenTrue;
    return taking(context, whenFalse, sizes?.whenFalse);
  }
  if (whenFalse instanceof Raised) return taking(context, whenTrue, sizes?.whenTrue);
  const canAssume = sizes && !mentionsTurn(context, sizes.whenTrue.left, sizes.whenTrue.right);
  try {
    const both = merged(context, context.nodeOf(condition), whenTrue, whenFalse);
    // What one branch needs of the sizes may be just what the condition rules out for the other.
    const isPlain = [whenTrue, whenFalse].every(
      (own) => own.assumptions.length === 0 && context.gapsOf(own).length === 0,
    );
    if (isPlain || !canAssume) return taking(context, both);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!canAssume) refuse(`branches that the data decide between, and ${error.message}`);
  }
  const { whenTrue: assumed, whenFalse: otherwise } = sizes as Condition;
  return holdsTypically(assumed) ? taking(context, whenTrue, assumed) : taking(context, whenFalse, otherwise);
}
