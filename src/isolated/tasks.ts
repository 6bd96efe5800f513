// What a child process can be asked to do.
import { FORMATS } from '../ffi/identify.js';
import { shim } from '../ffi/session.js';
import type { ModelFormat } from '../signature/types.js';
import { describeInProcess } from './describe-task.js';
import { runInProcess } from './run-task.js';
import { scriptInProcess } from './script-task.js';

/** Loads the runtimes into one process, in this order. */
function versions(formats: readonly ModelFormat[]): string[] {
  return formats.map((format) => shim().runtimeVersion(FORMATS.indexOf(format)));
}

export const TASKS = { describe: describeInProcess, run: runInProcess, script: scriptInProcess, versions } as const;
