/** Runs ATen operators as PyTorch does, with views and writes in place, by means of a table of pure ones. */

import { withAssumptions } from '../../../graph/assumptions.js';
import { withEffects } from '../../../graph/effects.js';
import { Evaluator } from '../../../graph/evaluate.js';
import type { Node } from '../../../graph/node.js';
import { broadcast, filled } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { Refusal, refuse } from '../../../refusal.js';
import { isRising, range, type Shape } from '../../../vocabulary/shapes.js';
import { SCALAR_TYPES } from '../aten/types.js';
import { Heap } from './heap.js';
import { MASK_RULES } from './masks.js';
import { type Call, Int, isNode, type Lowering, type Operand, type Scalar } from './operands.js';
import { commonMask, probeFor, sameValue, selectedAxisOf } from './selections.js';
import { type Selection, Tensor } from './tensors.js';
import { denseStrides, isDense, placeholder, stridesThrough, type View } from './views.js';

/** An operand, with a tensor for each node. */
export type Value = Tensor | Int | number | Scalar | boolean | string | null | readonly Value[];
export type Arguments = ReadonlyMap<string, Value>;

export class MissingOperator extends Refusal {}

export const names = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

/** Each result is a view of the first operand or, if that is a list, of its own item. */
const VIEWS = names(`
  adjoint alias atleast_1d atleast_2d atleast_3d broadcast_tensors broadcast_to chunk conj conj_physical data detach
  diagonal dsplit expand expand_as hsplit H linalg_diagonal matrix_H meshgrid mH moveaxis movedim mT narrow numpy_T permute
  positive real select slice split split_with_sizes squeeze swapaxes swapdims t T tensor_split transpose unbind unflatten
  unfold unsafe_chunk unsafe_split unsafe_split_with_sizes unsqueeze view view_as vsplit _conj _neg_view _reshape_alias
  _unsafe_view as_strided`);
/** Views where the strides allow, and otherwise copies. */
const RESHAPES = names('flatten ravel reshape reshape_as');
/** They give their very operand when there is nothing to do. */
const CONVERSIONS = names(`
  alpha_dropout cartesian_prod contiguous cpu dropout feature_alpha_dropout feature_dropout lift_fresh resolve_conj
  resolve_neg sum_to_size to to_dense type_as`);
/** Their results are dense whatever their operands' strides, or may not be even if those are. */
const MAKE_DENSE = names('addmm bmm linear matmul mm');
const MAKE_STRIDED = names(`
  cholesky cholesky_inverse cholesky_solve einsum empty_permuted empty_strided gru index inverse lstm matrix_power
  new_empty_strided pinverse qr rnn_relu rnn_tanh rot90 scaled_dot_product_attention svd tensordot triangular_solve`);
const FACTORISES = /^_?linalg_(?!.*norm|cross|vecdot|matmul)/;
/** The overloads whose last arguments take their results. */
const WRITES_LAST = /(^|_)(out|values|values_stable|dim_max|dim_min|grad_input|output|result|sign|eig\w+|L|inverse)$/;
/** They work in the type of the tensor that takes their result. */
const ACCUMULATE = names('cumprod cumsum mean nanmean nansum prod sum');

/** An `einsum` that sums nothing only picks and orders. */
function isView(name: string, args: Arguments): boolean {
  if (name !== 'einsum') return VIEWS.has(name);
  const [source, target] = `${args.get('equation')}`.replaceAll(' ', '').split('->');
  const stays = (label: string): boolean =>
    target ? target.includes(label) : label === '.' || source.split(label).length === 2;
  return !source.includes(',') && (target !== '' || source === '') && [...source].every(stays);
}

/** The axes from the slowest to the fastest, if the call asks for a `memory_format`. */
function orderAsked(name: string, args: Arguments, rank: number): number[] | undefined {
  const format = args.get('memory_format');
  const code = format instanceof Int ? format.size : Number(name !== 'contiguous');
  if (code === 0) return range(0, rank);
  return code === 1 || rank < 2 ? undefined : [0, ...range(2, rank), 1];
}

function layoutIn(order: number[], shape: Shape): Pick<Tensor['layout'], 'strides' | 'inOrder'> {
  return { strides: denseStrides(shape, order), inOrder: isRising(order) };
}

const UNKNOWN_ORDER = { strides: undefined, inOrder: false };

export function tensorsIn(value: Value): Tensor[] {
  if (Array.isArray(value)) return value.flatMap(tensorsIn);
  return value instanceof Tensor ? [value] : [];
}

export function operandOf(value: Value, read: (tensor: Tensor) => Node): Operand {
  if (Array.isArray(value)) return value.map((part) => operandOf(part, read));
  return value instanceof Tensor ? read(value) : (value as Operand);
}

/** `probe` has the nesting of `result`. */
function withTensors(result: Operand, probe: Operand, make: (node: Node, probe: Node) => Tensor): Value {
  if (Array.isArray(result)) return result.map((part, at) => withTensors(part, (probe as Operand[])[at], make));
  return isNode(result) ? make(result, probe as Node) : (result as Value);
}

function compacted(args: Arguments): Arguments {
  const own = (value: Value): Value =>
    Array.isArray(value) ? value.map(own) : value instanceof Tensor ? value.compacted() : value;
  return new Map([...args].map(([key, value]) => [key, own(value)]));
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

  tensor(node: Node, isDense = true): Tensor {
    return Tensor.of(this.heap, node, isDense ? {} : UNKNOWN_ORDER);
  }

  /** Whether `apply` has this operator. */
  knows(name: string): boolean {
    return Object.hasOwn(MASK_RULES, name) || this.lookUp(pureName(name) ?? name) !== undefined;
  }

  /** `name` has no namespace. */
  apply(name: string, overload: string, args: Arguments): Value {
    const pure = pureName(name);
    if (pure && VIEWS.has(pure)) {
      firstTensor(args).become(this.apply(pure, overload, args) as Tensor);
      return firstTensor(args);
    }
    if (pure) return this.write(firstTensor(args), this.apply(pure, overload, args));
    if (WRITES_LAST.test(overload) || args.get('out') instanceof Tensor) return this.applyInto(name, overload, args);
    const result = this.masked(name, overload, args) ?? this.compute(name, overload, compacted(args));
    this.observe?.(name, args, result);
    return result;
  }

  /** The result with all rows of its selections kept, if it has any and that can be done. */
  private masked(name: string, overload: string, args: Arguments): Value | undefined {
    const rule = Object.hasOwn(MASK_RULES, name) ? MASK_RULES[name] : undefined;
    const hasSelection = tensorsIn([...args.values()]).some(({ layout }) => layout.selection);
    try {
      return rule?.(this, { name, overload, args }) ?? (hasSelection ? this.compute(name, overload, args) : undefined);
    } catch (error) {
      // Export asks for the size of every selection, mostly to no purpose.
      if (!(error instanceof Refusal) || name.startsWith('sym_')) throw error;
      return undefined;
    }
  }

  private applyInto(name: string, overload: string, args: Arguments): Value {
    const [others, out] = [new Map(args), args.get('out')];
    others.delete('out');
    if (out instanceof Tensor && ACCUMULATE.has(name))
      others.set('dtype', new Int(SCALAR_TYPES.indexOf(out.form.dtype)));
    const result = this.apply(name, overload.replace(WRITES_LAST, ''), others);
    const results = [result].flat();
    const targets = [...args.values()].flat().slice(-results.length);
    const written = results.map((own, at) => {
      const target = targets[at] instanceof Tensor ? targets[at] : refuse('no tensor for a result');
      // PyTorch gives an empty tensor the shape that is needed.
      if (own instanceof Tensor && target.form.shape.includes(0))
        target.become(this.tensor(filled(target.form.dtype, own.form.shape, 0)));
      return own instanceof Tensor ? this.write(target, own) : refuse('a result that it does not compute');
    });
    return Array.isArray(result) ? written : written[0];
  }

  private write(target: Tensor, result: Value): Tensor {
    if (!(result instanceof Tensor)) return refuse('several results written in place');
    if (result === target) return target;
    const [own, other] = [target, result].map(({ layout }) => layout.selection?.mask);
    const [to, from] =
      own && other && sameValue(own, other) ? [target, result] : [target.compacted(), result.compacted()];
    to.write(broadcast(cast(from.readWhole(), to.form.dtype), to.form.shape));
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
    const [[probes, assumptions], effects] = withEffects(() => withAssumptions(() => this.probe(name, overload, args)));
    if (effects.length > 0) refuse('a check that the rows left out might fail');
    if ([probes].flat().some((probe) => probe !== null && !isNode(probe))) refuse('the size of a selection');
    // Before the real operands are used, so that a refusal leaves no trace.
    for (const probe of [probes].flat().filter(isNode)) selectedAxisOf(probe, assumptions);
    const selectionIn = (probe: Node): Selection | undefined =>
      selections.length > 0 ? { mask: commonMask(selections), axis: selectedAxisOf(probe, assumptions) } : undefined;
    if (isView(name, args) || RESHAPES.has(name)) {
      const viewed = tensorsIn(args.get('tensors') ?? firstTensor(args));
      const sources = viewed.map(({ form }) => placeholder(form));
      const unread = [...sources];
      const results = this.lower(name, overload, args, (tensor) => unread.shift() ?? tensor.readWhole());
      let count = 0;
      return withTensors(results, probes ?? results, (result, probe) => {
        const at = count++ % viewed.length;
        return this.viewOf(name, viewed[at], { source: sources[at], result: this.finish(result) }, selectionIn(probe));
      });
    }
    const results = this.lower(name, overload, args, (tensor) => tensor.readWhole());
    const isSame = CONVERSIONS.has(name) && args.get('copy') !== true && results === operands[0].readWhole();
    if (isSame && !(name.startsWith('resolve') && operands[0].layout.isNegated))
      return this.unconverted(name, args, operands[0]);
    const inOrder =
      MAKE_DENSE.has(name) ||
      (!MAKE_STRIDED.has(name) && !FACTORISES.test(name) && operands.every(({ layout }) => layout.inOrder));
    return withTensors(results, probes ?? results, (result, probe) => {
      const order = orderAsked(name, args, result.shape.length);
      const layout = order ? layoutIn(order, result.shape) : inOrder ? {} : UNKNOWN_ORDER;
      return Tensor.of(this.heap, this.finish(result), { selection: selectionIn(probe), ...layout });
    });
  }

  /** The operand itself, unless its elements must lie in another order. */
  private unconverted(name: string, args: Arguments, x: Tensor): Tensor {
    const [{ shape }, { strides, selection }] = [x.form, x.layout];
    const order = orderAsked(name, args, shape.length);
    if (!order) return x;
    const fits = strides && isDense(shape, strides, order);
    // `to` goes by the format that the strides suggest, which only dense ones make plain.
    const isSure = strides && (name === 'contiguous' || (isDense(shape, strides) && (isRising(order) || !fits)));
    if (isSure && fits) return x;
    const layout = isSure || name === 'contiguous' ? layoutIn(order, shape) : UNKNOWN_ORDER;
    const copy = Tensor.of(this.heap, this.finish(x.readWhole()), { selection, ...layout });
    return isSure ? copy : copy.mayShare(x);
  }

  private viewOf(name: string, viewed: Tensor, view: View, selection?: Selection): Tensor {
    if (!RESHAPES.has(name) || stridesThrough(view, viewed.layout.strides)) return viewed.view(view, selection);
    const layout = { selection, strides: undefined, inOrder: viewed.layout.inOrder };
    return Tensor.of(this.heap, viewed.view(view).readWhole(), layout).mayShare(viewed);
  }
}
