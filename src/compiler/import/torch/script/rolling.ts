/**
 * Makes the graph's loop from a body that is run twice, with an extent for its iteration: once to see what it changes, and
 * then on stand-ins for those values.
 */

import { type Assumption, assume, withAssumptions } from '../../../graph/assumptions.js';
import { Loop } from '../../../graph/loop.js';
import type { Node } from '../../../graph/node.js';
import { refuse } from '../../../refusal.js';
import { add, type Size, sameSizes, subtract } from '../../../vocabulary/size.js';
import { atIteration, sweepIn } from '../../common/turns.js';
import type { Cell, Changes } from '../common/heap.js';
import { Int } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { placeholder } from '../common/views.js';
import { Blocked, type Context } from './context.js';
import { joined } from './joins.js';
import { closeLoop, type Slot } from './sweeps.js';
import { type Held, Run, UNSET } from './values.js';

export type State = readonly Held[];
export type Body = (iteration: Int, state: State) => State;

/** The tensor that an iteration appended, if that is all that it did to the list. */
function appended(before: unknown, after: unknown): Tensor | undefined {
  if (!Array.isArray(before) || !Array.isArray(after) || after.length !== before.length + 1) return undefined;
  const last = after.at(-1);
  return last instanceof Tensor && before.every((item, at) => item === after[at]) ? last : undefined;
}

let loops = 0;

function isAlike(a: Held | undefined, b: Tensor): a is Tensor {
  return a instanceof Tensor && a.form.dtype === b.form.dtype && sameSizes(a.form.shape, b.form.shape);
}

/** An assumption that is linear in the iteration holds in all iterations if it does in the first and the last. */
function assumeInEachIteration(assumptions: readonly Assumption[], iteration: string, count: Size): void {
  for (const { left, relation, right } of assumptions) {
    const slope = sweepIn(subtract(left, right), iteration)?.step;
    if (slope === undefined || (slope !== 0 && relation !== 'be at least'))
      refuse('sizes that change with the iteration');
    const worst = slope < 0 ? subtract(count, 1) : 0;
    assume({ left: atIteration(left, iteration, worst), relation, right: atIteration(right, iteration, worst) });
  }
}

/** The variables, the contents of the cells that change, and the last element of each list that grows. */
type Carried = readonly [State, readonly unknown[], readonly Held[]];

function roll(context: Context, body: (state: State) => State, iteration: string, count: Size, start: State): State {
  const { heap } = context.machine;
  const tryBody = <Result>(action: () => Result): [{ result: Result; changes: Changes }, Assumption[]] =>
    withAssumptions(() => heap.tryOut(action));
  const [seen] = tryBody(() => body(start));
  const gaps = context.gapsOf(seen);
  if (gaps.length > 0) throw new Blocked(gaps);
  if (start.includes(UNSET)) refuse('it may end early');

  const grown = (cell: Cell<unknown>): Tensor | undefined => appended(cell.peek(), seen.changes.get(cell));
  const lists = [...seen.changes.keys()].filter(grown) as Cell<readonly (Held | Run)[]>[];
  const cells = [...seen.changes.keys()].filter((cell) => !grown(cell));
  const lasts = lists
    .map((cell) => cell.get().at(-1) as Held)
    .map((last, at) => (isAlike(last, grown(lists[at]) as Tensor) ? last : UNSET));
  const ifCarried = (tensors: readonly Held[]): Held[] =>
    tensors.map((tensor, at) => (lasts[at] === UNSET ? UNSET : tensor));
  const checkApart = (...tensors: readonly Tensor[]): void => {
    if (tensors.some(({ storage }) => seen.changes.has(storage.cell)))
      refuse('it keeps a tensor that it also writes to');
  };

  const slots = new Map<Node, Slot>();
  const standIns = joined<Carried>(
    context,
    [start, cells.map((cell) => cell.get()), lasts],
    [seen.result, cells.map((cell) => seen.changes.get(cell)), ifCarried(lists.map(grown) as Tensor[])],
    (first) => {
      const standIn = placeholder(first);
      slots.set(standIn, { standIn, first });
      return standIn;
    },
    (_, a, b) => checkApart(a, b),
  );
  if (standIns[0][0] !== true) refuse('it may end early');

  const loop = new Loop(count);
  const [outcome, assumptions] = tryBody(() => {
    const openings = lists.map((_, at): Held[] => [UNSET, standIns[2][at]]);
    for (const [at, cell] of cells.entries()) cell.set(standIns[1][at]);
    for (const [at, cell] of lists.entries()) cell.set(openings[at]);
    const state = body(standIns[0]);
    const added = lists.map((cell, at) => appended(openings[at], cell.peek()) ?? refuse('a list grows unevenly'));
    const next: Carried = [state, cells.map((cell) => cell.get()), ifCarried(added)];
    if (context.gapsOf({ result: next, changes: new Map() }).length > 0)
      refuse('it needs to know a value that changes');
    checkApart(...added);
    joined(context, standIns, next, (standIn, value) => {
      (slots.get(standIn) ?? refuse('its iterations change different values')).next = value;
      return standIn;
    });
    return { next, added, rows: added.map((tensor) => tensor.read()) };
  });
  if ([...outcome.changes.keys()].some((cell) => !seen.changes.has(cell)))
    refuse('a carried tensor is written in place');
  const { next, added, rows } = outcome.result;
  assumeInEachIteration(assumptions, iteration, count);

  const { finals, stacks } = closeLoop(loop, iteration, [...slots.values()], rows);
  const ends = joined(
    context,
    standIns,
    next,
    (standIn) => finals.get(standIn) as Node,
    (made, _, last) => made.mayShare(last),
  );
  for (const [at, cell] of cells.entries()) cell.set(ends[1][at]);
  for (const [at, cell] of lists.entries()) {
    cell.set([...cell.get(), new Run(context.machine.tensor(stacks[at]).mayShare(added[at]), 0)]);
  }
  return ends[0];
}

export function rolled(context: Context, body: Body, first: Size, count: Size, start: State): State {
  const iteration = `#iteration${loops++}`;
  context.tripCount.set(iteration, count);
  try {
    return roll(context, (state) => body(new Int(add(first, iteration)), state), iteration, count, start);
  } finally {
    context.tripCount.delete(iteration);
  }
}
