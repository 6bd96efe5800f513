/**
 * A discrete Fourier transform along one axis. Its inputs are the real parts and any imaginary ones. A complex result
 * has its real parts and then its imaginary ones along that axis.
 */

import { call, not, plus, where, X } from '../../vocabulary/formula.js';
import { halfSpectrum, primeFactors, rootOfUnity, type Transform } from '../../vocabulary/fourier.js';
import { countOf, range } from '../../vocabulary/shapes.js';
import { multiply, provablyAtLeast } from '../../vocabulary/size.js';
import { makeNode, type Node, type NodeOf, sharedType } from '../node.js';
import { lifted, linear, type Rules, rowsWhere } from '../rules.js';
import { numbersOf } from '../tensors.js';
import { broadcast } from './broadcast.js';
import { cast } from './cast.js';
import { compute, map } from './elementwise.js';
import { iota } from './iota.js';
import { reshape } from './reshape.js';
import { slice } from './slice.js';

declare module '../node.js' {
  interface Operations {
    fourier: Transform & { readonly axis: number };
  }
}

/** A larger transform of a constant is left to the engine. */
const MOST_FOLDED_TERMS = 2 ** 28;

/** Stockham's algorithm, on points whose two parts alternate. */
function transformed(points: Float64Array, roots: readonly (readonly number[])[]): Float64Array {
  const { length } = roots;
  let done = 1;
  return primeFactors(length).reduce((from, radix) => {
    const [to, apart] = [new Float64Array(2 * length), length / (done * radix)];
    for (let at = 0; at < length; at++) {
      const bin = Math.floor(at / apart);
      for (let term = 0; term < radix; term++) {
        const source = 2 * (((bin % done) * radix + term) * apart + (at % apart));
        const root = roots[(term * bin * apart) % length];
        to[2 * at] += from[source] * root[0] - from[source + 1] * root[1];
        to[2 * at + 1] += from[source] * root[1] + from[source + 1] * root[0];
      }
    }
    done *= radix;
    return to;
  }, points);
}

/** Multiplies or divides each bin of a half spectrum by 2, unless it has no mirror image. */
function byCopies(operator: 'multiply' | 'divide', x: Node, node: NodeOf<'fourier'>): Node {
  const isAlone = call('or', not(X), call('equal', plus(X, X), { size: node.length }));
  const copies = map(where(isAlone, 1, 2), [iota(x.shape[node.axis])]);
  const shape = x.shape.map((extent, axis) => (axis === node.axis ? extent : 1));
  return compute(operator, x, reshape(cast(copies, x.dtype), shape));
}

const FOURIER: Rules<'fourier'> = {
  op: 'fourier',
  type: ({ axis, count, isReal }, parts) => ({
    dtype: sharedType(parts),
    shape: parts[0].shape.with(axis, multiply(count, isReal ? 1 : 2)),
  }),
  value({ axis, isInverse, isReal, exponent, ...sizes }, inputs, { shape, numberOf }) {
    const parts = numbersOf(inputs);
    if (!parts) return undefined;
    const [length, count, given] = [numberOf(sizes.length), numberOf(sizes.count), inputs[0].shape[axis]];
    const [stride, sums] = [countOf(shape.slice(axis + 1)), new Float64Array(countOf(shape))];
    const lines = sums.length / shape[axis];
    if (lines * length * primeFactors(length).reduce((a, b) => a + b) > MOST_FOLDED_TERMS) return undefined;
    const roots = range(0, length).map((turns) => rootOfUnity(turns, length, isInverse));
    for (let line = 0; line < lines; line++) {
      const at = (extent: number, entry: number): number =>
        (Math.floor(line / stride) * extent + entry) * stride + (line % stride);
      const points = new Float64Array(2 * length);
      for (let entry = 0; entry < given; entry++) {
        const copies = isReal && (2 * entry) % length !== 0 ? 2 : 1;
        for (const [part, own] of parts.entries()) points[2 * entry + part] = copies * own[at(given, entry)];
      }
      const spectrum = transformed(points, roots);
      for (let entry = 0; entry < shape[axis]; entry++) {
        sums[at(shape[axis], entry)] = spectrum[2 * (entry % count) + Number(entry >= count)] / length ** exponent;
      }
    }
    return (at) => sums[at];
  },
  sizes: ({ length }) => [length],
  work: () => 4,
  rows: rowsWhere((node, from, axis) => from === axis && axis !== node.axis),
  tangent: linear,
  // It is the transform the other way. The adjoints of the two inputs are merged later.
  transpose(node, adjoint, operand) {
    const { axis, inputs, length, isReal } = node;
    const back = { ...node, count: inputs[0].shape[axis], isInverse: !node.isInverse, isReal: false };
    const parts = partsOf(adjoint, axis, node);
    if (!isReal && inputs.length === 1 && provablyAtLeast(halfSpectrum(length), node.count)) {
      const halved = parts.map((part) => byCopies('divide', part, node));
      return fourier(halved, axis, { ...back, isReal: true });
    }
    const own = partsOf(fourier(parts, axis, back), axis, back)[operand];
    return isReal ? byCopies('multiply', own, node) : own;
  },
  batch: (node, stacks, count) =>
    fourier(
      lifted(node, stacks).map((part) => broadcast(part, part.shape.with(0, count))),
      node.axis + 1,
      node,
    ),
};

/** The parts have one shape, and no more entries along the axis than there are sources. */
export function fourier(parts: readonly Node[], axis: number, transform: Transform): Node {
  const { length, count, isInverse, exponent, isReal } = transform;
  return makeNode(FOURIER, { axis, length, count, isInverse, exponent, isReal }, parts);
}

/** The real parts of a result, and any imaginary ones. */
export function partsOf(result: Node, axis: number, { count, isReal }: Transform): Node[] {
  return isReal ? [result] : [0, count].map((start) => slice(result, axis, start, count));
}
