// The text of the Fortran program that `verify` and `bench` run. It calls a generated module on plain allocatable
// arrays, as a simulation would, and takes the orders that session.ts describes.
import { type Axes, deferredShape, fortranType } from '../fortran/types.js';
import { FortranWriter, list } from '../fortran/writer.js';
import type { TensorSpec } from '../signature/types.js';
import { REPLY } from './session.js';

export interface Program {
  readonly inputs: readonly TensorSpec[];
  /** Each has a Fortran expression for its extents, in which `scouted(N)` is predict's output N as a tb_tensor. */
  readonly outputs: readonly (TensorSpec & { readonly extents: string })[];
  /** Procedures, in order, each with its arguments. */
  readonly calls: readonly (readonly [name: string, ...variables: string[]])[];
  /** The arguments of a `predict` that comes first, to find the shapes of the outputs. */
  readonly scouting?: readonly string[];
  /** Scout with a second copy of the model, so that the calls find its state and random numbers untouched. */
  readonly hasScout?: boolean;
  readonly threads: number;
  /** Before each timed call, other work goes through this many bytes, as it does in a simulation. */
  readonly sweptBytes?: number;
}

export const inputName = (index: number): string => `input_${index}`;
export const outputName = (index: number): string => `output_${index}`;

/** A setting that is not allocated counts as absent. */
const START = `
  character(4096) :: prefix, path, word
  character(4096), allocatable :: device, operators(:)
  character(2048) :: message
  integer, allocatable :: seed
  integer(c_int64_t), allocatable :: extents(:), shapes(:)
  integer(c_int64_t) :: start, finish, rate, order, i
  integer :: stat, unit, place
  call get_command_argument(1, prefix)
  call get_command_argument(2, path)
  call get_command_argument(3, word)
  if (word /= '') allocate(seed)
  if (word /= '') read(word, *) seed
  call get_command_argument(4, word)
  if (word /= '') device = word
  allocate(operators(max(0, command_argument_count() - 4)))
  do place = 1, size(operators)
    call get_command_argument(4 + place, operators(place))
  end do
  order = -1
  do
    shapes = [integer(c_int64_t) ::]
    stat = 0
    call system_clock(start)
    if (order < 0) call load()
    if (order == 0) call prepare()
    if (order > 0) call again()
    call system_clock(finish, rate)
    if (stat /= 0) then
      open(newunit=unit, file=trim(prefix)//'-failure', access='stream', status='replace')
      write(unit) trim(message)
      close(unit)
      finish = start - rate
    end if
    write(output_unit, '(a, 1x, es22.15, *(1x, i0))') '${REPLY}', real(finish - start, c_double) / rate, shapes
    flush(output_unit)
    read(*, *, iostat=stat) order
    if (stat /= 0) exit
  end do
  call net%close()
  call scout%close()`;

/** Its time is taken off by moving the start. The clock is read twice, since the sweep evicts the clock's code too. */
const SWEEP = [
  'call system_clock(before)',
  'swept(::64) = not(swept(::64))',
  'call system_clock(after)',
  'call system_clock(after)',
  'start = start + after - before',
];

export function programText(
  { inputs, outputs, calls, scouting, hasScout, threads, sweptBytes }: Program,
  axes: Axes,
): string {
  const writer = new FortranWriter(1);
  const say = (...lines: string[]): void => {
    for (const line of lines) writer.statement(line);
  };
  const attempt = (procedure: string, args: readonly string[]): void => {
    writer.statement(list(`call ${procedure}(`, [...args, 'stat=stat', 'errmsg=message'], ')'));
    say('if (stat /= 0) return');
  };
  const routine = (name: string, body: () => void) => writer.block(`subroutine ${name}()`, 'end subroutine', body);
  /** Allocates the array with the `extents` that follow the first `skipped`, and opens its file. */
  const ready = (name: string, rank: number, skipped: number, file: string): void => {
    const extents = Array.from({ length: rank }, (_, axis) => `extents(${skipped + axis + 1})`);
    say(`if (allocated(${name})) deallocate(${name})`);
    writer.statement(rank ? list(`allocate(${name}(`, extents, '))') : `allocate(${name})`);
    if (file)
      say(`open(newunit=unit, file='${file}', access='stream', action='read')`, `read(unit) ${name}`, 'close(unit)');
  };
  const rankOf = (specs: readonly TensorSpec[]): number => specs.flatMap(({ shape }) => shape).length;

  say('use, intrinsic :: iso_c_binding', 'use, intrinsic :: iso_fortran_env, only: output_unit');
  say('use tensorbridge, only: tb_tensor', 'use net_mod, only: net_model', 'implicit none');
  say('type(net_model) :: net, scout', `type(tb_tensor) :: scouted(${outputs.length})`);
  for (const [specs, name] of [[inputs, inputName] as const, [outputs, outputName] as const])
    say(
      ...specs.map(
        ({ dtype, shape }, i) => `${fortranType(dtype)}, allocatable :: ${name(i)}${deferredShape(shape.length)}`,
      ),
    );
  say(...START.trim().split(/\n */));
  writer.divider('contains');
  routine('load', () => {
    const settings = ['seed=seed', 'device=device', 'operators=operators', 'independent_rows=order == -2'];
    for (const model of hasScout ? ['scout', 'net'] : ['net'])
      attempt(`${model}%load`, ['path', `threads=${threads}`, ...settings]);
    if (calls[0][0] === 'train') say("call net%set_optimizer('adam')");
  });
  routine('prepare', () => {
    say(`extents = spread(0_c_int64_t, 1, ${rankOf(inputs)})`, 'read(*, *) extents');
    for (const [i, { shape }] of inputs.entries())
      ready(inputName(i), shape.length, rankOf(inputs.slice(0, i)), `input-${i}`);
    if (scouting) attempt(`${hasScout ? 'scout' : 'net'}%predict`, scouting);
    for (const [i, { shape, extents }] of outputs.entries()) {
      say(`extents = ${extents}`);
      if (extents.startsWith('scouted')) say(`call scouted(${i + 1})%release()`);
      if (extents.startsWith('scouted') && axes === 'same') say('extents = extents(size(extents):1:-1)');
      say('shapes = [shapes, extents]');
      ready(outputName(i), shape.length, 0, '');
    }
    for (const [name, ...variables] of calls) attempt(`net%${name}`, variables);
    for (const i of outputs.keys()) {
      say(`open(newunit=unit, file=trim(prefix)//'-${i}', access='stream', status='replace')`);
      say(`write(unit) ${outputName(i)}`, 'close(unit)');
    }
  });
  routine('again', () => {
    if (sweptBytes)
      say(`integer(c_int8_t), volatile, save :: swept(${sweptBytes})`, 'integer(c_int64_t) :: before, after');
    writer.block('do i = 1, order', 'end do', () => {
      if (sweptBytes) say(...SWEEP);
      for (const [name, ...variables] of calls) writer.statement(list(`call net%${name}(`, variables, ')'));
    });
  });
  return `program caller\n${writer}end program caller\n`;
}
