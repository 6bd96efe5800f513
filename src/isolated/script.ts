import { prepareModel } from '../ffi/identify.js';
import type { ModelSelection } from '../signature/types.js';
import { supervision } from './models.js';
import { inChildProcess } from './parent.js';
import type { PlainScript } from './script-task.js';

export function readScript(path: string, selection: ModelSelection): Promise<PlainScript> {
  const file = prepareModel(path);
  return inChildProcess('script', { path: file.path, selection }, supervision(file));
}
