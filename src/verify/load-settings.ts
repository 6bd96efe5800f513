// How the programs that `verify` and `bench` write get `load`'s options: as their last command arguments.
import type { LoadOptions } from '../ffi/model.js';
import type { FortranWriter } from '../fortran/writer.js';

export type LoadSettings = Pick<LoadOptions, 'seed' | 'device' | 'operators'>;

/** One that is not allocated counts as absent. */
export const SETTINGS_KEYWORDS = ['seed=seed', 'device=device', 'operators=operators'];

export function settingsArguments({ seed, device, operators = [] }: LoadSettings): string[] {
  return [`${seed ?? ''}`, device ?? '', ...operators];
}

/** Declarations, then statements. `first` is the place of the first of these arguments. */
export function writeSettings(writer: FortranWriter, first: number): void {
  const lines = [
    'integer, allocatable :: seed',
    'character(4096), allocatable :: device, operators(:)',
    'character(4096) :: word',
    'integer :: place',
    `call get_command_argument(${first}, word)`,
    "if (word /= '') allocate(seed)",
    "if (word /= '') read(word, *) seed",
    `call get_command_argument(${first + 1}, word)`,
    "if (word /= '') device = word",
    `allocate(operators(max(0, command_argument_count() - ${first + 1})))`,
  ];
  for (const line of lines) writer.statement(line);
  writer.block('do place = 1, size(operators)', 'end do', () =>
    writer.statement(`call get_command_argument(${first + 1} + place, operators(place))`),
  );
}
