/** Runs ATen operators as PyTorch does, with views and writes in place, by means of a table of pure ones. */

import { withAssumptions } from '../../../graph/assumptions.js';
import { Evaluator } from '../../../graph/evaluate.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { Refusal, refuse } from '../../../refusal.js';
import { Heap } from './heap.js';
import { MASK_RULES } from './masks.js';
import { type Call, type Int, isNode, type Lowering, type Operand, type Scalar } from './operands.js';
import { commonMask, probeFor, selectedAxisOf } from './selections.js';
import { type Selection, Tensor } from './tensors.js';
import { isDense, placeholder, stridesThrough } from './views.js';

/** An operand, with a tensor for each node. */
export type Value = Tensor | Int | number | Scalar | boolean | string | null | readonly Value[];
export type Arguments = ReadonlyMap<string, Value>;

export class MissingOperator extends Refusal {}

const names = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

const VIEWS = names(`
  alias as_strided atleast_1d atleast_2d atleast_3d broadcast_to chunk data detach diagonal dsplit expand expand_as
  hsplit H mH moveaxis movedim mT narrow numpy_T permute positive resolve_conj resolve_neg select slice split
  split_with_sizes squeeze swapaxes swapdims t T tensor_split transpose unbind unflatten unfold unsafe_chunk unsafe_split
  unsafe_split_with_sizes unsqueeze view view_as vsplit _unsafe_view`);
/** Views where the strides allow, and otherwise copies. */
const RESHAPES = names('flatten ravel reshape reshape_as');
/** They give their very operand when there is nothing to do. */
const CONVERSIONS = names(`
  alpha_dropout cpu dropout feature_alpha_dropout feature_dropout lift_fresh sum_to_size to to_dense type_as`);
/** Their results are dense whatever their operands' strides, or may not be even if those are. */
const MAKE_DENSE = names('addmm bmm linear matmul mm');
const MAKE_STRIDED = names('einsum gru index lstm rnn_relu rnn_tanh scaled_dot_product_attention tensordot');

export function tensorsIn(value: Value): Tensor[] {
  if (Array.isArray(value)) return value.flatMap(tensorsIn);
  return value instanceof Tensor ? [value] : [];
}

function operandOf(value: Value, read: (tensor: Tensor) => Node): Operand {
  if (Array.isArray(value)) return value.map((part) => operandOf(part, read));
  return value instanceof Tensor ? read(value) : (value as Operand);
}

/** `probe` has the nesting of `result`. */
function withTensors(result: Operand, probe: Operand, make: (node: Node, probe: Node) => Tensor): Value {
  if (Array.isArray(result)) return result.map((part, at) => withTensors(part, (probe as Operand[])[at], make));
  return isNode(result) ? make(result, probe as Node) : (result as Value);
}

function firstTensor(args: Arguments): Tensor {
  const [first] = args.values();
  return first instanceof Tensor ? first : refuse('a first operand that is no tensor');
}

/** The pure twin of `add_` or `__iand__`; nothing for an operator that does not write. */
function pureName(name: string): string | undefined {
  if (/^__i(and|or|xor|lshift|rshift)__$/.test(name)) return name.replace('__i', '__');
  return /[^_]_$/.test(name) ? name.slice(0, -1).replace(/^_index_put_impl$/, 'index_put') : undefined;
}

export class AtenInterpreter {
  readonly heap = new Heap();
  readonly evaluator = new Evaluator();
  /** Applied to each new result, for an importer that must mark them. */
  finish = (node: Node): Node => node;

  /** Masks that a trial takes to be false everywhere. */
  readonly emptyMasks: Node[] = [];
  observe?: (name: string, args: Arguments, result: Value) => void;

  constructor(private readonly lookUp: (name: string) => Lowering | undefined) {}

  tensor(node: Node): Tensor {
    return Tensor.of(this.heap, node);
  }

  /** Whether `apply` has this operator. */
  knows(name: string): boolean {
    return Object.hasOwn(MASK_RULES, name) || this.lookUp(pureName(name) ?? name) !== undefined;
  }

  /** `name` has no namespace. */
  apply(name: string, overload: string, args: Arguments): Value {
    const [pure, out] = [pureName(name), args.get('out')];
    if (pure && VIEWS.has(pure)) {
      firstTensor(args).become(this.apply(pure, overload, args) as Tensor);
      return firstTensor(args);
    }
    if (pure) return this.write(firstTensor(args), this.apply(pure, overload, args));
    if (out instanceof Tensor) {
      const others = new Map([...args].filter(([key]) => key !== 'out'));
      return this.write(out, this.apply(name, overload.replace(/_?out$/, ''), others));
    }
    const rule = Object.hasOwn(MASK_RULES, name) ? MASK_RULES[name] : undefined;
    const result = rule?.(this, { name, overload, args }) ?? this.compute(name, overload, args);
    this.observe?.(name, args, result);
    return result;
  }

  private write(target: Tensor, result: Value): Tensor {
    if (!(result instanceof Tensor)) return refuse('several results written in place');
    if (result === target) return target;
    const selections = [target, result].flatMap(({ layout }) => layout.selection ?? []);
    if (selections.length > 0 && !target.layout.selection) result.read();
    if (selections.length > 0) commonMask(selections);
    target.write(broadcast(cast(result.readWhole(), target.form.dtype), target.form.shape));
    return target;
  }

  private lower(name: string, overload: string, args: Arguments, read: (tensor: Tensor) => Node): Operand {
    const lowering = this.lookUp(name);
    if (!lowering) throw new MissingOperator(name);
    const call: Call = {
      name,
      overload,
      args: new Map([...args].map(([key, value]) => [key, operandOf(value, read)])),
    };
    return lowering(call);
  }

  /** The operator's results on stand-ins for the selected operands; null if there are none. */
  private probe(name: string, overload: string, args: Arguments): Operand {
    if (!tensorsIn([...args.values()]).some(({ layout }) => layout.selection)) return null;
    return this.lower(name, overload, args, (tensor) => {
      const { selection } = tensor.layout;
      return selection ? probeFor(tensor.readWhole(), selection) : tensor.readWhole();
    });
  }

  private compute(name: string, overload: string, args: Arguments): Value {
    const operands = tensorsIn([...args.values()]);
    const selections = operands.flatMap(({ layout }) => layout.selection ?? []);
    const [probes, assumptions] = withAssumptions(() => this.probe(name, overload, args));
    const selectionIn = (probe: Node): Selection | undefined =>
      selections.length > 0 ? { mask: commonMask(selections), axis: selectedAxisOf(probe, assumptions) } : undefined;
    if (VIEWS.has(name) || RESHAPES.has(name) || name === 'contiguous') {
      const viewed = firstTensor(args);
      const source = placeholder(viewed.form);
      const results = this.lower(name, overload, args, (tensor) => (tensor === viewed ? source : tensor.readWhole()));
      return withTensors(results, probes ?? results, (result, probe) =>
        this.viewOf(name, viewed, source, result, selectionIn(probe)),
      );
    }
    const results = this.lower(name, overload, args, (tensor) => tensor.readWhole());
    if (CONVERSIONS.has(name) && args.get('copy') !== true && results === operands[0].readWhole()) return operands[0];
    if (selections.length > 0 && !isNode(results) && !Array.isArray(results)) operands.map((tensor) => tensor.read());
    const inOrder = MAKE_DENSE.has(name) || (!MAKE_STRIDED.has(name) && operands.every(({ layout }) => layout.inOrder));
    return withTensors(results, probes ?? results, (result, probe) => {
      const layout = { selection: selectionIn(probe), ...(inOrder ? {} : { inOrder, strides: undefined }) };
      return Tensor.of(this.heap, this.finish(result), layout);
    });
  }

  private viewOf(name: string, viewed: Tensor, source: Node, result: Node, selection?: Selection): Tensor {
    const view = { source, result: this.finish(result) };
    const { strides } = viewed.layout;
    const shares =
      name === 'contiguous'
        ? strides && isDense(source.shape, strides)
        : VIEWS.has(name) || stridesThrough(view, strides);
    if (shares) return viewed.view(view, selection);
    const isCopy = name === 'contiguous';
    const layout = { selection, ...(isCopy ? {} : { strides: undefined, inOrder: viewed.layout.inOrder }) };
    const copy = Tensor.of(this.heap, viewed.view(view).readWhole(), layout);
    return isCopy && strides ? copy : copy.mayShare(viewed);
  }
}
