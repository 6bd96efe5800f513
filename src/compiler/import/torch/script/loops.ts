/** `for` and `while`. A loop whose iterations are alike stays one; any other is written out, iteration by iteration. */

import { assume, assumeAtLeast, withAssumptions } from '../../../graph/assumptions.js';
import { Refusal, refuse } from '../../../refusal.js';
import { add, formatSize, isFixed, type Size, subtract } from '../../../vocabulary/size.js';
import { Int } from '../common/operands.js';
import { bothBranches, Raised } from './branches.js';
import { Blocked, type Context } from './context.js';
import { isEndless } from './numbers.js';
import { type Body, rolled, type State } from './rolling.js';

/** A loop with no more iterations than this is written out. */
const FEW_ITERATIONS = 4;
/** The iterations at the start and at the end to write out, as a boundary or a first value often makes them differ. */
const PEELINGS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [2, 2],
];
/** Iterations that a call may or may not need. All of them run. */
const MOST_DOUBTS = 100;

/** Once only a call can tell whether to go on, the rest of the loop is a branch. */
function writtenOut(context: Context, body: Body, first: Size, count: number, start: State, doubts = 0): State {
  let [state, iteration] = [start, 0];
  for (; iteration < count && state[0] === true; iteration++) state = body(new Int(add(first, iteration)), state);
  if (iteration >= count || state[0] === false) return state;
  if (doubts >= MOST_DOUBTS)
    refuse(
      `an end that depends on the data or on a free extent; use for, with at most ${MOST_DOUBTS} iterations, and break`,
    );
  const [goesOn, ...variables] = state;
  const rest = (): State =>
    writtenOut(context, body, add(first, iteration), count - iteration, [true, ...variables], doubts + 1);
  return bothBranches(context, goesOn, rest, () => [false, ...variables]);
}

function peeled(context: Context, body: Body, count: Size, start: State, [before, after]: readonly number[]): State {
  const middle = subtract(count, before + after);
  assumeAtLeast(middle, 0);
  const state = rolled(context, body, before, middle, writtenOut(context, body, 0, before, start));
  return writtenOut(context, body, subtract(count, after), after, state);
}

/** A state is whether to go on, and then the variables. */
export function runLoop(context: Context, body: Body, count: Size, start: State): State {
  const { heap } = context.machine;
  let failure: Error = new Refusal('it may end early');
  for (const peeling of start[0] === true && !(isFixed(count) && count <= FEW_ITERATIONS) && !isEndless(count)
    ? PEELINGS
    : []) {
    try {
      const [outcome, assumptions] = withAssumptions(() =>
        heap.tryOut(() => peeled(context, body, count, start, peeling)),
      );
      assumptions.forEach(assume);
      heap.commit(outcome.changes);
      return outcome.result;
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof Raised || error instanceof Blocked)) throw error;
      failure = error;
    }
  }
  if (isFixed(count) || start[0] === false) return writtenOut(context, body, 0, isFixed(count) ? count : 0, start);
  if (failure instanceof Blocked) throw failure;
  return refuse(
    `${formatSize(count)} iterations that are not alike (${failure.message}); fix their number with --input`,
  );
}
