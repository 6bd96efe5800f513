/** The leaf that each row of `[rows, features]` reaches in each decision tree, as `[rows, trees]`. */

import { refuse } from '../../refusal.js';
import { withLength } from '../../vocabulary/shapes.js';
import { isFloat } from '../../vocabulary/types.js';
import { makeNode, type Node } from '../node.js';
import { flat, type Rules, rowsWhere } from '../rules.js';
import { numbersOf } from '../tensors.js';

/** As in docs/plan-format.md: a link or a root is a later node's index, or `-1 - leaf`. */
export interface Forest {
  readonly roots: Int32Array;
  /** For each node: a feature, the link for values up to the threshold, the other link, and 1 if NaN takes the first. */
  readonly nodes: Int32Array;
  readonly thresholds: Float64Array;
}

declare module '../node.js' {
  interface Operations {
    trees: { readonly forest: Forest };
  }
}

const TREES: Rules<'trees'> = {
  ...flat(),
  op: 'trees',
  type({ forest }, [x]) {
    if (!isFloat(x.dtype)) refuse(`features of type ${x.dtype}`);
    return { dtype: 'int64', shape: withLength(x.shape, 2, 'axes').with(1, forest.roots.length) };
  },
  value({ forest: { roots, nodes, thresholds } }, inputs) {
    const [features] = numbersOf(inputs) ?? [];
    if (!features) return undefined;
    return (at) => {
      const row = Math.floor(at / roots.length) * inputs[0].shape[1];
      let link = roots[at % roots.length];
      while (link >= 0) {
        const value = features[row + nodes[4 * link]];
        link = nodes[4 * link + (value <= thresholds[link] || (Number.isNaN(value) && nodes[4 * link + 3]) ? 1 : 2)];
      }
      return -1 - link;
    };
  },
  rows: rowsWhere((_, from, axis) => from === 0 && axis === 0),
};

export function leavesReached(x: Node, forest: Forest): Node {
  return makeNode(TREES, { forest }, [x]);
}
