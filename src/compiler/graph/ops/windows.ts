/** Windows that slide along an axis. Their positions take its place, and their taps are a new last axis. */

import { add, floorDivide, type Size, subtract } from '../../vocabulary/size.js';
import { spanOf, type Window } from '../../vocabulary/types.js';
import { assumeAtLeast } from '../assumptions.js';
import { makeNode, type Node } from '../node.js';
import { linear, type Rules, rowsWhere } from '../rules.js';
import { reader, stridesOf } from '../tensors.js';
import { overlap } from './overlap.js';

export interface Sliding {
  readonly axis: number;
  readonly taps: number;
  readonly stride: number;
  readonly dilation: number;
}

declare module '../node.js' {
  interface Operations {
    windows: Sliding;
  }
}

/** The strides of the windows, given those of what they slide over. */
export function windowStrides({ axis, stride, dilation }: Sliding, strides: readonly number[]): number[] {
  return [...strides.with(axis, strides[axis] * stride), strides[axis] * dilation];
}

export function positionCount(extent: Size, taps: number, stride: number, dilation: number): Size {
  assumeAtLeast(extent, spanOf(taps, dilation));
  return add(floorDivide(subtract(extent, spanOf(taps, dilation)), stride), 1);
}

const WINDOWS: Rules<'windows'> = {
  op: 'windows',
  type: ({ axis, taps, stride, dilation }, [x]) => ({
    dtype: x.dtype,
    shape: [...x.shape.with(axis, positionCount(x.shape[axis], taps, stride, dilation)), taps],
  }),
  value: (node, [x], { shape }) => reader(x, shape, windowStrides(node, stridesOf(x.shape))),
  rows: rowsWhere((node, from, axis) => from === axis && axis !== node.axis),
  tangent: linear,
  transpose: (node, adjoint) => overlap(adjoint, node, node.inputs[0].shape[node.axis]),
  batch: (node, [x]) => windows(x as Node, { ...node, axis: node.axis + 1 }),
};

export function windows(x: Node, { axis, taps, stride, dilation }: Sliding): Node {
  return makeNode(WINDOWS, { axis, taps, stride, dilation }, [x]);
}

/** For `[batch, space…, channels]` that is padded already: `[batch, positions…, channels, taps…]`. */
export function patchesOf(x: Node, kernel: readonly number[], { strides, dilations }: Window): Node {
  return kernel.reduce(
    (y, taps, at) => windows(y, { axis: at + 1, taps, stride: strides[at], dilation: dilations[at] }),
    x,
  );
}
