import { TensorbridgeError } from '../../../errors.js';

export function damaged(cause: string): never {
  throw new TensorbridgeError(`the plan is damaged: ${cause}. Make it again with \`tensorbridge compile\`.`);
}

/** Takes the fields of a .tbm file in order, and trusts no count or index. */
export class Reader {
  #at = 0;

  constructor(private readonly bytes: Buffer) {}

  take(count: number): Buffer {
    if (!(count >= 0 && count <= this.bytes.length - this.#at)) damaged('an item runs past the end');
    this.#at += count;
    return this.bytes.subarray(this.#at - count, this.#at);
  }

  word(): number {
    return this.take(4).readUInt32LE();
  }

  optional(): number | undefined {
    const word = this.word();
    return word === 0 ? undefined : word - 1;
  }

  text(): string {
    return this.take(this.word()).toString();
  }

  block(): Buffer {
    return this.take(Number(this.take(8).readBigUInt64LE()));
  }

  pick<Item>(choices: readonly (Item | undefined)[], index = this.word()): Item {
    return choices[index] ?? damaged('a count, code or index is out of range');
  }

  list<Item>(read: () => Item, count = this.word()): Item[] {
    const items: Item[] = [];
    while (items.length < count) items.push(read());
    return items;
  }

  end(): void {
    if (this.#at !== this.bytes.length) damaged('bytes follow its end');
  }
}
