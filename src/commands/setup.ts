import { Argument, type Command } from 'commander';
import { Library } from '../toolchain/library.js';
import { RUNTIME_NAMES, RUNTIMES, type RuntimeName } from '../toolchain/runtimes.js';
import { setUp } from '../toolchain/setup.js';
import { print, table, tell } from './output.js';

function setup(named: RuntimeName[]): void {
  const wanted: RuntimeName[] = named.length ? [...new Set(named)] : ['tensorflow'];
  setUp(wanted, tell);
  const library = new Library(tell);
  for (const name of wanted) library.addBackend(name);
  const ready = library.runtimes.filter(({ name }) => wanted.includes(name));
  print(table(ready.map(({ name, library: file }) => [RUNTIMES[name].title, file])));
}

export function addSetupCommand(program: Command): void {
  program
    .command('setup')
    .description('install the runtimes and compilers that are missing, without root')
    .addArgument(new Argument('[runtime...]', 'default: tensorflow').choices(RUNTIME_NAMES))
    .action(setup);
}
