/** `torch.autograd.grad` inside a model. */
import { gradientsOf } from '../../../derive/gradient.js';
import type { Node } from '../../../graph/node.js';
import { broadcast } from '../../../graph/ops/broadcast.js';
import { cast } from '../../../graph/ops/cast.js';
import { scalar } from '../../../graph/ops/constant.js';
import { sumOf } from '../../../graph/ops/elementwise.js';
import { insertAxes, reshape } from '../../../graph/ops/reshape.js';
import { ancestorsOf } from '../../../graph/rewrite.js';
import { Tensor } from '../common/tensors.js';
import type { Builtin, Context } from '../python/context.js';
import { expect, type Held, List } from '../python/values.js';

/** A node of its own, so that a gradient with respect to it is not one with respect to its source. */
export function distinct(x: Node): Node {
  return reshape(insertAxes(x, [0]), x.shape);
}

/** `results` and `seeds` are tensors or lists of them. A missing seed is 1. */
function gradientsIn(context: Context, results: Held, seeds: Held, inputs: readonly Node[]): (Node | undefined)[] {
  const [ys, given] = [results, seeds].map((own) => (own instanceof List ? context.itemsOf(own) : [own]));
  const pairs = ys.map((result, at): [Node, Node] => {
    const [y, seed] = [expect(result, Tensor).read(), given[at]];
    return [y, broadcast(seed instanceof Tensor ? cast(seed.read(), y.dtype) : scalar(y.dtype, 1), y.shape)];
  });
  return gradientsOf(pairs, inputs);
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
    tensor.become(context.aten.tensor(node).mayShare(tensor));
    return tensor;
  },
  requires_grad: (context, [tensor]) =>
    ancestorsOf([expect(tensor, Tensor).readWhole()]).some((node) => context.marked.has(node)),
  retain_grad: () => null,
  backward(context, [results, seeds]) {
    const leaves = [...context.marked];
    const sums = new Map(context.gradients.get());
    for (const [at, gradient] of gradientsIn(context, results, seeds, leaves).entries()) {
      if (gradient) sums.set(leaves[at], sumOf([sums.get(leaves[at]), gradient]) as Node);
    }
    context.gradients.set(sums);
    return null;
  },
  /** The function, or with one operand the attribute that `backward` sets. */
  grad(context, [results, inputs, seeds]) {
    const tensorFor = (gradient: Node | undefined): Held => (gradient ? context.aten.tensor(gradient) : null);
    if (inputs === undefined) return tensorFor(context.gradients.get().get(expect(results, Tensor).read()));
    const nodes = context.itemsOf(inputs).map((x) => expect(x, Tensor).read());
    return context.list(gradientsIn(context, results, seeds, nodes).map(tensorFor));
  },
};
