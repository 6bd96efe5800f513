/**
 * An equivariant network works on `[edges, channels, components]`, with so few components that a vector along them is
 * mostly idle. This gives each component a matrix `[edges, channels]` of its own. Slices, concatenations and
 * transpositions then move nothing, and a product with Clebsch–Gordan coefficients becomes a formula of those that are not 0.
 */

import { type Graph, type Node, rulesOf } from '../graph/node.js';
import { isElementwise } from '../graph/ops/elementwise.js';
import { liveNodes, rewrite } from '../graph/rewrite.js';
import { LIMITS } from '../limits.js';
import { Refusal } from '../refusal.js';
import { countOf, type Shape } from '../vocabulary/shapes.js';
import { isFixed, sameSize } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import { Matrices, runsIn } from './short-axes/columns.js';
import { computed, FEWEST_LANES, MOST_COMPONENTS, moved, type Operand } from './short-axes/operations.js';
import {
  MOST_COLUMNS,
  type Place,
  placeIn,
  placeOfInput,
  rowIndices,
  samePlace,
  spreadPlaces,
} from './short-axes/places.js';

/** With fewer, a step costs more to start than to run. */
const FEWEST_ROWS = 32;

function onlyMoves(node: Node): boolean {
  const moves = ['reshape', 'transpose', 'slice', 'broadcast', 'concat'].includes(node.op);
  return (
    (moves || (node.op === 'pad' && Object.is(node.fill, 0))) && (rulesOf(node).sizes?.(node) ?? []).every(isFixed)
  );
}

function isFollowed(node: Node): boolean {
  const adds = node.op === 'matmul' || (node.op === 'reduce' && node.reduction === 'sum');
  return onlyMoves(node) || isElementwise(node) || (isFloat(node.dtype) && (adds || rowIndices(node) !== undefined));
}

/** True if the last axis is short, and another would fill vectors. */
function endsShort(shape: readonly number[]): boolean {
  const last = shape.findLast((extent) => extent !== 1) ?? 1;
  return last <= MOST_COMPONENTS && Math.max(...shape) >= Math.max(FEWEST_LANES, last + 1);
}

/** Where a row's channels meet its components in an outer product, the place of the rows. */
function seedAt(node: Node, counts: Shape): Place | undefined {
  const [rows = 1, ...rest] = node.shape;
  const isOuter =
    node.op === 'matmul' ||
    (node.op === 'elementwise' &&
      node.operator === 'multiply' &&
      node.inputs.every(({ shape }) => rest.some((extent, axis) => extent !== 1 && shape[axis + 1] === 1)));
  if (!isOuter || !isFloat(node.dtype) || Number(rows) < FEWEST_ROWS || !counts.some((own) => sameSize(own, rows)))
    return undefined;
  const hasRows = ({ shape }: Node): boolean => shape.length === node.shape.length && sameSize(shape[0], rows);
  const place = node.inputs.every(hasRows) ? placeIn(node, rows, 0) : undefined;
  return place && endsShort(place.shape) ? place : undefined;
}

export function unrollShortAxes(graph: Graph): Graph {
  const nodes = liveNodes(graph);
  // Only a graph's edges and nodes count as rows. A batch may be small, and runs in blocks that fit the cache.
  const counts = nodes.flatMap((node) =>
    node.op === 'scatter' && rowIndices(node) ? node.inputs.map(({ shape }) => shape[node.axis]) : [],
  );
  const seeds = new Map(
    nodes.flatMap((node) => [seedAt(node, counts) ?? []].flat().map((place) => [node, place] as const)),
  );
  if (seeds.size === 0) return graph;
  const [places, matrices] = [spreadPlaces(graph, seeds, isFollowed), new Matrices()];
  const known = new Map<Node, Operand>();
  /** The nodes that it would take a copy to make whole. */
  const inPieces = new Set<Node>();

  function operandsOf(node: Node, original: Node, place: Place): Operand[] | undefined {
    const isLookup = node.op === 'gather' || node.op === 'scatter';
    const operands = node.inputs.map((x, at): Operand | undefined => {
      const [own, source] = [placeOfInput(original, place, at), original.inputs[at]];
      const found = known.get(source);
      if (own && found?.place && samePlace(own, found.place)) return found;
      if (own) return { node: x, place: own, shape: own.shape, columns: matrices.split(x, own) };
      const isShared =
        node.op === 'matmul' || (x.shape[place.axis] === 1 && (isElementwise(node) || node.op === 'broadcast'));
      if (!isShared || !x.shape.every(isFixed) || countOf(x.shape) > MOST_COLUMNS) return undefined;
      return { node: x, shape: x.shape, columns: matrices.split(x) };
    });
    const needed = isLookup ? operands.toSpliced(1, 1) : operands;
    return needed.every((own) => own !== undefined) ? needed : undefined;
  }

  function unrolled(node: Node, original: Node): Node {
    const place = places.get(original);
    const operands = place && isFollowed(original) && operandsOf(node, original, place);
    if (!operands) return node;
    const { shape } = place;
    const readsPieces = original.inputs.some((x) => inPieces.has(x));
    if (onlyMoves(node)) {
      known.set(original, { node, place, shape, columns: moved(matrices, original, place, operands) });
      const joins = (node.op === 'pad' || node.op === 'concat') && Math.max(...shape) === countOf(shape);
      if (readsPieces || joins) inPieces.add(original);
      return node;
    }
    if (!readsPieces && ![place, ...operands].some((own) => endsShort(own.shape))) return node;
    const columns = computed(matrices, node, place, operands);
    const whole = matrices.tensor(columns, node, place);
    known.set(original, { node: whole, place, shape, columns });
    if (runsIn(columns).length > 1) inPieces.add(original);
    return whole;
  }

  const result = rewrite(graph, (node, original) => {
    try {
      return matrices.count > LIMITS.nodes ? node : unrolled(node, original);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return node;
    }
  });
  return matrices.count > LIMITS.nodes ? graph : result;
}
