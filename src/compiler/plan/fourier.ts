/** A Fourier transform, as the engine's step or as one product. Every operand may be any view. */

import { primeFactors, rootOfUnity, type Transform } from '../vocabulary/fourier.js';
import { fixed, inverse, permuted, range } from '../vocabulary/shapes.js';
import { isFixed, multiply, type Size } from '../vocabulary/size.js';
import type { ProgramBuilder } from './builder.js';
import { concat } from './movement.js';
import { contractInto, matmul, NO_EPILOGUE } from './products.js';
import type { View } from './steps.js';
import { broadcast, fastestAxes, insertAxis, mergeAxes, SHORTEST_RUN, transpose } from './view.js';

/** A longer sum would lose digits, and its table would leave the cache. */
const LONGEST_PRODUCT = 512;
const MOST_MODES = 16;

/** Whether one product beats the step, which is slower for an odd length and for a large prime factor. */
function areFew(modes: number, length: number): boolean {
  const most = MOST_MODES * (1 + (length % 2)) * (Math.max(...primeFactors(length)) > 13 ? 2 : 1);
  return modes > 0 && modes <= Math.min(most, length / 2) && length <= LONGEST_PRODUCT;
}

/** Takes `given` real parts, and then any imaginary ones, to the same of the sums. */
function tableOf(builder: ProgramBuilder, parts: readonly View[], given: number, transform: Transform): View {
  const [{ isInverse, isReal, exponent }, { dtype }] = [transform, parts[0].storage];
  const [length, count] = [transform.length, transform.count].map(fixed);
  const [depth, width] = [given * parts.length, count * (isReal ? 1 : 2)];
  const elements = new (dtype === 'float32' ? Float32Array : Float64Array)(depth * width).map((_, at) => {
    const [row, column] = [Math.floor(at / width), at % width];
    const [cosine, sine] = rootOfUnity((row % given) * (column % count), length, isInverse);
    const across = Number(column >= count) - Number(row >= given);
    const copies = isReal && (2 * (row % given)) % length !== 0 ? 2 : 1;
    return (copies * (across ? across * sine : cosine)) / length ** exponent;
  });
  return builder.constant(dtype, [depth, width], elements);
}

/** A result keeps the operand's fastest axis, such as the channels. Its other axes lie in their own order. */
function resultFor(builder: ProgramBuilder, x: View, axis: number, width: Size): [View, number[]] {
  const [fastest = axis] = fastestAxes(x);
  const order = [...range(0, x.shape.length).toSpliced(fastest, 1), fastest];
  const output = builder.allocate(x.storage.dtype, permuted(x.shape.with(axis, width), order));
  return [transpose(output, inverse(order)), order];
}

/** Vectors lie across the axes that are faster in memory than `axis`, if those are long, so that nothing is transposed. */
function byProduct(builder: ProgramBuilder, x: View, axis: number, table: View): View {
  const [output, order] = resultFor(builder, x, axis, table.shape[1]);
  const at = order.indexOf(axis);
  const [sums, terms] = mergeAxes(
    [output, x].map((view) => transpose(view, order)),
    at + 1,
    order.length,
  );
  const [rank, columns] = [sums.shape.length, sums.shape[sums.shape.length - 1]];
  if (rank === at + 1 || (isFixed(columns) && columns < SHORTEST_RUN)) {
    const lines = [...order.toSpliced(at, 1), axis];
    return transpose(matmul(builder, transpose(x, lines), table), inverse(lines));
  }
  const [target, right] = [sums, terms].map((view) =>
    transpose(view, range(0, rank).toSpliced(at, 1).toSpliced(-1, 0, at)),
  );
  const left = broadcast(transpose(table, [1, 0]), [...target.shape.slice(0, -1), table.shape[0]]);
  contractInto(builder, target, left, right, NO_EPILOGUE, rank - 2);
  return output;
}

/** A complex result has its real parts, and then its imaginary ones, along the axis. */
export function fourier(builder: ProgramBuilder, parts: readonly View[], axis: number, transform: Transform): View {
  const [{ length, count, isInverse, exponent, isReal }, [x]] = [transform, parts];
  const given = x.shape[axis];
  if (isFixed(length) && isFixed(count) && isFixed(given) && areFew(Math.min(given, count), length)) {
    const table = tableOf(builder, parts, given, transform);
    return byProduct(builder, parts.length > 1 ? concat(builder, parts, axis) : x, axis, table);
  }
  const [output, stored] = resultFor(builder, x, axis, multiply(count, isReal ? 1 : 2));
  const order = [...stored.filter((own) => own !== axis), axis];
  const merged = mergeAxes(
    [output, ...parts].map((view) => transpose(view, order)),
    0,
    order.length - 1,
  );
  const [lines, ...inputs] = merged.map((view) => (view.shape.length > 1 ? view : insertAxis(view, 0)));
  const stride = output.strides[axis];
  const target = {
    ...lines,
    shape: lines.shape.toSpliced(-1, 1, isReal ? 1 : 2, count),
    strides: lines.strides.toSpliced(-1, 0, multiply(count, stride)),
  };
  builder.addStep({ kind: 'fourier', length, isInverse, exponent }, target, inputs);
  return output;
}
