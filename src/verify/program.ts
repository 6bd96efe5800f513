// The text of the Fortran caller. It makes the calls that one file lists, and writes their results to another.

import { declareAllocatable, reallocate } from '../fortran/allocatable.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { FortranWriter, list } from '../fortran/writer.js';
import { SETTINGS_KEYWORDS, writeSettings } from './load-settings.js';

export const MESSAGE_BYTES = 2048;

type Argument = ModuleSpec['inputs'][number];

interface Variable {
  readonly tensor: Argument;
  readonly name: string;
  readonly rank: number;
}

/** Files hold row-major arrays, with their extents reversed: Fortran's own layout unless the axes are `same`. */
function transposition({ name, rank }: Variable): string[] {
  const order = Array.from({ length: rank }, (_, axis) => rank - axis).join(', ');
  return [`extents(:${rank}) = shape(${name})`, `${name} = reshape(${name}, extents(${rank}:1:-1), order=[${order}])`];
}

function writeAllocation(writer: FortranWriter, { name, rank }: Variable, turned: boolean): void {
  reallocate(writer, name, rank, (axis) => (turned ? rank - axis : axis + 1));
}

/** The inputs and the outputs that have derivatives in this module. */
export function differentiated({
  inputs,
  outputs,
  derivatives,
  wrt,
}: ModuleSpec): Record<'sources' | 'results', Argument[]> {
  const has = ({ dtype }: Argument): boolean => Boolean(derivatives) && dtype.startsWith('float');
  return {
    sources: inputs.filter((input) => has(input) && (wrt?.includes(input.name) ?? true)),
    results: outputs.filter(has),
  };
}

/** With derivatives, a call also reads a tangent dx for each source, and also writes dy = J dx and then Jᵀ dy. */
export function callerText(spec: ModuleSpec): string {
  const variables = (role: string, tensors: ModuleSpec['inputs']): Variable[] =>
    tensors.map((tensor, i) => ({ tensor, name: `${role}${i + 1}`, rank: tensor.shape.length }));
  const [inputs, outputs] = [variables('in', spec.inputs), variables('out', spec.outputs)];
  const { sources, results } = differentiated(spec);
  const [tangents, changes, adjoints] = [
    variables('dx', sources),
    variables('dy', results),
    variables('back', sources),
  ];
  const [given, taken] = [
    [...inputs, ...tangents],
    [...outputs, ...changes, ...adjoints],
  ];
  const turns = ({ rank }: Variable): boolean => spec.axes === 'same' && rank > 1;
  const writer = new FortranWriter();
  const say = (...lines: string[]): void => {
    for (const line of lines) writer.statement(line);
  };
  const predict = (model: string, actual: (output: Variable, index: number) => string): void => {
    const from = inputs.map(({ tensor, name }) => `${tensor.argument}=${name}`);
    const into = outputs.map((output, i) => `${output.tensor.argument}=${actual(output, i)}`);
    writer.statement(
      list(`if (stat == 0) call ${model}%predict(`, [...from, ...into, 'stat=stat', 'errmsg=message'], ')'),
    );
  };
  const derive = (
    entry: string,
    from: readonly Variable[],
    into: readonly Variable[],
    like: readonly Variable[],
  ): void => {
    for (const { name, tensor } of into) say(`${name} = ${like.find((other) => other.tensor === tensor)?.name}`);
    const names = [...inputs, ...from, ...into].map(({ name }) => name);
    writer.statement(list(`if (stat == 0) call net%${entry}(`, [...names, 'stat=stat', 'errmsg=message'], ')'));
  };

  writer.block('program caller', 'end program caller', () => {
    say('use, intrinsic :: iso_c_binding', 'use tensorbridge, only: tb_tensor');
    say(`use ${spec.name}_mod, only: ${spec.name}_model`, 'implicit none');
    writer.comment('The scout finds the shapes of the outputs, so that `net` can fill arrays as in a simulation.');
    say(`type(${spec.name}_model) :: net, scout`, `type(tb_tensor) :: found(${outputs.length})`);
    for (const { name, tensor } of [...given, ...taken]) declareAllocatable(writer, name, tensor);
    say('integer(c_int64_t) :: extents(7), reload, in_blocks', 'integer :: calls, results, stat, ended');
    say('character(4096) :: path, calls_path, results_path', `character(${MESSAGE_BYTES}) :: message`);
    writeSettings(writer, 4);
    say(...['path', 'calls_path', 'results_path'].map((name, i) => `call get_command_argument(${i + 1}, ${name})`));
    say("open(newunit=calls, file=calls_path, access='stream', action='read')");
    say("open(newunit=results, file=results_path, access='stream', action='write', status='replace')");
    writer.block('do', 'end do', () => {
      say('read(calls, iostat=ended) reload, in_blocks', 'if (ended /= 0) exit', 'stat = 0');
      for (const input of given) {
        say(`read(calls) extents(:${input.rank})`);
        writeAllocation(writer, input, false);
        say(`read(calls) ${input.name}`, ...(turns(input) ? transposition(input) : []));
      }
      for (const model of ['scout', 'net']) {
        const options = ['independent_rows=in_blocks == 1', ...SETTINGS_KEYWORDS, 'stat=stat', 'errmsg=message'];
        writer.statement(list(`if (reload == 1 .and. stat == 0) call ${model}%load(path, `, options, ')'));
      }
      predict('scout', (_, i) => `found(${i + 1})`);
      outputs.forEach((output, i) => {
        const found = `found(${i + 1})%extents()`;
        say('extents = 1', `if (stat == 0) extents(:size(${found})) = ${found}`);
        writeAllocation(writer, output, turns(output));
      });
      predict('net', ({ name }) => name);
      if (spec.derivatives) {
        derive('tangent', tangents, changes, outputs);
        derive('adjoint', changes, adjoints, inputs);
      }
      say('write(results) int(stat, c_int64_t)', 'if (stat /= 0) write(results) message', 'if (stat /= 0) cycle');
      for (const output of taken) {
        if (turns(output)) say(...transposition(output));
        say(`write(results) shape(${output.name}, c_int64_t), ${output.name}`);
      }
    });
    say('close(results)', 'call net%close()', 'call scout%close()');
  });
  return writer.toString();
}
