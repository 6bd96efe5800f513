/**
 * A model asserts one truth value, such as `(x > 0).all()`, and that combines the rows of the batch. This pass asserts
 * each element in its place, which fails the same calls and leaves the rows independent.
 */

import type { Assumption } from '../graph/assumptions.js';
import { type Graph, labelled, type Node } from '../graph/node.js';
import { scalar } from '../graph/ops/constant.js';
import { compute } from '../graph/ops/elementwise.js';
import { reshape } from '../graph/ops/reshape.js';
import { scanOutput } from '../graph/ops/scan-output.js';
import { pairsIn } from '../graph/regions.js';
import { isSymbolic, reader } from '../graph/tensors.js';
import { memoised } from '../vocabulary/order.js';
import type { Operator } from '../vocabulary/scalar-operators.js';
import { applyOperator } from '../vocabulary/scalar-values.js';
import { countOf, product, range } from '../vocabulary/shapes.js';
import { add } from '../vocabulary/size.js';
import { isFloat } from '../vocabulary/types.js';
import { foldConstants } from './fold-constants.js';
import { mergeDuplicates } from './merge-duplicates.js';

/** For each comparison, the operand that may be replaced by its least element. The other may be by its greatest. */
const GREATER_OPERAND: Partial<Record<Operator, number>> = { less: 1, lessOrEqual: 1, greater: 0, greaterOrEqual: 0 };

const NEVER = scalar('bool', 0);

const isScalar = ({ shape }: Node): boolean => product(shape) === 1;

/** Looks through what only rearranges or repeats the elements. */
function elementsOf(node: Node): Node {
  return ['reshape', 'transpose', 'broadcast'].includes(node.op) ? elementsOf(node.inputs[0]) : node;
}

/** The truth values of which the node is a copy in another type, or a count, or the greatest. */
function countedBy(node: Node): Node | undefined {
  const own = elementsOf(node);
  if (own.dtype === 'bool') return own;
  const counts = own.op === 'cast' || (own.op === 'reduce' && (own.reduction === 'sum' || own.reduction === 'max'));
  return counts ? countedBy(own.inputs[0]) : undefined;
}

function either(a: readonly Node[], b: readonly Node[], whole: Node): readonly Node[] {
  const implies = (terms: readonly Node[], others: readonly Node[]): boolean =>
    terms.includes(NEVER) || others.every((term) => terms.includes(term));
  if (implies(a, b)) return b;
  if (implies(b, a)) return a;
  const [few, many] = a.every(isScalar) ? [a, b] : [b, a];
  if (!few.every(isScalar) || few.length > 1) return [whole];
  return many.map((term) => compute('or', reshape(few[0], []), term));
}

class Splitter {
  readonly #terms = [false, true].map((truth) => memoised((node: Node) => this.#split(elementsOf(node), truth)));
  readonly #not = memoised((node: Node) => compute('not', node));

  /** Tensors whose elements are all true exactly when all of the node's are `truth`. */
  termsOf(node: Node, truth: boolean): readonly Node[] {
    return this.#terms[Number(truth)](node);
  }

  #split(node: Node, truth: boolean): readonly Node[] {
    const [x, y, z] = node.inputs;
    if (node.op === 'constant' && !isSymbolic(node.value.elements))
      return node.value.elements.every((own) => own === Number(truth)) ? [] : [NEVER];
    const whole = truth ? node : this.#not(node);
    if (node.op === 'reduce' && node.reduction === (truth ? 'min' : 'max')) return this.termsOf(x, truth);
    if (node.op === 'scanOutput' && node.keeps === 'all') {
      const backEdges = new Map(pairsIn(node.inputs));
      return this.termsOf(x, truth).map((term) => scanOutput(node.region, 'all', term, backEdges));
    }
    if (node.op === 'cast') return this.#splitTest(compute('notEqual', x, 0), truth) ?? [whole];
    if (node.op !== 'elementwise') return [whole];
    if (node.operator === 'not' && x.dtype === 'bool') return this.termsOf(x, !truth);
    if (node.operator === 'and' || node.operator === 'or') {
      const [a, b] = [x, y].map((own) => this.termsOf(own, truth));
      if ((node.operator === 'and') === truth) return [...a, ...b];
      return isScalar(x) || isScalar(y) ? either(a, b, whole) : [whole];
    }
    if (node.operator === 'select' && isScalar(x)) {
      return [y, z].flatMap((branch, at) => either(this.termsOf(x, at === 1), this.termsOf(branch, truth), whole));
    }
    return this.#splitTest(node, truth) ?? [whole];
  }

  /** A comparison of a scalar with a count of truth values, or with an extreme. */
  #splitTest(node: Node, truth: boolean): readonly Node[] | undefined {
    if (node.op !== 'elementwise' || node.inputs.length !== 2) return undefined;
    for (const [at, operand] of node.inputs.entries()) {
      const [own, other, counted] = [elementsOf(operand), elementsOf(node.inputs[1 - at]), countedBy(operand)];
      if (!isScalar(other)) continue;
      if (counted && other.op === 'constant') {
        const isMet = (count: number): boolean =>
          applyOperator(
            node.operator,
            [other.value.elements[0], other.value.elements[0]].with(at, count),
            'float64',
          ) === Number(truth);
        if ([0, 2 ** 40].every(isMet) && node.operator in GREATER_OPERAND) return [];
        if (isMet(0) && ![1, 2, 2 ** 40].some(isMet)) return this.termsOf(counted, false);
        if (!isMet(0) && isMet(1) && product(counted.shape) === product(own.shape)) return this.termsOf(counted, true);
      }
      const greater = GREATER_OPERAND[node.operator];
      if (
        own.op === 'reduce' &&
        greater !== undefined &&
        own.reduction === ((at === greater) === truth ? 'min' : 'max')
      ) {
        const bound = reshape(other, []);
        return this.termsOf(compute(node.operator, ...[bound, bound].with(at, own.inputs[0])), truth);
      }
    }
    return undefined;
  }
}

/** What a term says of the free extents, if it compares nothing else. */
export function assumptionsOf(term: Node, truth = true): Assumption[] | undefined {
  if (term.op !== 'elementwise') return undefined;
  if (term.operator === 'not') return assumptionsOf(term.inputs[0], !truth);
  const sides = term.inputs.flatMap((x) => (x.op === 'constant' && !isFloat(x.dtype) ? [x.value] : []));
  if (sides.length !== 2) return undefined;
  const [first, second] = sides.map((side) => reader(side, term.shape as number[]));
  const pairs = range(0, countOf(term.shape as number[])).map((at) => [first(at), second(at)]);
  if (term.operator === 'equal' || term.operator === 'notEqual') {
    const relation = (term.operator === 'equal') === truth ? 'equal' : 'differ from';
    return pairs.map(([left, right]) => ({ left, relation, right }));
  }
  const greater = GREATER_OPERAND[term.operator];
  if (greater === undefined) return undefined;
  const [at, isStrict] = [truth ? greater : 1 - greater, term.operator.endsWith('OrEqual') !== truth];
  return pairs.map((pair) => ({ left: pair[at], relation: 'be at least', right: add(pair[1 - at], Number(isStrict)) }));
}

export function splitAssertions(given: Graph): Graph {
  if (!given.effects?.some(({ kind }) => kind === 'assertion')) return given;
  const [graph, splitter] = [mergeDuplicates(foldConstants(given)), new Splitter()];
  const assumptions = [...graph.assumptions];
  const asserted = new Set<Node>();
  const effects = graph.effects?.flatMap((effect) => {
    if (effect.kind !== 'assertion') return [effect];
    return labelled(effect.node.label, () => splitter.termsOf(effect.node, true)).flatMap((node) => {
      if (asserted.has(node)) return [];
      asserted.add(node);
      const onSizes = assumptionsOf(node);
      assumptions.push(...(onSizes ?? []).map((own) => ({ ...own, message: effect.text })));
      return onSizes ? [] : [{ ...effect, node }];
    });
  });
  return { ...graph, effects, assumptions };
}
