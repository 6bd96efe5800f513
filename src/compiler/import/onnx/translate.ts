import { Evaluator } from '../../graph/evaluate.js';
import type { Node } from '../../graph/node.js';
import { LIMITS } from '../../limits.js';
import { DamagedModel, quoted, refuse } from '../../refusal.js';
import {
  attempt,
  cannotCompile,
  eitherBranch,
  Gap,
  inRunOrder,
  type Origin,
  outputOf,
  type Value,
} from '../common/gaps.js';
import { Effort, type Lowerings, lookUp, Operands } from '../common/operands.js';
import { SHARED } from '../common/operators.js';
import { toNumber } from '../common/protobuf.js';
import { ARRAYS } from './arrays.js';
import { OnnxCall, WITHOUT_EFFECT } from './call.js';
import { INDEXING } from './indexing.js';
import { MATH } from './math.js';
import { NORMALISATION } from './normalisation.js';
import { RESIZE } from './resize.js';
import type { OnnxAttribute, OnnxFunction, OnnxGraph, OnnxModel, OnnxNode, OperatorSet } from './schema.js';
import type { ConstantReader } from './tensors.js';
import { WINDOWS } from './windows.js';

const LOWERINGS: Lowerings<OnnxCall> = {
  ...SHARED,
  ...MATH,
  ...NORMALISATION,
  ...ARRAYS,
  ...INDEXING,
  ...WINDOWS,
  ...RESIZE,
};

/** Every operator that is known, for the manual. */
export const ONNX_OPERATORS = [...Object.keys(LOWERINGS), 'If'].sort();

type Body = Pick<OnnxGraph, 'nodes' | 'initialisers'>;

interface Scope {
  /** The values that a body does not make itself. */
  readonly outer: (name: string) => Value | undefined;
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

class Translator {
  readonly #evaluator = new Evaluator();
  readonly #functions: ReadonlyMap<string, OnnxFunction>;
  readonly #effort: Effort;

  constructor(
    model: OnnxModel,
    private readonly origin: Origin,
    private readonly readConstant: ConstantReader,
  ) {
    this.#functions = new Map(model.functions.map((own) => [functionKey(own.domain, own.name, own.overload), own]));
    this.#effort = new Effort((reason) => cannotCompile(origin, [reason]));
  }

  /** Visits only the nodes that the wanted values need. */
  run({ nodes, initialisers }: Body, wanted: readonly string[], scope: Scope): Value[] {
    this.#effort.spend(nodes.length + initialisers.length + wanted.length + 1);
    const stored = new Map(initialisers.map((tensor) => [tensor.name, tensor]));
    const makers = new Map(nodes.flatMap((node) => node.outputs.filter(Boolean).map((name) => [name, node] as const)));
    const values = new Map<string, Value>();
    const find = (name: string): Value | undefined => {
      const tensor = stored.get(name);
      if (!tensor) return values.get(name) ?? scope.outer(name);
      return attempt({ operator: 'Constant', node: name }, [], () => this.readConstant(tensor))[0];
    };
    const makersOf = (names: readonly string[]): OnnxNode[] => names.flatMap((name) => makers.get(name) ?? []);
    for (const node of inRunOrder(this.origin, makersOf(wanted), (own) => makersOf(namesReadBy(own)))) {
      if (node.inputs.length + node.outputs.length > 2 * LIMITS.tensors)
        this.#damaged(`${quoted(node.name)} is too wide`);
      this.#effort.spend((node.inputs.length + node.outputs.length) / 16);
      const results = this.#visit(node, { ...scope, outer: find });
      for (const [at, name] of node.outputs.entries())
        if (name) values.set(name, outputOf(problemAt(node), results, at));
    }
    return wanted.map((name) => find(name) ?? this.#damaged(`nothing makes ${quoted(name)}`));
  }

  #damaged(cause: string): never {
    throw new DamagedModel(this.origin.path, cause);
  }

  #visit(node: OnnxNode, scope: Scope): readonly Value[] {
    const inputs = node.inputs.map((name) => (name ? this.#valueIn(scope, name) : undefined));
    const attributes = new Map(
      node.attributes.flatMap((own) => {
        const attribute = own.reference ? scope.attributes.get(own.reference) : own;
        return attribute ? [[own.name, attribute] as const] : [];
      }),
    );
    const called = this.#functions.get(functionKey(node.domain, node.op, node.overload));
    if (called) return this.#inline(called, inputs, attributes, scope.version);
    if (isStandard(node.domain) && node.op === 'If') return this.#branch(node, inputs[0], attributes, scope);
    const lower = isStandard(node.domain) ? lookUp(LOWERINGS, node.op) : undefined;
    const outputCount = node.outputs.findLastIndex(Boolean) + 1;
    const site = {
      attributes,
      outputCount,
      version: scope.version,
      readConstant: this.readConstant,
      evaluator: this.#evaluator,
    };
    const translate = (own: NonNullable<typeof lower>): Node | readonly Node[] => {
      const call = new OnnxCall(site, inputs as (Node | undefined)[]);
      const results = own(call);
      call.refuseUnread(WITHOUT_EFFECT);
      return results;
    };
    return attempt(problemAt(node), inputs, lower && (() => translate(lower)));
  }

  /** A function's input that its caller leaves out is absent. */
  #valueIn(scope: Scope, name: string): Value | undefined {
    const value = scope.outer(name) ?? this.#damaged(`nothing makes ${quoted(name)}`);
    return value === ABSENT ? undefined : value;
  }

  #inline(
    called: OnnxFunction,
    inputs: readonly (Value | undefined)[],
    given: Scope['attributes'],
    version: number,
  ): Value[] {
    const bound = new Map(called.inputs.map((name, at) => [name, inputs[at] ?? ABSENT]));
    const scope: Scope = {
      outer: (name) => bound.get(name),
      attributes: new Map([...called.defaults.map((own) => [own.name, own] as const), ...given]),
      version: versionIn(called.operatorSets) ?? version,
    };
    return this.#effort.nested(() => this.run({ nodes: called.nodes, initialisers: [] }, called.outputs, scope));
  }

  #branch(
    node: OnnxNode,
    condition: Value | undefined,
    attributes: Scope['attributes'],
    scope: Scope,
  ): readonly Value[] {
    const [whereTrue, whereFalse] = ['then_branch', 'else_branch'].map((name) => attributes.get(name)?.graph);
    if (!condition || !whereTrue || !whereFalse) return attempt(problemAt(node), [], () => refuse('a part missing'));
    const run = (graph: OnnxGraph): Value[] =>
      this.#effort.nested(() =>
        this.run(
          graph,
          graph.outputs.map((output) => output.name),
          scope,
        ),
      );
    const truth = condition instanceof Gap ? undefined : new Operands([condition], this.#evaluator).knownNumber(0);
    if (truth !== undefined) return run(truth ? whereTrue : whereFalse);
    return eitherBranch(problemAt(node), condition, run(whereTrue), run(whereFalse));
  }
}

const ABSENT = new Gap([], { operator: 'a function', node: '', reason: 'an output that is an absent input' });

function problemAt({ domain, op, name }: OnnxNode): { operator: string; node: string } {
  return { operator: isStandard(domain) ? op : `${domain}.${op}`, node: name };
}

/** The values of some names of the model's graph, given those of its inputs. */
export function translate(
  model: OnnxModel & { readonly graph: OnnxGraph },
  origin: Origin,
  readConstant: ConstantReader,
  inputs: ReadonlyMap<string, Node>,
  wanted: readonly string[],
): Value[] {
  const scope: Scope = {
    outer: (name) => inputs.get(name),
    attributes: new Map(),
    version: versionIn(model.operatorSets) ?? 1,
  };
  return new Translator(model, origin, readConstant).run(model.graph, wanted, scope);
}
