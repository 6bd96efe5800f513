// Supervises a child process, which may abort, hang or eat all memory.
import { fork } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { NO_MEMORY, OUT_OF_MEMORY, RuntimeRefusal, TensorbridgeError, UsageError } from '../errors.js';
import type { Answer } from './child.js';

export interface Supervision {
  /** What the child was working on, for the message if it dies. */
  readonly subject: string;
  readonly remedy: string;
  /** The size of the files that it loads; its limits grow with this. */
  readonly fileBytes: number;
}

const ERRORS = { usage: UsageError, refusal: RuntimeRefusal, other: TensorbridgeError };
const MIB = 1 << 20;
const POLL_MS = 50;
const TICKS_PER_SECOND = 100;

/** Processor time, unlike the clock's, does not run out on a slow file system or a busy login node. */
function usageOf(pid: number | undefined): { bytes: number; seconds: number } {
  try {
    const kib = /^RssAnon:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0;
    const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8')
      .replace(/^.*\) /s, '')
      .split(' ')
      .slice(11, 13);
    return { bytes: Number(kib) * 1024, seconds: (Number(user) + Number(system)) / TICKS_PER_SECOND };
  } catch {
    return { bytes: 0, seconds: 0 };
  }
}

function loadLimits(fileBytes: number): { bytes: number; seconds: number } {
  const scale = Number(process.env.TENSORBRIDGE_LIMIT_SCALE) || 1;
  return { bytes: scale * (2048 * MIB + 16 * fileBytes), seconds: scale * (20 + fileBytes / MIB) };
}

/** Gives `order` to the script, which calls `serve`. */
export function supervise<Result>(
  script: string,
  env: NodeJS.ProcessEnv,
  order: object,
  { subject, remedy, fileBytes }: Supervision,
): Promise<Result> {
  const child = fork(script, {
    env,
    execArgv: [],
    serialization: 'advanced',
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  let limits = loadLimits(fileBytes);
  let said = '';
  child.stderr?.on('data', (chunk) => {
    said = (said + chunk).slice(-2000);
  });
  let watchdog: NodeJS.Timeout;
  return new Promise<never>((resolve, reject) => {
    const fail = (cause: string, more = ''): void =>
      reject(new TensorbridgeError(`${cause} ${subject}. ${remedy}${more}`));
    const raise = ' If it is only large, set TENSORBRIDGE_LIMIT_SCALE to 10, say.';
    watchdog = setInterval(() => {
      const used = usageOf(child.pid);
      if (used.bytes > limits.bytes) fail(`the runtime took over ${Math.round(limits.bytes / MIB)} MiB for`, raise);
      if (used.seconds > limits.seconds) fail(`the runtime took over ${Math.round(limits.seconds)} s to load`, raise);
    }, POLL_MS);
    child.on('message', (answer: Answer) => {
      if ('loaded' in answer) limits = { bytes: Math.max(limits.bytes, totalmem() / 2), seconds: Infinity };
      else if ('result' in answer) resolve(answer.result as never);
      else reject(new ERRORS[answer.kind](answer.error));
    });
    child.on('error', reject);
    child.on('close', (code, signal) => {
      // Only the system, when it runs out, sends SIGKILL before we do.
      if (signal === 'SIGKILL' || NO_MEMORY.test(said)) reject(new TensorbridgeError(`${subject}: ${OUT_OF_MEMORY}`));
      const last = said.trim().split('\n').at(-1);
      fail(
        `the runtime stopped (${signal ?? `exit code ${code}`}) on`,
        last ? ` Its last words: ${last.slice(0, 400)}` : '',
      );
    });
    child.send(order);
  }).finally(() => {
    clearInterval(watchdog);
    child.kill('SIGKILL');
  });
}
