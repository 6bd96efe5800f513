/** The indices that put an axis in order. Equal keys keep their order, and NaN is the greatest. */

import { memoised } from '../../vocabulary/order.js';
import { axisIn, countOf, range } from '../../vocabulary/shapes.js';
import { makeNode, type Node } from '../node.js';
import { flat, type Rules, rowsWhere } from '../rules.js';
import { numbersOf } from '../tensors.js';

declare module '../node.js' {
  interface Operations {
    sort: { readonly axis: number; readonly isFalling: boolean };
  }
}

function compare(a: number, b: number): number {
  return Number.isNaN(a) || Number.isNaN(b)
    ? Number(Number.isNaN(a)) - Number(Number.isNaN(b))
    : Number(a > b) - Number(a < b);
}

const SORT: Rules<'sort'> = {
  ...flat(),
  op: 'sort',
  type: (_, [keys]) => ({ dtype: 'int64', shape: keys.shape }),
  value({ axis, isFalling }, inputs, { shape }) {
    const [keys] = numbersOf(inputs) ?? [];
    if (!keys) return undefined;
    const stride = countOf(shape.slice(axis + 1));
    const orderOf = memoised((first: number) =>
      range(0, shape[axis]).sort(
        (a, b) => compare(keys[first + a * stride], keys[first + b * stride]) * (isFalling ? -1 : 1),
      ),
    );
    return (at) => {
      const place = Math.floor(at / stride) % shape[axis];
      return orderOf(at - place * stride)[place];
    };
  },
  rows: rowsWhere((node, from, axis) => from === axis && axis !== node.axis),
  batch: ({ axis, isFalling }, [keys]) => sortOrder(keys as Node, axis + 1, isFalling),
};

export function sortOrder(keys: Node, axis: number, isFalling: boolean): Node {
  return makeNode(SORT, { axis: axisIn(keys.shape.length, axis), isFalling }, [keys]);
}
