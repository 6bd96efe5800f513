import type { Node } from '../graph/node.js';
import { input } from '../graph/ops/input.js';
import { ancestorsOf } from '../graph/rewrite.js';
import { tangentsOf } from './tangent.js';
import { adjointsOf } from './transpose.js';

/**
 * Σ adjointᵀ · ∂result/∂x for each of `wrt`, which may be any real nodes; nothing where no result depends on it. This is
 * `torch.autograd.grad`, and it can be differentiated again.
 */
export function gradientsOf(
  results: readonly (readonly [result: Node, adjoint: Node])[],
  wrt: readonly Node[],
): (Node | undefined)[] {
  const values = results.map(([result]) => result);
  const changes = new Map(wrt.map((x) => [x, input('change', x.dtype, x.shape)]));
  const given = tangentsOf(values, changes).flatMap((tangent, at) =>
    tangent ? [[tangent, results[at][1]] as const] : [],
  );
  return adjointsOf(
    wrt.map((x) => changes.get(x) as Node),
    given,
    new Set(ancestorsOf(values)),
  );
}
