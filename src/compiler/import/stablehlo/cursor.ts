import { Refusal } from '../../refusal.js';

/** The bytes are not what MLIR or JAX writes. */
export class Malformed extends Refusal {}

export function malformed(cause: string): never {
  throw new Malformed(cause);
}

export function itemOf<Item>(items: readonly Item[], index: number): Item {
  return items[index] ?? malformed('an index is out of range');
}

/** Reads the numbers of MLIR's bytecode. */
export class Cursor {
  constructor(
    private readonly bytes: Buffer,
    private at = 0,
    private readonly end = bytes.length,
  ) {}

  get isDone(): boolean {
    return this.at >= this.end;
  }

  /** The next bytes, which keep their places in the file, since alignment counts from its start. */
  part(length = this.end - this.at): Cursor {
    if (!(length >= 0 && length <= this.end - this.at)) malformed('a part runs past its end');
    this.at += length;
    return new Cursor(this.bytes, this.at - length, this.at);
  }

  take(length?: number): Buffer {
    const { at, end } = this.part(length);
    return this.bytes.subarray(at, end);
  }

  byte(): number {
    return this.at < this.end ? this.bytes[this.at++] : malformed('a part runs past its end');
  }

  /** The first byte's trailing zeros count the bytes that follow. */
  wide(): bigint {
    const first = this.byte();
    if (first === 0) return this.take(8).readBigUInt64LE();
    const more = 31 - Math.clz32(first & -first);
    const rest = this.take(more).reduceRight((sofar, byte) => (sofar << 8n) | BigInt(byte), 0n);
    return ((rest << 8n) | BigInt(first)) >> BigInt(more + 1);
  }

  number(): number {
    return this.bytes[this.at] & 1 ? this.byte() >> 1 : Number(this.wide());
  }

  signed(): bigint {
    const zigzag = this.wide();
    return (zigzag >> 1n) ^ -(zigzag & 1n);
  }

  /** A number whose lowest bit is a flag. */
  flagged(): [number, boolean] {
    const both = this.number();
    return [Math.floor(both / 2), both % 2 === 1];
  }

  /** Each item takes a byte at least, so a false count allocates nothing. */
  list<Item>(read: () => Item, count = this.number()): Item[] {
    return count <= this.end - this.at ? Array.from({ length: count }, read) : malformed('a list runs past its end');
  }

  section(): [id: number, content: Cursor] {
    const [id, length] = [this.byte(), this.number()];
    if (id & 0x80) {
      const alignment = this.number();
      this.part((alignment - (this.at % alignment)) % alignment);
    }
    return [id & 0x7f, this.part(length)];
  }
}
