const REVERSED_POLYNOMIAL = 0x82f63b78;
const MASK_OFFSET = 0xa282ead8;

const TABLE = Int32Array.from({ length: 256 }, (_, byte: number): number => {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? REVERSED_POLYNOMIAL : 0);
  return remainder;
});

/** The Castagnoli CRC, rotated and offset as a checkpoint stores it. */
export function maskedCrc32c(bytes: Uint8Array): number {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  crc = ~crc;
  return (((crc >>> 15) | (crc << 17)) + MASK_OFFSET) >>> 0;
}
