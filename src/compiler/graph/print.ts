import { printable } from '../../signature/text.js';
import { quoted } from '../refusal.js';
import { shapeText } from '../vocabulary/shapes.js';
import { formatSize, type Size } from '../vocabulary/size.js';
import { assumptionText } from './assumptions.js';
import { attributesOf, type Graph, type Node } from './node.js';
import type { Region } from './regions.js';
import { liveNodes } from './rewrite.js';

/** A constant of more elements is shown by its shape alone. */
const MOST_SHOWN = 6;

/** One line for each node: `%3: float32 [n, 8] = matmul(%1, %2)   'dense_1'`. */
export function printGraph(graph: Graph): string {
  const nodes = liveNodes(graph);
  const names = new Map(nodes.map((node, at) => [node, `%${at}`]));
  const regions = [...new Set(nodes.flatMap((node) => node.regions))];
  const text = (value: unknown): string => {
    if (typeof value !== 'object' || value === null) return `${value}`;
    if (Array.isArray(value)) return `[${value.map(text).join(', ')}]`;
    if ('terms' in value) return formatSize(value as Size);
    if ('tripCount' in value) return `loop ${regions.indexOf(value as Region)} of ${text(value.tripCount)} iterations`;
    return `{${fields(value).join(', ')}}`;
  };
  const fields = (object: object): string[] =>
    Object.entries(object).flatMap(([key, value]) =>
      value === undefined || key === 'identity' ? [] : [`${key}: ${text(value)}`],
    );
  const detailsOf = (node: Node): string[] => {
    if (node.op !== 'constant' && node.op !== 'weight') return fields(attributesOf(node));
    const { elements } = node.value;
    return [
      ...(node.weight ? [node.weight.name] : []),
      ...(elements.length > MOST_SHOWN ? [] : [...elements].map(text)),
    ];
  };
  const line = (node: Node): string => {
    const [name, details] = node.op === 'elementwise' ? [node.operator, []] : [node.op, detailsOf(node)];
    const operands = [...node.inputs.map((x) => names.get(x)), ...details].join(', ');
    const head = `${'| '.repeat(node.regions.length)}${names.get(node)}: ${node.dtype} ${shapeText(node.shape)}`;
    return `${head} = ${name}(${operands})${node.label && `   ${quoted(node.label)}`}`;
  };
  return [
    ...nodes.map(line),
    ...graph.outputs.map(({ name, node }) => `output ${quoted(name)} = ${names.get(node)}`),
    ...(graph.effects ?? []).map(({ kind, text, node }) => `${kind} ${quoted(text)} = ${names.get(node)}`),
    ...graph.assumptions.map((assumption) => `check: ${assumptionText(assumption)}`),
  ]
    .map(printable)
    .join('\n');
}
