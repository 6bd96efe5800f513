/**
 * A loop that the data may end is one of a fixed trip count, whose states stay as they are once it has ended. So passes
 * and derivatives need no case for it, and to stop early is only a saving.
 */

import type { Effect } from '../../graph/effects.js';
import type { Node } from '../../graph/node.js';
import { filled } from '../../graph/ops/broadcast.js';
import { cast } from '../../graph/ops/cast.js';
import { compute, select } from '../../graph/ops/elementwise.js';
import { reshape } from '../../graph/ops/reshape.js';
import { ancestorsOf, paired, rewriteNodes } from '../../graph/rewrite.js';
import { repeated } from '../../vocabulary/shapes.js';
import { sameSizes } from '../../vocabulary/size.js';
import type { Body } from './scans.js';

/** Whether there is a first iteration, and another after this one: for the whole batch, or for each of its rows. */
export interface Test {
  readonly enters: Node;
  readonly goesOn: Node;
  /** Where rows stop by themselves, the body's own nodes that say which are still going. */
  readonly masks: readonly Node[];
}

function unspread(x: Node): Node {
  return x.op === 'reshape' || x.op === 'broadcast' ? unspread(x.inputs[0]) : x;
}

/** Whether `b` is the same calculation as `a`, on `values` in place of the states. */
function isSameOn(a: Node, b: Node, values: ReadonlyMap<Node, Node>): boolean {
  return paired(a, b, (x, y) => (values.has(x) ? values.get(x) === y : undefined)) !== undefined;
}

/** Under `vmap` a loop goes on while any row does, and its body leaves the others alone. That is a test of each row. */
export function testOf({ firsts, nexts }: Body, enters: Node, goesOn: Node, hasOneTest = false): Test {
  const [first, next] = [enters, goesOn]
    .map(unspread)
    .map((x) => (x.op === 'reduce' && x.reduction === 'max' && x.dtype === 'bool' ? unspread(x.inputs[0]) : undefined));
  const masks = [...nexts].map(([state, value]) =>
    value.op === 'elementwise' && value.operator === 'select' && value.inputs[2] === state
      ? unspread(value.inputs[0])
      : undefined,
  );
  if (
    first &&
    next &&
    masks.length > 0 &&
    masks.every((mask) => mask && (hasOneTest || isSameOn(mask, first, firsts)) && isSameOn(mask, next, nexts))
  ) {
    const [mask] = masks as Node[];
    const atFirst = rewriteNodes(ancestorsOf([mask]), (node, original) => firsts.get(original) ?? node);
    return { enters: atFirst(mask), goesOn: next, masks: masks as Node[] };
  }
  const truthOf = (x: Node): Node => cast(reshape(x, []), 'bool');
  return { enters: truthOf(enters), goesOn: truthOf(goesOn), masks: [] };
}

/** Gives the body a state that says whether it is still going, and has it change no other state once that is false. */
export function stopOn(body: Body, { enters, goesOn, masks }: Test): Node {
  const going = body.carry(enters);
  const nodes = ancestorsOf([goesOn, ...body.nexts.values()]);
  const current = rewriteNodes(masks.length > 0 ? nodes : [], (node, original) =>
    masks.includes(original) ? going : node,
  );
  for (const [state, next] of body.nexts)
    body.next(state, masks.length > 0 ? current(next) : select(going, next, state));
  body.next(going, masks.length > 0 ? current(goesOn) : compute('and', going, goesOn));
  body.going = going;
  return going;
}

/** A state that says whether the assertion has held in every iteration that counted. */
export function heldSoFar(body: Body, going: Node, { node: holds, isKept }: Effect): Node {
  const state = body.carry(filled('bool', holds.shape, 1));
  const rest = holds.shape.length - going.shape.length;
  const isRowByRow = rest >= 0 && sameSizes(going.shape, holds.shape.slice(0, going.shape.length));
  const counted = isRowByRow
    ? compute('or', compute('not', reshape(going, [...going.shape, ...repeated(1, rest)])), holds)
    : holds;
  body.next(state, compute('and', state, counted));
  // An inner loop that never ends must not be run again and again.
  if (isKept && isRowByRow && rest === 0) body.next(going, compute('and', body.nexts.get(going) as Node, holds));
  return state;
}
