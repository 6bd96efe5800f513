/** Runs a linear graph backwards. An adjoint is the tangent transposed in this way, so the two cannot disagree. */

import { Loop } from '../graph/loop.js';
import { labelled, type Node, type NodeOf, remake, rulesOf } from '../graph/node.js';
import { zerosLike } from '../graph/ops/broadcast.js';
import { concat } from '../graph/ops/concat.js';
import { isElementwise, sumOf } from '../graph/ops/elementwise.js';
import { reduce } from '../graph/ops/reduce.js';
import { reshape } from '../graph/ops/reshape.js';
import { scanOutput } from '../graph/ops/scan-output.js';
import { type BackEdges, backEdgesIn, dependentsOf, type Scan, scansIn } from '../graph/regions.js';
import { ancestorsOf } from '../graph/rewrite.js';
import { refuse } from '../refusal.js';
import { memoised, postOrder } from '../vocabulary/order.js';
import { add, type Size, sameSize, sameSizes } from '../vocabulary/size.js';

/** The terms that add up to each node's adjoint. */
type Terms = Map<Node, Node[]>;
/** Gives a value of the forward computation, in the iteration that the backward one has reached. */
type Replay = (node: Node) => Node;

/** Slices that make up a whole, as the gates of a recurrent cell do, have adjoints that are joined and not added. */
function joined(terms: readonly Node[]): Node | undefined {
  const [first] = terms;
  const axis = first.op === 'pad' ? first.shape.findIndex((extent, at) => extent !== first.inputs[0].shape[at]) : -1;
  const parts = terms.flatMap((term) =>
    term.op === 'pad' && term.fill === 0 && sameSizes(term.shape, term.inputs[0].shape.with(axis, first.shape[axis]))
      ? [{ start: Number(term.before[axis]), part: term.inputs[0] }]
      : [],
  );
  if (axis < 0 || parts.length < terms.length) return undefined;
  let end: Size = 0;
  for (const { start, part } of parts.sort((a, b) => a.start - b.start)) {
    if (start !== end) return undefined;
    end = add(end, part.shape[axis]);
  }
  return sameSize(end, first.shape[axis])
    ? concat(
        parts.map(({ part }) => part),
        axis,
      )
    : undefined;
}

function totalOf(terms: Terms, node: Node): Node | undefined {
  const own = terms.get(node);
  return own && (joined(own) ?? sumOf(own));
}

function addTerm(terms: Terms, node: Node, term: Node | undefined): void {
  if (term) terms.set(node, [...(terms.get(node) ?? []), reshape(term, node.shape)]);
}

class Transposer {
  readonly #linear: ReadonlySet<Node>;
  readonly #backEdges: BackEdges;
  readonly #scanOf: (output: NodeOf<'scanOutput'>) => Scan;

  constructor(
    nodes: readonly Node[],
    private readonly sources: readonly Node[],
    private readonly computed: ReadonlySet<Node>,
  ) {
    this.#linear = dependentsOf(nodes, sources);
    this.#backEdges = backEdgesIn(nodes);
    this.#scanOf = scansIn(nodes.filter((node) => this.#linear.has(node)));
  }

  /** Passes the terms back through the linear nodes, as far as those that are `edges`. */
  passBack(
    terms: Terms,
    replay: Replay,
    isEdge: (node: Node) => boolean = (node) => this.sources.includes(node),
  ): void {
    const inputsOf = (node: Node): readonly Node[] =>
      node.op === 'scanOutput' ? this.#scanOf(node).operands : node.inputs;
    const isLinear = (node: Node): boolean => this.#linear.has(node);
    const order = postOrder([...terms.keys()].filter(isLinear), (node) =>
      isEdge(node) ? [] : inputsOf(node).filter(isLinear),
    );
    // A scan is transposed at the first of its outputs, when all of them have their adjoints.
    const firstOutputs = new Map(
      order.toReversed().flatMap((node) => (node.op === 'scanOutput' ? [[this.#scanOf(node), node]] : [])),
    );
    for (const node of order.toReversed().filter((own) => !isEdge(own))) {
      labelled(node.label, () => {
        if (node.op !== 'scanOutput') this.#transposeNode(node, terms, replay);
        else if (firstOutputs.get(this.#scanOf(node)) === node) this.#transposeScan(this.#scanOf(node), terms, replay);
      });
    }
  }

  #transposeNode(node: Node, terms: Terms, replay: Replay): void {
    const adjoint = totalOf(terms, node);
    if (!adjoint) return;
    const replayed = { ...node, inputs: node.inputs.map((x) => (this.#linear.has(x) ? x : replay(x))) };
    for (const [operand, x] of node.inputs.entries()) {
      if (this.#linear.has(x)) addTerm(terms, x, rulesOf(node).transpose(replayed, adjoint, operand));
    }
  }

  /** The same loop, backwards. It carries the adjoints of what the forward one carried. */
  #transposeScan({ outputs, operands }: Scan, terms: Terms, outerReplay: Replay): void {
    const [{ region }] = outputs;
    if (region.isEndless) refuse('a loop with no bound on its iterations; give it one, as in i < 50');
    const loop = new Loop(region.tripCount, true);
    const enters = (node: Node): boolean =>
      (node.op === 'scanInput' || node.op === 'carried') && node.region === region;
    const replay: Replay = memoised((node) => {
      if (!node.regions.includes(region)) return outerReplay(node);
      if (node.op === 'scanInput' && enters(node)) return loop.scanInput(outerReplay(node.inputs[0]));
      // Slopes and views are cheaper to work out again than to store.
      const isCheap = node.op === 'broadcast' || (!this.computed.has(node) && isElementwise(node));
      return isCheap
        ? remake(node, node.inputs.map(replay))
        : loop.scanInput(outerReplay(scanOutput(region, 'all', node, this.#backEdges)));
    });

    const inner: Terms = new Map();
    const states = [...backEdgesIn(outputs)].flatMap(([state, next]) => {
      if (!this.#linear.has(state)) return [];
      const finals = outputs.filter(({ keeps, inputs }) => keeps === 'final' && inputs[0] === state);
      const adjoint = loop.carry(sumOf(finals.map((own) => totalOf(terms, own))) ?? zerosLike(state));
      addTerm(inner, next, adjoint);
      return [{ state, adjoint }];
    });
    for (const own of outputs) {
      const adjoint = own.keeps === 'all' ? totalOf(terms, own) : undefined;
      addTerm(inner, own.inputs[0], adjoint && loop.scanInput(adjoint));
    }
    this.passBack(inner, replay, (node) => enters(node) || operands.includes(node));

    for (const { state, adjoint } of states) loop.next(adjoint, totalOf(inner, state) ?? zerosLike(state));
    for (const { state, adjoint } of states) addTerm(terms, state.inputs[0], loop.final(adjoint));
    for (const node of inner.keys()) {
      const stack = (): Node => loop.stacked(totalOf(inner, node) as Node);
      if (node.op === 'scanInput' && enters(node)) addTerm(terms, node.inputs[0], stack());
      else if (operands.includes(node) && this.#linear.has(node)) addTerm(terms, node, reduce('sum', stack(), [0]));
    }
  }
}

/**
 * The adjoints of `sources`, given those of some nodes that are linear in them. An absent one is zero. `computed` are the
 * nodes of the model itself.
 */
export function adjointsOf(
  sources: readonly Node[],
  given: readonly (readonly [linear: Node, adjoint: Node])[],
  computed: ReadonlySet<Node>,
): (Node | undefined)[] {
  const terms: Terms = new Map();
  for (const [node, adjoint] of given) addTerm(terms, node, adjoint);
  new Transposer(ancestorsOf([...terms.keys()]), sources, computed).passBack(terms, (node) => node);
  return sources.map((source) => totalOf(terms, source));
}
