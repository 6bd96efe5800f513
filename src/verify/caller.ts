// Builds the Fortran caller, and has it make calls.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TensorbridgeError } from '../errors.js';
import { library, report } from '../ffi/session.js';
import { moduleText } from '../fortran/module.js';
import type { ModuleSpec } from '../fortran/spec.js';
import type { TensorSpec } from '../signature/types.js';
import { buildFlags } from '../toolchain/flags.js';
import { type LoadSettings, settingsArguments } from './load-settings.js';
import { callerText, differentiated, MESSAGE_BYTES } from './program.js';
import { bytesOf, type Values, zeros } from './values.js';

export interface Call {
  readonly inputs: readonly Values[];
  /** Load the model anew, so that earlier calls cannot matter. The first call always does. */
  readonly reload?: boolean;
}

/** The outputs, or why there are none. */
export type Outcome = readonly Values[] | string;

export interface Load {
  readonly loads: string;
  readonly settings: LoadSettings;
  /** With `independent_rows`. */
  readonly inBlocks: boolean;
}

/** Makes the calls in one run of the program. */
export type Caller = (load: Load, calls: readonly Call[]) => Outcome[];

function integers(values: readonly number[]): Buffer {
  return Buffer.from(BigInt64Array.from(values, BigInt).buffer);
}

function encodeCalls(calls: readonly Call[], inBlocks: boolean): Buffer {
  return Buffer.concat(
    calls.flatMap(({ inputs, reload }, i) => [
      integers([Number(i === 0 || reload === true), Number(inBlocks)]),
      ...inputs.flatMap((input) => [integers(input.shape.toReversed()), bytesOf(input)]),
    ]),
  );
}

function decodeOutcomes(file: Buffer, count: number, outputs: readonly TensorSpec[]): Outcome[] {
  let at = 0;
  const take = (bytes: number): Buffer => {
    at += bytes;
    return file.subarray(at - bytes, at);
  };
  const integer = (): number => Number(take(8).readBigInt64LE());
  return Array.from({ length: count }, () => {
    if (integer() !== 0) return take(MESSAGE_BYTES).toString().trimEnd();
    return outputs.map(({ dtype, shape }) => {
      const values = zeros(dtype, shape.map(integer).reverse());
      take(values.data.byteLength).copy(bytesOf(values));
      return values;
    });
  });
}

/** Why the program failed, or undefined. */
function failureOf(program: string, args: readonly string[], cwd?: string): string | undefined {
  const result = spawnSync(program, args, {
    cwd,
    encoding: 'utf8',
    maxBuffer: 1 << 28,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  if (result.status === 0) return undefined;
  const said = result.error?.message ?? result.stderr.trim().slice(0, 600);
  return `${result.signal ?? `exit code ${result.status}`}${said && `: ${said}`}`;
}

/** Everything is written under `folder`. */
export function buildCaller(spec: ModuleSpec, compiler: string, folder: string): Caller {
  const { compile, link } = buildFlags({ compiler, progress: report, library: library() });
  writeFileSync(join(folder, 'module.f90'), moduleText(spec));
  writeFileSync(join(folder, 'caller.f90'), callerText(spec));
  const failure = failureOf(compiler, ['module.f90', 'caller.f90', '-o', 'caller', ...compile, ...link], folder);
  if (failure)
    throw new TensorbridgeError(`could not build the Fortran caller (${failure}). Run 'tensorbridge doctor'.`);

  const { sources, results } = differentiated(spec);
  const [callsFile, resultsFile] = [join(folder, 'calls'), join(folder, 'results')];
  return ({ loads, settings, inBlocks }, calls) => {
    writeFileSync(callsFile, encodeCalls(calls, inBlocks));
    const crash = failureOf(join(folder, 'caller'), [loads, callsFile, resultsFile, ...settingsArguments(settings)]);
    if (crash) return calls.map(() => `the Fortran caller stopped (${crash})`);
    return decodeOutcomes(readFileSync(resultsFile), calls.length, [...spec.outputs, ...results, ...sources]);
  };
}
