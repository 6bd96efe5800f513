/** The attributes and types of MLIR's bytecode, in the VHLO dialect and the built-in one. Each is decoded when it is first used. */

import { LIMITS } from '../../limits.js';
import { memoised } from '../../vocabulary/order.js';
import { type Cursor, itemOf, malformed } from './cursor.js';

/** A tensor's type. A free extent is null. What is no tensor has only an `element`. */
export interface HloType {
  readonly element: string;
  readonly shape: readonly (number | null)[];
}

export class Dense {
  constructor(
    readonly type: HloType,
    readonly bytes: Buffer,
  ) {}
}

/** A place in the user's program. */
export class Location {
  constructor(
    readonly name = '',
    readonly line = '',
  ) {}
}

/** A truth value, or a member of an enumeration, is a number. What no operation here reads is `undefined`. */
export type Attribute = number | string | Dense | Location | Attribute[] | Map<unknown, Attribute> | undefined;

/** An entry of the table: its dialect and its bytes, unless it is written as text. */
export type Encoded = { readonly dialect: string; readonly content?: Cursor };

// biome-ignore format: a list of names reads best in rows
const ELEMENTS: Readonly<Record<number, string>> = {
  0: 'bool', 2: 'bfloat16', 3: 'float16', 4: 'float32', 5: 'float64', 9: 'int64', 10: 'int4', 11: 'int8', 12: 'int16',
  13: 'int32', 14: 'int64', 15: 'uint4', 16: 'uint8', 17: 'uint16', 18: 'uint32', 19: 'uint64', 22: 'token', 23: 'tuple',
};
const ENUMERATIONS = [2, 3, 4, 5, 7, 11, 12, 13, 16];

export class Attributes {
  #depth = 0;

  constructor(
    private readonly strings: readonly string[],
    private readonly attributes: readonly Encoded[],
    private readonly types: readonly Encoded[],
  ) {}

  readonly attribute = memoised((index: number): Attribute => {
    const { dialect, content } = itemOf(this.attributes, index);
    if (!content || (dialect !== 'vhlo' && dialect !== 'builtin')) return undefined;
    return this.#nested(() => (dialect === 'vhlo' ? this.#vhlo(content) : this.#builtin(content)));
  });

  readonly type = memoised((index: number): HloType => {
    const { dialect, content } = itemOf(this.types, index);
    const code = dialect === 'vhlo' ? content?.number() : undefined;
    if (!content || (code !== 1 && code !== 20 && code !== 21))
      return { element: ELEMENTS[code ?? -1] ?? 'unknown', shape: [] };
    if (code === 21) content.number();
    const extents = code === 1 ? [] : content.list(() => content.signed());
    const { element } = this.#nested(() => this.type(content.number()));
    if (code === 1) return { element: element === 'float32' ? 'complex64' : 'complex128', shape: [] };
    return { element, shape: extents.map((extent) => (extent < 0n ? null : Number(extent))) };
  });

  /** One that refers to itself would otherwise overflow the stack. */
  #nested<Result>(read: () => Result): Result {
    if (++this.#depth > LIMITS.nesting) malformed('an attribute holds itself');
    const result = read();
    this.#depth--;
    return result;
  }

  #dictionary(from: Cursor): Attribute {
    return new Map(from.list(() => [this.attribute(from.number()), this.attribute(from.number())]));
  }

  #vhlo(from: Cursor): Attribute {
    const code = from.number();
    if (ENUMERATIONS.includes(code)) return from.number();
    if (code === 1) return from.list(() => this.attribute(from.number()));
    if (code === 6) return this.#dictionary(from);
    if (code === 9) return /bool|int[48]$/.test(this.type(from.number()).element) ? from.byte() : Number(from.signed());
    if (code === 14) return itemOf(this.strings, from.number());
    return code === 15 ? new Dense(this.type(from.number()), from.take(from.number())) : undefined;
  }

  #builtin(from: Cursor): Attribute {
    const [code, next] = [from.number(), (): Attribute => this.attribute(from.number())];
    const lineOf = (place: Attribute): string => (place instanceof Location ? place.line : '');
    if (code === 1) return this.#dictionary(from);
    if (code === 2) return itemOf(this.strings, from.number());
    if (code === 10) return new Location('', lineOf(next()));
    if (code === 14) return new Location(`${next()}`, lineOf(next()));
    if (code !== 11 && code !== 22) return undefined;
    const file = `${next()}`.replace(/^.*[\\/]/, '');
    return new Location('', `${file}:${code === 11 ? from.number() : from.list(() => from.number())[0]}`);
  }
}
