/** The fields of a .tbm file. */

import { TensorbridgeError } from '../../../errors.js';
import { type Factor, type Size, termsOf } from '../../vocabulary/size.js';
import { toInt64 } from '../../vocabulary/types.js';
import { SIZE_KINDS } from './format.js';

export class Writer {
  readonly parts: Uint8Array[] = [];

  words(...values: readonly number[]): void {
    const part = Buffer.alloc(4 * values.length);
    for (const [index, value] of values.entries()) part.writeUInt32LE(value, 4 * index);
    this.parts.push(part);
  }

  list(values: readonly number[]): void {
    this.words(values.length, ...values);
  }

  integer(value: number | bigint): void {
    const part = Buffer.alloc(8);
    part.writeBigInt64LE(toInt64(value));
    this.parts.push(part);
  }

  real(value: number): void {
    const part = Buffer.alloc(8);
    part.writeDoubleLE(value);
    this.parts.push(part);
  }

  /** The other's bytes, after their count. */
  block(other: readonly Uint8Array[]): void {
    const bytes = Buffer.concat(other);
    this.integer(bytes.length);
    this.parts.push(bytes);
  }

  text(value: string): void {
    if (value.includes('\0'))
      throw new TensorbridgeError(`the name ${JSON.stringify(value)} holds a null character. Rename it.`);
    const bytes = Buffer.from(value);
    this.words(bytes.length);
    this.parts.push(bytes);
  }
}

/** Each distinct size once, after those that it is made of. */
export class SizeTable extends Writer {
  readonly indices = new Map<string, number>();

  indexOf(size: Size): number {
    const terms = termsOf(size).map(({ coefficient, factors }) => {
      const parts = factors.map((factor) => this.#factor(factor));
      if (coefficient !== 1 || parts.length === 0) parts.push(this.#literal(coefficient));
      return parts.reduce((left, right) => this.#operation('multiply', left, right));
    });
    return terms.length === 0 ? this.#literal(0) : terms.reduce((left, right) => this.#operation('add', left, right));
  }

  #literal(value: number): number {
    if (!Number.isSafeInteger(value))
      throw new TensorbridgeError(`a tensor of the model is too large (${value} elements).`);
    return this.#entry('literal', value, () => this.integer(value));
  }

  #factor(factor: Factor): number {
    if (typeof factor === 'string') return this.#entry('extent', factor, () => this.text(factor));
    return this.#operation(factor.operator, this.indexOf(factor.left), this.indexOf(factor.right));
  }

  #operation(kind: (typeof SIZE_KINDS)[number], left: number, right: number): number {
    return this.#entry(kind, `${left},${right}`, () => this.words(left, right));
  }

  #entry(kind: (typeof SIZE_KINDS)[number], identity: string | number, writeFields: () => void): number {
    const key = `${kind} ${identity}`;
    if (!this.indices.has(key)) {
      this.indices.set(key, this.indices.size);
      this.words(SIZE_KINDS.indexOf(kind));
      writeFields();
    }
    return this.indices.get(key) as number;
  }
}
