import { basename, delimiter, dirname, resolve } from 'node:path';
import { Argument, type Command } from 'commander';
import { shellWord } from '../signature/text.js';
import { Library } from '../toolchain/library.js';
import { installedNvrtc } from '../toolchain/nvrtc.js';
import { fortranCompiler } from '../toolchain/programs.js';
import { RUNTIME_NAMES, RUNTIMES, type RuntimeName } from '../toolchain/runtimes.js';
import { setUp, setUpCuda } from '../toolchain/setup.js';
import { print, table, tell } from './output.js';

/** Our commands find a compiler that `setup` installed, but the user's shell does not. */
function pointToCompiler(): void {
  const compiler = fortranCompiler();
  const folder = dirname(compiler);
  const onPath = (process.env.PATH ?? '').split(delimiter).some((entry) => resolve(entry) === folder);
  if (onPath || process.env.FC) return;
  const command = `export PATH="$PATH":${shellWord(folder)}`;
  tell(`${basename(compiler)} is not on your PATH. To compile your own programs, run\n  ${command}`);
}

function setup(named: (RuntimeName | 'cuda')[]): void {
  const wanted: RuntimeName[] = named.length ? [...new Set(named)].filter((name) => name !== 'cuda') : ['tensorflow'];
  setUp(wanted, tell);
  const wantsCuda = named.includes('cuda');
  if (wantsCuda) setUpCuda(tell);
  const library = new Library(tell);
  if (wantsCuda) library.addDevices();
  for (const name of wanted) library.addBackend(name);
  const ready = library.runtimes.filter(({ name }) => wanted.includes(name));
  const rows = ready.map(({ name, library: file }) => [RUNTIMES[name].title, file]);
  print(table([...rows, ...(wantsCuda ? [['NVRTC', `${installedNvrtc()}`]] : [])]));
  pointToCompiler();
}

export function addSetupCommand(program: Command): void {
  program
    .command('setup')
    .description('install the runtimes and compilers that are missing, without root')
    .addArgument(new Argument('[runtime...]', 'default: tensorflow').choices([...RUNTIME_NAMES, 'cuda']))
    .action(setup);
}
