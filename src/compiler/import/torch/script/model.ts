/** TorchScript, traced or scripted. LibTorch reads the file and inlines the method; the rest is done here. */

import type { ModelSelection } from '../../../../signature/types.js';
import type { Graph, Output } from '../../../graph/node.js';
import { compute } from '../../../graph/ops/elementwise.js';
import type { Tensor } from '../../../graph/tensors.js';
import { quoted } from '../../../refusal.js';
import { isFloat } from '../../../vocabulary/types.js';
import { cannotCompile, type Origin } from '../../common/gaps.js';
import { makeInputs, type OpenModel, selectOutputs } from '../../common/ports.js';
import { dtypeNamed, tensorFromBytes } from '../../common/stored-tensors.js';
import { withDefaultDtype } from '../aten/types.js';
import { namedResults } from '../common/results.js';
import { COMPLEX_PARTS, type Stored, type Translation, translate } from '../python/translation.js';
import { Dictionary, type Held, List } from '../python/values.js';
import { Raised } from './branches.js';
import { type Method, type PlainScript, type Statement, statementsIn } from './format.js';
import { distinct } from './gradients.js';
import { Interpreter, TooLong } from './interpreter.js';
import { Literals } from './literals.js';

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
  private readonly weights = new Map<number, Tensor>();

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
    const outputs = withDefaultDtype(this.method.real, () => translate(this.origin, inputs, (own) => this.run(own)));
    return { inputs, outputs };
  }

  private stored(index: number): Stored & { isMarked: boolean } {
    const { dtype, shape, start, end, name, parameter, frozen, strided } = this.method.tensors[index];
    const part = COMPLEX_PARTS.get(dtype);
    const value =
      this.weights.get(index) ??
      tensorFromBytes(dtypeNamed(part ?? dtype), part ? [...shape, 2] : shape, this.script.bytes.subarray(start, end));
    this.weights.set(index, value);
    const role = name === undefined ? 'constant' : parameter && !frozen ? 'parameter' : 'buffer';
    return {
      name: name ?? `constant_${index}`,
      value,
      role,
      isComplex: !!part,
      isDense: !strided,
      isMarked: !!parameter,
    };
  }

  private run(translation: Translation): Output[] {
    const [{ method, origin }, { aten, context }] = [this, translation];
    const kinds = new Set(statementsIn(method.body).map(({ kind }) => kind));
    const [differentiates, ignoresNoGrad] = [
      kinds.has('aten::grad') || kinds.has('aten::backward'),
      isWrappedInNoGrad(method),
    ];
    aten.finish = (node) => {
      if (!isFloat(node.dtype)) return node;
      if (!context.recordsGradients.peek() && !ignoresNoGrad) return compute('stopGradient', node);
      return differentiates ? distinct(node) : node;
    };
    const literals = new Literals(translation, (index) => this.stored(index));
    try {
      const self = literals.read(method.self, '');
      const [result] = new Interpreter(context, literals).run(method.body, [
        self,
        ...method.arguments.map((own) => literals.read(own)),
      ]);
      const outputs = this.outputsIn(translation, result);
      literals.noteReplaced();
      return outputs;
    } catch (error) {
      if (error instanceof Raised) throw cannotCompile(origin, [`it raises ${quoted(error.message)}`]);
      throw error instanceof TooLong ? cannotCompile(origin, [error.message]) : error;
    }
  }

  private outputsIn(translation: Translation, result: Held): Output[] {
    const { context } = translation;
    const named = namedResults(result, (value) => {
      if (value instanceof Dictionary) return new Map([...value.cell.get()].map(([key, [, part]]) => [`${key}`, part]));
      return value instanceof List || Array.isArray(value) ? context.itemsOf(value) : undefined;
    });
    // A gap may stand for a whole tuple or dictionary, whose names are then not known.
    if (this.selection.outputs?.some((name) => !named.has(name)))
      translation.nodesOf([...named.keys()], (name) => named.get(name));
    return translation.nodesOf(selectOutputs([...named.keys()], this.selection), (name) => named.get(name));
  }
}
