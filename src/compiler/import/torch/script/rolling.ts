/** Takes all that an iteration changes round the common loop: variables, the contents of cells, and lists that grow. */

import type { Node } from '../../../graph/node.js';
import { refuse } from '../../../refusal.js';
import { add, isFixed, multiply, type Size, sameSize, sameSizes, subtract } from '../../../vocabulary/size.js';
import type { Body } from '../../common/scans.js';
import { type Carrier, rolled } from '../../common/while.js';
import type { Cell, Changes } from '../common/heap.js';
import { Int } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { Blocked, type Context } from '../python/context.js';
import { type Held, UNSET, Unbound } from '../python/values.js';
import { joined } from './joins.js';

/** Whether to go on, and then the variables. */
export type State = readonly Held[];
export type Iterate = (iteration: Int, state: State) => State;

/** The variables, and what the loop has made of the heap. */
interface Snapshot {
  readonly result: State;
  readonly changes: Changes;
}

/** The tensor that an iteration appended, if that is all that it did to the list. */
function appended(before: unknown, after: unknown): Tensor | undefined {
  if (!Array.isArray(before) || !Array.isArray(after) || after.length !== before.length + 1) return undefined;
  const last = after.at(-1);
  return last instanceof Tensor && before.every((item, at) => item === after[at]) ? last : undefined;
}

function isAlike(a: Held | undefined, b: Tensor): a is Tensor {
  return a instanceof Tensor && a.form.dtype === b.form.dtype && sameSizes(a.form.shape, b.form.shape);
}

function within<Result>({ aten: { heap } }: Context, { changes }: Snapshot, action: () => Result) {
  return heap.tryOut(() => {
    heap.commit(changes);
    return action();
  });
}

/** The variables, the contents of the cells that change, and the last element of each list that grows. */
type Carried = readonly [State, readonly unknown[], readonly Held[]];

function carrierOf(context: Context, body: Body, start: State, seen: Snapshot): Carrier<Snapshot> {
  const grown = (cell: Cell<unknown>): Tensor | undefined => appended(cell.peek(), seen.changes.get(cell));
  const lists = [...seen.changes.keys()].filter(grown) as Cell<readonly (Held | Unbound)[]>[];
  const cells = [...seen.changes.keys()].filter((cell) => !grown(cell));
  const lasts = lists
    .map((cell) => cell.get().at(-1) as Held)
    .map((last, at) => (isAlike(last, grown(lists[at]) as Tensor) ? last : UNSET));
  const carriedIn = ({ result, changes }: Snapshot, added: readonly Tensor[]): Carried => [
    result,
    cells.map((cell) => (changes.has(cell) ? changes.get(cell) : cell.peek())),
    added.map((tensor, at) => (lasts[at] === UNSET ? UNSET : tensor)),
  ];
  const checkApart = (...tensors: readonly Tensor[]): void => {
    if (tensors.some(({ storage }) => seen.changes.has(storage.cell)))
      refuse('it keeps a tensor that it also writes to');
  };
  const standIns = joined<Carried>(
    context,
    [start, cells.map((cell) => cell.get()), lasts],
    carriedIn(seen, lists.map(grown) as Tensor[]),
    (first) => body.carry(first),
    (_, a, b) => checkApart(a, b),
  );
  const openings = lists.map((_, at): Held[] => [UNSET, standIns[2][at]]);
  const changesTo = (contents: readonly unknown[]): Changes =>
    new Map([...cells, ...lists].map((cell, at) => [cell, contents[at]]));

  const next: Carrier<Snapshot>['next'] = (value) => {
    if ([...value.changes.keys()].some((cell) => !seen.changes.has(cell)))
      refuse('a carried tensor is written in place');
    const added = lists.map(
      (cell, at) => appended(openings[at], value.changes.get(cell)) ?? refuse('a list grows unevenly'),
    );
    checkApart(...added);
    const nexts = carriedIn(value, added);
    const { result: rows } = within(context, value, () => {
      joined(context, standIns, nexts, (state, own) => {
        body.next(body.firsts.has(state) ? state : refuse('its iterations change different values'), own);
        return state;
      });
      return added.map((tensor) => tensor.read());
    });
    if (body.nexts.size < body.firsts.size) refuse('its iterations change different values');
    body.rows.push(...rows);
    return (results) => {
      const final = (state: Node): Node => results.final(state);
      const [result, contents] = joined(context, standIns, nexts, final, (made, _, last) => made.mayShare(last));
      const stacks = rows.map(
        (row, at) => new Unbound(context.aten.tensor(results.stacked(row)).mayShare(added[at]), 0),
      );
      return { result, changes: changesTo([...contents, ...lists.map((cell, at) => [...cell.get(), stacks[at]])]) };
    };
  };
  return { state: { result: standIns[0], changes: changesTo([...standIns[1], ...openings]) }, next };
}

const sizeIn = (value: Held): Size | undefined => (value instanceof Int ? value.size : undefined);

/**
 * The variables after at `most` so many iterations from the number `first` on, as one loop of the graph. If it
 * `seeksCounters`, an integer that the first iteration moves by a fixed step is taken to go on so, and may be a subscript.
 */
export function asOneLoop(
  context: Context,
  iterate: Iterate,
  first: Size,
  most: Size,
  [enters, ...start]: State,
  seeksCounters: boolean,
): State {
  if (start.includes(UNSET)) refuse('a variable that has no value yet');
  let steps: Size[] = [];
  const countersIn = (iteration: Size): (Size | undefined)[] =>
    steps.map((step, at) =>
      isFixed(step) && step !== 0 ? add(sizeIn(start[at]) as Size, multiply(step, iteration)) : undefined,
    );
  const [end] = rolled<Snapshot>({
    starts: [{ result: start, changes: new Map() }],
    most,
    enters: context.nodeOf(enters),
    carrierOf: (body, _, seen) => carrierOf(context, body, start, seen),
    body(states, iteration) {
      const [state, counters] = [states[0] as Snapshot, countersIn(iteration)];
      const variables = state.result.map((value, at) => (counters[at] === undefined ? value : new Int(counters[at])));
      context.tripCount.set(iteration as string, most);
      const { result, changes } = within(context, state, () =>
        iterate(new Int(add(first, iteration)), [true, ...variables]),
      );
      const [gaps, nexts] = [context.gapsOf({ result, changes }), result.slice(1).map(sizeIn)];
      if (gaps.length > 0 && state.result === start) throw new Blocked(gaps);
      if (gaps.length > 0) refuse('it needs to know a value that changes');
      if (
        countersIn(add(iteration, 1)).some((size, at) => size !== undefined && !sameSize(size, nexts[at] ?? Number.NaN))
      )
        refuse('an integer that does not change evenly');
      if (seeksCounters && state.result === start) {
        steps = start.map(sizeIn).map((size, at) => (size === undefined ? 0 : subtract(nexts[at] ?? size, size)));
      }
      return { goesOn: context.nodeOf(result[0]), nexts: [{ result: result.slice(1), changes }] };
    },
  }).outcome as Snapshot[];
  context.aten.heap.commit(end.changes);
  return end.result;
}
