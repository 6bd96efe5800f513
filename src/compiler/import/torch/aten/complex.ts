/** Complex tensors, as pairs of real ones. The interpreter sees only the parts, so their views and writes just work. */

import type { Node } from '../../../graph/node.js';
import { zerosLike } from '../../../graph/ops/broadcast.js';
import { compute } from '../../../graph/ops/elementwise.js';
import type { Pair } from '../../../layers/complex.js';
import { completed, multilinear } from '../../../layers/complex.js';
import { refuse } from '../../../refusal.js';
import { add, floorDivide, multiply } from '../../../vocabulary/size.js';
import { lookUp } from '../../common/operands.js';
import type { Arguments, AtenInterpreter, Value } from '../common/interpreter.js';
import { names, operandOf, tensorsIn } from '../common/interpreter.js';
import { Int, isNode, type Operand } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { Args } from './arguments.js';
import { complexFunction } from './complex-functions.js';
import { lookUp as lookUpOperator } from './table.js';
import { nodeAs, realType, resultType, SCALAR_TYPES } from './types.js';

/** Of two tensors, or of two numbers. */
export class Complex {
  constructor(
    readonly re: Tensor | number,
    readonly im: Tensor | number,
  ) {}
}

export type AnyValue = Exclude<Value, readonly Value[]> | Complex | readonly AnyValue[];
type AnyArguments = ReadonlyMap<string, AnyValue>;

/** They do the same to each part, as they only move or add up their operands' elements. */
const LINEAR = names(`
  add alias broadcast_to cat chunk clone concat concatenate constant_pad_nd contiguous convert_element_type copy cpu
  cumsum detach diag diag_embed diagonal diff empty empty_like empty_permuted empty_strided expand expand_as
  fft_fftshift fft_ifftshift fill flatten flip full full_like gather hstack index index_add index_copy index_put
  index_select lift_fresh lift_fresh_copy linalg_diagonal masked_fill mean moveaxis movedim mT narrow neg new_empty
  new_full new_zeros numpy_T pad permute positive ravel repeat repeat_interleave reshape reshape_as resolve_neg roll
  rsub scalar_tensor scatter scatter_add select select_scatter slice slice_scatter split split_with_sizes squeeze stack
  sub sum swapaxes swapdims t T tile to trace transpose tril triu type_as unbind unflatten unfold unsqueeze view view_as
  vstack where zero zeros zeros_like _to_copy _unsafe_view`);
/** The arguments of those that hold elements, as against indices, masks and sizes. */
const ELEMENTS = names('self input other tensors src source values value fill_value s a A prepend append');
/** They are linear in each tensor. */
const MULTILINEAR = names('bmm dot einsum kron matmul mm mul multiply mv outer tensordot');
/** They make real numbers, of any type. */
const REAL_MAKERS = names('eye linspace new_ones ones ones_like');
const MOST_FACTORS = 6;

const [COMPLEX64, FLOAT32] = ['complex64', 'float32'].map((name) => SCALAR_TYPES.indexOf(name));
const isComplexType = (code: AnyValue | undefined): code is Int =>
  code instanceof Int && (code.size === COMPLEX64 || code.size === COMPLEX64 + 1);

function complexIn(value: AnyValue): Complex[] {
  return Array.isArray(value) ? value.flatMap(complexIn) : value instanceof Complex ? [value] : [];
}

function withParts(value: AnyValue, part: (own: Exclude<AnyValue, readonly AnyValue[]>) => Value): Value {
  return Array.isArray(value) ? value.map((item) => withParts(item, part)) : part(value as Complex);
}

/** The arguments with `part` in the place of each value, and with the parts' type for a complex one. */
function realArguments(
  args: AnyArguments,
  part: (own: Exclude<AnyValue, readonly AnyValue[]>, key: string) => Value,
): Arguments {
  return new Map(
    [...args].map(([key, value]) => [
      key,
      key === 'dtype' && isComplexType(value)
        ? new Int(add(value.size, FLOAT32 - COMPLEX64))
        : withParts(value, (own) => part(own, key)),
    ]),
  );
}

const realPart = (value: AnyValue): Value => (value instanceof Complex ? value.re : (value as Value));

function paired(re: Value, im: Value): AnyValue {
  if (Array.isArray(re)) return re.map((part, at) => paired(part, (im as Value[])[at]));
  return new Complex(re as Tensor, im as Tensor);
}

function byParts(aten: AtenInterpreter, name: string, overload: string, args: AnyArguments): AnyValue {
  const imaginaryPart = (value: AnyValue, key: string): Value => {
    if (value instanceof Complex) return value.im;
    if (!ELEMENTS.has(key) || value === null) return value as Value;
    return value instanceof Tensor ? aten.tensor(zerosLike(value.form)) : 0;
  };
  if (args.get('alpha') instanceof Complex || args.has('reduce') || (name === 'view' && args.has('dtype')))
    refuse('complex numbers');
  const takesOthersType = /^(to|type_as)$/.test(name) && args.has('other');
  const becomesReal = takesOthersType
    ? !(args.get('other') instanceof Complex)
    : (args.get('dtype') ?? null) !== null && !isComplexType(args.get('dtype'));
  // A change between real and complex makes a copy, though the real part stays as it is.
  const copies = /^(to|type_as)$/.test(name) && becomesReal === args.get('self') instanceof Complex;
  const re = aten.apply(name, overload, realArguments(copies ? new Map(args).set('copy', true) : args, realPart));
  if (re instanceof Tensor && re.form.dtype === 'bool') {
    // A complex number is true if either part is.
    const truths = realArguments(args, (own) =>
      own instanceof Complex ? (applied(aten, 'logical_or', { self: own.re, other: own.im }) as Tensor) : own,
    );
    return aten.apply(name, overload, truths);
  }
  if (becomesReal || (/^(copy|fill|(view|reshape|expand)_as)/.test(name) && !(args.get('self') instanceof Complex)))
    return re;
  return paired(re, aten.apply(name, overload, realArguments(args, imaginaryPart)));
}

function expanded(aten: AtenInterpreter, name: string, overload: string, args: AnyArguments): Pair {
  const operands = complexIn([...args.values()]);
  if (operands.length > MOST_FACTORS) refuse(`over ${MOST_FACTORS} complex operands`);
  return multilinear(operands, (parts) => {
    const reals = realArguments(args, (value) => (value instanceof Complex ? (parts.shift() as Value) : value));
    return (aten.apply(name, overload, reals) as Tensor).read();
  });
}

/** The parts alternate in memory, so that neither is contiguous. */
function partOf(z: AnyValue, key: 're' | 'im'): Tensor {
  const part = z instanceof Complex && z[key] instanceof Tensor ? z[key] : refuse('a real operand');
  return part.restrided(part.layout.strides?.map((stride) => multiply(stride, 2)));
}

function conjugated(aten: AtenInterpreter, z: AnyValue): Complex {
  const [re, im] = [
    applied(aten, 'alias', { self: (z as Complex).re }),
    applied(aten, '_neg_view', { self: (z as Complex).im }),
  ];
  return new Complex(re as Tensor, im as Tensor);
}

const adjoint = (aten: AtenInterpreter, self: AnyValue): Complex => conjugated(aten, applied(aten, 'mT', { self }));

/** Operators that give views of the parts, or that are other operators in disguise. */
const ON_TENSORS: Readonly<Record<string, (aten: AtenInterpreter, self: AnyValue, args: AnyArguments) => AnyValue>> = {
  real: (_, self) => partOf(self, 're'),
  imag: (_, self) => partOf(self, 'im'),
  conj: conjugated,
  _conj: conjugated,
  resolve_conj: (aten, self) => (partOf(self, 'im').layout.isNegated ? applied(aten, 'clone', { self }) : self),
  view_as_complex(aten, self) {
    const [re, im] = [0, 1].map((at) => {
      const part = applied(aten, 'select', { self, dim: new Int(-1), index: new Int(at) }) as Tensor;
      return part.restrided(part.layout.strides?.map((stride) => floorDivide(stride, 2)));
    });
    return new Complex(re, im);
  },
  view_as_real(aten, self) {
    const { re, im } = self instanceof Complex ? self : refuse('a real operand');
    return (applied(aten, 'stack', { tensors: [re, im], dim: new Int(-1) }) as Tensor)
      .mayShare(re as Tensor)
      .mayShare(im as Tensor);
  },
  mH: adjoint,
  adjoint,
  matrix_H: adjoint,
  linear(aten, self, args) {
    const y = applied(aten, 'matmul', { self, other: applied(aten, 't', { self: args.get('weight') ?? null }) });
    return args.get('bias') ? applied(aten, 'add', { self: y, other: args.get('bias') ?? null }) : y;
  },
};

function applied(aten: AtenInterpreter, name: string, args: Readonly<Record<string, AnyValue>>): AnyValue {
  return applyToAny(aten, name, '', new Map(Object.entries(args)));
}

function onPairs(aten: AtenInterpreter, name: string, overload: string, args: AnyArguments): Pair | Node {
  if (MULTILINEAR.has(name)) return expanded(aten, name, overload, args);
  const read = (value: Value): Operand => operandOf(value, (tensor) => tensor.read());
  const reals = realArguments(args, realPart);
  const call = new Args({ name, overload, args: new Map([...reals].map(([key, value]) => [key, read(value)])) });
  const rule = complexFunction(name) ?? refuse('complex numbers');
  const operands = [...args.values()].slice(0, rule.arity);
  if (complexIn([...args.values()].slice(rule.arity)).length > 0) refuse('complex numbers');
  const dtype = realType(resultType(operands.map((value) => read(realPart(value)))));
  const pairs = operands.map((value) => ({
    re: nodeAs(read(realPart(value)), dtype),
    im: value instanceof Complex ? nodeAs(read(value.im), dtype) : undefined,
  }));
  return rule.compute(call, ...pairs);
}

const isAlwaysComplex = (name: string): boolean =>
  /^(view_as_(complex|real)|imag)$/.test(name) || (complexFunction(name) !== undefined && !lookUpOperator(name));

/** Whether `applyToAny` has this operator. */
export function knowsAny(aten: AtenInterpreter, name: string): boolean {
  return aten.knows(name) || isAlwaysComplex(name);
}

/** `aten.apply`, for operands and results that may be complex. */
export function applyToAny(aten: AtenInterpreter, name: string, overload: string, args: AnyArguments): AnyValue {
  const [self] = args.values();
  const isComplex = complexIn([...args.values()]).length > 0 || isComplexType(args.get('dtype'));
  if (!isComplex && !isAlwaysComplex(name)) return aten.apply(name, overload, args as Arguments);
  const out = args.get('out');
  if (out) {
    const others = new Map([...args].filter(([key]) => key !== 'out'));
    return applied(aten, 'copy_', { self: out, src: applyToAny(aten, name, overload.replace(/_?out$/, ''), others) });
  }
  const pure = name.replace(/(?<=[^_])_$/, '');
  if (name.startsWith('sym_')) return aten.apply(name, overload, realArguments(args, realPart));
  const isLone = name === 'einsum' && !`${args.get('equation')}`.includes(',');
  if (isLone || LINEAR.has(pure) || LINEAR.has(pure.replace(/_copy$/, ''))) return byParts(aten, name, overload, args);
  if (pure !== name) return applied(aten, 'copy_', { self, src: applyToAny(aten, pure, overload, args) });
  const special = lookUp(ON_TENSORS, name);
  if (special) return special(aten, self, args);
  const made = (): Node => (aten.apply(name, overload, realArguments(args, realPart)) as Tensor).read();
  const noise = (): Node => (name.startsWith('randn') ? compute('multiply', made(), Math.SQRT1_2) : made());
  const result = REAL_MAKERS.has(name)
    ? { re: made() }
    : /^randn?(_like)?$/.test(name)
      ? { re: noise(), im: noise() }
      : onPairs(aten, name, overload, args);
  const operands = tensorsIn([...realArguments(args, realPart).values()]);
  const isDense = !/[fs]t?ft|einsum|tensordot/.test(name) && operands.every(({ layout }) => layout.inOrder);
  const tensorOf = (part: Node): Tensor => aten.tensor(aten.finish(part), isDense);
  if (isNode(result)) return tensorOf(result);
  const { re, im } = completed(result);
  return new Complex(tensorOf(re), tensorOf(im));
}
