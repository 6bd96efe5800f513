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

type Decoder<Message> = (bytes: Uint8Array, path: string) => Message;

/** Gives decoders for the messages of a schema, which is parsed when the first is used. */
export function schema(text: string): <Message>(name: string) => Decoder<Message> {
  let root: protobuf.Root | undefined;
  return <Message>(name: string): Decoder<Message> =>
    (bytes: Uint8Array, path: string): Message => {
      root ??= protobuf.parse(text).root;
      const reader = new CountingReader(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
      try {
        return root.lookupType(name).decode(reader) as Message;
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
