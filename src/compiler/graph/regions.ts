/**
 * A loop's body lies in the graph itself. `each` and `carried` nodes bring values into its region, and an `exit` takes
 * one out. A node is inside if it depends on a node that enters, so passes need no case for loops, and work that does
 * not change from turn to turn is outside by definition.
 */

import { memoised, postOrder } from '../vocabulary/order.js';
import type { Size } from '../vocabulary/size.js';
import type { Node, NodeOf } from './node.js';

export interface Region {
  readonly id: number;
  readonly turns: Size;
}

let regionCount = 0;

export function newRegion(turns: Size): Region {
  return { id: regionCount++, turns };
}

export function entering({ region }: { readonly region: Region }, around: readonly Region[]): readonly Region[] {
  return [...new Set([...around, region])];
}

/** For each carried node, its value in the next turn. */
export type BackEdges = Map<Node, Node>;

/** `list` is an exit's inputs: its value, and then each carried node with its next value. */
export function pairsIn<Item>(list: readonly Item[]): [Item, Item][] {
  return list.flatMap((item, at) => (at % 2 === 1 ? [[item, list[at + 1]] as [Item, Item]] : []));
}

export function backEdgesIn(nodes: readonly Node[]): BackEdges {
  return new Map(nodes.flatMap((node) => (node.op === 'exit' ? pairsIn(node.inputs) : [])));
}

/** True if the node can be computed before the loop that `exit` leaves. */
export function isOutside(node: Node, exit: Node): boolean {
  return node.regions.every((region) => exit.regions.includes(region));
}

/** One run of a loop. */
export interface Run {
  readonly exits: readonly NodeOf<'exit'>[];
  /** What it needs from outside. */
  readonly operands: readonly Node[];
}

/** Groups the exits among the nodes by the run of a loop that gives them all. */
export function runsIn(nodes: readonly Node[]): (exit: NodeOf<'exit'>) => Run {
  const keyOf = ({ region, regions }: NodeOf<'exit'>): string =>
    `${region.id} in ${regions.map(({ id }) => id).sort()}`;
  const all = nodes.filter((node) => node.op === 'exit');
  const runOf = memoised((key: string): Run => {
    const exits = all.filter((exit) => keyOf(exit) === key);
    const reached = postOrder(
      exits.flatMap((exit) => exit.inputs),
      (node) => (isOutside(node, exits[0]) ? [] : node.inputs),
    );
    return { exits, operands: reached.filter((node) => isOutside(node, exits[0])) };
  });
  return (exit) => runOf(keyOf(exit));
}

/** The seeds, and those of the nodes that depend on one, in this turn or an earlier one, through nodes that `pass`. */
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
