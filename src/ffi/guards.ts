import { ANY } from '../signature/extent-codes.js';
import type { FoundSpec } from '../signature/types.js';
import { type Arguments, someArguments } from './calls.js';
import { check, checkOptions, RECORD, SIZE, TEXT } from './checks.js';
import { shim } from './session.js';
import type { Handle } from './shim.js';

/** Each has the shape of one row. A bound that is left out stays as it was. */
export interface Bounds {
  readonly inputMin?: Arguments;
  readonly inputMax?: Arguments;
  readonly outputMin?: Arguments;
  readonly outputMax?: Arguments;
}

export interface RecordOptions {
  /** Records one call in so many. */
  readonly every?: number;
  /** Stops at so many rows. */
  readonly most?: number;
}

export interface Guards {
  /** Bounds are inclusive. Without `valid`, a call with a value outside them is refused. */
  setBounds(bounds: Bounds): void;
  /** A line for each element that has been out of bounds since the load: how often, and its worst value. */
  rejections(): string;
  /** Makes later calls append their rows to one .npy file for each tensor. `null` ends that. */
  record(folder: string | null, options?: RecordOptions): void;
}

export function guardsOf(handle: Handle, inputs: readonly FoundSpec[], outputs: readonly FoundSpec[]): Guards {
  return {
    setBounds(bounds) {
      checkOptions(bounds, { inputMin: RECORD, inputMax: RECORD, outputMin: RECORD, outputMax: RECORD });
      const [lowest, highest] = (['Min', 'Max'] as const).map((side) => [
        ...someArguments('input', inputs, bounds[`input${side}`] ?? {}),
        ...someArguments('output', outputs, bounds[`output${side}`] ?? {}),
      ]);
      shim().call('tb_model_set_bounds', handle[0], lowest, highest, lowest.length);
    },
    rejections: () => shim().text('tb_model_rejections', handle),
    record(folder, options = {}) {
      if (folder !== null) check('the folder', folder, TEXT);
      checkOptions(options, { every: SIZE, most: SIZE });
      shim().call('tb_model_record', handle[0], folder, options.every ?? 1, options.most ?? ANY);
    },
  };
}
