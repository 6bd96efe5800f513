/** Works out from a While's condition how many turns it takes. */

import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { refuse } from '../../refusal.js';
import { max, min, type Size } from '../../vocabulary/size.js';
import { isFloat } from '../../vocabulary/types.js';
import { isComparison, marginOf, turnsWhilePositive } from '../common/turns.js';

export const UNCOUNTED = 'a number of iterations that does not follow from shapes and constants';

/** The number of iterations for which a test holds, in which counters are sizes in terms of `TURN`. Nothing is "all". */
function turnsWhile(test: Node, evaluator: Evaluator): Size | undefined {
  const known = evaluator.valueOf(test)?.elements[0];
  if (known !== undefined) return known === 0 ? 0 : undefined;
  if (test.op !== 'elementwise') return refuse(UNCOUNTED);
  if (test.operator === 'and' || test.operator === 'or') {
    const [a, b] = test.inputs.map((own) => turnsWhile(own, evaluator));
    if (a === undefined || b === undefined) return test.operator === 'and' ? (a ?? b) : undefined;
    return test.operator === 'and' ? min(a, b) : max(a, b);
  }
  if (!isComparison(test.operator)) refuse(UNCOUNTED);
  const [left, right] = test.inputs.map(
    (own) => (isFloat(own.dtype) ? undefined : evaluator.valueOf(own)?.elements[0]) ?? refuse(UNCOUNTED),
  );
  return turnsWhilePositive(marginOf(test.operator, left, right)) ?? refuse(UNCOUNTED);
}

export function tripCountOf(test: Node, evaluator: Evaluator): Size {
  return (test.shape.length === 0 ? turnsWhile(test, evaluator) : undefined) ?? refuse(UNCOUNTED);
}
