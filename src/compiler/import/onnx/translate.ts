import { inTrainingMode } from '../../graph/effects.js';
import { Evaluator } from '../../graph/evaluate.js';
import type { Node, NodeOf, Output } from '../../graph/node.js';
import { DamagedModel, quoted, refuse } from '../../refusal.js';
import {
  attempt,
  cannotCompile,
  eitherBranch,
  Gap,
  gapsAmong,
  inRunOrder,
  type Origin,
  outputOf,
  type Problem,
  wholeOutputs,
} from '../common/gaps.js';
import { Effort, type Lowerings, lookUp } from '../common/operands.js';
import { SHARED } from '../common/operators.js';
import { toNumber } from '../common/protobuf.js';
import { ARRAYS } from './arrays.js';
import { ATTENTION } from './attention.js';
import { OnnxCall, type Site, WITHOUT_EFFECT } from './call.js';
import { CLASSICAL } from './classical.js';
import { INDEXING } from './indexing.js';
import { LOOPS } from './loops.js';
import { LOSSES } from './losses.js';
import { MATH } from './math.js';
import { NORMALISATION } from './normalisation.js';
import { sourceLineOf, trainingLayerOf } from './pytorch.js';
import { QUANTISATION } from './quantisation.js';
import { RANDOM } from './random.js';
import { RECURRENT } from './recurrent.js';
import { RESIZE } from './resize.js';
import type { OnnxAttribute, OnnxFunction, OnnxGraph, OnnxModel, OnnxNode, OperatorSet } from './schema.js';
import { type Item, type ItemLowerings, SEQUENCES, Sequence, tensorIn } from './sequences.js';
import { SIGNALS } from './signals.js';
import { TREES } from './trees.js';
import type { Weights } from './weights.js';
import { WINDOWS } from './windows.js';

const ON_TENSORS: Lowerings<OnnxCall> = {
  ...SHARED,
  ...MATH,
  ...NORMALISATION,
  ...ARRAYS,
  ...INDEXING,
  ...WINDOWS,
  ...RESIZE,
  ...RECURRENT,
  ...RANDOM,
  ...ATTENTION,
  ...SIGNALS,
  ...LOSSES,
  ...QUANTISATION,
};
const ON_SEQUENCES: ItemLowerings = { ...SEQUENCES, ...LOOPS };

/** By domain. */
const LOWERINGS: Readonly<Record<string, ItemLowerings>> = {
  '': { ...ON_TENSORS, ...ON_SEQUENCES },
  'ai.onnx.ml': { ...TREES, ...CLASSICAL },
};

/** Every operator that is known, for the manual. */
export const ONNX_OPERATORS = [...Object.values(LOWERINGS).flatMap(Object.keys), 'If'].sort();

type Body = Pick<OnnxGraph, 'nodes' | 'initialisers'>;

interface Scope {
  /** The values that a body does not make itself. */
  readonly outer: (name: string) => Item | undefined;
  /** Those of the function's caller. */
  readonly attributes: ReadonlyMap<string, OnnxAttribute>;
  readonly version: number;
}

const isStandard = (domain: string): boolean => domain === '' || domain === 'ai.onnx';
const functionKey = (domain: string, name: string, overload: string): string =>
  JSON.stringify([domain, name, overload]);

function versionIn(sets: readonly OperatorSet[]): number | undefined {
  const standard = sets.find((set) => isStandard(set.domain));
  return standard && toNumber(standard.version);
}

/** The names that a node reads, with those that its subgraphs may take from around it. */
function namesReadBy(node: OnnxNode): string[] {
  const inner = node.attributes.flatMap(({ graph }) =>
    graph ? [...graph.nodes.flatMap(namesReadBy), ...graph.outputs.map((output) => output.name)] : [],
  );
  return [...node.inputs, ...inner];
}

export class Translator {
  readonly #evaluator = new Evaluator();
  readonly #functions: ReadonlyMap<string, OnnxFunction>;
  readonly #effort: Effort;

  constructor(
    private readonly model: OnnxModel,
    private readonly origin: Origin,
    private readonly weights: Weights,
  ) {
    this.#functions = new Map(model.functions.map((own) => [functionKey(own.domain, own.name, own.overload), own]));
    this.#effort = new Effort((reason) => cannotCompile(origin, [reason]));
  }

  outputsOf(graph: OnnxGraph, inputs: readonly NodeOf<'input'>[], wanted: readonly string[]): Output[] {
    const [named, version] = [new Map(inputs.map((x) => [x.name, x])), versionIn(this.model.operatorSets) ?? 1];
    const items = this.run(graph, wanted, { outer: (name) => named.get(name), attributes: new Map(), version });
    const outputNamed = (node: string, at: number) =>
      attempt({ operator: 'outputs', node }, [], () => tensorIn(items[at]))[0];
    return wholeOutputs(this.origin, new Map(wanted.map((name, at) => [name, outputNamed(name, at)])));
  }

  /** Visits only the nodes that the wanted values need. */
  run({ nodes, initialisers }: Body, wanted: readonly string[], scope: Scope): Item[] {
    this.#effort.spend(nodes.length + initialisers.length + wanted.length + 1);
    const stored = new Map(initialisers.map((tensor) => [tensor.name, tensor]));
    const makers = new Map(nodes.flatMap((node) => node.outputs.filter(Boolean).map((name) => [name, node] as const)));
    const values = new Map<string, Item>();
    const find = (name: string): Item | undefined => {
      const tensor = stored.get(name);
      if (!tensor) return values.get(name) ?? scope.outer(name);
      return attempt({ operator: 'Constant', node: name }, [], () => this.weights.read(tensor))[0];
    };
    const makersOf = (names: readonly string[]): OnnxNode[] => names.flatMap((name) => makers.get(name) ?? []);
    for (const node of inRunOrder(this.origin, makersOf(wanted), (own) => makersOf(namesReadBy(own)))) {
      this.#effort.spendOn(node.name, node.inputs.length + node.outputs.length);
      const results = this.#visit(node, { ...scope, outer: find });
      for (const [at, name] of node.outputs.entries())
        if (name) values.set(name, results[at] ?? outputOf(problemAt(node), results, at));
    }
    return wanted.map((name) => find(name) ?? this.#damaged(`nothing makes ${quoted(name)}`));
  }

  #damaged(cause: string): never {
    throw new DamagedModel(this.origin.path, cause);
  }

  #visit(node: OnnxNode, scope: Scope): readonly Item[] {
    const inputs = node.inputs.map((name, at) => {
      const item = name ? this.#valueIn(scope, name) : undefined;
      return item && 'op' in item ? this.weights.asReadBy(node, at, item) : item;
    });
    const attributes = new Map(
      node.attributes.flatMap((own) => {
        const attribute = own.reference ? scope.attributes.get(own.reference) : own;
        return attribute ? [[own.name, attribute] as const] : [];
      }),
    );
    const called = this.#functions.get(functionKey(node.domain, node.op, node.overload));
    if (called) return this.#inline(called, inputs, attributes, scope.version);
    if (isStandard(node.domain) && node.op === 'If') return this.#branch(node, inputs[0], attributes, scope);
    const table = lookUp(LOWERINGS, isStandard(node.domain) ? '' : node.domain);
    const lower = table && lookUp(table, node.op);
    const site: Site = {
      attributes,
      outputCount: node.outputs.findLastIndex(Boolean) + 1,
      version: scope.version,
      isFromTorch: this.weights.isFromTorch,
      readConstant: this.weights.read,
      evaluator: this.#evaluator,
      problem: problemAt(node),
      run: (graph, given) => this.#runGraph(graph, given, scope),
    };
    const translate = (own: NonNullable<typeof lower>): Item[] => {
      if (!lookUp(ON_SEQUENCES, node.op)) for (const item of inputs) if (item) tensorIn(item);
      const call = new OnnxCall(
        site,
        inputs.map((item) => (item instanceof Sequence ? undefined : (item as Node))),
      );
      const items = [own(call, inputs)].flat();
      call.refuseUnread(WITHOUT_EFFECT);
      const layer = trainingLayerOf(node);
      if (layer) inTrainingMode(layer, tensorIn(items[0]));
      return items;
    };
    const results = attempt<Item>(site.problem, inputs, lower && (() => translate(lower)));
    if (gapsAmong(inputs).length === 0) return results;
    const [first] = results;
    // What its subgraphs lack is named too.
    const graphs = [...attributes.values()].flatMap(({ graph }) => graph ?? []);
    const inner = graphs.flatMap((graph) =>
      site.run(
        graph,
        graph.inputs.map(() => first),
      ),
    );
    return [new Gap(gapsAmong([first, ...inner]))];
  }

  #runGraph(graph: OnnxGraph, given: readonly Item[], scope: Scope): Item[] {
    if (given.length !== graph.inputs.length) this.#damaged('a subgraph gets the wrong number of inputs');
    const bound = new Map(graph.inputs.map(({ name }, at) => [name, given[at]]));
    const names = graph.outputs.map(({ name }) => name);
    const inner = { ...scope, outer: (name: string) => bound.get(name) ?? scope.outer(name) };
    return this.#effort.nested(() => this.run(graph, names, inner));
  }

  /** A function's input that its caller leaves out is absent. */
  #valueIn(scope: Scope, name: string): Item | undefined {
    const value = scope.outer(name) ?? this.#damaged(`nothing makes ${quoted(name)}`);
    return value === ABSENT ? undefined : value;
  }

  #inline(
    called: OnnxFunction,
    inputs: readonly (Item | undefined)[],
    given: Scope['attributes'],
    version: number,
  ): Item[] {
    const bound = new Map(called.inputs.map((name, at) => [name, inputs[at] ?? ABSENT]));
    const scope: Scope = {
      outer: (name) => bound.get(name),
      attributes: new Map([...called.defaults.map((own) => [own.name, own] as const), ...given]),
      version: versionIn(called.operatorSets) ?? version,
    };
    return this.#effort.nested(() => this.run({ nodes: called.nodes, initialisers: [] }, called.outputs, scope));
  }

  #branch(node: OnnxNode, condition: Item | undefined, attributes: Scope['attributes'], scope: Scope): readonly Item[] {
    const [whereTrue, whereFalse] = ['then_branch', 'else_branch'].map((name) => attributes.get(name)?.graph);
    if (!condition || !whereTrue || !whereFalse) return attempt(problemAt(node), [], () => refuse('a part missing'));
    const branch = (holds: boolean): Item[] => this.#runGraph(holds ? whereTrue : whereFalse, [], scope);
    return eitherBranch(problemAt(node), condition, this.#evaluator, branch);
  }
}

const ABSENT = new Gap([], { operator: 'a function', node: '', reason: 'an output that is an absent input' });

function problemAt(node: OnnxNode): Problem {
  const { domain, op, name, outputs } = node;
  return {
    operator: isStandard(domain) ? op : `${domain}.${op}`,
    node: name || (outputs[0] ?? ''),
    place: sourceLineOf(node),
  };
}
