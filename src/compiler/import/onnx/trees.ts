/** ONNX-ML's tree ensembles. */

import type { Node } from '../../graph/node.js';
import { vector } from '../../graph/ops/constant.js';
import { compute } from '../../graph/ops/elementwise.js';
import { type Branch, type Comparison, type Ensemble, ensembleScores } from '../../layers/trees.js';
import { quoted, refuse } from '../../refusal.js';
import { fixed, withLength } from '../../vocabulary/shapes.js';
import type { Value } from '../common/gaps.js';
import { lookUp } from '../common/operands.js';
import { toText } from '../common/protobuf.js';
import type { OnnxCall } from './call.js';
import { classesOf, classified, featuresOf, realsOf, TRANSFORMS, transformed } from './scores.js';
import type { ItemLowerings } from './sequences.js';

/** In the order of their codes. */
const MODES: Readonly<Record<string, Comparison>> = {
  BRANCH_LEQ: 'atMost',
  BRANCH_LT: 'below',
  BRANCH_GTE: 'atLeast',
  BRANCH_GT: 'above',
  BRANCH_EQ: 'among',
  BRANCH_NEQ: 'notAmong',
  BRANCH_MEMBER: 'among',
};
const MEMBER = 6;
const AGGREGATES = { AVERAGE: 'mean', SUM: 'sum', MIN: 'min', MAX: 'max' } as const;

/** Attributes that have an entry for each of `count` things. */
function columnsOf(call: OnnxCall, count: number, names: readonly string[]): (readonly number[])[] {
  return names.map((name) => withLength(call.table(name), count, name));
}

/** A NaN differs from everything, whatever the model says of missing values. */
function nanRule(call: OnnxCall): (at: number, comparison: Comparison) => boolean {
  const tracksTrue = call.table('nodes_missing_value_tracks_true');
  for (const hint of ['nodes_hitrates', 'nodes_hitrates_as_tensor']) call.attribute(hint);
  return (at, comparison) => Boolean(tracksTrue[at]) || comparison === 'notAmong';
}

/** The older operators name each node by its tree and its number there, and list the leaves among the nodes. */
function numberedTrees(call: OnnxCall, prefix: 'target' | 'class'): Omit<Ensemble, 'targets' | 'aggregate'> {
  const modes = call.read('nodes_modes', ({ texts }) => texts.map(toText));
  const columns = ['treeids', 'nodeids', 'featureids', 'truenodeids', 'falsenodeids'].map((name) => `nodes_${name}`);
  const [trees, ids, features, trues, falses] = columnsOf(call, modes.length, columns);
  const thresholds = withLength(realsOf(call, 'nodes_values'), modes.length, 'thresholds');
  const byTree = new Map<number, Map<number, Branch>>();
  const [inner, roots]: [number[], Branch[]] = [[], []];
  for (const [at, mode] of modes.entries()) {
    const branch = mode === 'LEAF' ? -1 - (at - inner.length) : inner.push(at) - 1;
    if (!byTree.has(trees[at])) roots.push(branch);
    byTree.set(trees[at], (byTree.get(trees[at]) ?? new Map()).set(ids[at], branch));
  }
  const find = (tree: number, id: number): Branch =>
    byTree.get(tree)?.get(id) ?? refuse(`no node ${id} in tree ${tree}`);
  const isNanTrue = nanRule(call);
  const decisions = inner.map((at) => {
    const comparison = lookUp(MODES, modes[at]) ?? refuse(`the mode ${quoted(modes[at])}`);
    const [whereTrue, whereFalse] = [find(trees[at], trues[at]), find(trees[at], falses[at])];
    const nanIsTrue = isNanTrue(at, comparison);
    return { feature: features[at], comparison, values: [thresholds[at]], whereTrue, whereFalse, nanIsTrue };
  });
  const weights = realsOf(call, `${prefix}_weights`);
  const [inTrees, atNodes, targets] = columnsOf(
    call,
    weights.length,
    ['treeids', 'nodeids', 'ids'].map((name) => `${prefix}_${name}`),
  );
  const votes = weights
    .map((weight, at) => ({ leaf: -1 - find(inTrees[at], atNodes[at]), target: targets[at], weight }))
    .filter(({ leaf }) => leaf >= 0);
  return { decisions, roots, leafCount: modes.length - inner.length, votes };
}

function withBase(call: OnnxCall, scores: Node): Node {
  const base = realsOf(call, 'base_values');
  if (base.length === 0) return scores;
  return compute('add', scores, vector(scores.dtype, withLength(base, fixed(scores.shape[1]), 'base values')));
}

function regressor(call: OnnxCall): Node {
  const [targets, aggregate] = [call.int('n_targets'), call.choice('aggregate_function', 'SUM', AGGREGATES)];
  const scores = ensembleScores(featuresOf(call), { ...numberedTrees(call, 'target'), targets, aggregate });
  return transformed(call, withBase(call, scores));
}

/** For two classes, exporters store one score: a forest's share of the votes, or a boosted model's logit. */
function classifier(call: OnnxCall): Value[] {
  const trees = numberedTrees(call, 'class');
  const { count } = classesOf(call, 'classlabels_int64s');
  const isBinary = count === 2 && new Set(trees.votes.map(({ target }) => target)).size === 1;
  const votes = isBinary ? trees.votes.map((vote) => ({ ...vote, target: 0 })) : trees.votes;
  const scores = ensembleScores(featuresOf(call), { ...trees, votes, targets: isBinary ? 1 : count, aggregate: 'sum' });
  const isShare = call.text('post_transform', 'NONE') === 'NONE' && votes.every(({ weight }) => weight >= 0);
  return classified(call, 'classlabels_int64s', withBase(call, scores), isShare);
}

/** The sets of all nodes that have one, each ended by a NaN. */
function setsOf(call: OnnxCall): number[][] {
  const sets: number[][] = [[]];
  for (const value of call.attribute('membership_values') ? call.elements('membership_values') : []) {
    if (Number.isNaN(value)) sets.push([]);
    else sets[sets.length - 1].push(value);
  }
  return sets.reverse();
}

function ensemble(call: OnnxCall): Node {
  const coded = <Choice>(choices: Readonly<Record<string, Choice>>, name: string, code: number): Choice =>
    Object.values(choices)[code] ?? refuse(`${name} ${code}`);
  const [modes, weights] = [call.elements('nodes_modes'), call.elements('leaf_weights')];
  const columns = ['featureids', 'truenodeids', 'trueleafs', 'falsenodeids', 'falseleafs'].map(
    (name) => `nodes_${name}`,
  );
  const [features, trues, trueLeaves, falses, falseLeaves] = columnsOf(call, modes.length, columns);
  const thresholds = withLength(call.elements('nodes_splits'), modes.length, 'thresholds');
  const [sets, isNanTrue] = [setsOf(call), nanRule(call)];
  const branch = (id: number, isLeaf: number): Branch => (id < 0 ? refuse('a negative link') : isLeaf ? -1 - id : id);
  const decisions = modes.map((mode, at) => {
    const comparison = coded(MODES, 'the mode', mode);
    return {
      feature: features[at],
      comparison,
      values: mode === MEMBER ? (sets.pop() ?? refuse('too few sets')) : [thresholds[at]],
      whereTrue: branch(trues[at], trueLeaves[at]),
      whereFalse: branch(falses[at], falseLeaves[at]),
      nanIsTrue: isNanTrue(at, comparison),
    };
  });
  const [targets] = columnsOf(call, weights.length, ['leaf_targetids']);
  const scores = ensembleScores(featuresOf(call), {
    decisions,
    roots: call.table('tree_roots').map((id) => branch(id, 0)),
    leafCount: weights.length,
    votes: weights.map((weight, leaf) => ({ leaf, target: targets[leaf], weight })),
    targets: call.int('n_targets'),
    aggregate: coded(AGGREGATES, 'aggregate_function', call.int('aggregate_function', 1)),
  });
  return coded(TRANSFORMS, 'post_transform', call.int('post_transform', 0))(scores);
}

export const TREES: ItemLowerings = {
  TreeEnsemble: ensemble,
  TreeEnsembleClassifier: classifier,
  TreeEnsembleRegressor: regressor,
};
