/** Makes one value of two that have the same form: those of two branches, or of two iterations of a loop. */

import type { Node } from '../../../graph/node.js';
import { unevenAxis } from '../../../layers/selection.js';
import { refuse } from '../../../refusal.js';
import { sameSize, sameSizes } from '../../../vocabulary/size.js';
import { Gap } from '../../common/gaps.js';
import { Complex } from '../aten/complex.js';
import { Int, isNode, Scalar } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import type { Context } from '../python/context.js';
import { Dictionary, type Held, List, UNSET, Unbound } from '../python/values.js';

type Join = (a: Node, b: Node) => Node;
/** Is told of each tensor that is made, and of the two whose memory it may stand for. */
export type Relate = (made: Tensor, a: Tensor, b: Tensor) => void;

const isNumber = (value: unknown): value is Held =>
  value instanceof Scalar || value instanceof Int || typeof value === 'number' || typeof value === 'boolean';

function differ(): never {
  return refuse('values that differ in type, shape or length');
}

/**
 * `a` and `b` are values or the contents of cells. What differs must be tensors or numbers. Branches give `relate`, and
 * their tensors may differ in a computed extent.
 */
export function joined<Content>(context: Context, a: Content, b: Content, join: Join, relate?: Relate): Content {
  const inner = <Part>(one: Part, other: Part): Part => joined(context, one, other, join, relate);
  const of = (): unknown => {
    if (a === b || b === UNSET || a instanceof Gap || a === undefined) return a;
    if (a === UNSET || b instanceof Gap || b === undefined) return b;
    if (isNode(a) && isNode(b)) {
      const fits = sameSizes(a.shape, b.shape) || (relate && unevenAxis(a, b) !== undefined);
      return a.dtype === b.dtype && fits ? join(a, b) : differ();
    }
    if (a instanceof Int && b instanceof Int && sameSize(a.size, b.size)) return a;
    if (isNumber(a) && isNumber(b)) return new Scalar(inner(context.nodeOf(a), context.nodeOf(b)));
    if (a instanceof Tensor && b instanceof Tensor) {
      const inOrder = a.layout.inOrder && b.layout.inOrder;
      const made = Tensor.of(context.aten.heap, inner(a.read(), b.read()), { strides: undefined, inOrder });
      relate?.(made, a, b);
      return made;
    }
    if (a instanceof Complex && b instanceof Complex) return new Complex(inner(a.re, b.re), inner(a.im, b.im));
    if (a instanceof Unbound && b instanceof Unbound && a.axis === b.axis)
      return new Unbound(inner(a.tensor, b.tensor), a.axis);
    if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) return a.map((item, at) => inner(item, b[at]));
    if (a instanceof Map && b instanceof Map && a.size === b.size) {
      return new Map([...a].map(([key, entry]) => [key, inner(entry, b.get(key) ?? differ())]));
    }
    if (a instanceof List && b instanceof List) return context.list(inner(a.cell.get(), b.cell.get()));
    if (a instanceof Dictionary && b instanceof Dictionary)
      return context.dictionary([...inner(a.cell.get(), b.cell.get()).values()]);
    return differ();
  };
  return of() as Content;
}
