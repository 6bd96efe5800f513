import { withLength } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import { assumeAtLeast, assumeEqual } from './assumptions.js';
import type { Node } from './node.js';
import { carried } from './ops/carried.js';
import { scalar } from './ops/constant.js';
import { compute } from './ops/elementwise.js';
import { iota } from './ops/iota.js';
import { reshape } from './ops/reshape.js';
import { scanInput } from './ops/scan-input.js';
import { scanOutput } from './ops/scan-output.js';
import { reverse } from './ops/slice.js';
import { type BackEdges, newRegion, type Region } from './regions.js';

/** Builds a loop: bring values in with `scanInput` and `carry`, give each carried one its `next`, and take results out. */
export class Loop {
  readonly #region: Region;
  readonly #backEdges: BackEdges = new Map();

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
    this.#backEdges.set(state, reshape(value, state.shape));
  }

  /** The value in every iteration, along a new axis 0. Call `next` first. */
  stacked(value: Node): Node {
    return this.#inOrder(scanOutput(this.#region, 'all', value, this.#backEdges));
  }

  /** What is carried out of the last iteration. */
  final(state: Node): Node {
    return scanOutput(this.#region, 'final', state, this.#backEdges);
  }

  #inOrder(x: Node): Node {
    return this.backwards ? reverse(x, 0) : x;
  }
}
