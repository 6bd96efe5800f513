/** ONNX does not say which of its stored tensors are parameters, so that is told from how they are read. */

import type { Weight } from '../../vocabulary/types.js';
import { lookUp } from '../common/operands.js';
import type { OnnxGraph, OnnxTensor } from './schema.js';

/** The inputs at which an operator takes a statistic, a bound or a setting. `true` stands for all. */
const SETTINGS: Readonly<Record<string, readonly number[] | true>> = {
  BatchNormalization: [3, 4],
  Clip: [1, 2],
  DequantizeLinear: true,
  Div: [1],
  Dropout: [1],
  Equal: true,
  Greater: true,
  GreaterOrEqual: true,
  Less: true,
  LessOrEqual: true,
  Max: true,
  Min: true,
  OneHot: true,
  Pad: [2],
  Pow: [1],
  QuantizeLinear: [1],
  Range: true,
  Resize: [1, 2],
  RotaryEmbedding: [1, 2],
  Sub: [1],
  Upsample: [1],
};

const NAMES_A_STATISTIC = /(running|moving)_(mean|var)/;

function graphsIn(graph: OnnxGraph): OnnxGraph[] {
  const inner = graph.nodes.flatMap((node) => node.attributes.flatMap((own) => (own.graph ? graphsIn(own.graph) : [])));
  return [graph, ...inner];
}

/** The names of the initialisers. Two subgraphs may use one name, and then the later gets a number. */
export function weightsIn(main: OnnxGraph): Map<OnnxTensor, Weight> {
  const graphs = graphsIn(main);
  const settings = new Set(
    graphs.flatMap(({ nodes }) =>
      nodes.flatMap(({ op, inputs }) => {
        const places = lookUp(SETTINGS, op) ?? [];
        return places === true ? inputs : places.map((at) => inputs[at]);
      }),
    ),
  );
  const taken = new Set<string>();
  const weightOf = ({ name: own, extents }: OnnxTensor): Weight => {
    let name = own;
    while (taken.has(name)) name = `${name}#${taken.size}`;
    taken.add(name);
    return { name, isParameter: extents.length > 0 && !settings.has(own) && !NAMES_A_STATISTIC.test(own) };
  };
  return new Map(
    graphs.flatMap(({ initialisers }) => initialisers.map((tensor) => [tensor, weightOf(tensor)] as const)),
  );
}
