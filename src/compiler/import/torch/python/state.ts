/** What a model keeps from call to call: the buffers and attributes that it changes, and then reads again. */

import { assumeAll, withAssumptions } from '../../../graph/assumptions.js';
import { addEffects, updateState, withEffects } from '../../../graph/effects.js';
import type { Node, Output } from '../../../graph/node.js';
import { ancestorsOf } from '../../../graph/rewrite.js';
import { quoted, refuse } from '../../../refusal.js';
import { shapeText } from '../../../vocabulary/shapes.js';
import { sameSizes } from '../../../vocabulary/size.js';

/** Something that the model holds, as it is when a call begins and when it ends. */
export interface Change {
  readonly name: string;
  readonly first: Node;
  readonly last: () => Node;
}

interface Translated {
  readonly outputs: Output[];
  readonly changes: readonly Change[];
}

export function refuseState(name: string, how: string): never {
  return refuse(`state, ${quoted(name)}, that ${how}. Pass that in and out as an argument`);
}

function lastOf({ name, first, last }: Change): Node {
  const [next, text] = [last(), ({ dtype, shape }: Node): string => `${dtype} ${shapeText(shape)}`];
  if (next.dtype === first.dtype && sameSizes(next.shape, first.shape)) return next;
  return refuseState(name, `a call changes from ${text(first)} to ${text(next)}`);
}

/** A change is left out if no later call can tell, as that of a counter which nothing reads. */
function updateWhatIsRead(roots: readonly Node[], changes: readonly Change[]): void {
  const used = new Set(ancestorsOf(roots));
  const read = changes.filter(({ first }) => used.has(first));
  const [nexts, unread] = [read.map(lastOf), changes.filter(({ first }) => !used.has(first))];
  for (const [at, { name }] of read.entries()) updateState(name, nexts[at]);
  if (read.length > 0) updateWhatIsRead(nexts, unread);
}

/**
 * `translate` makes a state of each name that it is given, and a constant of all else. Only running the model shows what
 * it changes, so it runs until no constant changes.
 */
export function withState(translate: (states: ReadonlySet<string>) => Translated): Output[] {
  for (const states = new Set<string>(); ; ) {
    const [[{ outputs, changes }, effects], assumed] = withAssumptions(() => withEffects(() => translate(states)));
    if (changes.every(({ name }) => states.has(name))) {
      assumeAll(assumed);
      addEffects(effects);
      const needed = effects.filter(({ kind }) => kind !== 'training');
      updateWhatIsRead(
        [...outputs, ...needed].map(({ node }) => node),
        changes,
      );
      return outputs;
    }
    for (const { name } of changes) states.add(name);
  }
}
