/** A sparse matrix is a dense node like any other. Only a product looks behind it, and then it is never computed. */

import { assumeEqual } from '../graph/assumptions.js';
import type { Node } from '../graph/node.js';
import { filled } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute } from '../graph/ops/elementwise.js';
import { take } from '../graph/ops/gather.js';
import { matmul } from '../graph/ops/matmul.js';
import { reshape, withRank } from '../graph/ops/reshape.js';
import { scatter } from '../graph/ops/scatter.js';
import { product, type Shape } from '../vocabulary/shapes.js';
import { transposed } from './matrices.js';

/** Three lists of one length. Values at one place add up. */
export type SparseEntries = Readonly<Record<'rows' | 'columns' | 'values', Node>>;

const ENTRIES = new WeakMap<Node, SparseEntries>();

export function sparseMatrix(entries: SparseEntries, shape: Shape): Node {
  const [rows, columns] = [entries.rows, entries.columns].map((own) => cast(own, 'int64'));
  const places = compute('add', compute('multiply', rows, scalar('int64', shape[1])), columns);
  const dense = reshape(
    scatter('sum', filled(entries.values.dtype, [product(shape)], 0), places, entries.values, 0, 'strict'),
    shape,
  );
  ENTRIES.set(dense, entries);
  return dense;
}

function entriesOf(x: Node): SparseEntries | undefined {
  const own = x.op === 'transpose' ? ENTRIES.get(x.inputs[0]) : undefined;
  return own ? { ...own, rows: own.columns, columns: own.rows } : ENTRIES.get(x);
}

/** NumPy's `matmul`, where either factor may be sparse. An entry that is absent multiplies nothing, not even a NaN. */
export function sparseOrDenseProduct(x: Node, y: Node): Node {
  const [left, right] = [x, y].map(entriesOf);
  if (!right) {
    if (!left) return matmul(x, y);
    return y.shape.length === 1
      ? sparseOrDenseProduct(y, transposed(x))
      : transposed(sparseOrDenseProduct(transposed(y), transposed(x)));
  }
  assumeEqual(x.shape[x.shape.length - 1], y.shape[0]);
  const terms = compute('multiply', take(x, right.rows, -1, 'strict'), right.values);
  const zeros = filled(x.dtype, x.shape.with(-1, y.shape[1]), 0);
  return scatter('sum', zeros, withRank(right.columns, x.shape.length), terms, -1, 'strict');
}
