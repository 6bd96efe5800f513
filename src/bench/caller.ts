// The Fortran program that is timed. It calls a generated module on plain allocatable arrays, as a simulation would,
// and takes the orders that session.ts describes.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { library, report } from '../ffi/session.js';
import { declareAllocatable, reallocate } from '../fortran/allocatable.js';
import { assignArguments } from '../fortran/arguments.js';
import { moduleText } from '../fortran/module.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { FortranWriter, list } from '../fortran/writer.js';
import type { ModelSelection, Signature } from '../signature/types.js';
import { buildFlags } from '../toolchain/flags.js';
import { fortranCompiler, runQuietly } from '../toolchain/programs.js';
import { SETTINGS_KEYWORDS, writeSettings } from '../verify/load-settings.js';
import { REPLY } from './session.js';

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
}

const inputName = (index: number): string => `input_${index}`;
const outputName = (index: number): string => `output_${index}`;

function transfer(writer: FortranWriter, action: 'read' | 'write', file: string, name: string): void {
  const status = action === 'read' ? 'old' : 'replace';
  writer.statement(`open(newunit=unit, file=${file}, access='stream', action='${action}', status='${status}')`);
  writer.statement(`${action}(unit) ${name}`);
  writer.statement('close(unit)');
}

/** What the program calls. */
type Timed = Pick<Procedure, 'name' | 'signature'>;

function call(writer: FortranWriter, { name, signature: { inputs, outputs } }: Timed, output = outputName): void {
  const names = [...inputs.map((_, i) => inputName(i)), ...outputs.map((_, i) => output(i))];
  writer.statement(list(`call net%${name}(`, names, ')'));
}

function writePrepare(writer: FortranWriter, timed: Timed): void {
  const { inputs, outputs } = timed.signature;
  writer.statement(`extents = spread(0_c_int64_t, 1, ${inputs.flatMap(({ shape }) => shape).length})`);
  writer.statement('read(*, *) extents');
  inputs.forEach(({ shape }, i) => {
    const earlier = inputs.slice(0, i).flatMap((input) => input.shape).length;
    reallocate(writer, inputName(i), shape.length, (axis) => earlier + axis + 1);
    transfer(writer, 'read', `'input-${i}'`, inputName(i));
  });
  // Only a run tells the shapes of a model's outputs.
  if (timed.name === 'predict') call(writer, timed, (i) => `results(${i + 1})`);
  outputs.forEach(({ shape }, i) => {
    if (timed.name === 'predict') {
      writer.statement(`extents = results(${i + 1})%extents()`);
      writer.statement(`call results(${i + 1})%release()`);
    } else {
      const batch = `size(${inputName(0)}, ${inputs[0].shape.length})`;
      writer.statement(list('extents = [', shape.map((extent) => `${extent ?? batch}`).reverse(), ']'));
    }
    reallocate(writer, outputName(i), shape.length, (axis) => axis + 1);
  });
  call(writer, timed);
  for (const i of outputs.keys()) transfer(writer, 'write', `trim(prefix)//'-${i}'`, outputName(i));
}

function writeMain(writer: FortranWriter, timed: Timed, threads: number): void {
  writeSettings(writer, 3);
  writer.statement('call get_command_argument(1, prefix)');
  writer.statement('call get_command_argument(2, path)');
  writer.statement('call system_clock(start)');
  writer.statement(list('call net%load(path, ', [`threads=${threads}`, ...SETTINGS_KEYWORDS], ')'));
  if (timed.name === 'train') writer.statement("call net%set_optimizer('adam')");
  writer.block('do', 'end do', () => {
    writer.statement('call system_clock(finish, rate)');
    writer.statement(`write(output_unit, '(a, 1x, es22.15)') '${REPLY}', real(finish - start, c_double) / rate`);
    writer.statement('flush(output_unit)');
    writer.statement('read(*, *, iostat=status) calls');
    writer.statement('if (status /= 0) exit');
    writer.statement('call system_clock(start)');
    writer.statement('if (calls == 0) call prepare()');
    writer.block('do i = 1, calls', 'end do', () => call(writer, timed));
  });
  writer.statement('call net%close()');
}

function callerText(timed: Timed, threads: number): string {
  const { signature } = timed;
  const writer = new FortranWriter();
  writer.block('program caller', 'end program caller', () => {
    writer.statement('use, intrinsic :: iso_c_binding');
    writer.statement('use, intrinsic :: iso_fortran_env, only: output_unit');
    writer.statement('use tensorbridge, only: tb_tensor');
    writer.statement('use timed_mod, only: timed_model');
    writer.statement('implicit none');
    writer.statement('type(timed_model) :: net');
    for (const [i, input] of signature.inputs.entries()) declareAllocatable(writer, inputName(i), input);
    for (const [i, output] of signature.outputs.entries()) declareAllocatable(writer, outputName(i), output);
    writer.statement('character(4096) :: prefix, path');
    writer.statement('integer(c_int64_t) :: start, finish, rate, calls, i');
    writer.statement('integer :: status');
    writeMain(writer, timed, threads);
    writer.divider('contains');
    writer.block('subroutine prepare()', 'end subroutine prepare', () => {
      writer.statement(`type(tb_tensor) :: results(${signature.outputs.length})`);
      writer.statement('integer(c_int64_t), allocatable :: extents(:)');
      writer.statement('integer :: unit');
      writePrepare(writer, timed);
    });
  });
  return writer.toString();
}

/** Builds the program in `folder`, and returns its path. */
export function buildCaller(folder: string, signature: Signature, options: CallerOptions = {}): string {
  const { threads = 1, compiler = fortranCompiler(), procedure, ...selection } = options;
  const sources = {
    'timed_mod.f90': moduleText({
      name: 'timed',
      axes: 'reversed',
      ...assignArguments(signature),
      ...selection,
      ...procedure?.features,
    }),
    'caller.f90': callerText(procedure ?? { name: 'predict', signature }, threads),
  };
  for (const [name, text] of Object.entries(sources)) writeFileSync(join(folder, name), text);
  const { compile, link } = buildFlags({ compiler, progress: report, library: library() });
  const args = ['-O2', ...compile, ...Object.keys(sources), '-o', 'caller', ...link];
  runQuietly('build the Fortran caller', compiler, args, folder);
  return join(folder, 'caller');
}
