// Seeded inputs for a batch size.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../errors.js';
import { allocate } from '../ffi/arrays.js';
import { formatShape, shellWord } from '../signature/text.js';
import type { TensorSpec } from '../signature/types.js';

const MOST_ELEMENTS = 2 ** 28;

/** The batch is each input's first free extent, and every extent that has the same name as one of those. */
export function inputShapes(inputs: readonly TensorSpec[], batch: number): number[][] {
  const firstFree = inputs.map(({ shape }) => shape.findIndex((extent) => typeof extent !== 'number'));
  const words = new Set(inputs.map(({ shape }, i) => shape[firstFree[i]]).filter((extent) => extent));
  return inputs.map(({ name, dtype, shape }, i) => {
    const sizes = shape.map((extent, axis) => (axis === firstFree[i] || words.has(extent) ? batch : extent));
    if (!sizes.every((size) => typeof size === 'number')) {
      const example = shape.map((extent, axis) =>
        axis === firstFree[i] ? 'n' : typeof extent === 'number' ? extent : 64,
      );
      throw new UsageError(
        `input '${name}' ${formatShape(shape)} has a free extent beside the batch. ` +
          `Give its size, as in --input ${shellWord(`${name}=${dtype}:${example.join()}`)}.`,
      );
    }
    if (sizes.reduce((a, b) => a * b, 1) > MOST_ELEMENTS) {
      throw new UsageError(`input '${name}' ${formatShape(sizes)} has over 2^28 elements. Choose a smaller --batch.`);
    }
    return sizes;
  });
}

/** Reals lie between -1 and 1. Integers are 1, which serves as an index, a count and a divisor. */
export function writeInputs(folder: string, inputs: readonly TensorSpec[], shapes: readonly number[][]): void {
  let state = 1;
  const random = (): number => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return state / 2 ** 31;
  };
  inputs.forEach(({ dtype }, i) => {
    const { data } = allocate(dtype, shapes[i]);
    if (data instanceof BigInt64Array) data.fill(1n);
    else if (/^(float|complex)/.test(dtype)) for (let at = 0; at < data.length; at++) data[at] = random();
    else data.fill(1);
    writeFileSync(join(folder, `input-${i}`), data);
  });
}
