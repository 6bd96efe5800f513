/**
 * Turns a loop's body, in which the turn is an extent, into the graph's loop. An entry that moves with the turn becomes
 * an input of each iteration, and a tensor that is filled entry by entry becomes a stacked result.
 */

import type { Loop } from '../../../graph/loop.js';
import { labelled, type Node, remake, rulesOf } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { take } from '../../../graph/ops/gather.js';
import { dropAxes, insertAxes, reshape } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { moveAxis } from '../../../graph/ops/transpose.js';
import { dependentsOf } from '../../../graph/regions.js';
import { ancestorsOf } from '../../../graph/rewrite.js';
import { isSymbolic } from '../../../graph/tensors.js';
import { refuse } from '../../../refusal.js';
import { extentsIn, isFixed, type Size, subtract } from '../../../vocabulary/size.js';
import type { PlanDType } from '../../../vocabulary/types.js';
import { atIteration, sweepIn } from '../../common/turns.js';
import { type Overwrite, overwriteIn, withSliceSet } from '../common/views.js';

/** A value that changes from iteration to iteration. */
export interface Slot {
  readonly standIn: Node;
  readonly first: Node;
  next?: Node;
}

/** Entries of an axis, one in each iteration. */
interface Path {
  readonly axis: number;
  readonly start: Size;
}

function sizesIn(node: Node): readonly Size[] {
  const elements = node.op === 'constant' && isSymbolic(node.value.elements) ? node.value.elements : [];
  return [...node.shape, ...(rulesOf(node).sizes?.(node) ?? []), ...elements];
}

class Closing {
  private readonly inside: ReadonlySet<Node>;
  private readonly converted = new Map<Node, Node>();
  /** By stand-in: the last write of each iteration to a tensor that the loop fills, and the entry that it wrote before. */
  private readonly sweeps = new Map<Node, { readonly slot: Slot; readonly write: Overwrite; previous?: Node }>();

  constructor(
    private readonly loop: Loop,
    private readonly iteration: string,
    private readonly slots: readonly Slot[],
    rows: readonly Node[],
  ) {
    const nodes = ancestorsOf([...slots.map((slot) => this.nextOf(slot)), ...rows]);
    const moving = nodes.filter((node) => sizesIn(node).some((size) => this.moves(size)));
    this.inside = dependentsOf(nodes, [...slots.map(({ standIn }) => standIn), ...moving]);
    for (const slot of slots) {
      const write = overwriteIn(this.nextOf(slot));
      if (write?.whole === slot.standIn && this.moves(write.start) && write.part.shape[write.axis] === 1)
        this.sweeps.set(slot.standIn, { slot, write: write });
      else this.converted.set(slot.standIn, loop.carry(slot.first));
    }
  }

  close(rows: readonly Node[]): { finals: Map<Node, Node>; stacks: Node[] } {
    const { loop } = this;
    const carried = this.slots.filter(({ standIn }) => !this.sweeps.has(standIn));
    const sweeps = [...this.sweeps.values()];
    const [parts, stacked] = [sweeps.map(({ write }) => write.part), rows].map((nodes) =>
      nodes.map((node) => this.convert(node)),
    );
    for (const slot of carried) loop.next(this.convert(slot.standIn), this.convert(this.nextOf(slot)));
    for (const [at, { previous }] of sweeps.entries()) if (previous) loop.next(previous, parts[at]);

    const finals = new Map(carried.map(({ standIn }) => [standIn, loop.final(this.convert(standIn))]));
    for (const [at, { slot, write }] of sweeps.entries()) {
      const entries = moveAxis(loop.stacked(dropAxes(parts[at], [write.axis])), 0, write.axis);
      const start = atIteration(write.start, this.iteration, 0);
      finals.set(slot.standIn, withSliceSet(slot.first, write.axis, start, this.stepOf(write), entries));
    }
    return { finals, stacks: stacked.map((row) => loop.stacked(row)) };
  }

  private moves(size: Size): boolean {
    return extentsIn(size).includes(this.iteration);
  }

  private nextOf(slot: Slot): Node {
    return slot.next ?? refuse('its iterations change different values');
  }

  private stepOf({ start }: Path): number {
    return sweepIn(start, this.iteration)?.step ?? refuse('a subscript does not move evenly');
  }

  private eachEntry(x: Node, path: Path): Node {
    const entries = slice(
      x,
      path.axis,
      atIteration(path.start, this.iteration, 0),
      this.loop.tripCount,
      this.stepOf(path),
    );
    return insertAxes(this.loop.scanInput(moveAxis(entries, path.axis, 0)), [path.axis]);
  }

  /** The entry of `x` on this path: as this iteration or the last one wrote it, or as it was before the loop. */
  private entry(x: Node, path: Path): Node {
    const write = overwriteIn(x);
    const offset = write?.axis === path.axis ? subtract(path.start, write.start) : undefined;
    if (write && offset !== undefined && isFixed(offset) && write.part.shape[path.axis] === 1) {
      return offset === 0 ? this.convert(write.part) : this.entry(write.whole, path);
    }
    const sweep = this.sweeps.get(x);
    if (!sweep && !this.inside.has(x)) return this.eachEntry(x, path);
    if (!sweep) return take(this.convert(x), reshape(this.numberFor(path.start, 'int64'), [1]), path.axis, 'strict');
    const ahead = sweep.write.axis === path.axis ? subtract(path.start, sweep.write.start) : '';
    const tripCount = isFixed(ahead) ? ahead / this.stepOf(sweep.write) : Number.NaN;
    if (tripCount >= 0) return this.eachEntry(sweep.slot.first, path);
    if (tripCount !== -1) refuse('an iteration reads further back than the last one wrote');
    sweep.previous ??= this.loop.carry(
      slice(sweep.slot.first, path.axis, atIteration(path.start, this.iteration, 0), 1),
    );
    return sweep.previous;
  }

  private numberFor(size: Size, dtype: PlanDType): Node {
    const steps = compute('multiply', this.loop.index(), this.stepOf({ axis: 0, start: size }));
    return cast(compute('add', steps, scalar('int64', atIteration(size, this.iteration, 0))), dtype);
  }

  private convert(node: Node): Node {
    if (!this.inside.has(node) && !this.converted.has(node)) return node;
    const made = this.converted.get(node) ?? labelled(node.label, () => this.rebuild(node));
    this.converted.set(node, made);
    return made;
  }

  private rebuild(node: Node): Node {
    if (node.op === 'slice' && node.count === 1 && this.moves(node.start)) return this.entry(node.inputs[0], node);
    if (node.op === 'constant' && node.value.elements.length === 1) {
      return reshape(this.numberFor(node.value.elements[0], node.dtype), node.shape);
    }
    if (this.sweeps.has(node)) refuse('an iteration reads the whole of a tensor that the loop fills');
    if (sizesIn(node).some((size) => this.moves(size))) refuse('sizes change with the iteration');
    return remake(
      node,
      node.inputs.map((x) => this.convert(x)),
    );
  }
}

/** Each slot's value after the loop, by its stand-in, and each of `rows` from all iterations, along a new axis 0. */
export function closeLoop(
  loop: Loop,
  iteration: string,
  slots: readonly Slot[],
  rows: readonly Node[],
): { finals: Map<Node, Node>; stacks: Node[] } {
  return new Closing(loop, iteration, slots, rows).close(rows);
}
