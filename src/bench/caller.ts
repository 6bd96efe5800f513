// Builds the Fortran program that calls a model.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { library, report } from '../ffi/session.js';
import { assignArguments } from '../fortran/arguments.js';
import { moduleText } from '../fortran/module.js';
import type { ModuleSpec } from '../fortran/spec.js';
import type { ModelSelection, Signature, TensorSpec } from '../signature/types.js';
import { buildFlags } from '../toolchain/flags.js';
import { fortranCompiler, runQuietly } from '../toolchain/programs.js';
import { inputName, outputName, type Program, programText } from './program.js';

/** Another procedure than `predict`, to be timed in its place. */
export interface Procedure {
  readonly name: string;
  readonly features: Pick<ModuleSpec, 'derivatives' | 'trainable'>;
  /** Its arguments, in their order. A free extent of an output is the batch. */
  readonly signature: Signature;
}

interface CallerOptions extends Pick<ModelSelection, 'signature' | 'tags'> {
  readonly threads?: number;
  readonly compiler?: string;
  readonly procedure?: Procedure;
  /** Given, it calls as a simulation does: on real64 arrays with the batch first, and with other work in between. */
  readonly sweptBytes?: number;
}

/** Builds the program in `folder`, around a module that is named `net`, and returns its path. */
export function buildProgram(folder: string, spec: ModuleSpec, program: Program, compiler: string): string {
  const sources = { 'net_mod.f90': moduleText(spec), 'caller.f90': programText(program, spec.axes) };
  for (const [name, text] of Object.entries(sources)) writeFileSync(join(folder, name), text);
  const { compile, link } = buildFlags({ compiler, progress: report, library: library() });
  const args = [program.hasScout ? '-O0' : '-O2', ...compile, ...Object.keys(sources), '-o', 'caller', ...link];
  runQuietly('build the Fortran caller', compiler, args, folder);
  return join(folder, 'caller');
}

/** One call of the procedure, on all the arrays. */
export function callOf({ inputs, outputs }: Signature, name = 'predict'): Program {
  const given = inputs.map((_, i) => inputName(i));
  const batch = `size(${inputName(0)}, ${inputs[0]?.shape.length})`;
  const isScouted = name === 'predict';
  return {
    inputs,
    outputs: outputs.map((spec, i) => ({
      ...spec,
      extents: isScouted ? `scouted(${i + 1})%extents()` : `[${spec.shape.map((n) => n ?? batch).reverse()}]`,
    })),
    calls: [[name, ...given, ...outputs.map((_, i) => outputName(i))]],
    scouting: isScouted ? [...given, ...outputs.map((_, i) => `scouted(${i + 1})`)] : undefined,
    threads: 1,
  };
}

function simulatedCall({ inputs, outputs }: Signature, sweptBytes: number): Program {
  const wide = { dtype: 'float64' } as const;
  const extents = ({ shape }: TensorSpec): string => `[${shape.map((n) => n ?? `size(${inputName(0)}, 1)`)}]`;
  return {
    ...callOf({ inputs, outputs }),
    inputs: inputs.map((spec) => ({ ...spec, ...wide })),
    outputs: outputs.map((spec) => ({ ...spec, ...wide, extents: extents(spec) })),
    scouting: undefined,
    sweptBytes,
  };
}

/** The program that is timed. */
export function buildCaller(folder: string, signature: Signature, options: CallerOptions = {}): string {
  const { threads = 1, compiler = fortranCompiler(), procedure, sweptBytes, ...selection } = options;
  const spec = {
    name: 'net',
    axes: sweptBytes ? 'same' : 'reversed',
    ...assignArguments(signature),
    ...selection,
    ...procedure?.features,
  } as const;
  const call = sweptBytes
    ? simulatedCall(signature, sweptBytes)
    : callOf(procedure?.signature ?? signature, procedure?.name);
  return buildProgram(folder, spec, { ...call, threads }, compiler);
}
