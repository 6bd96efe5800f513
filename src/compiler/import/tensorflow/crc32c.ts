import castagnoli from 'crc-32/crc32c.js';

const MASK_OFFSET = 0xa282ead8;

/** The Castagnoli CRC, rotated and offset as a checkpoint stores it. */
export function maskedCrc32c(bytes: Uint8Array): number {
  const crc = castagnoli.buf(bytes);
  return (((crc >>> 15) | (crc << 17)) + MASK_OFFSET) >>> 0;
}
