import { basename, delimiter, dirname, resolve } from 'node:path';
import { Argument, type Command } from 'commander';
import { TensorbridgeError } from '../errors.js';
import { shellWord } from '../signature/text.js';
import { Library } from '../toolchain/library.js';
import { installedNvrtc } from '../toolchain/nvrtc.js';
import { fortranCompiler } from '../toolchain/programs.js';
import { findRuntime, RUNTIME_NAMES, RUNTIMES, type RuntimeName, settingFor } from '../toolchain/runtimes.js';
import { installNewestTensorFlow, setUp, setUpCuda } from '../toolchain/setup.js';
import { requireLinux } from '../toolchain/system.js';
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

function setUpNewest(wanted: readonly RuntimeName[]): void {
  if (!wanted.includes('tensorflow'))
    throw new TensorbridgeError('--newest is for TensorFlow. Name it, or leave that out.');
  const wheel = installNewestTensorFlow(tell);
  if (findRuntime('tensorflow')?.root === wheel) return;
  const command = `export ${settingFor('tensorflow')}=${shellWord(wheel)}`;
  tell(`your own choice of TensorFlow comes first. To use the newest, run this, and link again:\n  ${command}`);
}

function setup(named: (RuntimeName | 'cuda')[], { newest }: { readonly newest?: boolean }): void {
  requireLinux('runtimes to set up');
  const wanted: RuntimeName[] = named.length ? [...new Set(named)].filter((name) => name !== 'cuda') : ['tensorflow'];
  if (newest) setUpNewest(wanted);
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
    .summary('install missing runtimes and compilers, without root')
    .description('install the runtimes and compilers that are missing, without root')
    .addArgument(new Argument('[runtime...]', 'default: tensorflow').choices([...RUNTIME_NAMES, 'cuda']))
    .option('--newest', "install TensorFlow's newest wheel, which models from JAX may need")
    .action(setup);
}
