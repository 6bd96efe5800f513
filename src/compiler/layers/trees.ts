/** Ensembles of decision trees. */

import { assumeAtLeast } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { constant } from '../graph/ops/constant.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { take } from '../graph/ops/gather.js';
import { identityOf, reduce } from '../graph/ops/reduce.js';
import { dropAxes } from '../graph/ops/reshape.js';
import { type Forest, leavesReached } from '../graph/ops/trees.js';
import { makeTensor, numericElements } from '../graph/tensors.js';
import { LIMITS } from '../limits.js';
import { refuse } from '../refusal.js';
import { postOrder } from '../vocabulary/order.js';
import { withLength } from '../vocabulary/shapes.js';
import type { PlanDType } from '../vocabulary/types.js';

export type Comparison = 'atMost' | 'below' | 'atLeast' | 'above' | 'among' | 'notAmong';

export interface Decision {
  readonly feature: number;
  readonly comparison: Comparison;
  /** One threshold, or the members of a set. */
  readonly values: readonly number[];
  readonly whereTrue: Branch;
  readonly whereFalse: Branch;
  readonly nanIsTrue: boolean;
}

/** A number is a leaf, or a decision's place in their list. */
export type Branch = { readonly leaf: number } | { readonly decision: number };

/** The one kind of node that the engine has. A number is a leaf. */
interface Split {
  readonly feature: number;
  readonly threshold: number;
  readonly low: Split | number;
  readonly high: Split | number;
  readonly nanIsLow: boolean;
}

/** The greatest double below `value`, or NaN, which nothing is at most, if there is none. */
function justBelow(value: number): number {
  if (value === 0) return -Number.MIN_VALUE;
  const bits = new BigInt64Array(Float64Array.of(value).buffer);
  bits[0] += value > 0 ? -1n : 1n;
  return Number.isNaN(value) ? value : new Float64Array(bits.buffer)[0];
}

/** A float32 is at most the value exactly when it is at most the result. */
function roundedDown(value: number): number {
  const single = Float32Array.of(value);
  if (single[0] > value) new Int32Array(single.buffer)[0] += value > 0 ? -1 : 1;
  return single[0];
}

function splitOf(
  { feature, comparison, values, nanIsTrue }: Decision,
  yes: Split | number,
  no: Split | number,
): Split | number {
  const isTurned = comparison === 'atLeast' || comparison === 'above' || comparison === 'notAmong';
  const [inside, outside, nanIsLow] = isTurned ? [no, yes, !nanIsTrue] : [yes, no, nanIsTrue];
  if (comparison !== 'among' && comparison !== 'notAmong') {
    const isStrict = comparison === 'below' || comparison === 'atLeast';
    return { feature, threshold: isStrict ? justBelow(values[0]) : values[0], low: inside, high: outside, nanIsLow };
  }
  // A binary search, which a NaN leaves at its first member.
  const search = (members: readonly number[]): Split => {
    const half = members.length >> 1;
    if (half > 0) {
      const [low, high] = [search(members.slice(0, half)), search(members.slice(half))];
      return { feature, threshold: members[half - 1], low, high, nanIsLow: true };
    }
    const notBelow = { feature, threshold: members[0], low: inside, high: outside, nanIsLow };
    return { feature, threshold: justBelow(members[0]), low: outside, high: notBelow, nanIsLow: false };
  };
  return search(values.length > 0 ? values.toSorted((a, b) => a - b) : [NaN]);
}

function forestOf(decisions: readonly Decision[], roots: readonly Branch[], dtype: PlanDType): Forest {
  const decisionsAmong = (branches: readonly Branch[]): Decision[] =>
    branches.flatMap((own) => ('leaf' in own ? [] : (decisions[own.decision] ?? refuse('a link to no node'))));
  const splits = new Map<Decision, Split | number>();
  const find = (own: Branch): Split | number =>
    'leaf' in own ? own.leaf : (splits.get(decisions[own.decision]) as Split);
  for (const own of postOrder(decisionsAmong(roots), ({ whereTrue, whereFalse }) =>
    decisionsAmong([whereTrue, whereFalse]),
  )) {
    splits.set(own, splitOf(own, find(own.whereTrue), find(own.whereFalse)));
  }
  const isSplit = (own: Split | number): own is Split => typeof own !== 'number';
  // Each tree's nodes lie together, and each before its children.
  const order = postOrder(roots.map(find).filter(isSplit).reverse(), ({ low, high }) =>
    [high, low].filter(isSplit),
  ).reverse();
  const places = new Map(order.map((own, at) => [own, at]));
  const link = (own: Split | number): number => (isSplit(own) ? (places.get(own) as number) : -1 - own);
  return {
    roots: Int32Array.from(roots.map(find), link),
    nodes: Int32Array.from(order.flatMap((own) => [own.feature, link(own.low), link(own.high), Number(own.nanIsLow)])),
    thresholds: Float64Array.from(order, ({ threshold }) => (dtype === 'float32' ? roundedDown(threshold) : threshold)),
  };
}

export interface Vote {
  readonly leaf: number;
  readonly target: number;
  readonly weight: number;
}

export interface Ensemble {
  readonly decisions: readonly Decision[];
  readonly roots: readonly Branch[];
  readonly leafCount: number;
  readonly votes: readonly Vote[];
  readonly targets: number;
  readonly aggregate: 'sum' | 'mean' | 'min' | 'max';
}

/** From `[rows, features]` to `[rows, targets]`. A target that no tree votes for is 0. */
export function ensembleScores(x: Node, { decisions, roots, leafCount, votes, targets, aggregate }: Ensemble): Node {
  const features = withLength(x.shape, 2, 'axes')[1];
  if (roots.length === 0 || targets < 1) refuse(`${roots.length} trees for ${targets} targets`);
  if (decisions.some(({ feature }) => feature < 0)) refuse('a negative feature');
  assumeAtLeast(
    features,
    decisions.reduce((most, { feature }) => Math.max(most, feature + 1), 0),
  );
  const branches = [...roots, ...decisions.flatMap((own) => [own.whereTrue, own.whereFalse])];
  if (branches.some((own) => 'leaf' in own && !(own.leaf >= 0 && own.leaf < leafCount))) refuse('a link to no leaf');
  if (leafCount * targets > LIMITS.foldedElements) refuse(`${leafCount} leaves for ${targets} targets`);
  const reduction = aggregate === 'mean' ? 'sum' : aggregate;
  const absent = identityOf(reduction, x.dtype);
  const table = numericElements(x.dtype, leafCount * targets).fill(absent);
  for (const { leaf, target, weight } of votes) {
    if (!(target >= 0 && target < targets)) refuse(`a vote for target ${target} of ${targets}`);
    const at = leaf * targets + target;
    table[at] = reduction === 'sum' ? table[at] + weight : Math[reduction](table[at], weight);
  }
  const leaves = leavesReached(x, forestOf(decisions, roots, x.dtype));
  const found = take(constant(makeTensor(x.dtype, [leafCount, targets], table)), leaves, 0, 'lenient');
  const scores = dropAxes(reduce(reduction, found, [1]), [1]);
  if (aggregate === 'mean') return compute('divide', scores, roots.length);
  return aggregate === 'sum' ? scores : select(compute('equal', scores, absent), 0, scores);
}
