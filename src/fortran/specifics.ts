// The procedures behind the generic `predict`.
import { formatShape } from '../signature/text.js';
import type { DType, TensorSpec } from '../signature/types.js';
import type { WithArgument } from './arguments.js';
import { type Axes, deferredShape, fortranShape, fortranType } from './types.js';
import { type FortranWriter, list } from './writer.js';

export type Argument = WithArgument<TensorSpec>;

interface Dummy {
  readonly tensor: Argument;
  readonly intent: 'in' | 'inout';
  /** The array's type, or null for a tb_tensor. */
  readonly dtype: DType | null;
}

export interface Specific {
  readonly name: string;
  readonly dummies: readonly Dummy[];
}

const KINDS: Readonly<Record<string, (dtype: DType) => DType>> = {
  real32: (dtype) => (dtype === 'float64' ? 'float32' : dtype),
  real64: (dtype) => (dtype === 'float32' ? 'float64' : dtype),
  own: (dtype) => dtype,
};

/** Arrays in each real kind or tensors, on each side. Those that come out the same are listed once. */
export function specificsFor(inputs: readonly Argument[], outputs: readonly Argument[]): Specific[] {
  const specific = (name: string, input?: (dtype: DType) => DType, output?: (dtype: DType) => DType): Specific => ({
    name: `predict_${name}`,
    dummies: [
      ...inputs.map((tensor): Dummy => ({ tensor, intent: 'in', dtype: input?.(tensor.dtype) ?? null })),
      ...outputs.map((tensor): Dummy => ({ tensor, intent: 'inout', dtype: output?.(tensor.dtype) ?? null })),
    ],
  });
  const hasReals = [...inputs, ...outputs].some(({ dtype }) => dtype.startsWith('float'));
  const kinds = Object.entries(KINDS).filter(([name]) => hasReals || name === 'own');
  const all = [
    ...kinds.map(([name, kind]) => specific(name, kind, kind)),
    specific('tensors'),
    ...kinds.map(([name, kind]) => specific(`${name}_to_tensors`, kind, undefined)),
    ...kinds.map(([name, kind]) => specific(`${name}_from_tensors`, undefined, kind)),
  ];
  const keys = all.map(({ dummies }) => dummies.map(({ dtype }) => dtype).join());
  return all.filter((_, i) => keys.indexOf(keys[i]) === i);
}

function declare({ tensor, intent, dtype }: Dummy, axes: Axes): [string[], string] {
  const { argument, name, shape } = tensor;
  const colons = dtype ? deferredShape(shape.length) : '';
  const held = dtype && shape.length ? `, here ${fortranShape(shape, axes)}` : '';
  return [
    [`${dtype ? fortranType(dtype) : 'type(tb_tensor)'}, intent(${intent}), target ::`, `${argument}${colons}`],
    `'${name}' ${tensor.dtype} ${formatShape(shape)}${held}`,
  ];
}

export function declareStatus(writer: FortranWriter): void {
  writer.statement('integer, intent(out), optional :: stat');
  writer.statement('character(*), intent(inout), optional :: errmsg');
}

export function writeSpecific(writer: FortranWriter, { name, dummies }: Specific, type: string, axes: Axes): void {
  const names = dummies.map(({ tensor }) => tensor.argument);
  writer.block(list(`subroutine ${name}(`, ['self', ...names, 'stat', 'errmsg'], ')'), `end subroutine ${name}`, () => {
    writer.statement(`class(${type}), intent(in) :: self`);
    writer.annotated(dummies.map((dummy) => declare(dummy, axes)));
    declareStatus(writer);
    writer.statement(`type(tb_argument) :: arguments(${dummies.length})`);
    writer.blank();
    dummies.forEach(({ dtype }, i) => {
      writer.statement(`call tb_pass(${names[i]}, arguments(${i + 1}))`);
      if (dtype === 'uint8') writer.statement(`call tb_mark_unsigned(arguments(${i + 1}))`);
    });
    writer.statement('call report(tb_predict(self, arguments), stat, errmsg)');
  });
}
