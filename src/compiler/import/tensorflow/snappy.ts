import protobuf from 'protobufjs';

const [LITERAL, NEAR_COPY, COPY] = [0, 1, 2];
/** A literal this long or longer has its length in the bytes that follow. */
const LONG_LITERAL = 60;
/** The best that the format can do is 64 bytes from 3. */
const MOST_EXPANSION = 22;

/** Expands a Snappy block, as some builds of TensorFlow write in a checkpoint's index. Throws if it is damaged. */
export function expandSnappy(block: Buffer): Buffer {
  const header = protobuf.Reader.create(block);
  const size = header.uint32();
  if (size > MOST_EXPANSION * block.length) throw new Error('a compressed block claims an impossible size');
  const result = Buffer.alloc(size);
  let [read, written] = [header.pos, 0];
  const take = (count: number): number => {
    read += count;
    return block.readUIntLE(read - count, count);
  };
  while (read < block.length) {
    const tag = take(1);
    const [kind, high] = [tag & 3, tag >> 2];
    if (kind === LITERAL) {
      const length = 1 + (high < LONG_LITERAL ? high : take(high - LONG_LITERAL + 1));
      if (read + length > block.length || written + length > size) throw new Error('a compressed block overruns');
      written += block.copy(result, written, read, read + length);
      read += length;
      continue;
    }
    const end = written + (kind === NEAR_COPY ? 4 + (high & 7) : 1 + high);
    const distance = kind === NEAR_COPY ? (high >> 3) * 256 + take(1) : take(kind === COPY ? 2 : 4);
    if (distance === 0 || distance > written || end > size) throw new Error('a compressed block overruns');
    // A byte at a time, as a copy may overlap itself.
    for (; written < end; written++) result[written] = result[written - distance];
  }
  if (written < size) throw new Error('a compressed block ends early');
  return result;
}
