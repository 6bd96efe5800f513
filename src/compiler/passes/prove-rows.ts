/**
 * Proves that no row of the batch affects another, so that a call may run in blocks and on several threads. Each node
 * either has nothing to do with the batch, or holds the rows along one axis.
 */
import { isSymbolic } from '../graph/nodes.js';
import { exactQuotient, product } from '../graph/shapes.js';
import { liveNodes } from '../graph/traverse.js';
import type { Assumption, Graph, Node } from '../graph/types.js';
import { extentsIn, multiply, type Size, sameSize } from '../plan/size.js';

/** The axis runs over all of the rows `rounds` times, with a fixed number of entries from each row. */
interface Rows {
  readonly axis: number;
  readonly rounds: Size;
}

const NO_ROWS: Rows = { axis: -1, rounds: 1 };

/** The sizes that the node's values depend on, other than its shape. */
function sizesIn(node: Node): readonly Size[] {
  if (node.op === 'constant') return isSymbolic(node.value.elements) ? node.value.elements : [];
  if (node.op === 'slice') return [node.start];
  if (node.op === 'pad') return [...node.before, ...node.after];
  if (node.op === 'convolve' || node.op === 'pool') return [...node.window.before, ...node.window.after];
  return [];
}

/** Whether the node's rows, along `axis`, come from the same rows of `source`, along `from`. */
function carriesRows(node: Node, axis: number, operand: number, from: number): boolean {
  const source = node.inputs[operand];
  if (node.op === 'reshape') return true;
  if (!sameSize(source.shape[from], node.shape[axis])) return false;
  switch (node.op) {
    case 'map':
    case 'broadcast':
    case 'reduce':
      return from === axis;
    case 'transpose':
      return from === node.order[axis];
    case 'slice':
    case 'concat':
      return from === axis && axis !== node.axis;
    case 'gather':
      return operand === 0 ? from === axis && axis !== node.axis : axis === node.axis;
    case 'pad':
      return from === axis && node.before[axis] === 0 && node.after[axis] === 0;
    case 'convolve':
    case 'pool':
      return operand === 0 && from === 0 && axis === 0;
    case 'matmul': {
      const fromEnd = source.shape.length - from;
      return operand < 2 && fromEnd === node.shape.length - axis && fromEnd !== (operand === 0 ? 1 : 2);
    }
    default:
      return false;
  }
}

/** A reshape keeps the number of entries that come before the rows. */
function roundsAfter(node: Node, axis: number, from: Rows): Size | undefined {
  if (node.op !== 'reshape') return from.rounds;
  const before = product([...node.inputs[0].shape.slice(0, from.axis), from.rounds]);
  return exactQuotient(before, product(node.shape.slice(0, axis)));
}

/** Where the node holds the rows, or nothing if it may mix them. */
function rowsOf(node: Node, batch: string, known: ReadonlyMap<Node, Rows>): Rows | undefined {
  const mentions = (size: Size): boolean => extentsIn(size).includes(batch);
  if (sizesIn(node).some(mentions) || node.shape.filter(mentions).length > 1) return undefined;
  const axis = node.shape.findIndex(mentions);
  const sources = [...node.inputs.map((source) => known.get(source) ?? NO_ROWS).entries()].filter(
    ([, from]) => from !== NO_ROWS,
  );
  if (axis < 0) return sources.length > 0 ? undefined : NO_ROWS;
  if (sources.length === 0 && node.op !== 'broadcast' && !(node.op === 'input' && axis === 0)) return undefined;
  const rounds = sources.length > 0 ? roundsAfter(node, axis, sources[0][1]) : 1;
  if (rounds === undefined) return undefined;
  const each = exactQuotient(node.shape[axis], multiply(batch, rounds));
  const agree = sources.every(
    ([operand, from]) => sameSize(from.rounds, sources[0][1].rounds) && carriesRows(node, axis, operand, from.axis),
  );
  return agree && each !== undefined && !mentions(each) ? { axis, rounds } : undefined;
}

/** The free extent along which rows are independent, if there is one. Run it before chains are fused. */
export function proveRows(graph: Graph, assumptions: readonly Assumption[]): string | undefined {
  const batch = graph.outputs[0]?.node.shape[0];
  if (typeof batch !== 'string' || graph.outputs.some(({ node }) => node.shape[0] !== batch)) return undefined;
  // What holds of a whole batch need not hold of a block.
  if (assumptions.some(({ left, right }) => [left, right].flatMap(extentsIn).includes(batch))) return undefined;
  const known = new Map<Node, Rows>();
  for (const node of [...graph.inputs, ...liveNodes(graph)]) {
    const rows = rowsOf(node, batch, known);
    if (!rows) return undefined;
    known.set(node, rows);
  }
  return batch;
}
