// One contender, in a process of its own, since runtimes have settings that hold for a whole process.
//
// It is started as `PROGRAM PREFIX MODEL [ARGUMENT...]`, loads the model, and then takes orders on standard input:
//   0, then a line of extents   read input-0, input-1... with these extents, fastest first; run; write PREFIX-0...
//   N                           run N times
// After loading, and after each order, it prints REPLY and the seconds that this took.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { TensorbridgeError } from '../errors.js';
import { elementBytes } from '../ffi/arrays.js';
import type { TensorSpec } from '../signature/types.js';
import { findProgram } from '../toolchain/programs.js';
import { bytesOf, type Values, zeros } from '../verify/values.js';

export const REPLY = 'tensorbridge-seconds';
const KEPT_ERROR_CHARACTERS = 4000;

export interface Contender {
  /** Unique in a race, and safe as a file's name. */
  readonly id: string;
  readonly program: string;
  /** An absolute path. */
  readonly model: string;
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

function statusField(pid: number | 'self', field: string): string {
  return new RegExp(`^${field}:\\s*(\\S+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? '';
}

/** The last `count` cores that this process may use, as the first takes most interrupts. 0 is all of them. */
export function coresFor(count: number): number[] {
  const allowed = statusField('self', 'Cpus_allowed_list')
    .split(',')
    .flatMap((range) => {
      const [first, last = first] = range.split('-').map(Number);
      return Array.from({ length: last - first + 1 }, (_, i) => first + i);
    });
  return allowed.slice(-count);
}

export class Session {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #lines: AsyncIterator<string>;
  readonly #ended: Promise<string>;
  #errors = '';

  constructor(
    private readonly contender: Contender,
    private readonly folder: string,
    cores: readonly number[],
  ) {
    const taskset = findProgram('taskset');
    const pinning = taskset ? [taskset, '-c', cores.join()] : [];
    const [program, ...args] = [
      ...pinning,
      contender.program,
      contender.id,
      contender.model,
      ...(contender.args ?? []),
    ];
    const env = { GFORTRAN_ERROR_BACKTRACE: '0', ...process.env, ...contender.env };
    this.#child = spawn(program, args, { cwd: folder, env });
    this.#child.stdin.on('error', () => {}); // a contender that has died is reported by #reply
    this.#child.stderr.on('data', (text) => {
      this.#errors = (this.#errors + text).slice(-KEPT_ERROR_CHARACTERS);
    });
    this.#lines = createInterface(this.#child.stdout)[Symbol.asyncIterator]();
    this.#ended = new Promise((resolve) => {
      this.#child.on('error', (error) => resolve(error.message));
      this.#child.on('close', (code, signal) => resolve(signal ?? `exit code ${code}`));
    });
  }

  async #reply(): Promise<number> {
    for (let line = await this.#lines.next(); !line.done; line = await this.#lines.next()) {
      // A model may print too.
      if (line.value.includes(REPLY)) return Number(line.value.split(REPLY).at(-1));
    }
    const ending = await this.#ended;
    const message = /tensorbridge: (.*)/s.exec(this.#errors)?.[1] ?? `it ended with ${ending}. ${this.#errors}`;
    throw new TensorbridgeError(message.trim());
  }

  /** The seconds that loading took. Call this first. */
  loaded(): Promise<number> {
    return this.#reply();
  }

  /** Runs once on the inputs that later calls use too, and gives each output as a flat array. */
  async prepare(inputs: readonly Values[], outputs: readonly TensorSpec[]): Promise<Values[]> {
    for (const [i, { data }] of inputs.entries()) writeFileSync(join(this.folder, `input-${i}`), data);
    this.#child.stdin.write(`0\n${inputs.flatMap(({ shape }) => shape.toReversed()).join(' ')}\n`);
    await this.#reply();
    return outputs.map(({ dtype }, i) => {
      const bytes = readFileSync(join(this.folder, `${this.contender.id}-${i}`));
      const values = zeros(dtype, [bytes.length / elementBytes(dtype)]);
      bytes.copy(bytesOf(values));
      return values;
    });
  }

  async secondsPerCall(calls: number): Promise<number> {
    this.#child.stdin.write(`${calls}\n`);
    return (await this.#reply()) / calls;
  }

  peakResidentBytes(): number {
    return 1024 * Number(statusField(this.#child.pid as number, 'VmHWM'));
  }

  async close(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}
