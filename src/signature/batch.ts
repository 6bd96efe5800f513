import type { Signature, TensorSpec } from './types.js';

const isFree = ({ shape }: TensorSpec): boolean => shape.length > 0 && typeof shape[0] !== 'number';

/** Where a tensor has its rows. Without a proof, that is a free axis 0 or, if no input has one, as in the first output. */
export function batchAxisOf({ inputs, outputs }: Signature, spec: TensorSpec): number | undefined {
  if (spec.batchAxis !== undefined) return spec.batchAxis ?? undefined;
  const hasRows = inputs.some(isFree) ? isFree(spec) : spec.shape.length > 0 && spec.shape[0] === outputs[0].shape[0];
  return hasRows ? 0 : undefined;
}
