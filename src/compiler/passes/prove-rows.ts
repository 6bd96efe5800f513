/**
 * Proves that no row of the batch affects another, so that a call may run in blocks and on several threads. Each node
 * either has nothing to do with the batch, or holds the rows one after another along one axis.
 */
import { isSymbolic } from '../graph/nodes.js';
import { product } from '../graph/shapes.js';
import { liveNodes } from '../graph/traverse.js';
import type { Graph, Node } from '../graph/types.js';
import { extentsIn, floorDivide, multiply, type Size, sameSize } from '../plan/size.js';

const NO_ROWS = -1;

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
  if (node.op === 'reshape') return sameSize(product(source.shape.slice(0, from)), product(node.shape.slice(0, axis)));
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

/** The axis that holds the rows; NO_ROWS; or nothing if the node may mix them. */
function rowAxisOf(node: Node, batch: string, known: ReadonlyMap<Node, number>): number | undefined {
  const mentions = (size: Size): boolean => extentsIn(size).includes(batch);
  const assumed = node.assumptions.flatMap(({ left, right }) => [left, right]);
  if (sizesIn(node).some(mentions) || assumed.some(mentions) || node.shape.filter(mentions).length > 1)
    return undefined;
  const axis = node.shape.findIndex(mentions);
  const sources = node.inputs.map((source) => known.get(source) ?? NO_ROWS);
  const hasRowsIn = sources.some((from) => from !== NO_ROWS);
  if (axis === NO_ROWS) return hasRowsIn ? undefined : NO_ROWS;
  const each = floorDivide(node.shape[axis], batch);
  if (mentions(each) || !sameSize(multiply(each, batch), node.shape[axis])) return undefined;
  if (node.op === 'input') return axis === 0 ? axis : undefined;
  if (!hasRowsIn) return node.op === 'broadcast' ? axis : undefined;
  return sources.every((from, operand) => from === NO_ROWS || carriesRows(node, axis, operand, from))
    ? axis
    : undefined;
}

/** The free extent along which rows are independent, if there is one. Run it before chains are fused. */
export function proveRows(graph: Graph): string | undefined {
  const batch = graph.outputs[0]?.node.shape[0];
  if (typeof batch !== 'string' || graph.outputs.some(({ node }) => node.shape[0] !== batch)) return undefined;
  const axes = new Map<Node, number>();
  for (const node of [...graph.inputs, ...liveNodes(graph)]) {
    const axis = rowAxisOf(node, batch, axes);
    if (axis === undefined) return undefined;
    axes.set(node, axis);
  }
  return batch;
}
