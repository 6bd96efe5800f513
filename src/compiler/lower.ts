import { isSymbolic } from './graph/nodes.js';
import { isFixed } from './graph/shapes.js';
import { liveNodes } from './graph/traverse.js';
import type { Assumption, Graph, Node, Tensor } from './graph/types.js';
import { ProgramBuilder } from './plan/builder.js';
import { concat, gather, matmul, pad, reduce } from './plan/operations.js';
import type { PlanDType, Program, View } from './plan/program.js';
import { formatSize, min } from './plan/size.js';
import { slice, transpose } from './plan/view.js';
import { convolve, convolveTransposed, pool } from './plan/windows.js';
import { refuse } from './refusal.js';

function toInt64(value: number): bigint {
  return Number.isSafeInteger(value) ? BigInt(value) : refuse('an int64 constant beyond 2^53 in a calculation');
}

const PACKERS: Record<PlanDType, (values: Float32Array | Float64Array) => ArrayBufferView> = {
  float32: (values) => values,
  float64: (values) => values,
  int8: (values) => new Int8Array(values),
  int16: (values) => new Int16Array(values),
  int32: (values) => new Int32Array(values),
  int64: (values) => BigInt64Array.from(values, toInt64),
  uint8: (values) => new Uint8Array(values),
  bool: (values) => new Uint8Array(values),
};

function lowerConstant(builder: ProgramBuilder, { dtype, shape, elements }: Tensor): View {
  if (!isSymbolic(elements)) return builder.constant(dtype, shape, PACKERS[dtype](elements));
  const list = builder.allocate(dtype, [elements.length]);
  for (const [at, size] of elements.entries()) {
    builder.mapInto(slice(list, 0, at, 1), isFixed(size) ? { constant: size } : { size }, []);
  }
  return builder.reshape(list, shape);
}

function lowerNode(builder: ProgramBuilder, node: Exclude<Node, { op: 'input' }>, inputs: readonly View[]): View {
  const [x, second, bias] = inputs;
  switch (node.op) {
    case 'constant':
      return lowerConstant(builder, node.value);
    case 'map':
      return builder.broadcastTo(builder.map(node.formula, inputs, node.computeAs, node.dtype), node.shape);
    case 'matmul':
      return matmul(builder, x, second, { bias, activation: node.activation });
    case 'convolve': {
      const run = node.transposed ? convolveTransposed : convolve;
      return run(builder, x, second, node.window, node.groups, { bias, activation: node.activation });
    }
    case 'pool':
      return pool(builder, node.reduction, x, node.kernel, node.window);
    case 'reduce':
      return reduce(builder, node.reduction, x, node.axes);
    case 'reshape':
      return builder.reshape(x, node.shape);
    case 'broadcast':
      return builder.broadcastTo(x, node.shape);
    case 'transpose':
      return transpose(x, node.order);
    case 'slice':
      return slice(x, node.axis, node.start, node.shape[node.axis], node.step);
    case 'concat':
      return concat(builder, inputs, node.axis);
    case 'gather':
      return gather(builder, x, second, node.axis, node.negativeFromEnd);
    case 'pad':
      return pad(builder, x, node.before, node.after, node.fill);
  }
}

function check(builder: ProgramBuilder, { left, relation, right }: Assumption): void {
  const message = `${formatSize(left)} must ${relation} ${formatSize(right)}`;
  builder.requireEqual(relation === 'equal' ? left : min(left, right), right, message);
}

/** Turns the graph into the engine's steps. `rowExtent` is the free extent along which rows are independent. */
export function lower(graph: Graph, assumptions: readonly Assumption[], rowExtent: string | undefined): Program {
  const builder = new ProgramBuilder();
  const views = new Map<Node, View>(
    graph.inputs.map((x) => [x, builder.input(x.name, x.dtype, x.shape as readonly (number | string)[])]),
  );
  for (const assumption of assumptions) check(builder, assumption);
  const viewOf = (node: Node): View => views.get(node) as View;
  for (const node of liveNodes(graph)) {
    if (node.op === 'input') continue;
    views.set(node, lowerNode(builder, node, node.inputs.map(viewOf)));
  }
  for (const { name, node } of graph.outputs) builder.output(name, viewOf(node));
  return builder.finish(rowExtent);
}
