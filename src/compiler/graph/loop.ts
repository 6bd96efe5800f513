import { withLength } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import { assumeAtLeast, assumeEqual } from './assumptions.js';
import { addEffects, withEffects } from './effects.js';
import { type Node, remake } from './node.js';
import { carried } from './ops/carried.js';
import { scalar } from './ops/constant.js';
import { compute } from './ops/elementwise.js';
import { iota } from './ops/iota.js';
import { drawsSoFar, uniform } from './ops/random.js';
import { reshape } from './ops/reshape.js';
import { scanInput } from './ops/scan-input.js';
import { scanOutput } from './ops/scan-output.js';
import { reverse } from './ops/slice.js';
import { type BackEdges, newRegion, type Region } from './regions.js';
import { ancestorsOf } from './rewrite.js';

/** Builds a loop: bring values in with `scanInput` and `carry`, give each carried one its `next`, and take results out. */
export class Loop {
  readonly #region: Region;
  readonly #backEdges: BackEdges = new Map();
  readonly #firstDraw = drawsSoFar();

  readonly #rebuilt = new Map<Node, Node>();

  /** A loop that runs `backwards` takes its first entries from the end of axis 0, and stacks its results likewise. */
  constructor(
    readonly tripCount: Size,
    private readonly backwards = false,
    isEndless = false,
  ) {
    assumeAtLeast(tripCount, 0);
    this.#region = newRegion(tripCount, isEndless);
  }

  /** This iteration's entry of axis 0. */
  scanInput(x: Node): Node {
    return scanInput(this.#region, this.#inOrder(x));
  }

  /** The place of this iteration's entry, as an int64 scalar. */
  index(): Node {
    if (!this.#region.isEndless) return this.scanInput(iota(this.tripCount));
    const index = this.carry(scalar('int64', 0));
    this.next(index, compute('add', index, 1));
    return index;
  }

  carry(start: Node, isGoing?: boolean): Node {
    return carried(this.#region, start, isGoing);
  }

  next(state: Node, value: Node): void {
    // Shapes that are equal may be written in two ways.
    for (const [axis, extent] of withLength(value.shape, state.shape.length, 'axes of state').entries()) {
      assumeEqual(extent, state.shape[axis]);
    }
    this.#backEdges.set(state, this.#withOwnDraws(reshape(value, state.shape)));
  }

  /** The value in every iteration, along a new axis 0. Call `next` first. */
  stacked(value: Node): Node {
    return this.#inOrder(scanOutput(this.#region, 'all', this.#withOwnDraws(value), this.#backEdges));
  }

  /** What is carried out of the last iteration. */
  final(state: Node): Node {
    return scanOutput(this.#region, 'final', state, this.#backEdges);
  }

  /** Runs `build`, which makes the body and gives each carried value its `next`. What it asserts must hold in every iteration. */
  body<Result>(build: () => Result): Result {
    const [result, effects] = withEffects(build);
    addEffects(effects.map((own) => (own.kind === 'assertion' ? { ...own, node: this.stacked(own.node) } : own)));
    return result;
  }

  #inOrder(x: Node): Node {
    return this.backwards ? reverse(x, 0) : x;
  }

  /** Random numbers have no inputs, so those that the body asked for would otherwise be the same in every iteration. */
  #withOwnDraws(value: Node): Node {
    if (drawsSoFar() === this.#firstDraw) return value;
    const current = (node: Node): Node => this.#rebuilt.get(node) ?? node;
    for (const node of ancestorsOf([value]).filter((own) => !this.#rebuilt.has(own))) {
      const isDraw = node.op === 'random' && node.identity >= this.#firstDraw;
      const enters = (node.op === 'scanInput' || node.op === 'carried') && node.region === this.#region;
      this.#rebuilt.set(
        node,
        isDraw
          ? this.scanInput(uniform(node.dtype, [this.tripCount, ...node.shape]))
          : enters
            ? node
            : remake(node, node.inputs.map(current)),
      );
    }
    return current(value);
  }
}
