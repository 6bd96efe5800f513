/**
 * ONNX does not say which of its stored tensors are parameters, so the user names them. Exporters store equal tensors
 * once, and lose the names of those that they rearrange, so a weight's name depends on the node that reads it.
 */

import type { Node, NodeOf } from '../../graph/node.js';
import { constant } from '../../graph/ops/constant.js';
import type { Tensor } from '../../graph/tensors.js';
import { memoised } from '../../vocabulary/order.js';
import type { Weight } from '../../vocabulary/types.js';
import { argumentsOf, moduleOf, storedArguments } from './pytorch.js';
import type { OnnxGraph, OnnxNode, OnnxTensor } from './schema.js';

const NAMES_A_STATISTIC = /(running|moving)_(mean|var)/;
const MADE_UP = /^(onnx::\w+|val)_\d+$/;

const leafOf = (name: string): string => name.slice(name.lastIndexOf('.') + 1);

function graphsIn(graph: OnnxGraph): OnnxGraph[] {
  const inner = graph.nodes.flatMap((node) => node.attributes.flatMap((own) => (own.graph ? graphsIn(own.graph) : [])));
  return [graph, ...inner];
}

export class Weights {
  /** Each tensor is read once, however often the model is imported or a function inlined. */
  readonly read = memoised((tensor: OnnxTensor) => constant(this.load(tensor), this.#stored.get(tensor)));
  readonly #stored = new Map<OnnxTensor, Weight>();
  readonly #targets: ReadonlyMap<string, string>;
  readonly #buffers: ReadonlySet<string>;
  readonly #readings = new Map<string, number>();
  readonly #names = new Map<string, string>();
  readonly #taken = new Set<string>();

  constructor(
    main: OnnxGraph,
    readonly isFromTorch: boolean,
    private readonly load: (tensor: OnnxTensor) => Tensor,
  ) {
    this.#targets = storedArguments(main);
    this.#buffers = new Set([...this.#targets].flatMap(([argument, name]) => (argument.startsWith('b_') ? name : [])));
    for (const { nodes, initialisers } of graphsIn(main)) {
      for (const name of nodes.flatMap(({ inputs }) => inputs))
        this.#readings.set(name, (this.#readings.get(name) ?? 0) + 1);
      for (const tensor of initialisers)
        this.#stored.set(tensor, this.#weightNamed(this.#nameFor([this.#stored.size], tensor.name)));
    }
  }

  /** Input `at` of the node, as the weight that the model itself has there. */
  asReadBy(node: OnnxNode, at: number, x: Node): Node {
    if (x.op !== 'constant' || !x.weight) return x;
    const { name } = x.weight;
    const isShared = (this.#readings.get(name) ?? 0) > 1;
    if (node.op === 'BatchNormalization' && at > 2)
      return constant(x.value, isShared ? undefined : { name, isParameter: false });
    const own = this.#ownName(node, x, name, isShared);
    return own === name ? x : constant(x.value, own ? this.#weightNamed(own) : undefined);
  }

  #weightNamed(name: string): Weight {
    return { name, isParameter: false, isUnmarked: !this.#buffers.has(name) && !NAMES_A_STATISTIC.test(name) };
  }

  /** One name for each key. A later one that wants the same gets a number. */
  #nameFor(key: readonly unknown[], wanted: string): string {
    let name = this.#names.get(JSON.stringify(key));
    if (name !== undefined) return name;
    for (name = wanted; this.#taken.has(name); ) name = `${wanted}#${this.#taken.size}${name.slice(wanted.length)}`;
    this.#taken.add(name);
    this.#names.set(JSON.stringify(key), name);
    return name;
  }

  /** Nothing for a number of the model's source, which a pattern for its layer must not train. */
  #ownName(node: OnnxNode, { value }: NodeOf<'constant'>, name: string, isShared: boolean): string | undefined {
    const [module, given] = [moduleOf(node), argumentsOf(node)];
    if (!this.isFromTorch) {
      // Layers that share a weight have moved it from its first value. Those that were merged may not have.
      const isUniform = isShared && value.elements.every((element) => element === value.elements[0]);
      return isUniform ? this.#nameFor([name, node.outputs], `${name} in ${node.name || node.outputs[0]}`) : name;
    }
    if (name.startsWith('val_') && value.shape.length < 2 && value.elements.length === 1) return undefined;
    // The older exporter numbers a module's later calls, and copies a merged weight to each of its names.
    if (MADE_UP.test(name))
      return module ? this.#nameFor([name, module.replace(/_\d+$/, '')], `${module}.${name}`) : name;
    if (node.op === 'Identity' && !given) return this.#nameFor([name, node.outputs], node.outputs[0]);
    const meant = given?.flatMap((argument) => this.#targets.get(argument) ?? []);
    if (!given || !meant || !isShared || meant.includes(name)) return name;
    const missing = meant.filter((own) => !node.inputs.includes(own));
    const twin = missing.find((own) => leafOf(own) === leafOf(name)) ?? missing[0];
    return twin ? this.#nameFor([name, twin], twin) : given.length < node.inputs.length ? undefined : name;
  }
}
