import protobuf from 'protobufjs';
import { messageOf } from '../../../errors.js';
import { LIMITS } from '../../limits.js';
import { DamagedModel, quoted, Refusal, refuse } from '../../refusal.js';
import { CannotCompile } from './gaps.js';

/** How protobufjs gives a 64-bit integer. */
export type Int64 = number | { readonly low: number; readonly high: number };

/** Exact up to 2^53, and monotonic beyond, which is all that "to the end" in a slice needs. */
export function toNumber(value: Int64): number {
  return typeof value === 'number' ? value : value.high * 2 ** 32 + (value.low >>> 0);
}

export function toText(bytes: Uint8Array): string {
  return (Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes)).toString('utf8');
}

const LENGTH_DELIMITED = 2;
const NUMBERS_IN_A_FIELD = 8;

/** Two bytes of a file can ask for an object of hundreds, so fields are counted. */
class CountingReader extends protobuf.BufferReader {
  private fields = 0;

  override tag(): number {
    const tag = super.tag();
    // A forest has millions of numbers, each a field of its own.
    this.fields += (tag & 7) === LENGTH_DELIMITED ? 1 : 1 / NUMBERS_IN_A_FIELD;
    if (this.fields > LIMITS.protobufFields) refuse(`over ${LIMITS.protobufFields} protobuf fields`);
    return tag;
  }
}

interface Scalars {
  bool: boolean;
  bytes: Uint8Array;
  double: number;
  fixed32: number;
  float: number;
  int32: number;
  int64: Int64;
  string: string;
}

type Fields<Body> = Body extends `${infer Field} = ${string};${infer Rest}` ? Field | Fields<Rest> : never;
type LastWord<Field> = Field extends `${string} ${infer Rest}` ? LastWord<Rest> : Field;
type Named<Schema, Name extends string> = Name extends keyof Scalars ? Scalars[Name] : Message<Schema, Name>;
type FieldType<Schema, Field> = Field extends `${string}repeated ${infer Name} ${string}`
  ? readonly Named<Schema, Name>[]
  : Field extends `${string}map<string, ${infer Name}>${string}`
    ? Readonly<Record<string, Named<Schema, Name>>>
    : Field extends `${string}optional ${infer Name} ${string}`
      ? Named<Schema, Name> | (Name extends keyof Scalars ? never : null)
      : never;

/** A decoded message. Its type is read off the text of the schema, so the two cannot disagree. */
export type Message<Schema, Name extends string> = Schema extends `${string}message ${Name} {${infer Body}}${string}`
  ? { readonly [Field in Fields<Body> as LastWord<Field> & string]: FieldType<Schema, Field> }
  : never;

/** Gives decoders for the messages of a schema, which is parsed when the first is used. */
export function decoders<Schema extends string>(text: Schema) {
  let root: protobuf.Root | undefined;
  return <Name extends string>(name: Name) =>
    (bytes: Uint8Array, path: string): Message<Schema, Name> => {
      root ??= protobuf.parse(text).root;
      const reader = new CountingReader(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
      try {
        return root.lookupType(name).decode(reader) as unknown as Message<Schema, Name>;
      } catch (error) {
        if (error instanceof TypeError) throw error;
        const limit =
          error instanceof Refusal
            ? error.message
            : /depth/.test(messageOf(error)) && 'graphs too deep inside each other';
        if (limit)
          throw new CannotCompile(
            `${quoted(path)} has ${limit}, which is past what compile takes. Load it on its runtime.`,
          );
        throw new DamagedModel(path, `its protobuf encoding is broken (${messageOf(error)})`);
      }
    };
}
