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

interface Decision {
  readonly feature: number;
  readonly comparison: Comparison;
  /** One threshold, or the members of a set. */
  readonly values: readonly number[];
  readonly whereTrue: Branch;
  readonly whereFalse: Branch;
  readonly nanIsTrue: boolean;
}

/** A decision's place in their list, or `-1 - leaf`. */
export type Branch = number;

/** Adds the one kind of node that the engine has, and gives its link. */
type Split = (threshold: number, low: Branch, high: Branch, nanIsLow: boolean) => Branch;

const [double, single] = [new Float64Array(1), new Float32Array(1)];
const [doubleBits, singleBits] = [new BigInt64Array(double.buffer), new Int32Array(single.buffer)];

/** The greatest double below `value`, or NaN, which nothing is at most, if there is none. */
function justBelow(value: number): number {
  if (value === 0 || Number.isNaN(value)) return value - Number.MIN_VALUE;
  double[0] = value;
  doubleBits[0] += value > 0 ? -1n : 1n;
  return double[0];
}

/** A float32 is at most the value exactly when it is at most the result. */
function roundedDown(value: number): number {
  single[0] = value;
  if (single[0] > value) singleBits[0] += value > 0 ? -1 : 1;
  return single[0];
}

function splitsOf({ comparison, values, nanIsTrue }: Decision, yes: Branch, no: Branch, split: Split): Branch {
  const isTurned = comparison === 'atLeast' || comparison === 'above' || comparison === 'notAmong';
  const [inside, outside, nanIsLow] = isTurned ? [no, yes, !nanIsTrue] : [yes, no, nanIsTrue];
  if (comparison === 'atMost' || comparison === 'above') return split(values[0], inside, outside, nanIsLow);
  if (comparison === 'below' || comparison === 'atLeast') return split(justBelow(values[0]), inside, outside, nanIsLow);
  // A binary search, which a NaN leaves at its first member.
  const search = (members: readonly number[]): Branch => {
    const half = members.length >> 1;
    return half > 0
      ? split(members[half - 1], search(members.slice(0, half)), search(members.slice(half)), true)
      : split(justBelow(members[0]), outside, split(members[0], inside, outside, nanIsLow), false);
  };
  return search(values.length > 0 ? values.toSorted((a, b) => a - b) : [NaN]);
}

/** Nodes are made after their children, a tree at a time, and then put in the opposite order. */
function forestOf(decisions: readonly Decision[], roots: readonly Branch[], dtype: PlanDType): Forest {
  const [nodes, thresholds]: number[][] = [[], []];
  const made = new Int32Array(decisions.length);
  const isMade = new Uint8Array(decisions.length);
  const linkOf = (own: Branch): Branch => (own < 0 ? own : made[own]);
  const waiting = (...branches: Branch[]): Branch[] => branches.filter((own) => own >= 0 && !isMade[own]);
  for (const root of roots.toReversed()) {
    for (const at of postOrder(waiting(root), (own) => waiting(decisions[own].whereFalse, decisions[own].whereTrue))) {
      const { feature, whereTrue, whereFalse } = decisions[at];
      isMade[at] = 1;
      made[at] = splitsOf(decisions[at], linkOf(whereTrue), linkOf(whereFalse), (threshold, low, high, nanIsLow) => {
        nodes.push(Number(nanIsLow), high, low, feature);
        return thresholds.push(dtype === 'float32' ? roundedDown(threshold) : threshold) - 1;
      });
    }
  }
  const turned = (link: Branch): Branch => (link < 0 ? link : thresholds.length - 1 - link);
  return {
    roots: Int32Array.from(roots, (root) => turned(linkOf(root))),
    nodes: new Int32Array(nodes).reverse().map((entry, at) => (at % 4 === 1 || at % 4 === 2 ? turned(entry) : entry)),
    thresholds: new Float64Array(thresholds).reverse(),
  };
}

interface Vote {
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
  const leads = (own: Branch): boolean => own >= -leafCount && own < decisions.length;
  if (!roots.every(leads) || !decisions.every((own) => leads(own.whereTrue) && leads(own.whereFalse)))
    refuse('a link to nothing');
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
