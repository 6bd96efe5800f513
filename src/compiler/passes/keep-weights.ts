import { UsageError } from '../../errors.js';
import type { Graph, NodeOf } from '../graph/node.js';
import { namedWeight } from '../graph/ops/weight.js';
import { rewrite } from '../graph/rewrite.js';
import { sameType } from '../graph/verify.js';
import { quoted, quotedList, refuse } from '../refusal.js';
import { isFloat } from '../vocabulary/types.js';

/** In a pattern, `*` stands for any text. */
function matches(pattern: string, name: string): boolean {
  const parts = pattern
    .split('*')
    .map((part) => part.replace(/[^\w]/gu, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`));
  return new RegExp(`^${parts.join('.*')}$`, 'su').test(name);
}

/** Has the model's real weights keep their names, so that no pass folds them. Those that `frozen` matches are not trained. */
export function keepWeights(graph: Graph, frozen: readonly string[]): Graph {
  const kept = new Map<string, NodeOf<'weight'>>();
  const result = rewrite(graph, (node) => {
    if (node.op !== 'constant' || !node.weight || !isFloat(node.dtype) || node.shape.includes(0)) return node;
    const { name, isParameter } = node.weight;
    const isTrained = isParameter && !frozen.some((pattern) => matches(pattern, name));
    const weight = kept.get(name) ?? namedWeight(node.value, { name, isParameter: isTrained });
    if (!sameType(weight, node)) refuse(`two weights named ${quoted(name)}`);
    kept.set(name, weight);
    return weight;
  });
  const names = [...kept.keys()];
  const stray = frozen.find((pattern) => !names.some((name) => matches(pattern, name)));
  if (stray !== undefined)
    throw new UsageError(`--freeze ${quoted(stray)} matches no weight. The model has ${quotedList(names)}.`);
  if (![...kept.values()].some(({ weight }) => weight.isParameter)) {
    throw new UsageError(
      `the model has no parameter to train. ${frozen.length > 0 ? 'Freeze fewer.' : 'Save it before its weights are frozen into constants.'}`,
    );
  }
  return result;
}
