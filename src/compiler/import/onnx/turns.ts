/** How many turns a Loop takes, from one trial of its body in which each counter is a free extent. */

import { assumeAtLeast, withAssumptions } from '../../graph/assumptions.js';
import type { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { scalar } from '../../graph/ops/constant.js';
import { input } from '../../graph/ops/input.js';
import { reshape } from '../../graph/ops/reshape.js';
import { refuse } from '../../refusal.js';
import { product } from '../../vocabulary/shapes.js';
import {
  add,
  ceilDivide,
  extentsIn,
  isFixed,
  max,
  min,
  multiply,
  type Size,
  sameSize,
  substituteExtents,
  subtract,
} from '../../vocabulary/size.js';
import { isFloat } from '../../vocabulary/types.js';
import { Gap } from '../common/gaps.js';
import { atIteration, isComparison, marginOf, type Sweep, sweepIn } from '../common/turns.js';
import type { OnnxCall } from './call.js';
import type { OnnxGraph } from './schema.js';
import { type Item, Sequence } from './sequences.js';

/** Exporters write "no limit" as a count at least this large. */
const ENDLESS = 10 ** 9;

interface Course {
  /** Nothing if only running the loop can tell. */
  readonly tripCount?: Size;
  /** By the place of the state. */
  readonly counters: ReadonlyMap<number, Sweep>;
}

let symbolCount = 0;
const newSymbol = (): string => `\0turn ${symbolCount++}`;

function sizeIn(evaluator: Evaluator, item: Item | undefined): Size | undefined {
  if (!item || item instanceof Gap || item instanceof Sequence || product(item.shape) !== 1) return undefined;
  // tf2onnx compares integers as reals.
  const isWidened = item.op === 'cast' && isFloat(item.dtype) && !isFloat(item.inputs[0].dtype);
  const value = evaluator.valueOf(isWidened ? item.inputs[0] : item)?.elements[0];
  return typeof value === 'number' && !Number.isInteger(value) ? undefined : value;
}

/** Sizes that are all positive exactly when the condition holds, with `undefined` for a part that is not known. */
function marginsOf(evaluator: Evaluator, condition: Item): (Size | undefined)[] {
  if (condition instanceof Gap || condition instanceof Sequence) return [undefined];
  const known = sizeIn(evaluator, condition);
  if (typeof known === 'number') return known ? [] : [0];
  const operator = condition.op === 'elementwise' ? condition.operator : condition.op;
  if (['and', 'cast', 'reshape'].includes(operator) && condition.inputs[0].dtype === 'bool') {
    return condition.inputs.flatMap((part) => marginsOf(evaluator, part));
  }
  const [left, right] = isComparison(operator) ? condition.inputs.map((side) => sizeIn(evaluator, side)) : [];
  return [left === undefined || right === undefined ? undefined : marginOf(operator, left, right)];
}

/** `first` are the margins before the first iteration, and `later` those after the iteration of the number `iteration`. */
function countIterations(most: Size[], first: Size[], later: Size[], iteration: string): Size | undefined {
  const bounds = later.map((margin) => sweepIn(atIteration(margin, iteration, subtract(iteration, 1)), iteration));
  if (!bounds.every((bound): bound is Sweep => bound !== undefined && bound.step < 0)) return undefined;
  const counts = [...most];
  for (const { start, step } of bounds) {
    if (isFixed(start) && start >= ENDLESS) continue;
    const isTestedFirst = first.some((own) => sameSize(own, start));
    counts.push(max(ceilDivide(start, -step), Number(!isTestedFirst)));
  }
  if (first.includes(0)) return 0;
  for (const own of first) if (!bounds.some(({ start }) => sameSize(own, start))) assumeAtLeast(own, 1);
  return counts.length > 0 ? max(counts.reduce(min), 0) : undefined;
}

/** `isKept` tells the states that the body passes on as they are. */
export function courseOf(call: OnnxCall, body: OnnxGraph, starts: readonly Item[], isKept: readonly boolean[]): Course {
  const { evaluator, run } = call.site;
  const iteration = newSymbol();
  const candidates = starts.flatMap((start, at) => {
    const value = isKept[at] ? undefined : sizeIn(evaluator, start);
    return value !== undefined && /^int(32|64)$/.test((start as Node).dtype)
      ? [{ at, start: value, symbol: newSymbol() }]
      : [];
  });
  const standIns = starts.map((start, at) => {
    if (isKept[at] || start instanceof Gap) return start;
    if (start instanceof Sequence) return new Sequence([], start);
    const symbol = candidates.find((own) => own.at === at)?.symbol;
    return symbol ? reshape(scalar(start.dtype, symbol), start.shape) : input('state', start.dtype, start.shape);
  });
  const [[condition, ...nexts]] = withAssumptions(() =>
    run(body, [scalar('int64', iteration), scalar('bool', 1), ...standIns], [0, ...candidates.map(({ at }) => at + 1)]),
  );
  const counters = new Map<number, Sweep>();
  const values = new Map<string, Size>();
  for (const [index, { at, start, symbol }] of candidates.entries()) {
    const step = subtract(sizeIn(evaluator, nexts[index]) ?? 0, symbol);
    if (!isFixed(step)) continue;
    counters.set(at, { start, step });
    values.set(symbol, add(start, multiply(step, iteration)));
  }

  const limit = call.has(0) ? sizeIn(evaluator, call.x) : ENDLESS;
  const [first, later] = [call.has(1) ? marginsOf(evaluator, call.input(1)) : [], marginsOf(evaluator, condition)];
  // The standard ignores it then, and ONNX Runtime does not.
  if (!call.has(1) && later.length > 0) refuse('a condition in its body, but none as an input');
  const isKnown = (size: Size | undefined): size is Size => size !== undefined;
  if (!isKnown(limit) || !first.every(isKnown) || !later.every(isKnown)) return { counters };
  const margins = later.map((margin) => substituteExtents(margin, (name) => values.get(name) ?? name));
  if (margins.flatMap(extentsIn).some((name) => candidates.some(({ symbol }) => symbol === name))) return { counters };
  return {
    counters,
    tripCount: countIterations(isFixed(limit) && limit >= ENDLESS ? [] : [limit], first, margins, iteration),
  };
}
