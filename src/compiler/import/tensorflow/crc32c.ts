import { crcWith } from '../../crc.js';

const castagnoli = crcWith(0x82f63b78);
const MASK_OFFSET = 0xa282ead8;

/** The Castagnoli CRC, rotated and offset as a checkpoint stores it. */
export function maskedCrc32c(bytes: Uint8Array): number {
  const crc = castagnoli(bytes);
  return (((crc >>> 15) | (crc << 17)) + MASK_OFFSET) >>> 0;
}
