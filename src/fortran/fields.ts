// The arrays that a caller passes: one for each tensor, or those that --split names.
import { UsageError } from '../errors.js';
import { formatShape, quotedList } from '../signature/text.js';
import type { DType, Extent } from '../signature/types.js';
import { checkChosenName, tensorNamed } from './arguments.js';
import { type Batch, batchOf } from './batch.js';
import type { Argument, Holding, ModuleSpec, Split } from './spec.js';

export interface Field {
  readonly argument: string;
  readonly tensor: Argument;
  readonly isBatched: boolean;
  /** The batch's extent, and how many of `row`'s axes come before it. */
  readonly batch: Extent;
  readonly batchAt: number;
  /** Its shape in the model's axis order, without the batch. */
  readonly row: readonly Extent[];
  /** Its place among the tensor's features, from 0, if the tensor is split. */
  readonly features?: { readonly axis: number; readonly first: number; readonly width?: number };
  readonly holding?: Holding;
}

export interface Fields {
  readonly inputs: readonly Field[];
  readonly outputs: readonly Field[];
  readonly batch: Batch;
}

export const isReal = (dtype: DType): boolean => dtype.startsWith('float');
const isInteger = (dtype: DType): boolean => /int\d/.test(dtype);

function splitFields(whole: Field, split: Split): Field[] {
  const { name, shape } = whole.tensor;
  const batch = whole.isBatched ? whole.batchAt : shape.length;
  const given = split.axis ?? -1;
  const axis = given < 0 ? shape.length + given : given;
  const possible = [...shape.keys()].filter((each) => each !== batch);
  if (!possible.includes(axis)) {
    const others = possible.length ? `Choose one of ${possible.join(', ')}.` : 'Leave it whole.';
    throw new UsageError(`--split: '${name}' is ${formatShape(shape)}, and axis ${given} holds no features. ${others}`);
  }
  const widths = split.parts.map(({ width }) => width ?? 1);
  const sumOf = (count: number): number => widths.slice(0, count).reduce((sum, width) => sum + width, 0);
  if (typeof shape[axis] === 'number' && sumOf(widths.length) !== shape[axis]) {
    throw new UsageError(
      `--split: the widths for '${name}' add up to ${widths.join(' + ')} = ${sumOf(widths.length)}, but it has ` +
        `${shape[axis]} features along axis ${axis} of ${formatShape(shape)}.`,
    );
  }
  return split.parts.map(({ name: argument, width }, i) => ({
    ...whole,
    argument,
    batchAt: whole.batchAt - Number(axis < whole.batchAt && width === undefined),
    row: whole.row.toSpliced(possible.indexOf(axis), 1, ...(width === undefined ? [] : [width])),
    features: { axis, first: sumOf(i), width },
  }));
}

function checkNames(fields: readonly Field[]): void {
  for (const field of fields) {
    const { argument } = field;
    if (!field.features) continue;
    checkChosenName('--split', argument);
    const twin = fields.find((other) => other !== field && other.argument.toLowerCase() === argument.toLowerCase());
    if (!twin) continue;
    const remedy = twin.features ? 'Choose another.' : `Choose another, or add --rename ${twin.argument}=NAME.`;
    throw new UsageError(`--split: '${argument}' and '${twin.argument}' are one name to Fortran. ${remedy}`);
  }
}

function canHold(holding: Holding, dtype: DType, isInput: boolean): boolean {
  if (holding.startsWith('real')) return isReal(dtype);
  if (holding === 'index') return isInteger(dtype);
  return isInteger(dtype) || dtype === 'bool' || (isInput && isReal(dtype));
}

function holdingsOf(spec: ModuleSpec, fields: readonly Field[]): Map<Field, Holding> {
  const found = new Map<Field, Holding>();
  for (const [name, holding] of spec.holdings ?? []) {
    const field = fields.find(({ argument }) => argument.toLowerCase() === name.toLowerCase());
    if (!field) {
      const all = quotedList(fields.map(({ argument }) => argument));
      throw new UsageError(`--as: there is no argument '${name}'. The module has ${all}.`);
    }
    if (found.has(field)) throw new UsageError(`--as names '${name}' twice. Give it once.`);
    if (!canHold(holding, field.tensor.dtype, spec.inputs.includes(field.tensor))) {
      throw new UsageError(
        `--as: '${name}' is ${field.tensor.dtype} in the model, which cannot be held as ${holding}.`,
      );
    }
    found.set(field, holding);
  }
  return found;
}

export function fieldsOf(spec: ModuleSpec): Fields {
  const batch = batchOf(spec);
  const tensors = [...spec.inputs, ...spec.outputs];
  const splits = new Map<Argument, Split>();
  for (const split of spec.splits ?? []) {
    const tensor = tensorNamed('--split', split.tensor, tensors);
    if (splits.has(tensor)) throw new UsageError(`--split names '${split.tensor}' twice. Give it once.`);
    if (spec.chosenNames?.includes(tensor.argument)) {
      throw new UsageError(
        `--rename and --split do not combine for '${tensor.name}': its arguments are the parts. Leave out --rename.`,
      );
    }
    splits.set(tensor, split);
  }
  const plain = tensors.flatMap((tensor) => {
    const [isBatched, batchAt] = [batch.axes.has(tensor), batch.axes.get(tensor) ?? 0];
    const row = tensor.shape.toSpliced(batchAt, Number(isBatched));
    const whole: Field = { argument: tensor.argument, tensor, isBatched, batch: tensor.shape[batchAt], batchAt, row };
    const split = splits.get(tensor);
    return split ? splitFields(whole, split) : [whole];
  });
  checkNames(plain);
  const holdings = holdingsOf(spec, plain);
  const fields = plain.map((field) => ({ ...field, holding: holdings.get(field) }));
  const [inputs, outputs] = [spec.inputs, spec.outputs].map((side) =>
    fields.filter(({ tensor }) => side.includes(tensor)),
  );
  return { inputs, outputs, batch };
}
