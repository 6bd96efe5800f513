// Allocatable arrays, for the programs that `verify` and `bench` write.
import type { TensorSpec } from '../signature/types.js';
import { deferredShape, fortranType } from './types.js';
import { type FortranWriter, list } from './writer.js';

export function declareAllocatable(writer: FortranWriter, name: string, { dtype, shape }: TensorSpec): void {
  writer.statement(`${fortranType(dtype)}, allocatable :: ${name}${deferredShape(shape.length)}`);
}

/** `place` says where an axis's extent stands in the program's array `extents`, from 1. */
export function reallocate(writer: FortranWriter, name: string, rank: number, place: (axis: number) => number): void {
  const extents = Array.from({ length: rank }, (_, axis) => `extents(${place(axis)})`);
  writer.statement(`if (allocated(${name})) deallocate(${name})`);
  writer.statement(rank ? list(`allocate(${name}(`, extents, '))') : `allocate(${name})`);
}
