/** The steps for each operation. Chains of element-wise ones, and loops, are lowered whole by lower.ts. */

import type { Node, NodeOf, Op, Type } from '../graph/node.js';
import type { ProgramBuilder } from '../plan/builder.js';
import * as convolution from '../plan/convolution.js';
import { fourier } from '../plan/fourier.js';
import * as movement from '../plan/movement.js';
import type { Epilogue } from '../plan/products.js';
import * as products from '../plan/products.js';
import type { View, Work } from '../plan/steps.js';
import * as views from '../plan/view.js';
import { plus, X, Y } from '../vocabulary/formula.js';
import { inverse, permuted, quotient, range } from '../vocabulary/shapes.js';
import { extentsIn } from '../vocabulary/size.js';
import { arithmeticOf } from '../vocabulary/types.js';
import { lowerConstant } from './constants.js';

export interface Site {
  readonly builder: ProgramBuilder;
  readonly drawnRows: string | undefined;
  /** For a product. */
  readonly epilogue: Epilogue;
  /** The number of a draw's stream, by its identity. */
  streamOf(identity: number): number;
}

type Lowered = Exclude<Op, 'input' | 'composite' | 'elementwise' | 'cast' | 'scanInput' | 'carried' | 'scanOutput'>;
type Lowering<Name extends Op> = (node: NodeOf<Name>, inputs: readonly View[], site: Site) => View;

function newStep(builder: ProgramBuilder, { dtype, shape }: Type, work: Work, inputs: readonly View[] = []): View {
  const output = builder.allocate(dtype, shape);
  builder.addStep(work, output, inputs);
  return output;
}

/** Each row of the batch draws its own numbers, so the rows come first. */
const lowerRandom: Lowering<'random'> = ({ dtype, shape, identity }, _, { builder, drawnRows, streamOf }) => {
  const axis = Math.max(
    0,
    shape.findIndex((extent) => extentsIn(extent).includes(drawnRows as string)),
  );
  const order = [axis, ...range(0, shape.length).toSpliced(axis, 1)].slice(0, shape.length);
  const rows = drawnRows ?? 1;
  const draws = newStep(
    builder,
    { dtype, shape: [rows, quotient(shape, [rows])] },
    { kind: 'random', stream: streamOf(identity) },
  );
  return views.transpose(builder.reshape(draws, permuted(shape, order)), inverse(order));
};

const lowerSort: Lowering<'sort'> = ({ axis, isFalling, shape }, [keys], { builder }) => {
  const order = [...range(0, shape.length).toSpliced(axis, 1), axis];
  const wide = arithmeticOf(keys.storage.dtype) === keys.storage.dtype ? keys : builder.copy(keys, 'int64');
  const lines = views.transpose(wide, order);
  const sorted = newStep(builder, { dtype: 'int64', shape: lines.shape }, { kind: 'sort', isFalling }, [lines]);
  return views.transpose(sorted, inverse(order));
};

const lowerTrees: Lowering<'trees'> = (node, [features], { builder }) => {
  const { roots, nodes, thresholds } = node.forest;
  const { dtype } = features.storage;
  return newStep(builder, node, { kind: 'trees' }, [
    features,
    builder.constant('int32', [roots.length], roots),
    builder.constant('int32', [thresholds.length, 4], nodes),
    builder.constant(dtype, [thresholds.length], dtype === 'float32' ? Float32Array.from(thresholds) : thresholds),
  ]);
};

const lowerOverlap: Lowering<'overlap'> = ({ axis, taps, stride, dilation, dtype, shape }, [x], { builder }) => {
  const output = builder.allocate(dtype, shape);
  builder.mapInto(output, { constant: 0 }, []);
  const targets = views.slidingWindows(output, axis, x.shape[axis], taps, stride, dilation);
  builder.loop(taps, (tap) => {
    const [target, terms] = [targets, x].map((view) => views.entryOf(view, shape.length, tap));
    builder.mapInto(target, plus(X, Y), [target, terms]);
  });
  return output;
};

const LOWERINGS: { readonly [Name in Lowered]: Lowering<Name> } = {
  constant: ({ value }, _, { builder }) => lowerConstant(builder, value),
  weight: ({ value, weight }, _, { builder }) => lowerConstant(builder, value, weight),
  iota: (node, _, { builder }) => newStep(builder, node, { kind: 'iota' }),
  random: lowerRandom,
  reshape: ({ shape }, [x], { builder }) => builder.reshape(x, shape),
  broadcast: ({ shape }, [x], { builder }) => builder.broadcastTo(x, shape),
  transpose: ({ order }, [x]) => views.transpose(x, order),
  slice: ({ axis, start, count, step }, [x]) => views.slice(x, axis, start, count, step),
  windows: ({ axis, shape, taps, stride, dilation }, [x]) =>
    views.slidingWindows(x, axis, shape[axis], taps, stride, dilation),
  overlap: lowerOverlap,
  concat: ({ axis }, parts, { builder }) => movement.concat(builder, parts, axis),
  pad: ({ before, after, fill }, [x], { builder }) => movement.pad(builder, x, before, after, fill),
  gather: ({ axis, indexing }, [data, indices], { builder }) => movement.gather(builder, data, indices, axis, indexing),
  scatter: ({ axis, combination, indexing }, inputs, { builder }) =>
    movement.scatter(builder, inputs, axis, { combination, indexing }),
  sort: lowerSort,
  trees: lowerTrees,
  fourier: (node, parts, { builder }) => fourier(builder, parts, node.axis, node),
  reduce: ({ reduction, axes }, [x, factor], { builder }) => products.reduce(builder, reduction, x, axes, factor),
  matmul: (_, [x, y], { builder, epilogue }) => products.matmul(builder, x, y, epilogue),
  convolve: ({ window, groups, transposed }, [x, weights], { builder, epilogue }) =>
    (transposed ? convolution.convolveTransposed : convolution.convolve)(builder, x, weights, window, groups, epilogue),
};

export function lowerOperation(node: Node, inputs: readonly View[], site: Site): View {
  return (LOWERINGS[node.op as Lowered] as Lowering<Op>)(node, inputs, site);
}
