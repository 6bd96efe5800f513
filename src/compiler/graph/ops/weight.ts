/** A stored tensor that keeps its name in the plan, and is never folded, since training may change it. */

import type { Weight } from '../../vocabulary/types.js';
import { makeNode, type NodeOf } from '../node.js';
import { flat, type Rules } from '../rules.js';
import type { Tensor } from '../tensors.js';

declare module '../node.js' {
  interface Operations {
    weight: { readonly value: Tensor; readonly weight: Weight };
  }
}

const WEIGHT: Rules<'weight'> = { ...flat(), op: 'weight', type: ({ value }) => value };

export function namedWeight(value: Tensor, weight: Weight): NodeOf<'weight'> {
  return makeNode(WEIGHT, { value, weight }, []);
}
