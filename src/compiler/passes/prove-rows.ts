/**
 * Proves that no row of the batch affects another, so that a call may run in blocks and on several threads. Each node
 * either has nothing to do with the batch, or holds the rows along one axis.
 */

import { printable } from '../../signature/text.js';
import { type Assumption, assumptionText } from '../graph/assumptions.js';
import { type Graph, type Node, rulesOf } from '../graph/node.js';
import { liveNodes } from '../graph/rewrite.js';
import type { Rows } from '../graph/rules.js';
import { quoted } from '../refusal.js';
import { exactQuotient } from '../vocabulary/shapes.js';
import {
  add,
  extentsIn,
  multiply,
  provablyAtLeast,
  type Size,
  sameSize,
  substituteExtents,
  subtract,
} from '../vocabulary/size.js';

/** The free extent along which rows are independent, or why there is none. */
export type RowProof =
  { readonly extent: string; readonly obstacle?: never } | { readonly extent?: never; readonly obstacle: string };

const NO_ROWS: Rows = { axis: -1, rounds: 1 };

/** Where the node holds the rows, or how it may mix them. */
function rowsOf(node: Node, batch: string, known: ReadonlyMap<Node, Rows>): Rows | string {
  const rules = rulesOf(node);
  const mentions = (size: Size): boolean => extentsIn(size).includes(batch);
  if (rules.sizes?.(node).some(mentions)) return 'depends on the number of rows';
  if (node.shape.filter(mentions).length > 1) return 'pairs rows with each other';
  const axis = node.shape.findIndex(mentions);
  const rounds = node.inputs.flatMap((source, operand) => {
    const from = known.get(source) ?? NO_ROWS;
    return from === NO_ROWS ? [] : [axis < 0 ? undefined : rules.rows(node, operand, from, axis)];
  });
  if (axis < 0 && node.op === 'random') return 'draws numbers that all rows share';
  if (axis < 0) return rounds.length > 0 ? 'combines rows' : NO_ROWS;
  if (rounds.length === 0 && !rules.makesRows) return 'numbers the rows';
  const [first] = [...rounds, 1];
  const agree = first !== undefined && rounds.every((own) => own !== undefined && sameSize(own, first));
  const share = agree ? exactQuotient(node.shape[axis], multiply(batch, first)) : undefined;
  return agree && share !== undefined && !mentions(share) ? { axis, rounds: first } : 'moves values between rows';
}

/** What holds of a whole batch need not hold of a block, which has at least one row. */
function holdsOfBlocks({ left, relation, right }: Assumption, batch: string): boolean {
  const excess = substituteExtents(subtract(left, right), (name) => (name === batch ? add(batch, 1) : name));
  return !extentsIn(excess).includes(batch) || (relation === 'be at least' && provablyAtLeast(excess, 0));
}

function proveAlong(graph: Graph, extent: string): RowProof {
  const assumption = graph.assumptions.find((own) => !holdsOfBlocks(own, extent));
  if (assumption) return { obstacle: `${printable(assumptionText(assumption))}, which a block of rows may not` };
  const known = new Map<Node, Rows>();
  const computing = new Set(
    liveNodes({ ...graph, effects: graph.effects?.filter(({ kind }) => kind !== 'assertion') }),
  );
  for (const node of new Set([...computing, ...liveNodes(graph)])) {
    const rows = rowsOf(node, extent, known);
    if (typeof rows === 'string') {
      const purpose = computing.has(node) ? '' : ' for an assertion, which --no-asserts leaves out';
      return { obstacle: `the ${node.op}${node.label && ` of ${quoted(node.label)}`} ${rows}${purpose}` };
    }
    known.set(node, rows);
  }
  return { extent };
}

/** A free axis 0 before the extent is the batch, even with mixed rows, unless no output has it or a loop runs over it. */
function mayBeBatch(graph: Graph, extent: string): boolean {
  const times = liveNodes(graph).flatMap(({ regions }) => regions.flatMap(({ tripCount }) => extentsIn(tripCount)));
  const firsts = graph.inputs.flatMap(({ shape }) => (shape.indexOf(extent) > 0 ? extentsIn(shape[0]) : []));
  const given = graph.outputs.flatMap(({ node }) => node.shape.flatMap(extentsIn));
  return firsts.every((first) => times.includes(first) || !given.includes(first));
}

/** The batch may lie on any axis, as in `[layers, batch, width]`. Of several that would do, it is one that comes first. */
export function proveRows(graph: Graph): RowProof {
  if (graph.effects?.some(({ kind }) => kind === 'extent'))
    return { obstacle: 'a shape depends on the values in a call' };
  const shapes = graph.outputs.map(({ node }) => node.shape);
  const proofs = shapes[0]
    .filter((extent) => typeof extent === 'string')
    .filter((extent) => shapes.every((shape) => shape.includes(extent)) && mayBeBatch(graph, extent))
    .map((extent) => proveAlong(graph, extent));
  const proven = proofs.filter(({ extent }) => extent !== undefined);
  const leading = [...shapes, ...graph.inputs.map(({ shape }) => shape)].flatMap(([first]) =>
    proven.filter(({ extent }) => extent === first),
  );
  if (proven.length > 1 && leading.length === 0) return { obstacle: 'more than one later axis could be the batch' };
  return leading[0] ?? proven[0] ?? proofs[0] ?? { obstacle: 'the outputs do not all have the batch as one axis' };
}
