/** Indices that are not known until a call, most of which follow from the iteration of a loop. */

import { Evaluator } from '../../graph/evaluate.js';
import type { Loop } from '../../graph/loop.js';
import type { Node } from '../../graph/node.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import type { Region } from '../../graph/regions.js';
import { makeTensor } from '../../graph/tensors.js';
import { product } from '../../vocabulary/shapes.js';
import { provablyAtLeast } from '../../vocabulary/size.js';
import type { Indexing, PlanDType } from '../../vocabulary/types.js';
import { ITERATION, type Sweep, sweepIn } from '../common/turns.js';

const tripCounts = new WeakMap<Region, Iteration>();

/** The iteration that a loop is in. */
export class Iteration {
  readonly #index: Node;
  readonly #evaluator: Evaluator;

  constructor(readonly loop: Loop) {
    // The loop's own index would be folded into tables that grow with the number of iterations.
    this.#index = loop.carry(scalar('int64', 0));
    loop.next(this.#index, compute('add', this.#index, 1));
    this.#evaluator = new Evaluator(new Map([[this.#index, makeTensor('int64', [], [ITERATION])]]));
    tripCounts.set(this.#index.regions[0], this);
  }

  counter(dtype: PlanDType, { start, step }: Sweep): Node {
    return cast(compute('add', compute('multiply', this.#index, step), scalar('int64', start)), dtype);
  }

  sweepOf(place: Node): Sweep | undefined {
    const size = product(place.shape) === 1 ? this.#evaluator.valueOf(place)?.elements[0] : undefined;
    return size === undefined ? undefined : sweepIn(size, ITERATION);
  }

  /** True if `x` differs between iterations. */
  changes(x: Node): boolean {
    return x.regions.includes(this.#index.regions[0]);
  }

  /** This iteration's entry of an axis. */
  entry(x: Node, axis: number, { start, step }: Sweep): Node {
    return this.loop.scanInput(moveAxis(slice(x, axis, start, this.loop.tripCount, step), axis, 0));
  }
}

/** The entry of an axis that a scalar picks. A loop that sweeps along the axis needs no gathering for it. */
export function entryPicked(x: Node, axis: number, place: Node, indexing: Indexing): Node {
  const iteration = place.regions.length === 1 ? tripCounts.get(place.regions[0]) : undefined;
  const sweep = iteration && !iteration.changes(x) ? iteration.sweepOf(place) : undefined;
  if (!iteration || !sweep?.step) return take(x, reshape(place, []), axis, indexing);
  const isFromEnd =
    indexing === 'fromEnd' && (provablyAtLeast(-1, sweep.start) || (sweep.start === 0 && sweep.step < 0));
  return isFromEnd ? take(x, reshape(place, []), axis, indexing) : iteration.entry(x, axis, sweep);
}
