/** TorchScript, traced or scripted. LibTorch reads the file and inlines the method; the rest is done here. */

import type { ModelSelection } from '../../../../signature/types.js';
import type { Graph, Node, Output } from '../../../graph/node.js';
import { compute } from '../../../graph/ops/elementwise.js';
import type { Tensor as Stored } from '../../../graph/tensors.js';
import { quoted } from '../../../refusal.js';
import { isFloat } from '../../../vocabulary/types.js';
import { attempt, cannotCompile, Gap, type Origin, type Value, wholeOutputs } from '../../common/gaps.js';
import { makeInputs, type OpenModel, selectOutputs } from '../../common/ports.js';
import { dtypeNamed, tensorFromBytes } from '../../common/stored-tensors.js';
import { lookUp } from '../aten/table.js';
import { withDefaultDtype } from '../aten/types.js';
import { AtenInterpreter } from '../common/interpreter.js';
import { namedResults } from '../common/results.js';
import { type Translated, withState } from '../common/state.js';
import { COMPLEX_PARTS } from '../common/stored.js';
import { withUnitExtents } from '../common/unit-extents.js';
import { Raised } from './branches.js';
import { Context } from './context.js';
import { type Method, type PlainScript, type Statement, statementsIn } from './format.js';
import { distinct } from './gradients.js';
import { Interpreter, TooLong } from './interpreter.js';
import { Literals } from './literals.js';
import { Dictionary, gapsIn, type Held, List } from './values.js';

/**
 * Whether all of the method's work lies in one `torch.no_grad()`. That is a wrapper for inference, and to honour it
 * would only make every derivative 0.
 */
function isWrappedInNoGrad({ body }: Method): boolean {
  const switches = body.nodes.flatMap(({ kind }, at) => (kind === 'aten::set_grad_enabled' ? [at] : []));
  const computes = ({ kind, types }: Statement): boolean =>
    !/^prim::(GetAttr|Constant|TupleUnpack)/.test(kind) && types.includes('Tensor');
  return switches.length === 2 && !body.nodes.toSpliced(switches[0], switches[1] - switches[0]).some(computes);
}

export class ScriptModel implements OpenModel {
  readonly origin: Origin;
  private readonly method: Method;
  private readonly weights = new Map<number, Stored>();

  constructor(
    path: string,
    private readonly script: PlainScript,
    private readonly selection: ModelSelection,
  ) {
    this.origin = { path, runtime: 'LibTorch' };
    this.method = JSON.parse(script.json);
  }

  toGraph(aliases: ReadonlyMap<string, string>): Pick<Graph, 'inputs' | 'outputs'> {
    const inputs = makeInputs(
      this.origin,
      this.script.inputs.map((spec) => ({ ...spec, shape: spec.shape ?? undefined })),
      {},
      aliases,
    );
    const translate = (nodes: readonly Node[], observe: AtenInterpreter['observe']): Output[] =>
      withState((states) => this.run(nodes, observe, states));
    return { inputs, outputs: withDefaultDtype(this.method.real, () => withUnitExtents(inputs, translate)) };
  }

  /** A complex tensor has its two parts as one more axis. */
  private stored(index: number): Stored {
    const { dtype, shape, start, end } = this.method.tensors[index];
    const part = COMPLEX_PARTS.get(dtype);
    const value =
      this.weights.get(index) ??
      tensorFromBytes(dtypeNamed(part ?? dtype), part ? [...shape, 2] : shape, this.script.bytes.subarray(start, end));
    this.weights.set(index, value);
    return value;
  }

  private run(inputs: readonly Node[], observe: AtenInterpreter['observe'], states: ReadonlySet<string>): Translated {
    const { method, origin } = this;
    const aten = new AtenInterpreter(lookUp);
    const context = new Context(aten, inputs[0]?.shape[0]);
    const kinds = new Set(statementsIn(method.body).map(({ kind }) => kind));
    const [differentiates, ignoresNoGrad] = [
      kinds.has('aten::grad') || kinds.has('aten::backward'),
      isWrappedInNoGrad(method),
    ];
    aten.observe = observe;
    aten.finish = (node) => {
      if (!isFloat(node.dtype)) return node;
      if (!context.recordsGradients.peek() && !ignoresNoGrad) return compute('detach', node);
      return differentiates ? distinct(node) : node;
    };
    const literals = new Literals(context, inputs, states, method.tensors, (index) => this.stored(index));
    try {
      const self = literals.read(method.self, '');
      const [result] = new Interpreter(context, literals).run(method.body, [
        self,
        ...method.arguments.map((own) => literals.read(own)),
      ]);
      const outputs = this.outputsIn(context, result);
      const changes = literals.changes((name, value) => this.nodesOf(context, new Map([[name, value]]))[0].node);
      return { outputs, changes };
    } catch (error) {
      if (error instanceof Raised) throw cannotCompile(origin, [`it raises ${quoted(error.message)}`]);
      throw error instanceof TooLong ? cannotCompile(origin, [error.message]) : error;
    }
  }

  private outputsIn(context: Context, result: Held): Output[] {
    const named = namedResults(result, (value) => {
      if (value instanceof Dictionary) return new Map([...value.cell.get()].map(([key, [, part]]) => [`${key}`, part]));
      return value instanceof List || Array.isArray(value) ? context.itemsOf(value) : undefined;
    });
    const fault = context.fault.peek();
    // A gap may stand for a whole tuple or dictionary, whose names are then not known.
    const gaps = gapsIn([...named.values()]);
    const isNamed = this.selection.outputs?.every((name) => named.has(name)) ?? true;
    if (fault || (gaps.length > 0 && !isNamed))
      wholeOutputs(this.origin, new Map([['', new Gap(gapsIn([fault, gaps]))]]));
    const chosen = selectOutputs([...named.keys()], this.selection);
    return this.nodesOf(context, new Map(chosen.map((name) => [name, named.get(name) as Held])));
  }

  private nodesOf(context: Context, values: ReadonlyMap<string, Held>): Output[] {
    const nodeOf = (name: string, value: Held): Value =>
      attempt({ operator: 'return', node: name }, [value], () => context.tensorOf(value).read())[0];
    return wholeOutputs(this.origin, new Map([...values].map(([name, value]) => [name, nodeOf(name, value)])));
  }
}
