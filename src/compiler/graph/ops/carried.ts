/** Enters a loop: the input in the first iteration, and afterwards the next value that the loop's outputs pair it with. */
import { makeNode, type Node } from '../node.js';
import { entering, type Region } from '../regions.js';
import { lifted, none, notLinear, type Rules, rowsWhere } from '../rules.js';
import { broadcast, zerosLike } from './broadcast.js';

declare module '../node.js' {
  interface Operations {
    carried: {
      readonly region: Region;
      /** Two that start alike are still not the same. */
      readonly identity: number;
      /** Once none of its elements is true, no state of the loop changes any more, so a plan may skip the rest. */
      readonly isGoing?: boolean;
    };
  }
}

const CARRIED: Rules<'carried'> = {
  op: 'carried',
  type: (_, [start]) => start,
  regions: entering,
  // Loops are run, and transposed, whole.
  value: none,
  transpose: notLinear,
  rows: rowsWhere((_, from, axis) => from === axis),
  tangent: (node, [start]) => carried(node.region, start ?? zerosLike(node)),
  batch: (node, stacks, count) =>
    carried(node.region, broadcast(lifted(node, stacks)[0], [count, ...node.shape]), node.isGoing),
};

let carriedCount = 0;

export function carried(region: Region, start: Node, isGoing?: boolean): Node {
  return makeNode(CARRIED, { region, identity: carriedCount++, isGoing }, [start]);
}
