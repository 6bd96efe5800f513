import { type Model, openModel } from '../ffi/model.js';
import { shim } from '../ffi/session.js';
import type { ModelSelection } from '../signature/types.js';

/** A TorchScript method as plain data. src/compiler/import/torch/script/format.ts has the layout. */
export interface PlainScript {
  readonly inputs: Model['inputs'];
  readonly json: string;
  readonly bytes: Uint8Array;
}

export function scriptInProcess({ path, selection }: { path: string; selection: ModelSelection }): PlainScript {
  const handle = new BigUint64Array(1);
  const { inputs } = openModel(path, selection, handle);
  return { inputs, ...shim().plainGraph(handle) };
}
