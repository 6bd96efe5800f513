import { repeated, type Shape } from '../../vocabulary/shapes.js';
import type { Size } from '../../vocabulary/size.js';
import { assumeAtLeast } from '../assumptions.js';
import { makeNode, type Node } from '../node.js';
import { flat, type Rules } from '../rules.js';
import { reshape } from './reshape.js';

declare module '../node.js' {
  interface Operations {
    iota: { readonly count: Size };
  }
}

const IOTA: Rules<'iota'> = {
  ...flat(),
  op: 'iota',
  type: ({ count }) => ({ dtype: 'int64', shape: [count] }),
  value: () => (at) => at,
};

/** `0, 1, 2, …` as int64. */
export function iota(count: Size): Node {
  assumeAtLeast(count, 0);
  return makeNode(IOTA, { count }, []);
}

/** Each element's place along one axis, in a shape that broadcasts against `shape`. */
export function placesAlong(shape: Shape, axis: number): Node {
  return reshape(iota(shape[axis]), repeated<Size>(1, shape.length).with(axis, shape[axis]));
}
