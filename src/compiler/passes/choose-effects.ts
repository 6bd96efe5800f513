import { UsageError } from '../../errors.js';
import { COMPUTED, type Effect } from '../graph/effects.js';
import { type Graph, type Node, rulesOf } from '../graph/node.js';
import { ancestorsOf, liveNodes } from '../graph/rewrite.js';
import { quoted, refuse } from '../refusal.js';
import { extentsIn, type Size } from '../vocabulary/size.js';

export interface EffectOptions {
  /** Compiles layers that were saved in training mode as they are. */
  readonly keepDropout?: boolean;
  /** The model was put in evaluation mode as it was read, as TorchScript is. */
  readonly isSetToEval?: boolean;
  /** False leaves out the model's assertions on values. */
  readonly asserts?: boolean;
}

const computedIn = (sizes: readonly Size[]): string[] =>
  sizes.flatMap(extentsIn).filter((name) => name.startsWith(COMPUTED));

/** Of the `effects`, the computed extents that the graph needs, and those that they need in turn. */
function extentsFor(graph: Graph, effects: readonly Effect[]): Effect[] {
  const shaped = graph.outputs.find(({ node }) => computedIn(node.shape).length > 0);
  if (shaped) refuse(`the output ${quoted(shaped.name)}, whose shape depends on the values in a call`);
  const namesIn = (nodes: readonly Node[]): string[] =>
    computedIn(nodes.flatMap((node) => [...node.shape, ...(rulesOf(node).sizes?.(node) ?? [])]));
  const names = new Set([
    ...namesIn(liveNodes(graph)),
    ...computedIn(graph.assumptions.flatMap(({ left, right }) => [left, right])),
  ]);
  const found: Effect[] = [];
  for (const name of names) {
    found.push(
      effects.find(({ kind, text }) => kind === 'extent' && text === name) ??
        refuse('a shape inside a loop that depends on the values in a call'),
    );
    for (const earlier of namesIn(ancestorsOf([found[found.length - 1].node]))) names.add(earlier);
  }
  return found;
}

/** Keeps the effects that a plan has. A layer in training mode is most often a forgotten `eval()`. */
export function chooseEffects(graph: Graph, { keepDropout, isSetToEval, asserts = true }: EffectOptions): Graph {
  const { effects = [] } = graph;
  const unchecked = asserts && effects.find(({ kind }) => kind === 'unchecked');
  if (unchecked) refuse(`an assertion that cannot be compiled: ${unchecked.text}. --no-asserts leaves it out`);
  const wanted = effects.filter(
    ({ kind, isKept }) => kind === 'update' || (kind === 'assertion' && (asserts || isKept)),
  );
  const needed = new Set([...wanted, ...extentsFor({ ...graph, effects: wanted }, effects)]);
  const kept = { ...graph, effects: effects.filter((effect) => needed.has(effect)) };
  const live = new Set(liveNodes(kept));
  const training = effects.find(({ kind, node }) => kind === 'training' && live.has(node));
  if (training && !keepDropout) {
    throw new UsageError(
      `the model was saved in training mode, as its ${training.text} shows, so it would not give the results that it was ` +
        'trained for. Call model.eval() before you export it, or in TensorFlow pass training=False. If you want it so, as for ' +
        'Monte Carlo dropout, add --keep-dropout.',
    );
  }
  if (keepDropout && isSetToEval && !training && ![...live].some(({ op }) => op === 'random')) {
    throw new UsageError(
      '--keep-dropout finds none to keep, since TorchScript is read as after eval(). Export the model with torch.export, ' +
        'or have it call its dropout with training=True.',
    );
  }
  const inside = kept.effects.find(({ node }) => node.regions.length > 0);
  return inside ? refuse(`an ${inside.kind}, ${quoted(inside.text)}, inside a loop`) : kept;
}
