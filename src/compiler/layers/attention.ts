/** Scaled dot-product attention, on `[…, heads, places, features]`. */
import type { Node } from '../graph/node.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, select } from '../graph/ops/elementwise.js';
import { placesAlong } from '../graph/ops/iota.js';
import { matmul } from '../graph/ops/matmul.js';
import { reduce } from '../graph/ops/reduce.js';
import { moveAxis } from '../graph/ops/transpose.js';
import { quotient } from '../vocabulary/shapes.js';
import type { Size } from '../vocabulary/size.js';
import { repeat } from './axes.js';
import { softmax } from './softmax.js';

interface AttentionOptions {
  /** A scalar. Without it, one over the root of the number of features. */
  readonly scale?: Node;
  /** Either true where a query may see a key, or a term to add to the scores. */
  readonly mask?: Node;
  /** Query `i` sees the keys up to `i + causalOffset`. */
  readonly causalOffset?: Size;
}

/** A softmax that gives 0, and not NaN, where every entry is minus infinity. */
export function softmaxOrZero(x: Node, axes: readonly number[]): Node {
  const isBlind = compute('equal', reduce('max', compute('detach', x), axes), -Infinity);
  return select(isBlind, 0, softmax(select(isBlind, 0, x), axes));
}

/** Keys or values with as many heads as the queries: each serves a group of neighbouring ones. */
export function sharedAmongHeads(x: Node, queries: Node): Node {
  const [own, wanted] = [x, queries].map(({ shape }) => shape.at(-3) ?? 1);
  return own === 1 ? x : repeat(x, x.shape.length - 3, quotient([wanted], [own]), false);
}

/** The share that each query gives each key. */
export function attentionWeights(queries: Node, keys: Node, options: AttentionOptions = {}): Node {
  const { mask, causalOffset } = options;
  const scale = options.scale ?? compute('rsqrt', scalar(queries.dtype, queries.shape.at(-1) ?? 1));
  let scores = matmul(compute('multiply', queries, scale), moveAxis(keys, -1, -2));
  if (causalOffset !== undefined) {
    const [query, key] = [2, 1].map((back) => placesAlong(scores.shape, scores.shape.length - back));
    scores = select(
      compute('lessOrEqual', key, compute('add', query, scalar('int64', causalOffset))),
      scores,
      -Infinity,
    );
  }
  if (!mask) return softmax(scores, [-1]);
  const masked =
    mask.dtype === 'bool' ? select(mask, scores, -Infinity) : compute('add', scores, cast(mask, scores.dtype));
  return softmaxOrZero(masked, [-1]);
}

export function attend(queries: Node, keys: Node, values: Node, options?: AttentionOptions): Node {
  return matmul(attentionWeights(queries, keys, options), values);
}
