/** Joins element-wise operations into one formula, so that their results never reach memory. */

import type { Graph, Node, NodeOf } from '../graph/node.js';
import { isElementwise, operandType } from '../graph/ops/elementwise.js';
import { liveNodes, readersIn } from '../graph/rewrite.js';
import { MAX_MAP_INPUTS } from '../plan/steps.js';
import type { Formula } from '../vocabulary/formula.js';
import type { Operator } from '../vocabulary/scalar-operators.js';
import { isFixed, sameSizes } from '../vocabulary/size.js';
import { arithmeticOf, isFloat, type PlanDType } from '../vocabulary/types.js';

/** Of one fused formula. */
const MOST_MEMBERS = 64;

type Member = NodeOf<'elementwise' | 'cast'>;
export type Product = NodeOf<'matmul' | 'convolve'>;

interface Chain {
  readonly last: Member;
  /** From the last to the first. */
  readonly members: Member[];
  readonly sources: Set<Node>;
}

/** What one step computes. With a `product`, the formula is its epilogue, and the sources count from input 1. */
export interface Fused {
  readonly formula: Formula;
  readonly computeAs: PlanDType;
  readonly sources: readonly Node[];
  readonly product?: Product;
}

/** A constant of one element, as a part of a formula. */
function literalOf(node: Node): Formula | undefined {
  if (node.op !== 'constant' || node.value.elements.length !== 1) return undefined;
  const value = node.value.elements[0];
  return isFixed(value) ? { constant: value } : { size: value };
}

/** A truth value is 1 or 0 in any type. */
function computeAsOf(node: Member): PlanDType {
  return operandType(node) === 'bool' ? node.dtype : operandType(node);
}

/** On truth values, these give a truth value in any type. */
const LOGIC: readonly Operator[] = ['min', 'max', 'multiply', 'equal', 'less', 'lessOrEqual', 'select'];

/** True if storing the node's result would not change it: no cast, and no narrow integer that could overflow. */
function staysExact(node: Member, last: Member): boolean {
  const own = operandType(node);
  if (own === 'bool') return node.op === 'cast' || LOGIC.includes(node.operator);
  if (node.op === 'cast' || own !== computeAsOf(last)) return false;
  return node.dtype === 'bool' || arithmeticOf(own) === own;
}

/** True if the node is needed exactly where, and as often as, `last` is. */
function goesWith(node: Node, last: Node): boolean {
  return sameSizes(node.shape, last.shape) && node.regions.length === last.regions.length;
}

function join(chain: Chain, node: Member): boolean {
  const fresh = new Set(node.inputs.filter((source) => !literalOf(source) && !chain.sources.has(source)));
  if (chain.sources.size + fresh.size >= MAX_MAP_INPUTS || chain.members.length === MOST_MEMBERS) return false;
  chain.sources.delete(node);
  for (const source of fresh) chain.sources.add(source);
  chain.members.push(node);
  return true;
}

function fusedOf({ last, members, sources: all }: Chain, isReadOnlyHere: (node: Node) => boolean): Fused {
  const computeAs = computeAsOf(last);
  // An epilogue has one type. It pays to convert a mask that many rows share.
  const fits = (x: Node): boolean => x.dtype === computeAs || (x.dtype === 'bool' && !sameSizes(x.shape, last.shape));
  const isOneType = isFloat(computeAs) && [last, ...all].every(fits);
  const product = [...all].findLast(
    (x): x is Product =>
      (x.op === 'matmul' || x.op === 'convolve') && isOneType && goesWith(x, last) && isReadOnlyHere(x),
  );
  const sources = [...all].filter((source) => source !== product);
  const formulas = new Map<Node, Formula>(
    [...(product ? [product] : []), ...sources].map((x, input) => [x, { input }]),
  );
  const formulaOf = (node: Node): Formula => (formulas.get(node) ?? literalOf(node)) as Formula;
  for (const member of members.toReversed()) {
    const operands = member.inputs.map(formulaOf);
    formulas.set(member, member.op === 'cast' ? operands[0] : { operator: member.operator, operands });
  }
  return { formula: formulaOf(last), computeAs, sources, product };
}

/** For each sum of a product that nothing else reads, the two factors. */
export function fuseSums(graph: Graph, chains: ReadonlyMap<Node, Fused>): Map<Node, readonly Node[]> {
  const readers = readersIn(graph);
  const sums = [...readers.keys()].flatMap((node) => {
    const [x] = node.inputs;
    if (node.op !== 'reduce' || node.reduction !== 'sum' || x.op !== 'elementwise' || x.operator !== 'multiply')
      return [];
    const isPlain =
      isFloat(x.dtype) && readers.get(x)?.length === 1 && x.inputs.every((own) => chains.get(x)?.sources.includes(own));
    return isPlain && x.inputs.every((own) => sameSizes(own.shape, x.shape)) ? [[node, x.inputs] as const] : [];
  });
  return new Map(sums);
}

/** By the last node of each chain. A node joins the chain that holds all of its readers. */
export function fuseChains(graph: Graph): Map<Node, Fused> {
  const readers = readersIn(graph);
  const chains = new Map<Node | undefined, Chain>();
  const chainOfReaders = (node: Node): Chain | undefined => {
    const [theirs, ...others] = new Set(readers.get(node)?.map((reader) => chains.get(reader)));
    return others.length === 0 ? theirs : undefined;
  };
  for (const node of liveNodes(graph).filter(isElementwise).reverse()) {
    const theirs = chainOfReaders(node);
    const fits = theirs && goesWith(node, theirs.last) && staysExact(node, theirs.last) && join(theirs, node);
    const chain = fits ? theirs : { last: node, members: [], sources: new Set<Node>() };
    if (!fits) join(chain, node);
    chains.set(node, chain);
  }
  return new Map(
    [...new Set(chains.values())].map((chain) => [chain.last, fusedOf(chain, (x) => chainOfReaders(x) === chain)]),
  );
}
