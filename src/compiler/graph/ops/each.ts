/** Enters a loop: in each turn, the next entry of the input's axis 0. */

import { refuse } from '../../refusal.js';
import { assumeEqual } from '../assumptions.js';
import { makeNode, type Node } from '../node.js';
import { entering, type Region } from '../regions.js';
import { linear, none, notLinear, type Rules, rowsWhere } from '../rules.js';
import { moveAxis } from './transpose.js';

declare module '../node.js' {
  interface Operations {
    each: { readonly region: Region };
  }
}

const EACH: Rules<'each'> = {
  op: 'each',
  type({ region }, [x]) {
    assumeEqual(x.shape[0] ?? refuse('a loop over a scalar'), region.turns);
    return { dtype: x.dtype, shape: x.shape.slice(1) };
  },
  regions: entering,
  // Loops are run, and transposed, whole.
  value: none,
  transpose: notLinear,
  rows: rowsWhere((_, from, axis) => from === axis + 1),
  tangent: linear,
  batch: ({ region }, [x]) => each(region, moveAxis(x as Node, 1, 0)),
};

export function each(region: Region, x: Node): Node {
  return makeNode(EACH, { region }, [x]);
}
