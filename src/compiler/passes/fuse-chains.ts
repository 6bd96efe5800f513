import { partsOf, substitute } from '../graph/formulas.js';
import { isFixed } from '../graph/shapes.js';
import { liveNodes, readersIn, rewrite } from '../graph/traverse.js';
import type { Graph, Node, NodeOf } from '../graph/types.js';
import { type Formula, isFloat, MAX_MAP_INPUTS } from '../plan/program.js';
import { sameSizes } from '../plan/size.js';

/** Of one fused formula. */
const MOST_PARTS = 96;

interface Chain {
  readonly last: NodeOf<'map'>;
  /** From the last to the first. */
  readonly members: NodeOf<'map'>[];
  readonly sources: Set<Node>;
  parts: number;
}

/** A constant of one element, as a part of a formula. */
function literalOf(node: Node): Formula | undefined {
  if (node.op !== 'constant' || node.value.elements.length !== 1) return undefined;
  const value = node.value.elements[0];
  if (!isFixed(value)) return { size: value };
  return isFloat(node.dtype) || Number.isSafeInteger(value) ? { constant: value } : undefined;
}

/** True if storing the node's result would not change it: no cast, and no narrow integer that could overflow. */
function staysExact(node: NodeOf<'map'>, last: NodeOf<'map'>): boolean {
  if ('input' in node.formula && node.inputs[0].dtype !== 'bool') return false;
  if (node.computeAs === 'bool') return node.dtype === 'bool';
  if (node.computeAs !== last.computeAs) return false;
  return node.dtype === 'bool' || (node.dtype === node.computeAs && (isFloat(node.dtype) || node.dtype === 'int64'));
}

function join(chain: Chain, node: NodeOf<'map'>): boolean {
  const fresh = new Set(node.inputs.filter((source) => !literalOf(source) && !chain.sources.has(source)));
  const parts = chain.parts + partsOf(node.formula).size;
  if (chain.members.length > 0 && (chain.sources.size - 1 + fresh.size > MAX_MAP_INPUTS || parts > MOST_PARTS))
    return false;
  chain.sources.delete(node);
  for (const source of fresh) chain.sources.add(source);
  chain.members.push(node);
  chain.parts = parts;
  return true;
}

/** A map joins the chain that holds all of its readers, unless it would then be computed again for a broadcast. */
function findChains(graph: Graph): Map<Node | undefined, Chain> {
  const readers = readersIn(graph);
  const chains = new Map<Node | undefined, Chain>();
  for (const node of liveNodes(graph).toReversed()) {
    if (node.op !== 'map') continue;
    const [theirs, ...others] = new Set(readers.get(node)?.map((reader) => chains.get(reader)));
    const fits =
      theirs && others.length === 0 && sameSizes(node.shape, theirs.last.shape) && staysExact(node, theirs.last);
    const chain = fits && join(theirs, node) ? theirs : { last: node, members: [], sources: new Set<Node>(), parts: 0 };
    if (chain !== theirs) join(chain, node);
    chains.set(node, chain);
  }
  return chains;
}

function fused({ last, members, sources }: Chain, current: (node: Node) => Node): Node {
  const inputs = [...sources];
  const formulas = new Map<Node, Formula>(inputs.map((source, input) => [source, { input }]));
  const formulaOf = (node: Node): Formula => (formulas.get(node) ?? literalOf(node)) as Formula;
  for (const member of members.toReversed()) {
    formulas.set(member, substitute(member.formula, member.inputs.map(formulaOf)));
  }
  return { ...last, formula: formulaOf(last), inputs: inputs.map(current) };
}

/** Joins element-wise operations into one formula, so that their results never reach memory. */
export function fuseChains(graph: Graph): Graph {
  const chains = findChains(graph);
  return rewrite(graph, (node, original, current) => {
    const chain = chains.get(original);
    return chain?.last === original ? fused(chain, current) : node;
  });
}
