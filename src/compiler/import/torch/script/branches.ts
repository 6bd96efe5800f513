/** `if`. Where only a call can decide it, both branches run and each result is picked. */

import { type Assumption, assume, assumeAtLeast, withAssumptions } from '../../../graph/assumptions.js';
import { addEffects, assertThat, cannotAssert, type Effect, whenever, withEffects } from '../../../graph/effects.js';
import type { Node } from '../../../graph/node.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { either } from '../../../layers/overwrite.js';
import { listChooser, unevenAxis } from '../../../layers/selection.js';
import { quoted, Refusal, refuse } from '../../../refusal.js';
import { add, extentsIn, provablyAtLeast, substituteExtents, subtract } from '../../../vocabulary/size.js';
import { Gap } from '../../common/gaps.js';
import type { Changes } from '../common/heap.js';
import { maskTestedBy } from '../common/masks.js';
import { Blocked, type Context } from '../python/context.js';
import { holdsTypically, mentionsIteration } from '../python/numbers.js';
import { Condition, type Held } from '../python/values.js';
import { joined, type Relate } from './joins.js';

/** The model's own exception. */
export class Raised extends Error {}

type Branch = () => readonly Held[];

interface Outcome {
  readonly result: readonly Held[];
  readonly changes: Changes;
  readonly assumptions: readonly Assumption[];
  readonly effects: readonly Effect[];
}

function outcomeOf(context: Context, branch: Branch): Outcome | Raised {
  try {
    const [[outcome, effects], assumptions] = withAssumptions(() =>
      withEffects(() => context.aten.heap.tryOut(branch)),
    );
    return { ...outcome, assumptions, effects };
  } catch (error) {
    if (error instanceof Raised) return error;
    throw error;
  }
}

function taking(
  context: Context,
  { result, changes, assumptions, effects }: Outcome,
  assumed?: Assumption,
): readonly Held[] {
  for (const assumption of [...assumptions, ...(assumed ? [assumed] : [])]) assume(assumption);
  addEffects(effects);
  context.aten.heap.commit(changes);
  return result;
}

/** The other branch raises, so each call checks that the condition is `truth`. */
function insisting(
  context: Context,
  condition: Held,
  truth: boolean,
  { message }: Raised,
  kept: Outcome,
): readonly Held[] {
  if (condition instanceof Condition)
    return taking(context, kept, { ...(truth ? condition.whenTrue : condition.whenFalse), message });
  if (condition instanceof Gap) cannotAssert(quoted(message));
  else assertThat(truth ? context.nodeOf(condition) : compute('not', context.nodeOf(condition)), message);
  return taking(context, kept);
}

const isTruth = (x: Node, truth: number): boolean =>
  x.op === 'constant' && x.dtype === 'bool' && x.shape.length === 0 && x.value.elements[0] === truth;

function merged(context: Context, condition: Node, whenTrue: Outcome, whenFalse: Outcome): Outcome {
  const pickList = listChooser(condition);
  const pick = (a: Node, b: Node): Node => {
    const axis = unevenAxis(a, b);
    if (axis !== undefined) return pickList(a, b, axis);
    // Python's `and` and `or` come as branches, but an assertion can be taken apart only as what it is.
    if (isTruth(b, 0)) return compute('and', condition, a);
    return isTruth(a, 1) ? compute('or', condition, b) : either(condition, a, b);
  };
  const relate: Relate = (made, a, b) => made.mayShare(a).mayShare(b);
  const joinAll = (): readonly Held[] => {
    for (const cell of new Set([...whenTrue.changes.keys(), ...whenFalse.changes.keys()])) {
      const [a, b] = [whenTrue, whenFalse].map(({ changes }) => (changes.has(cell) ? changes.get(cell) : cell.peek()));
      cell.set(joined(context, a, b, pick, relate));
    }
    return joined(context, whenTrue.result, whenFalse.result, pick, relate);
  };
  const [outcome, effects] = withEffects(() => {
    whenever(condition, () => addEffects(whenTrue.effects));
    whenever(compute('not', condition), () => addEffects(whenFalse.effects));
    return context.aten.heap.tryOut(joinAll);
  });
  return { ...outcome, assumptions: [...whenTrue.assumptions, ...whenFalse.assumptions], effects };
}

/** Decides a test for an empty batch, which the library deals with before a plan runs. */
function outcomeWithRows({ batch }: Context, { whenTrue, whenFalse }: Condition): boolean | undefined {
  const extents = extentsIn(subtract(whenTrue.left, whenTrue.right));
  const holds = ({ left, relation, right }: Assumption): boolean => {
    const excess = substituteExtents(subtract(left, right), (name) => add(name, 1));
    return relation !== 'equal' && provablyAtLeast(excess, Number(relation === 'differ from'));
  };
  if (!extents.some((extent) => extent === batch) || !(holds(whenTrue) || holds(whenFalse))) return undefined;
  if (extents.some((extent) => extent.startsWith('#'))) return undefined;
  for (const extent of extents) assumeAtLeast(extent, 1);
  return holds(whenTrue);
}

/**
 * Whether this is `if mask.any():` around writes through that mask, which do nothing when it is false. To keep the test
 * would make each row depend on all others.
 */
function isNeedlessGuard(context: Context, condition: Held, ifTrue: Branch, ifFalse: Branch): boolean {
  const { emptyMasks } = context.aten;
  const mask = maskTestedBy(context.nodeOf(condition));
  if (!mask) return false;
  emptyMasks.push(mask);
  try {
    const [a, b] = [ifTrue, ifFalse].map((branch) => outcomeOf(context, branch));
    if (a instanceof Raised || b instanceof Raised || a.changes.size + b.changes.size > 0) return false;
    return a.result.every((value, at) => value === b.result[at]);
  } finally {
    emptyMasks.pop();
  }
}

export function runIf(context: Context, condition: Held, ifTrue: Branch, ifFalse: Branch): readonly Held[] {
  const known = condition instanceof Condition ? outcomeWithRows(context, condition) : condition;
  if (typeof known === 'boolean') return known ? ifTrue() : ifFalse();
  const isNeedless = !(condition instanceof Gap) && isNeedlessGuard(context, condition, ifTrue, ifFalse);
  return isNeedless ? whenever(context.nodeOf(condition), ifTrue) : bothBranches(context, condition, ifTrue, ifFalse);
}

export function bothBranches(context: Context, condition: Held, ifTrue: Branch, ifFalse: Branch): readonly Held[] {
  const sizes = condition instanceof Condition ? condition : undefined;
  const [whenTrue, whenFalse] = [ifTrue, ifFalse].map((branch) => outcomeOf(context, branch));
  if (whenTrue instanceof Raised) {
    if (whenFalse instanceof Raised) throw whenTrue;
    return insisting(context, condition, false, whenTrue, whenFalse);
  }
  if (whenFalse instanceof Raised) return insisting(context, condition, true, whenFalse, whenTrue);
  if (condition instanceof Gap)
    throw new Blocked([condition, ...context.gapsOf(whenTrue), ...context.gapsOf(whenFalse)]);
  const canAssume = sizes && !mentionsIteration(context, sizes.whenTrue.left, sizes.whenTrue.right);
  try {
    const both = merged(context, context.nodeOf(condition), whenTrue, whenFalse);
    // What one branch needs of the sizes may be just what the condition rules out for the other.
    const isPlain = [whenTrue, whenFalse].every(
      (own) => own.assumptions.length === 0 && context.gapsOf(own).length === 0,
    );
    if (isPlain || !canAssume) {
      // What only one branch sets is read by the other.
      for (const cell of both.changes.keys())
        if (!whenTrue.changes.has(cell) || !whenFalse.changes.has(cell)) cell.get();
      return taking(context, both);
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!canAssume) refuse(`branches that the data decide between, and ${error.message}`);
  }
  const { whenTrue: assumed, whenFalse: otherwise } = sizes as Condition;
  return holdsTypically(assumed) ? taking(context, whenTrue, assumed) : taking(context, whenFalse, otherwise);
}
