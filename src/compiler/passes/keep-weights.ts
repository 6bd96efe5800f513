import { UsageError } from '../../errors.js';
import { type Graph, type Node, type NodeOf, sameType } from '../graph/node.js';
import { namedWeight } from '../graph/ops/weight.js';
import { backEdgesIn } from '../graph/regions.js';
import { liveNodes, rewrite } from '../graph/rewrite.js';
import { quoted, quotedList, refuse } from '../refusal.js';
import { shapeText } from '../vocabulary/shapes.js';
import { isFloat, type Weight } from '../vocabulary/types.js';

export interface TrainingOptions {
  /** Patterns for the parameters that are trained, if not all are. */
  readonly train?: readonly string[];
  /** Patterns for parameters that are not trained. */
  readonly freeze?: readonly string[];
}

type Stored = NodeOf<'constant'> & { readonly weight: Weight };

function isStored(node: Node): node is Stored {
  return node.op === 'constant' && node.weight !== undefined && isFloat(node.dtype) && !node.shape.includes(0);
}

/** In a pattern, `*` stands for any text. */
function matches(pattern: string, name: string): boolean {
  const parts = pattern
    .split('*')
    .map((part) => part.replace(/[^\w]/gu, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`));
  return new RegExp(`^${parts.join('.*')}$`, 'su').test(name);
}

/** The weights that get a gradient. The frameworks' optimisers leave the others alone, and so do not decay them. */
function differentiated(graph: Graph): Set<string> {
  const backEdges = backEdgesIn(liveNodes(graph));
  const sourcesOf = (node: Node): readonly Node[] => {
    if (!isFloat(node.dtype) || (node.op === 'elementwise' && ['detach', 'stopGradient'].includes(node.operator)))
      return [];
    if (node.op === 'scanOutput') return node.inputs.slice(0, 1);
    return node.op === 'carried' ? [...node.inputs, backEdges.get(node) as Node] : node.inputs;
  };
  const reached = new Set(graph.outputs.map(({ node }) => node));
  for (const node of reached) for (const source of sourcesOf(node)) reached.add(source);
  return new Set([...reached].filter(isStored).map(({ weight }) => weight.name));
}

function trainedWeights(graph: Graph, { train = [], freeze = [] }: TrainingOptions): Set<string> {
  const [stored, reached] = [liveNodes(graph).filter(isStored), differentiated(graph)];
  const candidates = stored.filter(
    ({ weight }) => (weight.isParameter || weight.isUnmarked) && reached.has(weight.name),
  );
  const namesOf = (nodes: readonly Stored[]): string[] => [...new Set(nodes.map(({ weight }) => weight.name))];
  if (train.length === 0 && candidates.some(({ weight }) => weight.isUnmarked)) {
    const lines = new Set(candidates.map(({ weight, shape }) => `\n  ${quoted(weight.name)} ${shapeText(shape)}`));
    throw new UsageError(
      'the file does not say which of its weights are parameters, and which are constants such as a mean or a scale. ' +
        `Name the parameters with --train PATTERN, where * is any text. The candidates are:${[...lines].join('')}`,
    );
  }
  for (const [flag, patterns, names, kind] of [
    ['--train', train, namesOf(candidates), 'weight that can be trained'],
    ['--freeze', freeze, namesOf(stored), 'weight'],
  ] as const) {
    const stray = patterns.find((pattern) => !names.some((name) => matches(pattern, name)));
    if (stray !== undefined) {
      throw new UsageError(`${flag} ${quoted(stray)} matches no ${kind}. The model has ${quotedList(names)}.`);
    }
  }
  const isAmong = (patterns: readonly string[], name: string): boolean => patterns.some((own) => matches(own, name));
  const trained = namesOf(candidates).filter(
    (name) => (train.length === 0 || isAmong(train, name)) && !isAmong(freeze, name),
  );
  if (trained.length > 0) return new Set(trained);
  const remedy =
    candidates.length > 0
      ? 'Freeze fewer.'
      : 'Save it before its weights are frozen, with requires_grad=True or trainable=True.';
  throw new UsageError(`the model has no parameter to train. ${remedy}`);
}

/** Has the model's real weights keep their names, so that no pass folds them. */
export function keepWeights(graph: Graph, options: TrainingOptions): Graph {
  const [trained, kept] = [trainedWeights(graph, options), new Map<string, NodeOf<'weight'>>()];
  return rewrite(graph, (node) => {
    if (!isStored(node)) return node;
    const { name } = node.weight;
    const weight = kept.get(name) ?? namedWeight(node.value, { name, isParameter: trained.has(name) });
    if (!sameType(weight, node)) refuse(`two weights named ${quoted(name)}`);
    kept.set(name, weight);
    return weight;
  });
}
