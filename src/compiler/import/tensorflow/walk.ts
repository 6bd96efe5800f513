import { DamagedModel, quoted } from '../../refusal.js';
import { cannotCompile, inRunOrder, type Origin } from '../common/gaps.js';
import { Effort, lookUp } from '../common/operands.js';
import type { TfFunction, TfGraph, TfNode } from './schema.js';

/** Output `index` of a node or, without one, the fact that the node has run. */
interface Reference {
  readonly node: string;
  readonly index?: number;
}

/** Inside a function an output goes by name. These operators have several names. */
const OUTPUT_NAMES: readonly (readonly [op: RegExp, outputs: string])[] = [
  [/^(Ref)?Switch$/, 'output_false output_true'],
  [/^Merge$/, 'output value_index'],
  [/^FusedBatchNormGrad/, 'x_backprop scale_backprop offset_backprop reserve_space_3 reserve_space_4'],
  [/^FusedBatchNorm/, 'y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3'],
  [/^BroadcastGradientArgs$/, 'r0 r1'],
  [/^ListDiff$/, 'out idx'],
  [/^StatelessRandomGetKeyCounter/, 'key counter alg'],
  [/^Qr$/, 'q r'],
  [/^SelfAdjointEigV2$/, 'e v'],
  [/^LogMatrixDeterminant$/, 'sign log_abs_determinant'],
  [/^Svd$/, 's u v'],
  [/^TensorArrayConcatV3$/, 'value lengths'],
  [/^TensorArrayV3$/, 'handle flow'],
  [/^TensorListConcatV2$/, 'tensor lengths'],
  [/^TensorListPopBack$/, 'output_handle tensor'],
  [/^TopKV2$/, 'values indices'],
];

function placeOfOutput(op: string, output: string): number {
  const names = OUTPUT_NAMES.find(([pattern]) => pattern.test(op))?.[1].split(' ');
  // A name that is not listed must not pass for the first.
  return names ? [...names, output].indexOf(output) : 0;
}

/** `node:index`, as a tensor is known to a walk. */
export function tensorKey(text: string): string {
  const { node, index } = parseReference(text);
  return `${node}:${index}`;
}

/** Reads `node`, `node:1`, `^node`, and a function's `node:output:1`. */
export function parseReference(text: string, placeOf = (_node: string, _output: string): number => 0): Reference {
  if (text.startsWith('^')) return { node: text.slice(1) };
  const [node, second = '0', third = '0'] = text.split(':');
  return { node, index: /^\d+$/.test(second) ? Number(second) : placeOf(node, second) + Number(third) };
}

const WRITES_A_VARIABLE =
  /^(Assign|Apply|SparseApply|Scatter(?!Nd$)|StridedSliceAssign|CountUpTo|RngReadAndSkip|RngSkip|Resource(?!Gather))/;

export function writesVariable(node: TfNode): boolean {
  return WRITES_A_VARIABLE.test(node.op);
}

/** What a walk makes of each node. */
export interface Interpreter<Value> {
  /** `after` holds the results of the nodes that must run first. */
  visit(node: TfNode, inputs: readonly Value[], after: readonly Value[], walker: Walker<Value>): readonly Value[];
  outputOf(node: TfNode, results: readonly Value[], index: number): Value;
}

export class Walker<Value> {
  readonly #functions: ReadonlyMap<string | undefined, TfFunction>;
  readonly #effort: Effort;

  constructor(
    private readonly graph: TfGraph,
    private readonly origin: Origin,
    private readonly interpreter: Interpreter<Value>,
  ) {
    this.#functions = new Map(graph.library?.functions.map((own) => [own.header?.name, own]));
    this.#effort = new Effort((reason) => cannotCompile(origin, [reason]));
  }

  /** The values of some tensors of the main graph. `fed` gives those of others, by `node:index`. */
  run(wanted: readonly string[], fed: ReadonlyMap<string, Value> = new Map()): Value[] {
    return this.#runBody(this.graph.nodes, wanted, fed);
  }

  /** The name of the function that the node calls, if it is a call. */
  calleeOf(node: TfNode): string | undefined {
    if (this.#functions.has(node.op)) return node.op;
    const isCall = node.op === 'PartitionedCall' || node.op === 'StatefulPartitionedCall';
    return isCall ? (lookUp(node.attributes, 'f')?.function?.name ?? '') : undefined;
  }

  /** A function's results, and those of the nodes that it runs for their effects. */
  call(name: string, inputs: readonly Value[]): { results: Value[]; effects: Value[] } {
    const { header, nodes, returned, effects } =
      this.#functions.get(name) ?? this.#damaged(`it lacks the function ${quoted(name)}`);
    if (header?.parameters.length !== inputs.length) this.#damaged(`${quoted(name)} gets the wrong number of inputs`);
    const fed = new Map(header.parameters.map((parameter, at) => [tensorKey(parameter.name), inputs[at]]));
    const results = header.results.map((result) => lookUp(returned, result.name) ?? '');
    const run = [...Object.values(effects), ...nodes.filter(writesVariable).map((node) => node.name)];
    const values = this.#effort.nested(() => this.#runBody(nodes, [...results, ...run.map((node) => `^${node}`)], fed));
    return { results: values.slice(0, results.length), effects: values.slice(results.length) };
  }

  #damaged(cause: string): never {
    throw new DamagedModel(this.origin.path, cause);
  }

  #runBody(nodes: readonly TfNode[], wanted: readonly string[], fed: ReadonlyMap<string, Value>): Value[] {
    this.#effort.spend(nodes.length + fed.size + 1);
    const byName = new Map(nodes.map((node) => [node.name, node]));
    const nodeNamed = (name: string): TfNode => byName.get(name) ?? this.#damaged(`it lacks the node ${quoted(name)}`);
    const placeOf = (name: string, output: string): number =>
      this.#functions.get(byName.get(name)?.op)?.header?.results.findIndex((result) => result.name === output) ??
      placeOfOutput(byName.get(name)?.op ?? '', output);
    const parse = (text: string): Reference => parseReference(text, placeOf);
    const fedValue = ({ node, index = 0 }: Reference): Value | undefined => fed.get(`${node}:${index}`);
    // A loop's way back is left out, so that the loop is reported by its operators and not as damage.
    const referencesOf = (node: TfNode): Reference[] => (node.op === 'NextIteration' ? [] : node.inputs.map(parse));
    const sourcesOf = (references: readonly Reference[]): TfNode[] =>
      references.filter((reference) => fedValue(reference) === undefined).map(({ node }) => nodeNamed(node));

    const results = new Map<string, readonly Value[]>();
    const resolve = (reference: Reference): Value =>
      fedValue(reference) ??
      this.interpreter.outputOf(nodeNamed(reference.node), results.get(reference.node) ?? [], reference.index ?? 0);
    for (const node of inRunOrder(this.origin, sourcesOf(wanted.map(parse)), (own) => sourcesOf(referencesOf(own)))) {
      const references = referencesOf(node);
      this.#effort.spendOn(node.name, references.length);
      const [inputs, after] = [false, true].map((isControl) =>
        references.filter(({ index }) => (index === undefined) === isControl).map(resolve),
      );
      results.set(node.name, this.interpreter.visit(node, inputs, after, this));
    }
    return wanted.map(parse).map(resolve);
  }
}
