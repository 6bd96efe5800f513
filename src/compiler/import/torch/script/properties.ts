/** What TorchScript asks of a tensor, and the ways between tensors and Python's numbers. */

import type { Node } from '../../../graph/node.js';
import { cast } from '../../../graph/ops/cast.js';
import { concat } from '../../../graph/ops/concat.js';
import { constant } from '../../../graph/ops/constant.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { makeTensor } from '../../../graph/tensors.js';
import { refuse } from '../../../refusal.js';
import { fixed, type Shape } from '../../../vocabulary/shapes.js';
import { sameSizes } from '../../../vocabulary/size.js';
import { isFloat, type PlanDType } from '../../../vocabulary/types.js';
import { dtypeNamed } from '../../common/stored-tensors.js';
import { Complex } from '../aten/complex.js';
import { realType, SCALAR_TYPES } from '../aten/types.js';
import { Int } from '../common/operands.js';
import { Tensor } from '../common/tensors.js';
import { isDense } from '../common/views.js';
import type { Builtin, Context } from '../python/context.js';
import { converted, NUMBERS } from '../python/numbers.js';
import { expect, extentOf, type Held, List, sizeOf, Unbound } from '../python/values.js';

function dtypeFor(code: Held): PlanDType {
  return dtypeNamed(SCALAR_TYPES[fixed(sizeOf(code))]);
}

/** For a complex tensor, `get` is asked about its real part. */
function ofTensor(get: (tensor: Tensor, context: Context, operands: readonly Held[]) => Held): Builtin {
  return (context, [first, ...operands]) => {
    const tensor = first instanceof Complex ? first.re : first;
    return tensor instanceof Tensor ? get(tensor, context, operands) : undefined;
  };
}

function typeOf(value: Held): string {
  if (value instanceof Complex) return typeOf(value.re) === 'float32' ? 'complex64' : 'complex128';
  return expect(value, Tensor).form.dtype;
}

function extentsOf(tensor: Tensor): Held[] {
  return tensor.form.shape.map((_, axis) => extentOf(tensor, axis));
}

const size = ofTensor((tensor, context, [dim]) =>
  dim instanceof Int ? extentOf(tensor, fixed(dim.size)) : context.list(extentsOf(tensor)),
);

function item(tensor: Tensor, context: Context): Held {
  const x = reshape(tensor.read(), []);
  return context.numberIn(cast(x, isFloat(x.dtype) ? 'float64' : x.dtype === 'bool' ? 'bool' : 'int64'));
}

const itemOf: Builtin = (context, [tensor]) => item(expect(tensor, Tensor), context);

function conversion(type: string): Builtin {
  return (context, [value]) => converted(context, value instanceof Tensor ? item(value, context) : value, type);
}

function toList(tensor: Tensor, context: Context): Held {
  if (tensor.form.shape.length === 0) return item(tensor, context);
  const rows = context.itemsOf(context.list([new Unbound(tensor, 0)]));
  return context.list(rows.map((row) => toList(row as Tensor, context)));
}

function flattened(context: Context, data: Held): { shape: Shape; numbers: Held[] } {
  if (!(data instanceof List)) return { shape: [], numbers: [data] };
  const rows = context.itemsOf(data).map((row) => flattened(context, row));
  return { shape: [rows.length, ...(rows[0]?.shape ?? [])], numbers: rows.flatMap(({ numbers }) => numbers) };
}

/** `torch.tensor`, of a number or of lists of them. */
const fromData: Builtin = (context, [data, code]) => {
  if (data instanceof Tensor) {
    return code === null || dtypeFor(code) === data.form.dtype
      ? data
      : context.aten.tensor(cast(data.read(), dtypeFor(code)));
  }
  const { shape, numbers } = flattened(context, data);
  const nodes = numbers.map((number) => context.nodeOf(number));
  const own = nodes.length === 0 || nodes[0].dtype === 'float64' ? realType() : nodes[0].dtype;
  const elements = nodes.flatMap((node) => (node.op === 'constant' ? [node.value.elements[0]] : []));
  const flat: Node =
    elements.length === nodes.length
      ? constant(makeTensor(nodes[0]?.dtype ?? own, [nodes.length], elements))
      : concat(
          nodes.map((node) => reshape(node, [1])),
          0,
        );
  return context.aten.tensor(reshape(cast(flat, code === null ? own : dtypeFor(code)), shape));
};

/** Whether all elements of two tensors are alike. The operands after them are `isclose`'s. */
function allAlike(name: string): Builtin {
  return (context, [self, other, ...settings]) => {
    if (!(self instanceof Tensor && other instanceof Tensor)) return undefined;
    if (name === 'eq' && !sameSizes(self.form.shape, other.form.shape)) refuse('tensors whose shapes may differ');
    const named = settings.map((value, at) => [['rtol', 'atol', 'equal_nan'][at], context.forAten(value)]);
    return item(
      context.call('all', { self: context.call(name, { self, other, ...Object.fromEntries(named) }) }),
      context,
    );
  };
}

const NEVER = [
  // So a transformer keeps to its plain way, without nested tensors.
  '_nested_tensor_from_mask_left_aligned',
  'has_torch_function',
  'is_autocast_cpu_enabled',
  'is_autocast_enabled',
  'is_cuda',
  'is_meta',
  'is_mkldnn',
  'is_mps',
  'is_nested',
  'is_quantized',
  'is_sparse',
  'is_xpu',
];

export const PROPERTIES: Readonly<Record<string, Builtin>> = {
  size,
  shape: size,
  sym_size: size,
  len: ofTensor((tensor) => extentOf(tensor, 0)),
  dim: ofTensor(({ form }) => new Int(form.shape.length)),
  numel: ofTensor((tensor, context) =>
    extentsOf(tensor).reduce((a, b) => NUMBERS.mul(context, [a, b], ['int']) as Held, new Int(1)),
  ),
  dtype: (_, [tensor]) => new Int(SCALAR_TYPES.indexOf(typeOf(tensor))),
  is_floating_point: (_, [tensor]) => typeOf(tensor).startsWith('float'),
  is_complex: (_, [tensor]) => tensor instanceof Complex,
  get_default_dtype: () => new Int(SCALAR_TYPES.indexOf(realType())),
  _shape_as_tensor: (context, [tensor]) => fromData(context, [size(context, [tensor], []) as Held, null], []),
  is_contiguous: ofTensor(({ form, layout }) => layout.strides !== undefined && isDense(form.shape, layout.strides)),
  layout: () => new Int(0),
  device: () => 'cpu',
  type: (_, [device]) => (typeof device === 'string' ? device : undefined),
  is_cpu: () => true,
  ...Object.fromEntries(NEVER.map((name): [string, Builtin] => [name, () => false])),
  NumToTensor: (context, [number]) => context.tensorOf(number),
  item: itemOf,
  ScalarImplicit: itemOf,
  Int: conversion('int'),
  IntImplicit: conversion('int'),
  Float: conversion('float'),
  FloatImplicit: conversion('float'),
  Bool: conversion('bool'),
  is_nonzero: conversion('bool'),
  allclose: allAlike('isclose'),
  equal: allAlike('eq'),
  tolist: (context, [tensor]) => toList(expect(tensor, Tensor), context),
  tensor: fromData,
  as_tensor: fromData,
};
