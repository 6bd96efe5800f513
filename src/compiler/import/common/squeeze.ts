/**
 * A squeeze with no axes also drops a free extent that happens to be 1 in a call, which no plan can. That does no harm
 * until an operator looks at the axes, and from then on a call must not have such an extent.
 */
import { assumeDifferent, assumeEqual } from '../../graph/assumptions.js';
import type { Node } from '../../graph/node.js';
import { isElementwise } from '../../graph/ops/elementwise.js';
import { dropAxes, reshape, withRank } from '../../graph/ops/reshape.js';
import { slice } from '../../graph/ops/slice.js';
import { axesIn, product } from '../../vocabulary/shapes.js';
import { isFixed, sameSizes } from '../../vocabulary/size.js';

const squeezed = new WeakSet<Node>();

/** Makes a free extent that must be 1 a fixed one, so that no check of the reshape involves the batch. */
function onlyEntry(x: Node, axis: number): Node {
  assumeEqual(x.shape[axis], 1);
  return slice(x, axis, 0, 1);
}

/** Drops the axes or, if there are none, every axis of extent 1. */
export function squeeze(x: Node, axes: readonly number[] = []): Node {
  if (axes.length > 0) return dropAxes(axesIn(x.shape.length, axes).reduce(onlyEntry, x), axes);
  const result = reshape(
    x,
    x.shape.filter((extent) => extent !== 1),
  );
  if (result.shape.every(isFixed)) return result;
  // A node of its own, as there may have been no axis to drop.
  const marked = result === x ? reshape(withRank(x, x.shape.length + 1), x.shape) : result;
  squeezed.add(marked);
  return marked;
}

/** Call it with the inputs and the results of each of a model's operators. */
export function checkSqueezed(inputs: readonly (Node | undefined)[], results: readonly Node[]): void {
  const doubtful = inputs.filter((x): x is Node => x !== undefined && squeezed.has(x));
  if (doubtful.length === 0) return;
  const [{ shape }] = doubtful;
  const isBlind = (x: Node): boolean =>
    squeezed.has(x)
      ? sameSizes(x.shape, shape)
      : product(x.shape) === 1 || (isElementwise(x) && x.inputs.every(isBlind));
  const isPassedOn = (x: Node): boolean => 'op' in x && sameSizes(x.shape, shape) && isBlind(x);
  if (results.every(isPassedOn)) for (const result of results) squeezed.add(result);
  else for (const extent of doubtful.flatMap((x) => x.shape)) assumeDifferent(extent, 1);
}
