/** Turns a graph into the engine's steps. */

import { assumptionText, breachOf } from '../graph/assumptions.js';
import type { Graph, Node, NodeOf, Output } from '../graph/node.js';
import { scalar } from '../graph/ops/constant.js';
import { map } from '../graph/ops/elementwise.js';
import { backEdgesIn, type Region, type Scan, scansIn } from '../graph/regions.js';
import { ancestorsOf, liveNodes } from '../graph/rewrite.js';
import { ProgramBuilder } from '../plan/builder.js';
import { gather } from '../plan/movement.js';
import { applyEpilogue, reduce } from '../plan/products.js';
import type { Program, View } from '../plan/steps.js';
import { entryOf } from '../plan/view.js';
import { less, where, X } from '../vocabulary/formula.js';
import { memoised, postOrder } from '../vocabulary/order.js';
import type { Size } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import { type Attention, fuseAttention, lowerAttention } from './attention.js';
import { type Fused, fuseChains, fuseSums } from './fuse.js';
import { lowerOperation, type Site } from './operations.js';

export interface Target {
  /** The entry's name. */
  readonly name: string;
  /** The free extent along which rows are independent. */
  readonly rowExtent?: string;
  readonly isBfloat16?: boolean;
  /** The rows of `predict`. Each draws its own numbers, even in an entry that runs whole. */
  readonly drawnRows?: string;
  readonly streamOf?: Site['streamOf'];
}

/** Entries that share these draw the same numbers, so an adjoint sees the noise that its `predict` saw. */
export function newStreams(): Site['streamOf'] {
  let count = 0;
  return memoised(() => count++);
}

/** An index that is out of range is reported by the input that it comes from. */
function labelOf(node: Node): string {
  if ((node.op !== 'gather' && node.op !== 'scatter') || node.indexing === 'lenient') return node.label;
  const inputs = ancestorsOf([node.inputs[1]]).filter((x) => x.op === 'input');
  return (inputs.find(({ dtype }) => !isFloat(dtype)) ?? inputs[0])?.name ?? node.label;
}

class Lowerer {
  readonly #fused: ReadonlyMap<Node, Fused>;
  readonly #factors: ReadonlyMap<Node, readonly Node[]>;
  readonly #attentions: ReadonlyMap<Node, Attention>;
  readonly #scanOf: (output: NodeOf<'scanOutput'>) => Scan;
  readonly #iterations = new Map<Region, Size>();

  constructor(
    graph: Graph,
    private readonly site: Omit<Site, 'epilogue'>,
  ) {
    this.#fused = fuseChains(graph);
    this.#factors = fuseSums(graph, this.#fused);
    this.#attentions = site.builder.isBfloat16 ? new Map() : fuseAttention(graph, this.#fused);
    this.#scanOf = scansIn(liveNodes(graph));
  }

  /** Adds the steps for the roots and all that they need, unless `views` has it already. */
  lower(roots: readonly Node[], views: Map<Node, View>): View[] {
    const viewOf = (node: Node): View => views.get(node) as View;
    for (const node of postOrder(roots, (own) => (views.has(own) ? [] : this.#needsOf(own)))) {
      if (views.has(node)) continue;
      if (node.op === 'scanOutput') this.#lowerScan(this.#scanOf(node), views);
      else views.set(node, this.#lowerNode(node, viewOf));
    }
    return roots.map(viewOf);
  }

  #needsOf(node: Node): readonly Node[] {
    const fused = this.#fused.get(node);
    if (fused) return [...fused.sources, ...(fused.product ? this.#needsOf(fused.product) : [])];
    if (node.op === 'scanOutput') return this.#scanOf(node).operands;
    return this.#attentions.get(node)?.operands ?? this.#factors.get(node) ?? node.inputs;
  }

  #lowerNode(node: Node, viewOf: (node: Node) => View): View {
    const { builder } = this.site;
    if (node.op === 'scanInput') return entryOf(viewOf(node.inputs[0]), 0, this.#iterations.get(node.region) as Size);
    const fused = this.#fused.get(node);
    const [main, inputs] = [fused?.product ?? node, fused?.sources.map(viewOf) ?? []];
    builder.label = labelOf(main);
    if (fused && !fused.product) {
      return builder.broadcastTo(builder.map(fused.formula, inputs, fused.computeAs, node.dtype), node.shape);
    }
    const typed = inputs.map((view) => (view.storage.dtype === node.dtype ? view : builder.copy(view, node.dtype)));
    const epilogue = { formula: fused?.formula ?? X, inputs: typed };
    const [operands, attention] = [this.#needsOf(main).map(viewOf), this.#attentions.get(main)];
    if (!attention) return lowerOperation(main, operands, { ...this.site, epilogue });
    const output = lowerAttention(builder, main, attention, operands);
    applyEpilogue(builder, output, epilogue);
    return output;
  }

  #lowerScan({ outputs }: Scan, views: Map<Node, View>): void {
    const { builder } = this.site;
    const [{ region, label }] = outputs;
    const backEdges = backEdgesIn(outputs);
    builder.label = label;
    const states = new Map(
      [...backEdges.keys()].map((state) => [state, builder.copy(views.get(state.inputs[0]) as View)]),
    );
    const stacked = outputs.filter(({ keeps }) => keeps === 'all');
    const stacks = stacked.map(({ dtype, shape }) => builder.allocate(dtype, shape));
    // An iteration that is skipped would leave its entry of a stack unwritten.
    const [, going] =
      [...states].find(([state]) => state.op === 'carried' && state.isGoing && stacked.length === 0) ?? [];
    const body = (iteration: Size): void => {
      this.#iterations.set(region, iteration);
      const inside = new Map([...views, ...states]);
      const values = this.lower(
        stacked.map(({ inputs }) => inputs[0]),
        inside,
      );
      const [held, nexts] = [[...states.values()], this.lower([...backEdges.values()], inside)];
      builder.label = label;
      for (const [at, value] of values.entries()) builder.mapInto(entryOf(stacks[at], 0, iteration), X, [value]);
      // One state's next value may be a view of another, which is about to be overwritten.
      const safe = nexts.map((next) =>
        held.some(({ storage }) => storage === next.storage) ? builder.copy(next) : next,
      );
      for (const [at, next] of safe.entries()) builder.mapInto(held[at], X, [next]);
    };
    builder.loop(region.tripCount, body, going);
    for (const own of outputs) views.set(own, stacks[stacked.indexOf(own)] ?? states.get(own.inputs[0]));
  }
}

/** Looks up entry 0 of a table of one, or entry 1 if anything violates the assertion. */
function lowerAssertion(builder: ProgramBuilder, violations: View, message: string): void {
  const count = builder.reshape(reduce(builder, 'sum', violations, [...violations.shape.keys()]), [1]);
  const index = builder.map(less(0, X), [count], 'float32', 'int32');
  builder.label = message;
  gather(builder, builder.constant('bool', [1], Uint8Array.of(1)), index, 0, 'assertion');
}

export function lower(
  given: Graph,
  { name, rowExtent, drawnRows = rowExtent, isBfloat16, streamOf = newStreams() }: Target,
): Program {
  // Violations are counted as reals, which vectors add up fastest.
  const effects = (given.effects ?? []).map((effect) =>
    effect.kind === 'assertion'
      ? { ...effect, node: map(where(X, 0, 1), [effect.node, scalar('float32', 0)]) }
      : effect,
  );
  const graph = { ...given, effects };
  const builder = new ProgramBuilder(isBfloat16);
  const views = new Map<Node, View>(graph.inputs.map((x) => [x, builder.input(x.name, x.dtype, x.shape, x.purpose)]));
  for (const assumption of graph.assumptions) builder.checkEqual(breachOf(assumption), 0, assumptionText(assumption));
  const lowerer = new Lowerer(graph, { builder, drawnRows, streamOf });
  // In the model's order, so that each extent is known before a step has it.
  for (const { kind, text, node } of effects.filter((own) => own.kind !== 'update')) {
    const [view] = lowerer.lower([node], views);
    if (kind === 'extent') builder.addStep({ kind, extent: text }, builder.copy(view), []);
    else lowerAssertion(builder, view, text);
  }
  const updates = effects.filter(({ kind }) => kind === 'update');
  const outputs = [
    ...graph.outputs,
    ...updates.map(({ text, node }): Output => ({ name: text, node, purpose: { role: 'state' } })),
  ];
  const results = lowerer.lower(
    outputs.map(({ node }) => node),
    views,
  );
  for (const [at, output] of outputs.entries()) builder.output(output.name, results[at], output.purpose);
  return builder.finish(rowExtent, name);
}
