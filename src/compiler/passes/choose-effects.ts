import { UsageError } from '../../errors.js';
import type { Graph } from '../graph/node.js';
import { liveNodes } from '../graph/rewrite.js';
import { quoted, refuse } from '../refusal.js';

export interface EffectOptions {
  /** Compiles layers that were saved in training mode as they are. */
  readonly keepDropout?: boolean;
  /** False leaves out the model's assertions on values. */
  readonly asserts?: boolean;
}

/** Keeps the effects that a plan has. A layer in training mode is most often a forgotten `eval()`. */
export function chooseEffects(graph: Graph, { keepDropout, asserts = true }: EffectOptions): Graph {
  const { effects = [] } = graph;
  const unchecked = asserts && effects.find(({ kind }) => kind === 'unchecked');
  if (unchecked) refuse(`an assertion that cannot be compiled: ${unchecked.text}. --no-asserts leaves it out`);
  const kept = {
    ...graph,
    effects: effects.filter(({ kind, isKept }) => kind === 'update' || (kind === 'assertion' && (asserts || isKept))),
  };
  const live = new Set(liveNodes(kept));
  const training = effects.find(({ kind, node }) => kind === 'training' && live.has(node));
  if (training && !keepDropout) {
    throw new UsageError(
      `the model was saved in training mode, as its ${training.text} shows, so it would not give the results that it was ` +
        'trained for. Call model.eval() before you export it. If you want it so, as for Monte Carlo dropout, add --keep-dropout.',
    );
  }
  const inside = kept.effects.find(({ node }) => node.regions.length > 0);
  return inside ? refuse(`an ${inside.kind}, ${quoted(inside.text)}, inside a loop`) : kept;
}
