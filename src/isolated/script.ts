import { prepareModel } from '../models/identify.js';
import { onRuntime } from '../models/runtime.js';
import type { PlainScript } from '../models/tasks.js';
import type { ModelSelection } from '../signature/types.js';

export function readScript(path: string, selection: ModelSelection): Promise<PlainScript> {
  return onRuntime('script', prepareModel(path), { path, selection });
}
