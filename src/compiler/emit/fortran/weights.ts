import { createHash } from 'node:crypto';
import { fortranType } from '../../../fortran/types.js';
import { type FortranWriter, list } from '../../../fortran/writer.js';
import type { Storage } from '../../plan/steps.js';
import { range } from '../../vocabulary/shapes.js';
import { ARRAY_TYPES } from '../../vocabulary/types.js';
import type { ModuleScope } from './scope.js';

/** Keeps a data statement well within the standard's continuation lines. */
const VALUES_IN_A_STATEMENT = 512;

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
      const data = new ARRAY_TYPES[dtype === 'uint8' ? 'int8' : dtype](Uint8Array.from(bytes).buffer);
      const { length } = data;
      writer.blank();
      if (remark) writer.comment(`For '${remark}'`);
      writer.statement(`${fortranType(dtype)} :: ${name}(0:${length - 1})`);
      writer.statement(`!$acc declare copyin(${name})`);
      writer.statement(`!$omp declare target(${name})`);
      for (let first = 0; first < length; first += VALUES_IN_A_STATEMENT) {
        const places = range(first, Math.min(length, first + VALUES_IN_A_STATEMENT));
        const values = places.map((at) => this.scope.number(data[at], dtype));
        writer.statement(list(`data ${name}(${first}:${places.at(-1)}) /`, values, '/'));
      }
    }
  }
}
