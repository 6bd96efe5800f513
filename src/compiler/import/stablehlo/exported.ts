/** The FlatBuffer that `jax.export`'s `serialize()` writes. */

import { ByteBuffer } from 'flatbuffers';
import { LIMITS } from '../../limits.js';
import { range } from '../../vocabulary/shapes.js';
import { isBytecode } from './bytecode.js';
import { itemOf, malformed } from './cursor.js';

export interface Exported {
  readonly module: Uint8Array;
  readonly platforms: readonly string[];
  /** Of each argument that the program reads, the extents as JAX writes them: `3`, `n` or `2*n + 1`. */
  readonly shapes: readonly (readonly string[])[];
}

/** The fields' numbers in JAX's schema. */
const EXPORTED = { inputs: 3, platforms: 9, module: 13, kept: 15, distinctTypes: 19, inputTypes: 22 };
const SHAPE = 1;

class Tables {
  readonly buffer: ByteBuffer;
  readonly root: number;

  constructor(bytes: Uint8Array) {
    this.buffer = new ByteBuffer(bytes);
    this.root = this.buffer.__indirect(0);
  }

  /** Where a vector's items begin, and how many there are. */
  vector(table: number, field: number): [start: number, count: number] {
    const offset = this.buffer.__offset(table, 4 + 2 * field);
    return offset ? [this.buffer.__vector(table + offset), this.buffer.__vector_len(table + offset)] : [0, 0];
  }

  /** The places of a vector's items. */
  places(table: number, field: number, width = 4): number[] {
    const [start, count] = this.vector(table, field);
    if (!(count >= 0 && count <= LIMITS.listLength)) malformed('a list runs past its end');
    return range(0, count).map((at) => start + width * at);
  }

  texts(table: number, field: number): string[] {
    const places = this.places(table, field);
    return places.length <= LIMITS.nesting
      ? places.map((place) => `${this.buffer.__string(place)}`)
      : malformed('a list is too long');
  }
}

function moduleIn(tables: Tables): Uint8Array {
  const [start, count] = tables.vector(tables.root, EXPORTED.module);
  return tables.buffer.bytes().subarray(start, start + count);
}

/** The file has no mark of its own, so it is known by the program inside. */
export function isJaxExport(bytes: Uint8Array): boolean {
  return isBytecode(moduleIn(new Tables(bytes)));
}

export function readExported(bytes: Uint8Array): Exported {
  const tables = new Tables(bytes);
  const { buffer, root } = tables;
  const distinct = tables.places(root, EXPORTED.distinctTypes);
  const indexed = tables.places(root, EXPORTED.inputTypes).map((place) => itemOf(distinct, buffer.readUint32(place)));
  const types = indexed.length > 0 ? indexed : tables.places(root, EXPORTED.inputs);
  const kept = tables
    .places(root, EXPORTED.kept, 2)
    .slice(0, LIMITS.tensors + 1)
    .map((place) => itemOf(types, buffer.readUint16(place)));
  return {
    module: moduleIn(tables),
    platforms: tables.texts(root, EXPORTED.platforms),
    shapes: kept.map((type) => tables.texts(buffer.__indirect(type), SHAPE)),
  };
}
