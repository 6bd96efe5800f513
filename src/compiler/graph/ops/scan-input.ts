/** Enters a loop: in each iteration, the next entry of the input's axis 0. */

import { refuse } from '../../refusal.js';
import { assumeEqual } from '../assumptions.js';
import { makeNode, type Node } from '../node.js';
import { entering, type Region } from '../regions.js';
import { linear, none, notLinear, type Rules, rowsWhere } from '../rules.js';
import { moveAxis } from './transpose.js';

declare module '../node.js' {
  interface Operations {
    scanInput: { readonly region: Region };
  }
}

const SCAN_INPUT: Rules<'scanInput'> = {
  op: 'scanInput',
  type({ region }, [x]) {
    assumeEqual(x.shape[0] ?? refuse('a loop over a scalar'), region.tripCount);
    return { dtype: x.dtype, shape: x.shape.slice(1) };
  },
  regions: entering,
  // Loops are run, and transposed, whole.
  value: none,
  transpose: notLinear,
  rows: rowsWhere((_, from, axis) => from === axis + 1),
  tangent: linear,
  batch: ({ region }, [x]) => scanInput(region, moveAxis(x as Node, 1, 0)),
};

export function scanInput(region: Region, x: Node): Node {
  return makeNode(SCAN_INPUT, { region }, [x]);
}
