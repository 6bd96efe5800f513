/**
 * A loop's body lies in the graph itself. `scanInput` and `carried` nodes bring values into its region, and a `scanOutput` takes
 * one out. A node is inside if it depends on a node that enters, so passes need no case for loops, and work that does
 * not change from iteration to iteration is outside by definition.
 */

import { memoised, postOrder } from '../vocabulary/order.js';
import type { Size } from '../vocabulary/size.js';
import type { Node, NodeOf } from './node.js';

export interface Region {
  readonly id: number;
  readonly tripCount: Size;
  /** The model gives it no bound, so its trip count is our own limit, and too large to keep anything of each iteration. */
  readonly isEndless?: boolean;
}

let regionCount = 0;

export function newRegion(tripCount: Size, isEndless = false): Region {
  return { id: regionCount++, tripCount, isEndless };
}

export function entering({ region }: { readonly region: Region }, around: readonly Region[]): readonly Region[] {
  return [...new Set([...around, region])];
}

/** For each carried node, its value in the next iteration. */
export type BackEdges = Map<Node, Node>;

/** `list` is a scan output's inputs: its value, and then each carried node with its next value. */
export function pairsIn<Item>(list: readonly Item[]): [Item, Item][] {
  return list.flatMap((item, at) => (at % 2 === 1 ? [[item, list[at + 1]] as [Item, Item]] : []));
}

export function backEdgesIn(nodes: readonly Node[]): BackEdges {
  return new Map(nodes.flatMap((node) => (node.op === 'scanOutput' ? pairsIn(node.inputs) : [])));
}

/** True if the node can be computed before the loop that `scanOutput` leaves. */
export function isOutside(node: Node, output: Node): boolean {
  return node.regions.every((region) => output.regions.includes(region));
}

/** A loop, as it is executed once. */
export interface Scan {
  readonly outputs: readonly NodeOf<'scanOutput'>[];
  /** What it needs from outside. */
  readonly operands: readonly Node[];
}

/** Groups the outputs among the nodes by the scan that gives them all. */
export function scansIn(nodes: readonly Node[]): (output: NodeOf<'scanOutput'>) => Scan {
  const keyOf = ({ region, regions }: NodeOf<'scanOutput'>): string =>
    `${region.id} in ${regions.map(({ id }) => id).sort()}`;
  const all = nodes.filter((node) => node.op === 'scanOutput');
  const scanOf = memoised((key: string): Scan => {
    const outputs = all.filter((output) => keyOf(output) === key);
    const reached = postOrder(
      outputs.flatMap((output) => output.inputs),
      (node) => (isOutside(node, outputs[0]) ? [] : node.inputs),
    );
    return { outputs, operands: reached.filter((node) => isOutside(node, outputs[0])) };
  });
  return (output) => scanOf(keyOf(output));
}

/** The seeds, and those of the nodes that depend on one, in this iteration or an earlier one, through nodes that `pass`. */
export function dependentsOf(nodes: readonly Node[], seeds: Iterable<Node>, passes = (_: Node) => true): Set<Node> {
  const [found, backEdges] = [new Set(seeds), backEdgesIn(nodes)];
  for (let before = -1; found.size > before; ) {
    before = backEdges.size > 0 ? found.size : Infinity;
    for (const node of nodes) {
      const isFed = node.inputs.some((x) => found.has(x)) || found.has(backEdges.get(node) as Node);
      if (isFed && passes(node)) found.add(node);
    }
  }
  return found;
}
