import { readersIn, rewrite } from '../graph/traverse.js';
import type { Graph, Node, NodeOf } from '../graph/types.js';
import { sameSizes } from '../plan/size.js';
import { isOpenProduct, type ProductNode } from './patterns.js';

/** Offers each map to the product that it alone reads. `absorb` gives a product that does the work of both, if it can. */
export function absorbIntoProducts(
  graph: Graph,
  absorb: (product: ProductNode, reader: NodeOf<'map'>) => Node | undefined,
): Graph {
  const readers = readersIn(graph);
  return rewrite(graph, (node, original) => {
    if (node.op !== 'map') return node;
    const product = node.inputs.find((x, at) => isOpenProduct(x) && readers.get(original.inputs[at])?.length === 1);
    if (!product || !isOpenProduct(product) || !sameSizes(product.shape, node.shape)) return node;
    return (product.dtype === node.dtype && node.computeAs === node.dtype && absorb(product, node)) || node;
  });
}
