// A dummy's type and shape, and the remark that stands beside it.
import { formatShape } from '../signature/text.js';
import type { DType, Extent } from '../signature/types.js';
import type { Field } from './fields.js';
import type { Dummy } from './procedures.js';
import type { Holding } from './spec.js';
import { type Axes, fortranShape, fortranType } from './types.js';

/** How a specific procedure holds a tensor's type; null is a tb_tensor. */
export type Kind = ((dtype: DType) => DType) | null;

export const OWN_KIND: Kind = (dtype) => dtype;
export const TENSOR_TYPE = 'type(tb_tensor)';

const HELD_TYPES: Readonly<Record<Holding, string>> = {
  real32: 'real(c_float)',
  real64: 'real(c_double)',
  integer: 'integer',
  logical: 'logical',
  index: 'integer',
};

const OTHER_TYPES: Partial<Record<Dummy['role'], string>> = {
  ...{ min: 'class(*)', max: 'class(*)', weight: 'class(*)' },
  ...{ loss: 'real(c_double)', step: 'integer', row_ids: 'integer' },
};

export function typeOf({ role, field }: Dummy, kind: Kind): string {
  if (!field || OTHER_TYPES[role]) return OTHER_TYPES[role] ?? 'logical';
  if (field.holding) return HELD_TYPES[field.holding];
  return kind ? fortranType(kind(field.tensor.dtype)) : TENSOR_TYPE;
}

/** In the model's axis order. With no `grid`, the batch is as the model has it. A Jacobian has the batch first. */
export function shapeOf({ role, field, by }: Dummy, axes: Axes, grid?: number): Extent[] {
  const cells = (batch: Extent): Extent[] => (grid === undefined ? [batch] : Array(grid).fill(null));
  if (!field) return ['where', 'valid', 'row_ids'].includes(role) ? cells(null) : [];
  const rows = field.isBatched && !OTHER_TYPES[role] ? cells(field.batch) : [];
  if (!by) return field.row.toSpliced(field.batchAt, 0, ...rows);
  return [...rows, ...(axes === 'same' ? [field, by] : [by, field]).flatMap(({ row }) => row)];
}

/** `real(c_float) :: wind(40, :)` */
export function declarationOf(dummy: Dummy, axes: Axes, grid?: number): string {
  return `${typeOf(dummy, OWN_KIND)} :: ${dummy.name}${fortranShape(shapeOf(dummy, axes, grid), axes)}`;
}

/** `feature 2 of `, counted from 1, or nothing for a whole tensor. */
export function placeText({ features }: Field): string {
  if (!features) return '';
  const { first, width = 1 } = features;
  return width === 1 ? `feature ${first + 1} of ` : `features ${first + 1}:${first + width} of `;
}

export function meaningOf({ role, field, by }: Dummy): string {
  const of = field?.argument;
  if (role === 'value' && field) {
    const { name, dtype, shape, units } = field.tensor;
    const counted = field.holding === 'index' ? ', counted from 1' : '';
    return `${placeText(field)}'${name}' ${dtype} ${formatShape(shape)}${units ? ` in ${units}` : ''}${counted}`;
  }
  const meanings: Partial<Record<Dummy['role'], string>> = {
    jacobian: `the derivative of ${of} by ${by?.argument}`,
    where: 'the cells to compute',
    valid: 'the cells that got a result',
    accumulate: "add to the inputs' adjoints",
    loss: 'before the step',
    step: 'which, with row_ids, fixes the random numbers',
    row_ids: "each row's number in the whole simulation",
    weight: `the factor of ${of}'s squared errors: a real scalar, or one row`,
    min: `the lowest valid ${of}`,
    max: `the highest valid ${of}`,
  };
  return meanings[role] ?? `the ${role} of ${of}`;
}

export function remarkOn(dummy: Dummy, type: string, axes: Axes, grid?: number): string {
  const shape = type === TENSOR_TYPE || !dummy.field ? '' : fortranShape(shapeOf(dummy, axes, grid), axes);
  return meaningOf(dummy) + (shape && `, here ${shape}`);
}
