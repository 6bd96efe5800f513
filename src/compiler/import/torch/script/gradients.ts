/** `torch.autograd.grad` inside a model. */

import { gradientsOf } from '../../../derive/gradient.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { insertAxes, reshape } from '../../../graph/ops/reshape.js';
import { ancestorsOf } from '../../../graph/rewrite.js';
import { Tensor } from '../common/tensors.js';
import type { Builtin } from './context.js';
import { expect } from './values.js';

/** A node of its own, so that a gradient with respect to it is not one with respect to its source. */
export function distinct(x: Node): Node {
  return reshape(insertAxes(x, [0]), x.shape);
}

export const GRADIENTS: Readonly<Record<string, Builtin>> = {
  is_grad_enabled: ({ recordsGradients }) => recordsGradients.get(),
  set_grad_enabled({ recordsGradients }, [enabled]) {
    recordsGradients.set(enabled === true);
    return null;
  },
  /** Only what is computed from here on counts as depending on the tensor. */
  requires_grad_(context, [operand, wanted]) {
    const tensor = expect(operand, Tensor);
    if (wanted !== true || context.marked.has(tensor.read())) return tensor;
    const node = distinct(tensor.read());
    context.marked.add(node);
    tensor.become(context.machine.tensor(node).mayShare(tensor));
    return tensor;
  },
  requires_grad: (context, [tensor]) =>
    ancestorsOf([expect(tensor, Tensor).readWhole()]).some((node) => context.marked.has(node)),
  retain_grad: () => null,
  grad(context, operands) {
    if (operands.length < 2) return undefined;
    const [outputs, inputs] = operands
      .slice(0, 2)
      .map((list) => context.itemsOf(list).map((x) => expect(x, Tensor).read()));
    const given = operands[2] === null ? [] : context.itemsOf(operands[2]);
    const seeds = outputs.map((y, at): Node => {
      const seed = given[at] instanceof Tensor ? cast(given[at].read(), y.dtype) : scalar(y.dtype, 1);
      return broadcast(seed, y.shape);
    });
    const adjoints = gradientsOf(
      outputs.map((y, at) => [y, seeds[at]]),
      inputs,
    );
    return context.list(adjoints.map((adjoint) => (adjoint ? context.machine.tensor(adjoint) : null)));
  },
};
