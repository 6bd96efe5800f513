/** `for` and `while`. A loop whose turns are alike stays one; any other is written out, turn by turn. */

import { assume, assumeAtLeast, withAssumptions } from '../../../graph/assumptions.js';
import { Refusal, refuse } from '../../../refusal.js';
import { add, formatSize, isFixed, type Size, subtract } from '../../../vocabulary/size.js';
import { Int } from '../common/operands.js';
import { Raised } from './branches.js';
import { Blocked, type Context } from './context.js';
import { type Body, rolled, type State } from './rolling.js';

/** A loop with no more turns than this is written out. */
const FEW_TURNS = 4;
/** The turns at the start and at the end to write out, as a boundary or a first value often makes them differ. */
const PEELINGS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [2, 2],
];
/** TorchScript gives `while` about 2^63 turns. */
const ENDLESS = 2 ** 62;

function writtenOut(body: Body, first: Size, count: number, start: State): State {
  let state = start;
  for (let turn = 0; turn < count && state[0] !== false; turn++) {
    if (state[0] !== true) refuse('a loop whose end depends on the data, or on a free extent; fix that with --input');
    state = body(new Int(add(first, turn)), state);
  }
  return state;
}

function peeled(context: Context, body: Body, count: Size, start: State, [before, after]: readonly number[]): State {
  const middle = subtract(count, before + after);
  assumeAtLeast(middle, 0);
  const state = rolled(context, body, before, middle, writtenOut(body, 0, before, start));
  return writtenOut(body, subtract(count, after), after, state);
}

/** A state is whether to go on, and then the variables. */
export function runLoop(context: Context, body: Body, count: Size, start: State): State {
  const { heap } = context.machine;
  let failure: Error = new Refusal('it may end early');
  for (const peeling of start[0] === true && !(isFixed(count) && (count <= FEW_TURNS || count >= ENDLESS))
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
  if (isFixed(count) || start[0] === false) return writtenOut(body, 0, isFixed(count) ? count : 0, start);
  if (failure instanceof Blocked) throw failure;
  return refuse(`${formatSize(count)} turns that are not alike (${failure.message}); fix their number with --input`);
}
