/** The entries of a plan other than `predict`. docs/plan-format.md lists their inputs and outputs. */

import { UsageError } from '../../errors.js';
import { MAX_RANK } from '../../signature/types.js';
import type { Graph, Node, NodeOf, Output } from '../graph/node.js';
import { zerosLike } from '../graph/ops/broadcast.js';
import { cast } from '../graph/ops/cast.js';
import { scalar } from '../graph/ops/constant.js';
import { compute, select, sumOf } from '../graph/ops/elementwise.js';
import { input } from '../graph/ops/input.js';
import { reduce } from '../graph/ops/reduce.js';
import { reshape } from '../graph/ops/reshape.js';
import { dependentsOf } from '../graph/regions.js';
import { ancestorsOf, liveNodes } from '../graph/rewrite.js';
import type { Some } from '../graph/rules.js';
import { LIMITS } from '../limits.js';
import { quoted, quotedList, Refusal, refuse } from '../refusal.js';
import { product, range } from '../vocabulary/shapes.js';
import { isFloat, type Purpose } from '../vocabulary/types.js';
import { gradientsOf } from './gradient.js';
import { jacobiansOf } from './jacobian.js';
import { tangentsOf } from './tangent.js';

/** A graph, and the free extent along which its rows are independent. */
export interface EntryGraph {
  readonly name: string;
  readonly graph: Graph;
  readonly rowExtent?: string;
}

/** A real input or output of the model. */
interface Variable {
  readonly name: string;
  readonly node: Node;
  readonly owner: Omit<Purpose, 'role'>;
}

const isReal = ({ node }: Variable): boolean => isFloat(node.dtype);

function realOutputs({ outputs }: Graph): Variable[] {
  const all = outputs.map(({ name, node }, output) => ({ name, node, owner: { output } })).filter(isReal);
  if (all.length === 0) throw new UsageError('the model has no real output, and so no derivatives.');
  return all;
}

function realInputs({ inputs }: Graph, wrt: readonly string[]): Variable[] {
  const all = inputs.map((node, input) => ({ name: node.name, node, owner: { input } })).filter(isReal);
  const names = all.map(({ name }) => name);
  const stray = wrt.find((name) => !names.includes(name));
  if (stray !== undefined)
    throw new UsageError(`--wrt ${quoted(stray)} is no real input of the model. Those are ${quotedList(names)}.`);
  if (all.length === 0) throw new UsageError('the model has no real input, and so no derivatives.');
  return all.filter(({ name }) => wrt.length === 0 || wrt.includes(name));
}

const SUFFIXES = { tangent: '_tl', adjoint: '_ad', target: '_target', weight: '_weight' };

function given(role: keyof typeof SUFFIXES, variables: readonly Variable[]): NodeOf<'input'>[] {
  return variables.map(({ name, node, owner }) =>
    input(name + SUFFIXES[role], node.dtype, node.shape, { role, ...owner }),
  );
}

function results(role: keyof typeof SUFFIXES, variables: readonly Variable[], nodes: Some): Output[] {
  return variables.map(({ name, node, owner }, at) => ({
    name: name + SUFFIXES[role],
    node: nodes[at] ?? zerosLike(node),
    purpose: { role, ...owner },
  }));
}

function extended(
  model: EntryGraph,
  name: string,
  inputs: readonly NodeOf<'input'>[],
  outputs: readonly Output[],
): EntryGraph {
  const { graph } = model;
  return {
    ...model,
    name,
    graph: { ...graph, inputs: [...graph.inputs, ...inputs], outputs: [...graph.outputs, ...outputs] },
  };
}

const nodesOf = (variables: readonly Variable[]): Node[] => variables.map(({ node }) => node);

function paired(variables: readonly Variable[], nodes: readonly Node[]): [Node, Node][] {
  return variables.map(({ node }, at) => [node, nodes[at]]);
}

function jacobianEntry(model: EntryGraph, xs: readonly Variable[], ys: readonly Variable[]): EntryGraph {
  const hasBatch = [...xs, ...ys].some(({ node }) => typeof node.shape[0] === 'string');
  if (hasBatch && model.rowExtent === undefined) refuse('its rows are not known to be independent');
  const blocks = jacobiansOf(nodesOf(ys), nodesOf(xs), model.rowExtent);
  if (blocks.flat().some(({ shape }) => shape.length > MAX_RANK)) refuse(`it would have a rank above ${MAX_RANK}`);
  const outputs = ys.flatMap((y, row) =>
    xs.map(
      (x, column): Output => ({
        name: `d${y.name}_d${x.name}`,
        node: blocks[row][column],
        purpose: { role: 'jacobian', ...x.owner, ...y.owner },
      }),
    ),
  );
  return outputs.length + model.graph.outputs.length > LIMITS.tensors
    ? refuse(`it would have over ${LIMITS.tensors} parts`)
    : extended(model, 'jacobian', [], outputs);
}

/** What to say of each `detach` of the model that lies on a path from one of `xs` to one of `ys`. */
function cutsIn(ys: readonly Variable[], xs: readonly Variable[]): string[] {
  const reached = new Set(nodesOf(ys));
  for (const node of reached) for (const source of node.inputs) if (isFloat(source.dtype)) reached.add(source);
  const nodes = ancestorsOf(nodesOf(ys));
  const varying = dependentsOf(nodes, nodesOf(xs), (node) => isFloat(node.dtype));
  const cuts = nodes.filter(
    (node) => node.op === 'elementwise' && node.operator === 'stopGradient' && reached.has(node) && varying.has(node),
  );
  const places = [...new Set(cuts.map(({ label }) => (label ? quoted(label) : 'an unnamed node')))];
  return places.length === 0
    ? []
    : [
        `The derivatives leave out what passes through detach, as the framework's do, at ${places.join(', ')}. If the model has no detach of its own, make_fx put them there: remove those nodes before you export.`,
      ];
}

/** `note` is told what the user should know of them. */
export function derivativeEntries(
  model: EntryGraph,
  wrt: readonly string[],
  note: (text: string) => void,
): EntryGraph[] {
  const [xs, ys] = [realInputs(model.graph, wrt), realOutputs(model.graph)];
  const [changes, adjoints] = [given('tangent', xs), given('adjoint', ys)];
  const tangents = tangentsOf(nodesOf(ys), new Map(paired(xs, changes)));
  for (const { name } of ys.filter((_, at) => !tangents[at])) {
    note(`The output ${quoted(name)} is flat: its derivatives are 0 wherever they exist.`);
  }
  for (const text of cutsIn(ys, xs)) note(text);
  const adjoint = (): EntryGraph => {
    const entry = extended(
      model,
      'adjoint',
      adjoints,
      results('adjoint', xs, gradientsOf(paired(ys, adjoints), nodesOf(xs))),
    );
    // The adjoint of an input that all rows share is a sum over them.
    return xs.every(({ node }) => node.shape.includes(model.rowExtent as string))
      ? entry
      : { ...entry, rowExtent: undefined };
  };
  const others = Object.entries({ adjoint, jacobian: () => jacobianEntry(model, xs, ys) }).flatMap(([name, make]) => {
    try {
      return [make()];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      note(
        `There is no ${name}, since ${name === 'adjoint' ? 'it has ' : ''}${error.message}. Use ${name === 'adjoint' ? 'tangent' : 'tangent or adjoint'}.`,
      );
      return [];
    }
  });
  return [extended(model, 'tangent', changes, results('tangent', ys, tangents)), ...others];
}

/** The model's weights must have kept their names. */
export function trainingEntries(model: EntryGraph): EntryGraph[] {
  const ys = realOutputs(model.graph);
  const parameters = liveNodes(model.graph).filter(
    (node): node is NodeOf<'weight'> => node.op === 'weight' && node.weight.isParameter,
  );
  const gradients = (adjoints: readonly Node[]): Output[] =>
    gradientsOf(paired(ys, adjoints), parameters).map((node, at) => ({
      name: parameters[at].weight.name,
      node: reshape(node ?? zerosLike(parameters[at]), [product(parameters[at].shape)]),
      purpose: { role: 'gradient' },
    }));
  const [adjoints, targets, weights] = [given('adjoint', ys), given('target', ys), given('weight', ys)];
  // What has no weight does not count, even if it is NaN.
  const errors = ys.map(({ node }, at) =>
    select(compute('equal', weights[at], 0), 0, compute('subtract', node, targets[at])),
  );
  const weighted = errors.map((error, at) => compute('multiply', error, weights[at]));
  const perRow = (x: Node, like: Node): Node =>
    compute('divide', x, scalar(x.dtype, product(like.shape.filter((extent) => extent !== model.rowExtent))));
  const losses = errors.map((error, at) =>
    reshape(perRow(reduce('sum', compute('multiply', error, weighted[at]), range(0, error.shape.length)), error), []),
  );
  const loss: Output = {
    name: 'loss',
    node: sumOf(losses.map((own) => cast(own, 'float64'))) as Node,
    purpose: { role: 'loss' },
  };
  const slopes = weighted.map((error) => perRow(compute('add', error, error), error));
  return [
    extended(model, 'backward', adjoints, gradients(adjoints)),
    extended(model, 'train', [...targets, ...weights], [loss, ...gradients(slopes)]),
  ];
}
