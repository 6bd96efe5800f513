import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { ROOT } from '../support/commands.js';
import { HOST_SETS, runOnce } from './engine.js';
import { tensorOf } from './tensors.js';

/** The CRC-32 of all the outputs that release 0.1's engine gives on x86-64. */
const CHECKSUMS = {
  'dynamo-unet-free': { avx2: 0xdfb948a2, portable: 0xcc3eed89 },
  'keras2-column': { avx2: 0xe3c14fd7, portable: 0xa9ad17ef },
  'keras3-mlp-float64': { avx2: 0x7a319ad0, portable: 0x7ea83f2f },
  'tf-operators': { avx2: 0x39aaca38, portable: 0x39aaca38 },
  'tf-whole-batch': { avx2: 0x7379f557, portable: 0x7379f557 },
  'torch13-unet': { avx2: 0x6eebbc2d, portable: 0xcdbe1662 },
  'torch20-activations': { avx2: 0x505ce25f, portable: 0x478383ab },
  'torch20-attention': { avx2: 0xb375af76, portable: 0xd1b8731f },
  'torch20-operators': { avx2: 0x97265d41, portable: 0xcd271f20 },
};
const SETS = HOST_SETS.filter((set) => set === 'avx2' || set === 'portable');

test.each(Object.keys(CHECKSUMS))('the released plan %s gives the bits that it gave', { timeout: 600_000 }, (name) => {
  const read = (ending) => readFileSync(join(ROOT, 'test/released/0.1/plans', name + ending));
  const inputs = Object.values(JSON.parse(read('.json')).inputs).map(({ dtype, shape, values }) =>
    tensorOf(dtype, shape, values),
  );
  for (const set of SETS) {
    const { outputs } = runOnce(read('.tbm'), inputs, set);
    expect(crc32(Buffer.concat(outputs.map(({ data }) => Buffer.from(data.buffer)))), set).toBe(CHECKSUMS[name][set]);
  }
});
