/** What the integers of a loop's body are in each iteration, and from that, how many iterations there are. */

import { assumeAtLeast } from '../../graph/assumptions.js';
import { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { operandType } from '../../graph/ops/elementwise.js';
import { makeTensor } from '../../graph/tensors.js';
import { LIMITS } from '../../limits.js';
import { memoised } from '../../vocabulary/order.js';
import { applyOperator } from '../../vocabulary/scalar-values.js';
import { product } from '../../vocabulary/shapes.js';
import {
  add,
  ceilDivide,
  type Factor,
  floorDivide,
  isFixed,
  max,
  min,
  multiply,
  provablyAtLeast,
  type Size,
  sameSize,
  substituteExtents,
  subtract,
  termsOf,
} from '../../vocabulary/size.js';
import { isFloat } from '../../vocabulary/types.js';
import { lookUp } from './operands.js';
import type { Body } from './scans.js';

/** The values `start`, `start + step`, … in the iterations of a loop. */
export interface Progression {
  readonly start: Size;
  readonly step: number;
}

export function atIteration(size: Size, iteration: string, value: Size): Size {
  return substituteExtents(size, (name) => (name === iteration ? value : name));
}

/** How a size changes with the extent `iteration`, if that is by a fixed step. */
export function progressionIn(size: Size, iteration: string): Progression | undefined {
  const start = atIteration(size, iteration, 0);
  const step = subtract(atIteration(size, iteration, 1), start);
  return isFixed(step) && sameSize(size, add(start, multiply(step, iteration))) ? { start, step } : undefined;
}

/** The one whole number that a node holds throughout, in terms of the iteration and the free extents, if that is known. */
export type SizeOf = (node: Node) => Size | undefined;

export function sizesGiven(known: readonly (readonly [Node, Size])[]): SizeOf {
  const isSingle = ({ shape }: Node): boolean => product(shape) === 1;
  const singles = known.filter(([x]) => isSingle(x));
  const evaluator = new Evaluator(
    new Map(singles.map(([x, size]) => [x, makeTensor(x.dtype, x.shape as number[], [size])])),
  );
  // Under `vmap` a counter has an element for each row.
  const spread = (node: Node): Size | undefined => {
    const [, given] = known.find(([x]) => x === node) ?? [];
    if (given !== undefined || isFloat(node.dtype)) return given;
    if (node.op === 'broadcast' || node.op === 'reshape') return sizeOf(node.inputs[0]);
    if (node.op !== 'elementwise') return undefined;
    const operands = node.inputs.map(sizeOf);
    return operands.includes(undefined)
      ? undefined
      : applyOperator(node.operator, operands as Size[], operandType(node));
  };
  const sizeOf: SizeOf = memoised((node) => {
    const value = isSingle(node) ? evaluator.valueOf(node)?.elements[0] : spread(node);
    return typeof value === 'number' && !Number.isInteger(value) ? undefined : value;
  });
  return sizeOf;
}

/** Knows the states that are counters. Each one's step is guessed from the first iteration, and then proved by induction. */
export function withCounters({ iteration, firsts, nexts }: Body, truths: readonly Node[] = []): SizeOf {
  const given = (counters: readonly (readonly [Node, Size])[]): SizeOf =>
    sizesGiven([...counters, ...truths.map((x) => [x, 1] as const)]);
  const outside = sizesGiven([]);
  const starts = [...firsts].flatMap(([state, first]) => {
    const start = /^int(32|64)$/.test(state.dtype) ? outside(first) : undefined;
    return start === undefined ? [] : [[state, start] as const];
  });
  const atFirst = given(starts);
  let guesses = starts.flatMap(([state, start]) => {
    const step = subtract(atIteration(atFirst(nexts.get(state) as Node) ?? start, iteration, 0), start);
    return isFixed(step) ? [[state, add(start, multiply(step, iteration))] as const] : [];
  });
  for (;;) {
    const sizeOf = given(guesses);
    const proved = guesses.filter(([state, size]) => {
      const next = sizeOf(nexts.get(state) as Node);
      return next !== undefined && sameSize(next, atIteration(size, iteration, add(iteration, 1)));
    });
    if (proved.length === guesses.length) return sizeOf;
    guesses = proved;
  }
}

/** For each comparison: the sign of `right - left` while it holds, and 1 if it still holds at 0. */
const COMPARISONS = { less: [1, 0], lessOrEqual: [1, 1], greater: [-1, 0], greaterOrEqual: [-1, 1] };

/** Sizes that are all positive exactly when the test gives `truth`, with `undefined` for a part that the data decide. */
function marginsOf(test: Node, sizeOf: SizeOf, truth = true): (Size | undefined)[] {
  const known = sizeOf(test);
  if (typeof known === 'number') return Boolean(known) === truth ? [] : [0];
  const [[x, y, z], operator] = [test.inputs, test.op === 'elementwise' ? test.operator : test.op];
  const comparison = lookUp(COMPARISONS, operator);
  if (comparison) {
    const [left, right] = [x, y].map(sizeOf);
    if (left === undefined || right === undefined) return [undefined];
    const margin = add(multiply(subtract(right, left), comparison[0]), comparison[1]);
    return [truth ? margin : subtract(1, margin)];
  }
  if (x?.dtype !== 'bool') return [undefined];
  if (['cast', 'reshape', 'not'].includes(operator)) return marginsOf(x, sizeOf, truth !== (operator === 'not'));
  if (operator === 'and' || operator === 'or') {
    const [a, b] = [x, y].map((own) => marginsOf(own, sizeOf, truth));
    if ((operator === 'and') === truth) return [...a, ...b];
    if (a.length === 0 || b.length === 0) return [];
    return [a.length === 1 && b.length === 1 && a[0] !== undefined && b[0] !== undefined ? max(a[0], b[0]) : undefined];
  }
  // Python's `and`, and `break`, are branches of which one is false.
  const failing = operator === 'select' ? [y, z].findIndex((branch) => sizeOf(branch) === Number(!truth)) : -1;
  return failing < 0
    ? [undefined]
    : [...marginsOf(x, sizeOf, failing === 1), ...marginsOf([z, y][failing], sizeOf, truth)];
}

/** How many iterations pass before the margin is used up, or less than 0 if it is from the start. */
function iterationsWithin(margin: Size, iteration: string): Size | undefined {
  const own = progressionIn(margin, iteration);
  if (own) return own.step < 0 ? ceilDivide(own.start, -own.step) : margin === 0 ? 0 : undefined;
  const [factor] = termsOf(margin)[0].factors;
  if (typeof factor !== 'object' || !sameSize(margin, max(factor.left, factor.right))) return undefined;
  const [a, b] = [factor.left, factor.right].map((side) => iterationsWithin(side, iteration));
  return a === undefined || b === undefined ? undefined : max(a, b);
}

/** Exporters write "no limit" as a count at least this large. */
const ENDLESS = 10 ** 9;

export interface Ending {
  /** The loop takes no more iterations than this. */
  readonly tripCount: Size;
  /** Nor, if it takes any, than one of these, which are simpler to reason with. With none, the trip count is our limit. */
  readonly bounds: readonly Size[];
  /** Nor does it take fewer. */
  readonly isExact: boolean;
}

/** For a loop that begins if `enters` holds, and repeats while `goesOn` does, for at `most` so many iterations. */
export function endingOf(iteration: string, sizeOf: SizeOf, most: Size, enters: Node, goesOn: Node): Ending {
  const firsts = marginsOf(enters, sizeOf);
  if (firsts.includes(0)) return { tripCount: 0, bounds: [0], isExact: true };
  const untested = new Set(firsts);
  const counts = marginsOf(goesOn, sizeOf).map((after) => {
    if (after === undefined) return undefined;
    const before = atIteration(after, iteration, subtract(iteration, 1));
    const count = iterationsWithin(before, iteration);
    const twins = firsts.filter((first) => first !== undefined && sameSize(first, atIteration(before, iteration, 0)));
    for (const twin of twins) untested.delete(twin);
    return count === undefined || twins.length > 0 ? count : max(count, 1);
  });
  const bounds = [most, ...counts].filter(
    (count): count is Size => count !== undefined && !(isFixed(count) && count >= ENDLESS),
  );
  const isExact = bounds.length > 0 && ![...firsts, ...counts].includes(undefined);
  if (isExact) for (const first of untested) assumeAtLeast(first as Size, 1);
  const tripCount =
    bounds.length === 1 && bounds[0] === most ? most : max(bounds.reduce(min, bounds[0] ?? LIMITS.iterations), 0);
  return { tripCount, bounds, isExact };
}

/** Whether `a` is at least `b` in every iteration. */
export function isAlwaysAtLeast(a: Size, b: Size, iteration: string, { bounds }: Ending): boolean {
  const { start, step } = progressionIn(subtract(a, b), iteration) ?? { start: -1, step: 0 };
  const lowests = step >= 0 ? [start] : bounds.map((count) => add(start, multiply(step, subtract(count, 1))));
  return lowests.some((lowest) => provablyAtLeast(lowest, 0));
}

/** The size without each minimum or maximum that has the same winner in every iteration, as a clamped index has. */
export function unclamped(size: Size, iteration: string, ending: Ending): Size {
  const simplified = (factor: Factor): Size => {
    if (typeof factor === 'string') return factor;
    const [a, b] = [factor.left, factor.right].map((side) => unclamped(side, iteration, ending));
    if (factor.operator === 'floorDivide') return floorDivide(a, b);
    const order = [
      [a, b],
      [b, a],
    ].find(([high, low]) => isAlwaysAtLeast(high, low, iteration, ending));
    return order ? order[Number(factor.operator === 'min')] : { min, max }[factor.operator](a, b);
  };
  return add(...termsOf(size).map(({ coefficient, factors }) => multiply(coefficient, ...factors.map(simplified))));
}
