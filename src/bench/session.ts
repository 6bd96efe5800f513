// One contender, in a process of its own, since runtimes have settings that hold for a whole process.
//
// It is started as `PROGRAM PREFIX MODEL [ARGUMENT...]`, loads the model, and then takes orders on standard input:
//   0, then a line of extents   read input-0, input-1... with these extents, fastest first; run; write PREFIX-0...
//   N                           run N times
//   -1, -2                      load the model anew; -2 is with `independent_rows`
// After loading, and after each order, it prints REPLY and the seconds that this took, which the outputs' extents may
// follow. If the seconds are negative, the file PREFIX-failure says what went wrong.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { TensorbridgeError } from '../errors.js';
import { elementBytes } from '../ffi/arrays.js';
import type { LoadOptions } from '../ffi/model.js';
import { bytesOf, type Values, zeros } from '../npy/values.js';
import type { TensorSpec } from '../signature/types.js';
import { findProgram } from '../toolchain/programs.js';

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

export type LoadSettings = Pick<LoadOptions, 'seed' | 'device' | 'operators'>;

/** The ARGUMENTs of our Fortran program. */
export function settingsArguments({ seed, device, operators = [] }: LoadSettings): string[] {
  return [`${seed ?? ''}`, device ?? '', ...operators];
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
    cores?: readonly number[],
  ) {
    const taskset = cores && findProgram('taskset');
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

  async #reply(order = ''): Promise<number[]> {
    if (order) this.#child.stdin.write(`${order}\n`);
    for (let line = await this.#lines.next(); !line.done; line = await this.#lines.next()) {
      // A model may print too.
      if (!line.value.includes(REPLY)) continue;
      const numbers = (line.value.split(REPLY).at(-1) as string).trim().split(/ +/).map(Number);
      if (numbers[0] < 0) throw new TensorbridgeError(`${this.#read('failure')}`);
      return numbers;
    }
    const ending = await this.#ended;
    const message = /tensorbridge: (.*)/s.exec(this.#errors)?.[1] ?? `it ended with ${ending}. ${this.#errors}`;
    throw new TensorbridgeError(message.trim());
  }

  #read(name: string | number): Buffer {
    return readFileSync(join(this.folder, `${this.contender.id}-${name}`));
  }

  /** The seconds that loading took. Call this first. */
  async loaded(): Promise<number> {
    return (await this.#reply())[0];
  }

  async reload(inBlocks: boolean): Promise<void> {
    await this.#reply(inBlocks ? '-2' : '-1');
  }

  /** Runs once on the inputs that later calls use too. An output is flat unless the program gives its extents. */
  async prepare(inputs: readonly Values[], outputs: readonly TensorSpec[]): Promise<Values[]> {
    for (const [i, { data }] of inputs.entries()) writeFileSync(join(this.folder, `input-${i}`), data);
    const [, ...extents] = await this.#reply(`0\n${inputs.flatMap(({ shape }) => shape.toReversed()).join(' ')}`);
    return outputs.map(({ dtype, shape }, i) => {
      const bytes = this.#read(i);
      const isFlat = extents.length < shape.length;
      const values = zeros(
        dtype,
        isFlat ? [bytes.length / elementBytes(dtype)] : extents.splice(0, shape.length).reverse(),
      );
      bytes.copy(bytesOf(values));
      return values;
    });
  }

  async secondsPerCall(calls: number): Promise<number> {
    return (await this.#reply(`${calls}`))[0] / calls;
  }

  peakResidentBytes(): number {
    return 1024 * Number(statusField(this.#child.pid as number, 'VmHWM'));
  }

  async close(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}
