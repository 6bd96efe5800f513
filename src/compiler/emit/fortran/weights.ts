import { createHash } from 'node:crypto';
import { fortranType } from '../../../fortran/types.js';
import { type FortranWriter, list } from '../../../fortran/writer.js';
import type { Storage } from '../../plan/steps.js';
import { range } from '../../vocabulary/shapes.js';
import type { PlanDType } from '../../vocabulary/types.js';
import type { ModuleScope } from './scope.js';

/** Keeps a data statement well within the standard's continuation lines. */
const VALUES_IN_A_STATEMENT = 512;

const READERS: Readonly<Record<PlanDType, (data: DataView, at: number) => number | bigint>> = {
  float32: (data, at) => data.getFloat32(4 * at, true),
  float64: (data, at) => data.getFloat64(8 * at, true),
  int8: (data, at) => data.getInt8(at),
  int16: (data, at) => data.getInt16(2 * at, true),
  int32: (data, at) => data.getInt32(4 * at, true),
  int64: (data, at) => data.getBigInt64(8 * at, true),
  uint8: (data, at) => data.getInt8(at),
  bool: (data, at) => data.getUint8(at),
};

/** The module's constant arrays, each distinct one once. */
export class Weights {
  readonly #arrays = new Map<string, { readonly name: string; readonly storage: Storage; readonly remark: string }>();

  constructor(private readonly scope: ModuleScope) {}

  get count(): number {
    return [...this.#arrays.values()].reduce((sum, { storage }) => sum + (storage.length as number), 0);
  }

  nameOf(storage: Storage, remark: string): string {
    const key = createHash('sha256')
      .update(storage.dtype)
      .update(storage.bytes as Uint8Array)
      .digest('base64');
    const array = this.#arrays.get(key) ?? { name: this.scope.name(`w${this.#arrays.size + 1}`), storage, remark };
    this.#arrays.set(key, array);
    return array.name;
  }

  write(writer: FortranWriter): void {
    for (const { name, storage, remark } of this.#arrays.values()) {
      const { dtype, bytes = new Uint8Array() } = storage;
      const [length, data] = [storage.length as number, new DataView(bytes.buffer, bytes.byteOffset, bytes.length)];
      writer.blank();
      if (remark) writer.comment(`For '${remark}'`);
      writer.statement(`${fortranType(dtype)} :: ${name}(0:${length - 1})`);
      writer.statement(`!$acc declare copyin(${name})`);
      writer.statement(`!$omp declare target(${name})`);
      for (let first = 0; first < length; first += VALUES_IN_A_STATEMENT) {
        const places = range(first, Math.min(length, first + VALUES_IN_A_STATEMENT));
        const values = places.map((at) => this.scope.number(READERS[dtype](data, at), dtype));
        writer.statement(list(`data ${name}(${first}:${places.at(-1)}) /`, values, '/'));
      }
    }
  }
}
