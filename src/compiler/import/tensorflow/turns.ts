import type { Node } from '../../graph/node.js';
import { take } from '../../graph/ops/gather.js';
import type { Indexing } from '../../vocabulary/types.js';

export const entryPicked = (x: Node, axis: number, place: Node, indexing: Indexing): Node =>
  take(x, place, axis, indexing);
