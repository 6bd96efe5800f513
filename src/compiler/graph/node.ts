/** The graph that every importer makes and every pass rewrites. Nodes never change; a pass makes new ones. */

import { LIMITS } from '../limits.js';
import { refuse } from '../refusal.js';
import { countOf, type Shape, shapeText } from '../vocabulary/shapes.js';
import { isFixed, sameSizes, sizeKey } from '../vocabulary/size.js';
import type { PlanDType, Purpose } from '../vocabulary/types.js';
import type { Assumption } from './assumptions.js';
import type { Effect } from './effects.js';
import type { Region } from './regions.js';
import type { Rules } from './rules.js';

/** Each file of ops/ adds its operation's name here, with the attributes that its nodes have. */
// biome-ignore lint/suspicious/noEmptyInterface: the operations fill it
export interface Operations {}

export type Op = keyof Operations;

export interface Type {
  readonly dtype: PlanDType;
  readonly shape: Shape;
}

interface Common extends Type {
  readonly inputs: readonly Node[];
  /** The loops in whose iterations it changes. */
  readonly regions: readonly Region[];
  /** The model's own name for the layer that it came from. */
  readonly label: string;
}

export type NodeOf<Name extends Op> = { [Own in Name]: { readonly op: Own } & Operations[Own] & Common }[Name];
export type Node = NodeOf<Op>;

export interface Output {
  readonly name: string;
  readonly node: Node;
  readonly purpose?: Purpose;
}

export interface Graph {
  readonly inputs: readonly NodeOf<'input'>[];
  readonly outputs: readonly Output[];
  readonly assumptions: readonly Assumption[];
  readonly effects?: readonly Effect[];
}

export function checkShape(shape: Shape): void {
  if (shape.length > LIMITS.rank) refuse(`a tensor of rank ${shape.length}; the limit is ${LIMITS.rank}`);
  if (shape.some((extent) => !isFixed(extent) && sizeKey(extent).length > LIMITS.sizeText)) {
    refuse('an extent that depends on the free ones in too involved a way; fix them with --input');
  }
  const known = shape.filter(isFixed);
  if (known.some((extent) => !Number.isInteger(extent) || extent < 0)) refuse(`the shape ${shapeText(shape)}`);
  if (countOf(known.filter((extent) => extent > 0)) > LIMITS.elements) {
    refuse(`a tensor of shape ${shapeText(shape)}; the limit is ${LIMITS.elements} elements`);
  }
}

let currentLabel = '';

/** The nodes that `build` makes get this label. */
export function labelled<Result>(label: string, build: () => Result): Result {
  const outer = currentLabel;
  currentLabel = label;
  try {
    return build();
  } finally {
    currentLabel = outer;
  }
}

const rulesByName = new Map<Op, unknown>();

export function rulesOf(node: Node): Rules<Op> {
  return rulesByName.get(node.op) as Rules<Op>;
}

export function makeNode<Name extends Op>(
  rules: Rules<Name>,
  attributes: Operations[Name],
  inputs: readonly Node[],
): NodeOf<Name> {
  rulesByName.set(rules.op, rules);
  const { dtype, shape } = rules.type(attributes, inputs);
  checkShape(shape);
  const around = [...new Set(inputs.flatMap((x) => x.regions))];
  const regions = rules.regions?.(attributes, around) ?? around;
  return { ...attributes, op: rules.op, inputs, dtype, shape, regions, label: currentLabel } as NodeOf<Name>;
}

/** The same operation, on other inputs. */
export function remake(node: Node, inputs: readonly Node[]): Node {
  return inputs.every((x, at) => x === node.inputs[at]) ? node : makeNode(rulesOf(node), node, inputs);
}

/** What tells the node from others of its operation and type with the same inputs. */
export function attributesOf(node: Node): object {
  const { op: _op, inputs: _inputs, dtype: _dtype, shape: _shape, regions: _regions, label: _label, ...rest } = node;
  return rest;
}

export function sameType(a: Type, b: Type): boolean {
  return a.dtype === b.dtype && sameSizes(a.shape, b.shape);
}

/** The type that all of the nodes have. */
export function sharedType(nodes: readonly Node[]): PlanDType {
  if (nodes.length === 0) refuse('no operands');
  const other = nodes.find((node) => node.dtype !== nodes[0].dtype);
  return other ? refuse(`operands of both ${nodes[0].dtype} and ${other.dtype}`) : nodes[0].dtype;
}
