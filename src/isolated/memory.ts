// Node aborts when its heap is full, and the system kills it when the machine's is. Only a parent can then say why,
// so where memory may run out, the command runs again as a child. Elsewhere that would only cost time.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { constants, totalmem } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import { OUT_OF_MEMORY, TensorbridgeError } from '../errors.js';

const [USUAL_BYTES, BYTES_FOR_EACH] = [2 ** 30, 100];
const CRASH_REPORT = /\s*(<--- Last few GCs|FATAL ERROR:|#\s*\n# Fatal|terminate called)/;

/** `fileBytes` is the size of what the command reads. */
export function mayRunOut(fileBytes: number): boolean {
  if (process.env.TENSORBRIDGE_WATCHED) return false;
  const limits = existsSync('/proc/self/limits') ? readFileSync('/proc/self/limits', 'utf8') : '';
  const room = Math.min(getHeapStatistics().heap_size_limit, totalmem(), process.constrainedMemory() || Infinity);
  return /^Max (address space|data size) +\d/m.test(limits) || room < USUAL_BYTES + BYTES_FOR_EACH * fileBytes;
}

/** Runs this process's command line in a child, and gives its exit code. */
export function runWatched(): Promise<number> {
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], {
    env: { ...process.env, TENSORBRIDGE_WATCHED: '1' },
    stdio: ['inherit', 'inherit', 'pipe'],
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  let hasCrashed = false;
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    if (!hasCrashed) process.stderr.write(text.split(CRASH_REPORT)[0]);
    hasCrashed ||= CRASH_REPORT.test(text);
  });
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code, signal) => {
      if (signal && (hasCrashed || ['SIGKILL', 'SIGSEGV', 'SIGABRT'].includes(signal)))
        reject(new TensorbridgeError(OUT_OF_MEMORY));
      else resolve(signal ? 128 + constants.signals[signal] : (code as number));
    });
  });
}
