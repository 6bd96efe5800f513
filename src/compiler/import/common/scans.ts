/**
 * Recognises the scans in a loop's body, and makes the graph's loop of it. A read at a place that moves evenly becomes
 * a scan input, and a state that is filled in that way a scan output, so that no iteration gathers or copies a whole.
 */

import { assumeEqual } from '../../graph/assumptions.js';
import { Loop } from '../../graph/loop.js';
import { labelled, type Node, remake, rulesOf, type Type } from '../../graph/node.js';
import { broadcast } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { scalar } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { take } from '../../graph/ops/gather.js';
import { input } from '../../graph/ops/input.js';
import { drawsSoFar, uniform } from '../../graph/ops/random.js';
import { dropAxes, insertAxes, reshape } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { moveAxis } from '../../graph/ops/transpose.js';
import { dependentsOf } from '../../graph/regions.js';
import { ancestorsOf } from '../../graph/rewrite.js';
import { overwriteIn, withSliceSet } from '../../layers/overwrite.js';
import { refuse } from '../../refusal.js';
import { memoised, postOrder } from '../../vocabulary/order.js';
import { product } from '../../vocabulary/shapes.js';
import {
  add,
  extentsIn,
  isFixed,
  multiply,
  provablyAtLeast,
  type Size,
  sameSize,
  subtract,
} from '../../vocabulary/size.js';
import {
  atIteration,
  type Ending,
  isAlwaysAtLeast,
  type Progression,
  progressionIn,
  type SizeOf,
  unclamped,
} from './iterations.js';

let bodyCount = 0;

/** One iteration, as a calculation on stand-ins for the loop's states. */
export class Body {
  /** An extent that stands for the number of the iteration, from 0. */
  readonly iteration = `#iteration${bodyCount++}`;
  readonly firstDraw = drawsSoFar();
  /** By stand-in: the value in the first iteration, and in the next. */
  readonly firsts = new Map<Node, Node>();
  readonly nexts = new Map<Node, Node>();
  /** What is wanted from every iteration. */
  readonly rows: Node[] = [];
  /** The state that says whether the loop is still going, if the data decide that. */
  going?: Node;

  carry(first: Node): Node {
    const state = input('', first.dtype, first.shape);
    this.firsts.set(state, first);
    return state;
  }

  next(state: Node, value: Node): void {
    const grows = (a: Size, b: Size): boolean => !sameSize(a, b) && (provablyAtLeast(a, b) || provablyAtLeast(b, a));
    const isAlike = value.dtype === state.dtype && value.shape.length === state.shape.length;
    if (!isAlike || value.shape.some((extent, axis) => grows(extent, state.shape[axis])))
      refuse('a state that changes its type or shape');
    // Shapes that are equal may be written in two ways.
    for (const [axis, extent] of value.shape.entries()) assumeEqual(extent, state.shape[axis]);
    this.nexts.set(state, reshape(value, state.shape));
  }
}

/** What is known of a loop that has ended. */
export interface Results {
  readonly tripCount: Size;
  /** What a node of the body has become. */
  made(node: Node): Node;
  final(state: Node): Node;
  /** One of the body's `rows` from all iterations, along a new axis 0. */
  stacked(row: Node): Node;
  progressionOf(index: Node): Progression | undefined;
}

/** One entry of an axis of `whole` in each iteration. */
interface Access extends Progression {
  readonly whole: Node;
  readonly axis: number;
}

type Write = Access & { readonly part: Node };

const sizesIn = (node: Node): readonly Size[] => [...node.shape, ...(rulesOf(node).sizes?.(node) ?? [])];

class Scans implements Results {
  readonly tripCount: Size;
  /** States that were taken to be filled, but that an iteration needs more of than a scan can give. */
  readonly neededWhole: Node[] = [];
  readonly #loop: Loop;
  readonly #inside: ReadonlySet<Node>;
  readonly #made = new Map<Node, Node>();
  /** The states that are filled, each with the last write of an iteration. */
  readonly #fills = new Map<Node, Write>();
  /** For those whose entry of the iteration before is read. */
  readonly #previous = new Map<Write, Node>();

  constructor(
    private readonly body: Body,
    private readonly sizeOf: SizeOf,
    private readonly ending: Ending,
    carried: readonly Node[],
  ) {
    this.tripCount = ending.tripCount;
    this.#loop = new Loop(this.tripCount, false, ending.bounds.length === 0);
    const nodes = ancestorsOf([...body.nexts.values(), ...body.rows]);
    const changing = nodes.filter((x) => this.#moves(x) || (x.op === 'random' && x.identity >= body.firstDraw));
    this.#inside = dependentsOf(nodes, [...body.firsts.keys(), ...changing]);
    for (const [state, next] of body.nexts) {
      const write = this.#writeIn(next);
      if (write?.whole === state && !carried.includes(state)) this.#fills.set(state, write);
    }
    const states = [...body.nexts].filter(([state]) => !this.#fills.has(state) && !this.#countOf(state));
    const roots = [...states.flat(), ...[...this.#fills.values()].map(({ part }) => part)];
    const needsOf = (node: Node): readonly Node[] => {
      const entry = this.#inside.has(node) ? this.#entryFor(node) : undefined;
      return entry ? [entry] : this.#inside.has(node) ? node.inputs : [];
    };
    for (const node of postOrder([...roots, ...body.rows], needsOf).filter((own) => this.#inside.has(own))) {
      this.#made.set(
        node,
        labelled(node.label, () => this.#remake(node)),
      );
    }
    for (const [state, next] of states) this.#loop.next(this.made(state), this.made(next));
    for (const [{ part }, previous] of this.#previous) this.#loop.next(previous, this.made(part));
  }

  final(state: Node): Node {
    const [count, fill] = [this.sizeOf(state), this.#fills.get(state)];
    if (count !== undefined) {
      return broadcast(scalar(state.dtype, atIteration(count, this.body.iteration, this.tripCount)), state.shape);
    }
    if (!fill) return this.#loop.final(this.made(state));
    const entries = moveAxis(dropAxes(this.stacked(fill.part), [fill.axis + 1]), 0, fill.axis);
    return withSliceSet(this.body.firsts.get(state) as Node, fill.axis, fill.start, fill.step, entries);
  }

  stacked(row: Node): Node {
    return this.#inside.has(row) ? this.#loop.stacked(this.made(row)) : broadcast(row, [this.tripCount, ...row.shape]);
  }

  progressionOf(index: Node): Progression | undefined {
    const place = this.sizeOf(index);
    return this.#moving(place && unclamped(place, this.body.iteration, this.ending));
  }

  made(node: Node): Node {
    return this.#made.get(node) ?? node;
  }

  #moves(node: Node): boolean {
    return sizesIn(node).some((size) => extentsIn(size).includes(this.body.iteration));
  }

  #moving(place: Size | undefined): Progression | undefined {
    const progression = place === undefined ? undefined : progressionIn(place, this.body.iteration);
    return progression?.step ? progression : undefined;
  }

  /** An index that may count from the end, be clamped, or never be reached, is a scan only if it stays within its axis. */
  #accessBy(node: Node): Access | undefined {
    if (node.op !== 'gather' && node.op !== 'scatter') return undefined;
    const [{ axis, indexing }, [whole, index]] = [node, node.inputs];
    const own = product(index.shape) === 1 ? this.progressionOf(index) : undefined;
    if (!own) return undefined;
    const [{ iteration }, { ending }] = [this.body, this];
    const place = add(own.start, multiply(own.step, iteration));
    const wraps = (indexing !== 'strict' || !ending.isExact) && !isAlwaysAtLeast(place, 0, iteration, ending);
    const isClamped =
      (indexing === 'lenient' || !ending.isExact) &&
      !isAlwaysAtLeast(whole.shape[axis], add(place, 1), iteration, ending);
    return wraps || isClamped ? undefined : { whole, axis, ...own };
  }

  #readIn(node: Node): Access | undefined {
    if (node.op !== 'slice') return node.op === 'gather' ? this.#accessBy(node) : undefined;
    const own = node.count === 1 && this.ending.bounds.length > 0 ? this.#moving(node.start) : undefined;
    return own && { whole: node.inputs[0], axis: node.axis, ...own };
  }

  #writeIn(node: Node): Write | undefined {
    const written = overwriteIn(node);
    const own = written && this.#moving(written.start);
    const access = own
      ? { ...written, ...own }
      : node.op === 'scatter' && node.combination === 'replace' && this.#accessBy(node);
    const part = written?.part ?? node.inputs[2];
    return access && part.shape[access.axis] === 1 ? { ...access, part } : undefined;
  }

  /** How many iterations ahead of the write the read is. */
  #lead(read: Access, write: Write): number {
    const offset = subtract(read.start, write.start);
    return read.axis === write.axis && read.step === write.step && isFixed(offset) ? offset / write.step : Number.NaN;
  }

  /** What a read finds: a part that this iteration or the last one wrote, or an entry from before the loop. */
  #found(read: Access): Node | undefined {
    const { whole, axis, start, step } = read;
    const [write, fill] = [this.#writeIn(whole), this.#fills.get(whole)];
    if (write && !Number.isNaN(this.#lead(read, write)))
      return this.#lead(read, write) === 0 ? write.part : this.#found({ ...read, whole: write.whole });
    const first = fill ? (this.body.firsts.get(whole) as Node) : whole;
    if (fill && this.#lead(read, fill) === -1) {
      if (!this.#previous.has(fill)) this.#previous.set(fill, this.#loop.carry(slice(first, axis, start, 1)));
      return this.#previous.get(fill);
    }
    if (fill ? !(this.#lead(read, fill) >= 0) : this.#inside.has(whole) || whole.regions.length > 0) return undefined;
    return insertAxes(this.#loop.scanInput(moveAxis(slice(first, axis, start, this.tripCount, step), axis, 0)), [axis]);
  }

  readonly #entryFor = memoised((node: Node): Node | undefined => {
    const read = this.#readIn(node);
    return read && labelled(node.label, () => this.#found(read));
  });

  /** Work on a number that follows from the iteration can be hoisted. With a fixed count it would fold into a long table. */
  #countOf(state: Node): Progression | undefined {
    return isFixed(this.tripCount) ? undefined : this.progressionOf(state);
  }

  #numberFor(own: Progression | undefined, { dtype, shape }: Type): Node {
    const { start, step } = own ?? refuse('a number that does not change evenly with the iteration');
    const number = compute('add', compute('multiply', this.#loop.index(), step), scalar('int64', start));
    return broadcast(cast(number, dtype), shape);
  }

  #remake(node: Node): Node {
    const [entry, first, inputs] = [
      this.#entryFor(node),
      this.body.firsts.get(node),
      node.inputs.map((x) => this.made(x)),
    ];
    if (entry) return this.made(entry);
    if (this.#fills.has(node)) this.neededWhole.push(node);
    if (first)
      return this.#countOf(node)
        ? this.#numberFor(this.#countOf(node), node)
        : this.#loop.carry(first, node === this.body.going || undefined);
    if (node.op === 'random' && this.ending.bounds.length === 0)
      refuse('random numbers, and no bound on its iterations');
    // A draw has no inputs, so it would otherwise be the same in every iteration.
    if (node.op === 'random' && !this.#moves(node))
      return this.#loop.scanInput(uniform(node.dtype, [this.tripCount, ...node.shape]));
    if (node.op === 'constant' && node.value.elements.length === 1)
      return this.#numberFor(this.#moving(node.value.elements[0]), node);
    if (node.op === 'slice' && this.#readIn(node))
      return take(inputs[0], this.#numberFor(this.#readIn(node), { dtype: 'int64', shape: [1] }), node.axis, 'strict');
    return this.#moves(node) ? refuse('sizes that change with the iteration') : remake(node, inputs);
  }
}

export function recogniseScans(body: Body, sizeOf: SizeOf, ending: Ending, carried: readonly Node[] = []): Results {
  const scans = new Scans(body, sizeOf, ending, carried);
  return scans.neededWhole.length > 0
    ? recogniseScans(body, sizeOf, ending, [...carried, ...scans.neededWhole])
    : scans;
}
