/** TorchScript, traced or scripted. LibTorch reads the file and inlines the method; the rest is done here. */

import { TensorbridgeError } from '../../../../errors.js';
import { readScript } from '../../../../isolated/script.js';
import type { PlainScript } from '../../../../isolated/script-task.js';
import type { ModelSelection } from '../../../../signature/types.js';
import { assume, withAssumptions } from '../../../graph/assumptions.js';
import type { Graph, Node, Output } from '../../../graph/node.js';
import { constant } from '../../../graph/ops/constant.js';
import { compute } from '../../../graph/ops/elementwise.js';
import { input } from '../../../graph/ops/input.js';
import { quoted } from '../../../refusal.js';
import { isFloat } from '../../../vocabulary/types.js';
import { attempt, cannotCompile, Gap, type Origin, wholeOutputs } from '../../common/gaps.js';
import { makeInputs, type OpenModel, selectOutputs } from '../../common/ports.js';
import { dtypeNamed, tensorFromBytes } from '../../common/stored-tensors.js';
import { applyToAny } from '../aten/complex.js';
import { lookUp } from '../aten/table.js';
import { Machine } from '../common/machine.js';
import { namedResults } from '../common/results.js';
import { Raised } from './branches.js';
import { Context } from './context.js';
import { type Method, type Statement, statementsIn } from './format.js';
import { distinct } from './gradients.js';
import { Interpreter, TooLong } from './interpreter.js';
import { Literals } from './literals.js';
import { atOne, type Step, stepOf, withoutNeedless } from './unit-extents.js';
import { Dictionary, gapsIn, type Held, List } from './values.js';

const COMPLEX_PARTS = new Map([
  ['complex64', 'float32'],
  ['complex128', 'float64'],
]);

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
  private readonly weights = new Map<number, Node>();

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
    const steps: Step[] = [];
    const [outputs, assumed] = withAssumptions(() => this.run(inputs, steps));
    const assumptions = withoutNeedless(assumed, steps, (extents) => {
      const others: Step[] = [];
      const single = inputs.map(({ name, dtype, shape }) =>
        input(
          name,
          dtype,
          shape.map((own) => atOne(own, extents)),
        ),
      );
      try {
        withAssumptions(() => this.run(single, others));
        return others;
      } catch (error) {
        if (error instanceof TensorbridgeError) return undefined;
        throw error;
      }
    });
    assumptions.forEach(assume);
    return { inputs, outputs };
  }

  private weight(index: number): Node {
    const { dtype, shape, start, end, name, parameter } = this.method.tensors[index];
    if (!this.weights.has(index)) {
      const part = COMPLEX_PARTS.get(dtype);
      const value = tensorFromBytes(
        dtypeNamed(part ?? dtype),
        part ? [...shape, 2] : shape,
        this.script.bytes.subarray(start, end),
      );
      this.weights.set(
        index,
        constant(value, name === undefined ? undefined : { name, isParameter: parameter === true }),
      );
    }
    return this.weights.get(index) as Node;
  }

  private run(inputs: readonly Node[], steps: Step[]): Output[] {
    const { method, origin } = this;
    const machine = new Machine(lookUp);
    const context = new Context(machine, inputs[0]?.shape[0]);
    const kinds = new Set(statementsIn(method.body).map(({ kind }) => kind));
    const [differentiates, ignoresNoGrad] = [
      kinds.has('aten::grad') || kinds.has('aten::backward'),
      isWrappedInNoGrad(method),
    ];
    machine.observe = (name, args, result) => steps.push(stepOf(name, args, result));
    machine.finish = (node) => {
      if (!isFloat(node.dtype)) return node;
      if (!context.recordsGradients.peek() && !ignoresNoGrad) return compute('detach', node);
      return differentiates ? distinct(node) : node;
    };
    const literals = new Literals(context, inputs, (index) => {
      if (method.tensors[index].parameter) context.marked.add(this.weight(index));
      const self = machine.tensor(this.weight(index));
      if (!COMPLEX_PARTS.has(method.tensors[index].dtype)) return self;
      return applyToAny(machine, 'view_as_complex', '', new Map([['self', self]]));
    });
    try {
      const self = literals.read(method.self, '');
      const [result] = new Interpreter(context, literals).run(method.body, [
        self,
        ...method.arguments.map((own) => literals.read(own)),
      ]);
      const outputs = this.outputsIn(context, result);
      literals.checkStateless();
      return outputs;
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
    const values = selectOutputs([...named.keys()], this.selection).map((name) => {
      const value = named.get(name) as Held;
      return [
        name,
        attempt({ operator: 'return', node: name }, [value], () => context.tensorOf(value).read())[0],
      ] as const;
    });
    return wholeOutputs(this.origin, new Map(values));
  }
}

export async function openScript(path: string, selection: ModelSelection): Promise<OpenModel> {
  return new ScriptModel(path, await readScript(path, selection), selection);
}
