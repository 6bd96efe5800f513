/** `for` and `while`. A loop whose iterations are alike stays one; any other is run iteration by iteration. */

import { assumeAtLeast } from '../../../graph/assumptions.js';
import { Refusal, refuse } from '../../../refusal.js';
import { add, formatSize, isFixed, type Size, subtract } from '../../../vocabulary/size.js';
import { trial } from '../../common/while.js';
import { Int } from '../common/operands.js';
import { Blocked, type Context } from '../python/context.js';
import { isEndless } from '../python/numbers.js';
import { bothBranches, Raised } from './branches.js';
import { asOneLoop, type Iterate, type State } from './rolling.js';

/** A loop with no more iterations than this is unrolled. */
const FEW_ITERATIONS = 4;
/** The iterations at the start and at the end to unroll, as a boundary or a first value often makes them differ. */
const PEELINGS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [2, 2],
];
/** Iterations that a call may or may not need. All of them run. */
const MOST_DOUBTS = 100;

/** Leaves nothing behind unless it succeeds. */
function attempt({ aten: { heap } }: Context, build: () => State): State | Error {
  try {
    const { result, changes } = trial(() => heap.tryOut(build)).adopt();
    heap.commit(changes);
    return result;
  } catch (error) {
    if (error instanceof Refusal || error instanceof Raised || error instanceof Blocked) return error;
    throw error;
  }
}

/** TorchScript makes a `while` of each loop that has a `break`, so there the subscripts are variables. */
function toItsEnd(context: Context, iterate: Iterate, first: Size, most: Size, start: State): State | Error {
  const seeking = (counters: boolean) =>
    attempt(context, () => [false, ...asOneLoop(context, iterate, first, most, start, counters)]);
  const outcome = seeking(true);
  return outcome instanceof Error ? seeking(false) : outcome;
}

/** Once only a call can tell whether to go on, the rest is one loop or, failing that, a branch. */
function unrolled(context: Context, iterate: Iterate, first: Size, count: Size, start: State, doubts = 0): State {
  let [state, done] = [start, 0];
  for (; isFixed(count) && done < count && state[0] === true; done++) state = iterate(new Int(add(first, done)), state);
  const [next, left] = [add(first, done), subtract(count, done)];
  if ((isFixed(left) && left <= 0) || state[0] === false) return state;
  const asLoop = doubts < 2 ? toItsEnd(context, iterate, next, left, state) : undefined;
  if (Array.isArray(asLoop)) return asLoop;
  if (!isFixed(count)) throw asLoop;
  if (doubts >= MOST_DOUBTS) refuse(`over ${MOST_DOUBTS} iterations that are not alike, and that the data may end`);
  const [goesOn, ...variables] = state;
  const rest = (): State => unrolled(context, iterate, next, left, [true, ...variables], doubts + 1);
  return bothBranches(context, goesOn, rest, () => [false, ...variables]);
}

function peeled(
  context: Context,
  iterate: Iterate,
  count: Size,
  start: State,
  [before, after]: readonly number[],
): State {
  const toTheEnd: Iterate = (iteration, state) => {
    const next = iterate(iteration, state);
    return next[0] === true ? next : refuse('it may end early');
  };
  const middle = subtract(count, before + after);
  assumeAtLeast(middle, 0);
  const variables = asOneLoop(context, toTheEnd, before, middle, unrolled(context, toTheEnd, 0, before, start), false);
  return unrolled(context, iterate, subtract(count, after), after, [true, ...variables]);
}

export function runLoop(context: Context, iterate: Iterate, count: Size, start: State): State {
  const isLong = start[0] === true && !(isFixed(count) && count <= FEW_ITERATIONS) && !isEndless(count);
  let outcome: State | Error | undefined;
  for (const peeling of isLong ? PEELINGS : []) {
    outcome = attempt(context, () => peeled(context, iterate, count, start, peeling));
    if (Array.isArray(outcome)) return outcome;
  }
  if (isFixed(count)) return unrolled(context, iterate, 0, count, start);
  outcome = attempt(context, () => unrolled(context, iterate, 0, count, start));
  if (!(outcome instanceof Error)) return outcome;
  if (outcome instanceof Blocked) throw outcome;
  return refuse(
    `${formatSize(count)} iterations that are not alike (${outcome.message}); fix their number with --input`,
  );
}
