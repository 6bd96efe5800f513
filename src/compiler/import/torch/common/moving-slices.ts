/**
 * `x[:, 0, k]` in a loop over `k`, as `x[:, :, k][:, 0]`. A loop can be kept only if the subscript that moves is the
 * first to be applied.
 */
import { type Node, type NodeOf, remake } from '../../../graph/node.js';
import { reshape } from '../../../graph/ops/reshape.js';
import { slice } from '../../../graph/ops/slice.js';
import { permuted, type Shape } from '../../../vocabulary/shapes.js';
import { add, isFixed, sameSizes } from '../../../vocabulary/size.js';

function longAxes(shape: Shape): number[] {
  return shape.flatMap((extent, axis) => (extent === 1 ? [] : [axis]));
}

/** The axis of the step's input that becomes `axis`, if one does. */
function axisBefore(step: Node, axis: number): number | undefined {
  if (step.op === 'transpose') return step.order[axis];
  if (step.op === 'slice') return step.axis !== axis || step.step === 1 ? axis : undefined;
  if (step.op !== 'reshape') return undefined;
  const [before, after] = [step.inputs[0].shape, step.shape];
  const keepsAxes = sameSizes(permuted(before, longAxes(before)), permuted(after, longAxes(after)));
  return keepsAxes ? longAxes(before)[longAxes(after).indexOf(axis)] : undefined;
}

export function isMoving(step: Node): step is NodeOf<'slice'> {
  return step.op === 'slice' && step.count === 1 && !isFixed(step.start);
}

/** The steps, applied to `source` with the last slice that moves brought to the front; nothing if it cannot be. */
export function withMovingSliceFirst(source: Node, steps: readonly Node[]): Node | undefined {
  const at = steps.findLastIndex(isMoving);
  const moving = steps[at];
  if (at <= 0 || !isMoving(moving)) return undefined;
  const axes = [moving.axis];
  let { start } = moving;
  for (const step of steps.slice(0, at).toReversed()) {
    const axis = axisBefore(step, axes[0]);
    if (axis === undefined) return undefined;
    if (step.op === 'slice' && step.axis === axis) start = add(start, step.start);
    axes.unshift(axis);
  }
  return steps.reduce(
    (x, step, own) => {
      if (own === at || (own < at && step.op === 'slice' && step.axis === axes[own])) return x;
      return own < at && step.op === 'reshape'
        ? reshape(x, step.shape.with(axes[own + 1], 1))
        : remake(step, step.inputs.with(0, x));
    },
    slice(source, axes[0], start, 1),
  );
}
