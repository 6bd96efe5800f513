import type { Graph } from '../graph/node.js';
import { type Size, subtract, termsOf } from '../vocabulary/size.js';

/** The two free extents that are equal, if that is what `left = right` says. */
function pairIn(left: Size, right: Size): [string, string] | undefined {
  const [first, second, ...others] = termsOf(subtract(left, right));
  if (!second || others.length > 0 || first.coefficient !== -second.coefficient) return undefined;
  // A factor of both sides cancels, as when a batch and a length have been made one axis.
  const [own, other] = [first, second].map(({ factors }, at) =>
    factors.filter((factor) => ![second, first][at].factors.includes(factor)),
  );
  const [a, b, ...more] = [...own, ...other];
  const isAlike = first.factors.length === second.factors.length && own.length === 1 && more.length === 0;
  const isPair = isAlike && typeof a === 'string' && typeof b === 'string';
  return isPair ? [a, b] : undefined;
}

/**
 * Finds the free extents that the model needs to be equal, as the batches of two inputs that it joins, and gives each
 * the name of the first. A graph that is imported with those names has simpler shapes, and may have independent rows.
 */
export function equateExtents(graph: Graph): Map<string, string> {
  const names = [...new Set(graph.inputs.flatMap((x) => x.shape.filter((extent) => typeof extent === 'string')))];
  const leaders = new Map(names.map((name) => [name, name]));
  for (const { left, relation, right } of graph.assumptions) {
    const pair = relation === 'equal' ? pairIn(left, right)?.map((name) => leaders.get(name) ?? name) : undefined;
    if (!pair || pair[0] === pair[1] || !pair.every((name) => names.includes(name))) continue;
    const [kept, dropped] = pair.sort((a, b) => names.indexOf(a) - names.indexOf(b));
    for (const [name, leader] of leaders) if (leader === dropped) leaders.set(name, kept);
  }
  return new Map([...leaders].filter(([name, leader]) => name !== leader));
}
