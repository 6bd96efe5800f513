/**
 * The one way in which a model's loop becomes the graph's. An importer says how to run the body, on values of its own
 * kinds. A loop whose iterations are alike stays a loop, and a short one whose iterations are not is unrolled.
 */

import {
  type Assumption,
  assume,
  assumeAll,
  assumeAtLeast,
  assumeEqual,
  withAssumptions,
} from '../../graph/assumptions.js';
import { addEffects, assertThat, type Effect, withEffects } from '../../graph/effects.js';
import type { Node } from '../../graph/node.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { stack } from '../../layers/axes.js';
import { entryAt } from '../../layers/python-slice.js';
import { Refusal, refuse } from '../../refusal.js';
import { range, withLength } from '../../vocabulary/shapes.js';
import { formatSize, isFixed, type Size, subtract } from '../../vocabulary/size.js';
import { Gap, gapsAmong, type Value } from './gaps.js';
import { atIteration, type Ending, endingOf, progressionIn, sizesGiven, withCounters } from './iterations.js';
import { Body, type Results, recogniseScans } from './scans.js';
import { heldSoFar, stopOn, testOf } from './stopping.js';

/** How a value goes round a loop: `state` stands for it in the body. */
export interface Carrier<Item> {
  readonly state: Item;
  /** Tells the body what the value has become. The result gives the value after the loop. */
  next(value: Item): (results: Results) => Item;
}

export interface While<Item> {
  readonly starts: readonly (Item | Gap)[];
  /** The trip count, unless the loop ends sooner. It is not negative. */
  readonly most?: Size;
  /** Whether there is a first iteration. */
  readonly enters?: Value;
  /** `enters` is the very test that each iteration makes, though what is known of the starts may have simplified it. */
  readonly hasOneTest?: boolean;
  /** Gives whether there is another iteration, the states for it, and this one's entry of each scan output. */
  body(
    states: readonly (Item | Gap)[],
    iteration: Size,
  ): { readonly goesOn?: Value; readonly nexts: readonly (Item | Gap)[]; readonly rows?: readonly Value[] };
  /** For a value that is no node. `second` is what an iteration makes of `first`. */
  carrierOf?(body: Body, first: Item, second: Item): Carrier<Item>;
}

/** The last states, and then the scan outputs. */
type Outcome<Item> = (Item | Value)[];

const MOST_UNROLLED = 256;
const NOT_ENDED = 'a loop has not ended after';
const TRUE = scalar('bool', 1);

const isLimit = ({ text }: Effect): boolean => text.startsWith(NOT_ENDED);

/** What `build` assumes and asserts counts only once the trial is adopted. */
export function trial<Result>(build: () => Result): { result: Result | Refusal; adopt(): Result } {
  const caught = (): Result | Refusal => {
    try {
      return build();
    } catch (error) {
      if (error instanceof Refusal) return error;
      throw error;
    }
  };
  const [[result, effects], assumptions] = withAssumptions(() => withEffects(caught));
  const adopt = (): Result => {
    if (result instanceof Refusal) throw result;
    assumeAll(assumptions);
    addEffects(effects);
    return result;
  };
  return { result, adopt };
}

/** For a value that is made of some tensors. */
export function partsCarrier<Item>(
  body: Body,
  first: Item,
  partsOf: (value: Item) => readonly Node[],
  madeOf: (parts: readonly Node[]) => Item,
): Carrier<Item> {
  const states = partsOf(first).map((part) => body.carry(part));
  const next = (value: Item) => {
    for (const [at, part] of withLength(partsOf(value), states.length, 'parts of a state').entries())
      body.next(states[at], part);
    return (results: Results) => madeOf(states.map((state) => results.final(state)));
  };
  return { state: madeOf(states), next };
}

/** What is linear in the iteration holds in all iterations if it does in the first and the last. */
function assumeInEachIteration(assumption: Assumption, iteration: string, { tripCount, bounds }: Ending): void {
  const { left, relation, right } = assumption;
  const slope = progressionIn(subtract(left, right), iteration)?.step;
  if (slope === undefined || (slope !== 0 && relation !== 'be at least') || (slope < 0 && bounds.length === 0))
    refuse('sizes that change with the iteration');
  const [least, most] = [left, right].map((side) =>
    atIteration(side, iteration, slope < 0 ? subtract(tripCount, 1) : 0),
  );
  if (slope !== 0) assumeAtLeast(least, most);
  else assume({ ...assumption, left: least, right: most });
}

/** The body on stand-ins for the states that have `seconds`, which are their values in the second iteration. */
function traced<Item extends object>(loop: While<Item>, seconds: readonly (Item | Gap | undefined)[]) {
  const body = new Body();
  const carriers = loop.starts.map((first, at) => {
    const second = seconds[at];
    if (!second || second instanceof Gap) return undefined;
    if (!('op' in first)) return loop.carrierOf?.(body, first as Item, second);
    const partsOf = (value: unknown): Node[] => ('op' in (value as Item) ? [value as Node] : []);
    return partsCarrier(body, first as Item, partsOf, ([node]) => node as Item);
  });
  const states = carriers.map((carrier, at) => carrier?.state ?? seconds[at] ?? loop.starts[at]);
  const { goesOn = TRUE, nexts, rows = [] } = loop.body(states, body.iteration);
  const surprises = states.map((state, at) => {
    const isExpected = state instanceof Gap || (carriers[at] ? !(nexts[at] instanceof Gap) : nexts[at] === state);
    return isExpected ? undefined : nexts[at];
  });
  const exits = surprises.some(Boolean)
    ? []
    : states.map((state, at) => {
        const isLost = state instanceof Gap && state !== nexts[at];
        return (
          carriers[at]?.next(nexts[at] as Item) ?? (() => (isLost ? new Gap(gapsAmong([state, nexts[at]])) : state))
        );
      });
  return { body, surprises, exits, goesOn, rows, gaps: gapsAmong([...states, ...nexts, ...rows]) };
}

/**
 * One body for all iterations. At first no state is taken to change, so that what a loop only passes on stays known.
 * The body is run again until it shows no more that do, and no more that cannot be compiled.
 */
export function rolled<Item extends object>(
  loop: While<Item>,
  seconds: readonly (Item | Gap | undefined)[] = [],
): { outcome: Outcome<Item>; isCounted: boolean } {
  const [[run, effects], assumptions] = withAssumptions(() => withEffects(() => traced(loop, seconds)));
  const [{ body, surprises, exits, goesOn, rows, gaps }, { enters = TRUE, most = Infinity }] = [run, loop];
  if (surprises.some(Boolean))
    return rolled(
      loop,
      surprises.map((value, at) => value ?? seconds[at]),
    );
  if (enters instanceof Gap || goesOn instanceof Gap)
    return { outcome: [new Gap([...gapsAmong([enters, goesOn]), ...gaps])], isCounted: false };

  const test = testOf(body, enters, goesOn, loop.hasOneTest);
  const counters = withCounters(body, test.masks);
  const ending = endingOf(body.iteration, counters, most, test.enters, test.goesOn);
  const going = ending.isExact && test.masks.length === 0 ? undefined : stopOn(body, test);
  if (going && body.rows.length + rows.length > 0) refuse('a result whose length depends on the data');
  const assertions = effects.filter(({ kind }) => kind === 'assertion');
  const held = assertions.map((own) => (going ? heldSoFar(body, going, own) : own.node));
  if (!going) body.rows.push(...(rows.filter((row) => !(row instanceof Gap)) as Node[]), ...held);
  body.rows.push(...effects.flatMap(({ kind, node }) => (kind === 'assertion' ? [] : node)));
  const results = recogniseScans(body, going ? withCounters(body) : counters, ending);
  if (going && (ending.bounds.length === 0 || test.masks.length > 0)) {
    assertThat(compute('not', results.final(going)), `${NOT_ENDED} ${formatSize(ending.tripCount)} iterations`, true);
  }
  for (const assumption of assumptions) assumeInEachIteration(assumption, body.iteration, ending);
  const taken = held.map((node) => (going ? results.final(node) : results.stacked(node)));
  addEffects(effects.map((own) => ({ ...own, node: taken[assertions.indexOf(own)] ?? results.made(own.node) })));
  const outcome = [
    ...exits.map((exit) => exit(results)),
    ...rows.map((row) => (row instanceof Gap ? row : results.stacked(row))),
  ];
  return { outcome, isCounted: !going && !effects.some(isLimit) };
}

/** One copy of the body for each iteration. It gives up once it has `mostGaps` gaps or, if it `counts`, a loop with no count. */
function unrolled<Item extends object>(loop: While<Item>, mostGaps: number, counts: boolean): Outcome<Item> {
  const [sizeOf, { most = Infinity }, entries] = [sizesGiven([]), loop, [] as (readonly Value[])[]];
  let [goesOn, states] = [loop.enters ?? TRUE, loop.starts];
  for (;;) {
    const truth = goesOn instanceof Gap || !isFixed(most) ? undefined : sizeOf(goesOn);
    if (gapsAmong([...states, ...(entries.at(-1) ?? [])]).length >= mostGaps) refuse('gaps');
    if (truth === 0 || (isFixed(most) && entries.length >= most)) break;
    if (truth === undefined || entries.length === MOST_UNROLLED) refuse('too many iterations');
    const [next, effects] = withEffects(() => loop.body(states, entries.length));
    if (counts && effects.some(isLimit)) refuse('an inner loop with no count');
    addEffects(effects);
    [goesOn, states] = [next.goesOn ?? TRUE, next.nexts];
    entries.push(next.rows ?? []);
  }
  const columns = range(0, entries[0]?.length ?? 0).map((at) => entries.map((rows) => rows[at]));
  return [...states, ...columns.map((column) => gapsAmong(column)[0] ?? stack(column as Node[], 0))];
}

/** A lone gap stands for all of the results. */
export function whileLoop<Item extends object>(loop: While<Item>): Outcome<Item> {
  const asLoop = trial(() => rolled(loop));
  const { outcome = [], isCounted = false } = asLoop.result instanceof Refusal ? {} : asLoop.result;
  // What ends on constants alone, or gives an inner loop its count, is unrolled too: results stay known, and have adjoints.
  const gapCount = isCounted ? gapsAmong(outcome).length : Math.max(loop.starts.length, 1);
  const asCopies = gapCount > 0 ? trial(() => unrolled(loop, gapCount, outcome.length > 0)) : undefined;
  return !asCopies || asCopies.result instanceof Refusal ? asLoop.adopt().outcome : asCopies.adopt();
}

/** A loop over axis 0 of the `inputs`. `step` takes the states and an entry of each, and gives the next states and its rows. */
export function scan(
  starts: readonly Node[],
  inputs: readonly Node[],
  step: (given: Value[]) => readonly Value[],
): Value[] {
  const most = inputs[0]?.shape[0] ?? refuse('nothing to loop over');
  for (const { shape } of inputs) assumeEqual(shape[0] ?? refuse('a loop over a scalar'), most);
  const body: While<Node>['body'] = (states, iteration) => {
    const results = step([...states, ...inputs.map((x) => entryAt(x, 0, iteration))]);
    return { nexts: results.slice(0, starts.length), rows: results.slice(starts.length) };
  };
  return whileLoop({ starts, most, body });
}
