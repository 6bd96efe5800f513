/** Follows the rows of a tensor, such as a graph's edges, through the nodes before and after it. */

import { type Graph, type Node, rulesOf } from '../../graph/node.js';
import { readersIn } from '../../graph/rewrite.js';
import { countOf, exactQuotient, product } from '../../vocabulary/shapes.js';
import { isFixed, multiply, type Size, sameSize } from '../../vocabulary/size.js';

export const MOST_COLUMNS = 2 ** 17;

/** Where a tensor holds its rows. */
export interface Place {
  readonly rows: Size;
  readonly axis: number;
  /** How often that axis runs over them. */
  readonly rounds: number;
  /** The tensor's, if there were one row. */
  readonly shape: readonly number[];
}

export function placeIn(node: Node, rows: Size, axis: number, rounds: Size | undefined = 1): Place | undefined {
  const shape = node.shape.with(axis, exactQuotient(node.shape[axis], rows) ?? 0);
  if (rows === 1 || !shape.every(isFixed) || !isFixed(rounds) || shape[axis] % rounds !== 0) return undefined;
  return countOf(shape) > 0 && countOf(shape) <= MOST_COLUMNS ? { rows, axis, rounds, shape } : undefined;
}

export function samePlace(a: Place, b: Place): boolean {
  return sameSize(a.rows, b.rows) && a.axis === b.axis && a.rounds === b.rounds;
}

/** The indices of a gather or scatter, if each picks a whole row. */
export function rowIndices(node: Node): Node | undefined {
  if (node.op !== 'gather' && node.op !== 'scatter') return undefined;
  const indices = node.inputs[1].op === 'broadcast' ? node.inputs[1].inputs[0] : node.inputs[1];
  const count = (node.inputs[2] ?? node).shape[node.axis];
  const isWhole = node.inputs[0].shape.every((own, axis) => axis === node.axis || sameSize(own, node.shape[axis]));
  return isWhole && sameSize(product(indices.shape), count) && sameSize(indices.shape[node.axis], count)
    ? indices
    : undefined;
}

/** The rows' place in `to`, given that in `from`. One of them is `node`, and the other its input `operand`. */
function across(node: Node, operand: number, from: Node, place: Place, to: Node): Place | undefined {
  const { rows, axis, rounds } = place;
  if (node.op === 'gather' || node.op === 'scatter') {
    const fits = operand !== 1 && rowIndices(node) && node.axis === axis && place.shape[axis] === 1;
    return fits ? placeIn(to, to.shape[axis], axis) : undefined;
  }
  for (const own of to.shape.keys()) {
    const before = multiply(product(from.shape.slice(0, axis)), rounds);
    const [inner, outer] = to === node ? [axis, own] : [own, axis];
    const times =
      node.op === 'reshape'
        ? exactQuotient(before, product(to.shape.slice(0, own)))
        : rulesOf(node).rows(node, operand, { axis: inner, rounds }, outer);
    const found = times && placeIn(to, rows, own, times);
    if (found) return found;
  }
  return undefined;
}

export function placeOfInput(node: Node, place: Place, operand: number): Place | undefined {
  return across(node, operand, node, place, node.inputs[operand]);
}

/** Starts from `seeds`, and passes through the nodes that `isFollowed` accepts. */
export function spreadPlaces(
  graph: Graph,
  seeds: Map<Node, Place>,
  isFollowed: (node: Node) => boolean,
): Map<Node, Place> {
  const [readers, places] = [readersIn(graph), new Map(seeds)];
  const note = (node: Node, place: Place | undefined): unknown => place && !places.has(node) && places.set(node, place);
  for (const [node, place] of places) {
    if (isFollowed(node)) for (const [at, x] of node.inputs.entries()) note(x, placeOfInput(node, place, at));
    for (const reader of readers.get(node) ?? []) {
      if (reader && isFollowed(reader)) note(reader, across(reader, reader.inputs.indexOf(node), node, place, reader));
    }
  }
  return places;
}
