import { assumeEqual, commonShape } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { broadcast } from '../graph/ops/broadcast.js';
import { compute } from '../graph/ops/elementwise.js';
import { matmul } from '../graph/ops/matmul.js';
import { reduce } from '../graph/ops/reduce.js';
import { dropAxes, reshape } from '../graph/ops/reshape.js';
import { transpose } from '../graph/ops/transpose.js';
import { refuse } from '../refusal.js';
import { product, range, type Shape, withLength } from '../vocabulary/shapes.js';
import { diagonalOf } from './matrices.js';

/** A tensor with a label for each axis. The axes of an ellipsis have digits, counted from the back. */
interface Labelled {
  readonly node: Node;
  readonly labels: readonly string[];
}

function labelsOf(text: string, ellipsisRank: number): string[] {
  if (!/^[a-z]*(\.\.\.)?[a-z]*$/i.test(text)) refuse('an equation that cannot be read');
  return [...text.replace('...', range(0, ellipsisRank).reverse().join(''))];
}

/** Keeps the diagonal of the axes that share a label. */
function withDistinctLabels({ node, labels }: Labelled): Labelled {
  const second = labels.findIndex((label, axis) => labels.indexOf(label) < axis);
  if (second < 0) return { node, labels };
  const first = labels.indexOf(labels[second]);
  assumeEqual(node.shape[first], node.shape[second]);
  const others = labels.filter((_, axis) => axis !== first && axis !== second);
  return withDistinctLabels({ node: diagonalOf(node, 0, first, second), labels: [...others, labels[first]] });
}

/** Orders the axes as `wanted`, with an axis of 1 for a label that the tensor lacks. */
function arranged({ node, labels }: Labelled, wanted: readonly string[]): Node {
  const order = wanted.filter((label) => labels.includes(label)).map((label) => labels.indexOf(label));
  return reshape(transpose(node, order), extentsOf({ node, labels }, wanted));
}

function extentsOf({ node, labels }: Labelled, wanted: readonly string[]): Shape {
  return wanted.map((label) => node.shape[labels.indexOf(label)] ?? 1);
}

function summedExcept({ node, labels }: Labelled, kept: readonly string[]): Labelled {
  const axes = range(0, labels.length).filter((axis) => !kept.includes(labels[axis]));
  return { node: dropAxes(reduce('sum', node, axes), axes), labels: labels.filter((label) => kept.includes(label)) };
}

function contract(first: Labelled, second: Labelled, kept: readonly string[]): Labelled {
  const [left, right] = [
    summedExcept(first, [...kept, ...second.labels]),
    summedExcept(second, [...kept, ...first.labels]),
  ];
  const shared = left.labels.filter((label) => right.labels.includes(label));
  const [batch, depth] = [true, false].map((stays) => shared.filter((label) => kept.includes(label) === stays));
  const [rows, columns] = [left, right].map(({ labels }) => labels.filter((label) => !shared.includes(label)));
  const labels = [...batch, ...rows, ...columns];
  if (depth.length === 0) return { node: compute('multiply', arranged(left, labels), arranged(right, labels)), labels };
  const depths = commonShape([extentsOf(left, depth), extentsOf(right, depth)]);
  const matrix = (side: Labelled, own: readonly string[]): Node => {
    const [outer, inner] = [extentsOf(side, batch), extentsOf(side, own)];
    const spread = broadcast(arranged(side, [...batch, ...own, ...depth]), [...outer, ...inner, ...depths]);
    return reshape(spread, [...outer, product(inner), product(depths)]);
  };
  const swap = [...batch.keys(), batch.length + 1, batch.length];
  const result = matmul(matrix(left, rows), transpose(matrix(right, columns), swap));
  const shape = [...result.shape.slice(0, -2), ...extentsOf(left, rows), ...extentsOf(right, columns)];
  return { node: reshape(result, shape), labels };
}

/** NumPy's `einsum`. */
export function einsum(equation: string, nodes: readonly Node[]): Node {
  const [sources, target] = equation.replaceAll(' ', '').split('->');
  const operands = withLength(sources.split(','), nodes.length, 'terms').map((text, at): Labelled => {
    const rank = nodes[at].shape.length;
    const labels = labelsOf(text, rank - text.replace('...', '').length);
    return { node: nodes[at], labels: withLength(labels, rank, 'labels') };
  });
  const all = operands.flatMap((operand) => operand.labels);
  const once = all.filter((label) => /[a-z]/i.test(label) && all.indexOf(label) === all.lastIndexOf(label));
  const wanted = labelsOf(target ?? `...${once.sort().join('')}`, new Set(all.filter((l) => /\d/.test(l))).size);
  if (wanted.some((label) => !all.includes(label))) refuse('a label of the result that no operand has');
  if (new Set(wanted).size < wanted.length) refuse('a label that repeats in the result');
  const result = operands
    .map(withDistinctLabels)
    .reduce((sofar, next, at) =>
      contract(sofar, next, [...wanted, ...operands.slice(at + 1).flatMap((later) => later.labels)]),
    );
  return arranged(summedExcept(result, wanted), wanted);
}
