// The compiler does not wait for promises, and a child can be watched only by one who does. So a second process,
// which this file is too, does the watching.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { messageOf, TensorbridgeError } from '../errors.js';
import { prepareModel } from '../ffi/identify.js';
import type { ModelSelection } from '../signature/types.js';
import { PACKAGE_ROOT } from '../toolchain/places.js';
import { supervision } from './models.js';
import { inChildProcess } from './parent.js';
import type { PlainScript } from './script-task.js';

export type { PlainScript };

const WATCHER = join(PACKAGE_ROOT, 'dist', 'isolated', 'script.js');

export function readScript(path: string, { inputs, outputs, signature, tags }: ModelSelection): PlainScript {
  const input = serialize([prepareModel(path), { inputs, outputs, signature, tags }]);
  const answer = deserialize(execFileSync(process.execPath, [WATCHER], { input, maxBuffer: Infinity }));
  if (typeof answer === 'string') throw new TensorbridgeError(answer);
  return answer;
}

if (process.argv[1] === WATCHER) {
  const [file, selection] = deserialize(readFileSync(0));
  const answer = inChildProcess('script', { path: file.path, selection }, supervision(file)).catch(messageOf);
  answer.then((data) => process.stdout.write(serialize(data)));
}
