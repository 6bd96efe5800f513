/**
 * A While passes all that its body uses from iteration to iteration. Here what stays the same is left outside, a counter follows
 * from the iteration, a list that is filled in order is stacked, and only the rest is carried.
 */

import { assume, withAssumptions } from '../../graph/assumptions.js';
import type { Evaluator } from '../../graph/evaluate.js';
import { Loop } from '../../graph/loop.js';
import { labelled, type Node } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { scalar } from '../../graph/ops/constant.js';
import { insertAxes } from '../../graph/ops/reshape.js';
import { ancestorsOf } from '../../graph/rewrite.js';
import { entryAt } from '../../layers/python-slice.js';
import { refuse } from '../../refusal.js';
import { withLength } from '../../vocabulary/shapes.js';
import { add, isFixed, multiply, type Size, substituteExtents, subtract } from '../../vocabulary/size.js';
import { attempt, Gap, gapsAmong, type Problem } from '../common/gaps.js';
import { ITERATION, type Sweep } from '../common/turns.js';
import { shortened, withEntries } from './lists.js';
import { tripCountOf, UNCOUNTED } from './turn-count.js';
import { Iteration } from './turns.js';
import {
  asTensor,
  DONE,
  isNode,
  mapTensors,
  SweptList,
  TensorList,
  type TfValue,
  tensorsIn,
  tryTo,
  type Whole,
} from './values.js';

interface While {
  readonly problem: Problem;
  readonly starts: readonly TfValue[];
  readonly evaluator: Evaluator;
  condition(values: readonly TfValue[]): TfValue;
  /** Gives one value for each that it takes. */
  body(values: readonly TfValue[]): readonly TfValue[];
}

type Role = 'unchanged' | 'changed' | Sweep;

/** A loop that no one body can serve, as its shapes change, is written out if it has no more iterations than this. */
const MOST_WRITTEN_OUT = 128;

function knownScalar(value: TfValue, evaluator: Evaluator): Size | undefined {
  return isNode(value) && value.shape.length === 0 ? evaluator.valueOf(value)?.elements[0] : undefined;
}

/** Runs the body on unknown integers, and on nothing else, to see which values it leaves alone and which it counts. */
function rolesOf({ starts, body, evaluator }: While): Role[] {
  const firsts = starts.map((start) =>
    isNode(start) && /^int(32|64)$/.test(start.dtype) ? knownScalar(start, evaluator) : undefined,
  );
  // An extent is never negative, but a difference of two may be.
  const unknown = (at: number): Size => subtract(`\0+${at}`, `\0-${at}`);
  const probes = starts.map((start, at) => {
    if (start instanceof Gap) return start;
    return firsts[at] === undefined ? new Gap([]) : scalar((start as Node).dtype, unknown(at));
  });
  const [nexts] = withAssumptions(() => body(probes));
  const settled = new Map<string, Size>();
  for (const [at, first] of firsts.entries()) {
    if (first !== undefined && nexts[at] === probes[at]) settled.set(`\0+${at}`, first).set(`\0-${at}`, 0);
  }
  return firsts.map((start, at) => {
    if (nexts[at] === probes[at]) return 'unchanged';
    const next = start === undefined ? undefined : knownScalar(nexts[at], evaluator);
    if (start === undefined || next === undefined) return 'changed';
    const step = substituteExtents(subtract(next, unknown(at)), (name) => settled.get(name) ?? name);
    return isFixed(step) ? { start, step } : 'changed';
  });
}

function counterAt(start: TfValue, sweep: Sweep, iteration: Size): Node {
  return scalar((start as Node).dtype, add(sweep.start, multiply(sweep.step, iteration)));
}

function countIterations({ problem, starts, condition, evaluator }: While, roles: readonly Role[]): Size | Gap {
  const changing = new Gap([], { ...problem, reason: UNCOUNTED });
  const values = roles.map((role, at) =>
    role === 'unchanged' ? starts[at] : role === 'changed' ? changing : counterAt(starts[at], role, ITERATION),
  );
  const [test] = withAssumptions(() => condition(values));
  const [count] = tryTo(problem, [test], () => scalar('int64', tripCountOf(asTensor(test as Whole), evaluator)));
  return knownScalar(count, evaluator) ?? (count as Gap);
}

/** Gives a changed value its next one. The result takes it out of the loop, once all have theirs. */
function connect({ loop }: Iteration, state: Whole, next: Whole): () => Whole {
  if (state instanceof SweptList) return connectList(state, next);
  const nexts = withLength(tensorsIn(next), tensorsIn(state).length, 'parts of a state');
  for (const [at, part] of tensorsIn(state).entries()) loop.next(part, nexts[at]);
  return () => mapTensors(state, (part) => loop.final(part));
}

function connectList({ start, iteration, giveUp }: SweptList, next: Whole): () => Whole {
  const { loop } = iteration;
  const { change } = next instanceof SweptList && next.giveUp === giveUp ? next : giveUp();
  if (!change) return () => start;
  if (change.kind === 'pop') return () => shortened(start, loop.tripCount);
  const { sweep, item, grows } = change;
  if (sweep.step !== 0) {
    const isSame = !iteration.changes(item) && !ancestorsOf([item]).some(({ op }) => op === 'random');
    const stack = (): Node => (isSame ? broadcast(item, [loop.tripCount, ...item.shape]) : loop.stacked(item));
    return () => withEntries(start, sweep, stack(), grows);
  }
  // Keras keeps a layer's last output by setting one item again and again.
  const kept = loop.carry(entryAt(start.stacked(item.shape), 0, sweep.start));
  loop.next(kept, item);
  return () => withEntries(start, { ...sweep, step: 1 }, insertAxes(loop.final(kept), [0]), grows);
}

/** Builds the body again whenever it shows that a list must be carried, or that a value cannot be compiled. */
function asLoop({ problem, starts, body }: While, roles: readonly Role[], tripCount: Size): TfValue[] {
  const [carriedLists, gaps] = [new Set<number>(), new Map<number, Gap>()];
  for (;;) {
    const [iteration, lessons] = [
      labelled(problem.node, () => new Iteration(new Loop(tripCount))),
      carriedLists.size + gaps.size,
    ];
    const states = roles.map((role, at): TfValue => {
      const start = gaps.get(at) ?? starts[at];
      if (role === 'unchanged' || start instanceof Gap) return start;
      if (role !== 'changed') return iteration.counter((start as Node).dtype, role);
      const giveUp = (): never => {
        carriedLists.add(at);
        return refuse('a list that is used in this way');
      };
      if (start instanceof TensorList && !carriedLists.has(at)) return new SweptList(start, iteration, giveUp);
      return tryTo(problem, [start], () => mapTensors(start, (part) => iteration.loop.carry(part)))[0];
    });
    const listsBefore = carriedLists.size;
    const [nexts, exits, found] = [body(states), new Map<number, () => Whole>(), new Map<number, Gap>()];
    for (const [at, state] of states.entries()) {
      if (roles[at] !== 'changed') continue;
      const [outcome] = attempt(problem, gapsAmong([state, nexts[at]]), () => {
        exits.set(at, connect(iteration, state as Whole, nexts[at] as Whole));
        return DONE;
      });
      if (outcome instanceof Gap) found.set(at, outcome);
    }
    if (carriedLists.size > listsBefore) continue;
    for (const [at, gap] of found) if (!(states[at] instanceof Gap)) gaps.set(at, gap);
    if (carriedLists.size + gaps.size > lessons) continue;
    return roles.map((role, at) => {
      if (role !== 'changed') return role === 'unchanged' ? starts[at] : counterAt(starts[at], role, tripCount);
      return found.get(at) ?? tryTo(problem, [], exits.get(at))[0];
    });
  }
}

/** Nothing unless that leaves fewer than `gapCount` gaps. */
function writtenOut({ starts, condition, body, evaluator }: While, gapCount: number): readonly TfValue[] | undefined {
  let values = starts;
  for (let iteration = 0; iteration <= MOST_WRITTEN_OUT && gapsAmong(values).length < gapCount; iteration++) {
    const goesOn = knownScalar(condition(values), evaluator);
    if (goesOn === undefined) return undefined;
    if (goesOn === 0) return values;
    values = body(values);
  }
  return undefined;
}

/** The values after the last iteration. */
export function whileLoop(loop: While): readonly TfValue[] {
  const roles = rolesOf(loop);
  const tripCount = countIterations(loop, roles);
  const failed = (gap: Gap): Gap[] => {
    const all = new Gap([
      gap,
      ...gapsAmong([
        ...loop.starts,
        ...loop.body(roles.map((_, at) => (loop.starts[at] instanceof Gap ? loop.starts[at] : gap))),
      ]),
    ]);
    return roles.map(() => all);
  };
  const build = (): readonly TfValue[] =>
    tripCount instanceof Gap ? failed(tripCount) : asLoop(loop, roles, tripCount);
  const [rolled, assumed] = withAssumptions(build);
  const [written, instead] = withAssumptions(() => writtenOut(loop, gapsAmong(rolled).length));
  for (const assumption of written ? instead : assumed) assume(assumption);
  return written ?? rolled;
}
