import type { Graph } from '../graph/types.js';
import { absorbIntoProducts } from './absorb.js';

/** Makes a function of a product alone its activation. Run it after chains are fused, so that it takes all of a GELU. */
export function fuseActivations(graph: Graph): Graph {
  return absorbIntoProducts(graph, (product, reader) =>
    reader.inputs.length === 1 ? { ...product, activation: reader.formula } : undefined,
  );
}
