/** The stages from a model's file to a plan. */

import { UsageError } from '../errors.js';
import { MAX_RANK } from '../signature/types.js';
import { derivativeEntries, trainingEntries } from './derive/entries.js';
import { withAssumptions } from './graph/assumptions.js';
import { withEffects } from './graph/effects.js';
import type { Graph } from './graph/node.js';
import { cannotCompile } from './import/common/gaps.js';
import type { OpenModel } from './import/common/ports.js';
import { LIMITS } from './limits.js';
import { lower, newStreams } from './lower/lower.js';
import { chooseEffects, type EffectOptions } from './passes/choose-effects.js';
import { chooseLayouts } from './passes/choose-layouts.js';
import { dropRedundant } from './passes/drop-redundant.js';
import { equateExtents } from './passes/equate-extents.js';
import { expandFunctions } from './passes/expand-functions.js';
import { foldConstants } from './passes/fold-constants.js';
import { keepWeights, type TrainingOptions } from './passes/keep-weights.js';
import { mergeDuplicates } from './passes/merge-duplicates.js';
import { hoistFromLoops, sinkFromLoops } from './passes/move-out-of-loops.js';
import { narrowComposites } from './passes/narrow-composites.js';
import { proveRows } from './passes/prove-rows.js';
import { recogniseFunctions } from './passes/recognise-functions.js';
import { widen } from './passes/set-precision.js';
import { splitAssertions } from './passes/split-assertions.js';
import { unrollShortAxes } from './passes/unroll-short-axes.js';
import type { Program } from './plan/steps.js';
import { quoted, Refusal, refuse } from './refusal.js';

export interface CompileOptions extends TrainingOptions, EffectOptions {
  readonly derivatives?: boolean;
  /** The inputs to differentiate by. All real ones, if there are none. */
  readonly wrt?: readonly string[];
  readonly trainable?: boolean;
  readonly precision?: 'float64' | 'bfloat16';
  /** Sees the graph of each entry after each stage. */
  readonly observe?: (stage: string, graph: Graph) => void;
  /** Is told what a user should know of the plan. */
  readonly note?: (text: string) => void;
}

type Pass = (graph: Graph) => Graph;

export const PASSES: readonly Pass[] = [
  splitAssertions,
  expandFunctions,
  foldConstants,
  mergeDuplicates,
  hoistFromLoops,
  sinkFromLoops,
  dropRedundant,
  recogniseFunctions,
  unrollShortAxes,
  chooseLayouts,
  foldConstants,
  mergeDuplicates,
];

function readGraph(model: OpenModel): Graph {
  const read = (aliases: ReadonlyMap<string, string>): Graph => {
    const [[ports, effects], assumptions] = withAssumptions(() => withEffects(() => model.toGraph(aliases)));
    return { ...ports, assumptions, effects };
  };
  const first = read(new Map());
  const aliases = equateExtents(splitAssertions(first));
  const graph = aliases.size > 0 ? read(aliases) : first;
  if (graph.outputs.length === 0) refuse('no output');
  if (graph.outputs.length > LIMITS.tensors) refuse(`over ${LIMITS.tensors} outputs`);
  if (new Set(graph.inputs.map(({ name }) => name)).size < graph.inputs.length) refuse('two inputs of one name');
  const deep = graph.outputs.find(({ node }) => node.shape.length > MAX_RANK);
  return deep ? refuse(`the output ${quoted(deep.name)} of a rank above ${MAX_RANK}`) : graph;
}

function inWordsFor<Result>({ origin }: OpenModel, attempt: () => Result): Result {
  try {
    return attempt();
  } catch (error) {
    throw error instanceof Refusal ? cannotCompile(origin, [`it has ${error.message}`]) : error;
  }
}

/** The model's graph, before any pass. */
export function importGraph(model: OpenModel): Graph {
  return inWordsFor(model, () => readGraph(model));
}

/** One for each entry of the graph's plan, with `predict` first. */
export function compileGraph(imported: Graph, options: CompileOptions = {}): Program[] {
  const { derivatives, wrt = [], trainable, precision, observe, note = () => {} } = options;
  const simplify = (name: string, graph: Graph): Graph => {
    observe?.(`${name}, at first`, graph);
    return PASSES.reduce((sofar, pass) => {
      const result = pass(sofar);
      observe?.(`${name}, after ${pass.name}`, result);
      return result;
    }, graph);
  };
  const chosen = narrowComposites(chooseEffects(imported, options));
  if ((derivatives || trainable) && chosen.effects?.some(({ kind }) => kind === 'update')) {
    throw new UsageError(
      'a model that keeps state has no derivatives or training, which would have to reach back into earlier calls. ' +
        'Have it take its state as an input, and give the next one as an output.',
    );
  }
  const wide = precision === 'float64' ? widen(chosen) : chosen;
  const graph = trainable ? keepWeights(wide, options) : wide;
  const simple = simplify('predict', graph);
  // Derivatives of independent rows are independent too, so one proof serves all entries.
  const { extent: rowExtent, obstacle } = proveRows(simple);
  note(obstacle ? `A call runs whole, since ${obstacle}.` : 'Rows are independent, so a batch runs in blocks.');
  const model = { name: 'predict', graph, rowExtent };
  const derived = [
    ...(derivatives ? derivativeEntries(model, wrt, note) : []),
    ...(trainable ? trainingEntries(model) : []),
  ];
  const streamOf = newStreams();
  return [model, ...derived].map((entry) =>
    lower(entry === model ? simple : simplify(entry.name, entry.graph), {
      ...entry,
      streamOf,
      drawnRows: rowExtent,
      isBfloat16: precision === 'bfloat16',
    }),
  );
}

/** The programs of a model that has been read, for `encodePlan`. They depend on the model and the options alone. */
export function programsOf(model: OpenModel, options?: CompileOptions): Program[] {
  return inWordsFor(model, () => compileGraph(readGraph(model), options));
}
