import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, CommanderError, type Option } from 'commander';
import { addBenchCommand } from './commands/bench.js';
import { addCompileCommand } from './commands/compile.js';
import { addConvertCommand } from './commands/convert.js';
import { addDoctorCommand } from './commands/doctor.js';
import { addFlagsCommand } from './commands/flags.js';
import { addGenerateCommand } from './commands/generate.js';
import { addInspectCommand } from './commands/inspect.js';
import { addInstallCommand } from './commands/install.js';
import { print, tell } from './commands/output.js';
import { addRunCommand } from './commands/run.js';
import { addSetupCommand } from './commands/setup.js';
import { addVerifyCommand } from './commands/verify.js';
import { addWeightsCommand } from './commands/weights.js';
import { failureText, UsageError } from './errors.js';
import { reportBuildsTo } from './ffi/session.js';
import { mayRunOut, runWatched } from './isolated/memory.js';
import { modelBytes } from './models/runtime.js';
import { PACKAGE_ROOT } from './toolchain/places.js';

const [DONE, FAILED, WRONG_USAGE] = [0, 1, 2];

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? DONE : WRONG_USAGE;
  tell(failureText(error));
  return error instanceof UsageError ? WRONG_USAGE : FAILED;
}

const { version, description } = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8'));
const program = new Command('tensorbridge').description(description).version(version).exitOverride();

/** For the complaint about an unknown flag: the commands that do take it. */
function homeOf(complaint: string): string {
  const [, flag] = /unknown option '(--[\w-]+)/.exec(complaint) ?? [];
  const homes = program.commands.filter(({ options }) =>
    options.some(({ long, hidden }) => flag && long === flag && !hidden),
  );
  return homes.length ? `${flag} is a flag of: ${homes.map((command) => command.name()).join(', ')}.\n` : '';
}

const GROUPS = {
  'From a model to a simulation:': [addInspectCommand, addGenerateCommand, addCompileCommand, addFlagsCommand],
  'Checking a model:': [addVerifyCommand, addBenchCommand, addRunCommand],
  'Other files:': [addConvertCommand, addWeightsCommand],
  'This machine:': [addSetupCommand, addDoctorCommand, addInstallCommand],
};
for (const [heading, commands] of Object.entries(GROUPS)) {
  program.commandsGroup(heading);
  for (const addTo of commands) addTo(program);
}
for (const command of program.commands)
  command.configureOutput({ outputError: (text, write) => write(text + homeOf(text)) });
// The Python package turns keywords into these flags.
program.command('list-flags', { hidden: true }).action(() => {
  const kindOf = ({ required, description }: Option): string =>
    description.endsWith('(repeatable)') ? 'list' : required ? 'value' : 'switch';
  const flagsOf = ({ options }: Command) => options.flatMap((own) => (own.hidden ? [] : [[own.name(), kindOf(own)]]));
  print(
    JSON.stringify(Object.fromEntries(program.commands.map((own) => [own.name(), Object.fromEntries(flagsOf(own))]))),
  );
});
program.helpCommand('help [command]', "list a command's flags");
program.configureHelp({ subcommandTerm: (command) => command.name() });

program.hook('preAction', async (_, { registeredArguments: [first], args }) => {
  const readsModels = /^(model|plan)/.test(first?.name() ?? '');
  if (readsModels && mayRunOut(Math.max(...args.map(modelBytes)))) process.exit(await runWatched());
});

reportBuildsTo(tell);
// A reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? DONE : FAILED));
try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
