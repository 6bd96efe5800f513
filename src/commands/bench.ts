import { type Command, InvalidArgumentError, Option } from 'commander';
import { threeFigures } from '../bench/figures.js';
import type { Omission, Result } from '../bench/models.js';
import type { Profile } from '../bench/profile.js';
import { folderUntilExit } from '../files.js';
import { optionsFor } from '../models/loadable.js';
import { openFiles } from '../npy/named-files.js';
import { formatShape, printable } from '../signature/text.js';
import { fortranCompiler } from '../toolchain/programs.js';
import { requireLinux } from '../toolchain/system.js';
import {
  type ModelFlags,
  parseCount,
  type RunningFlags,
  selectionFrom,
  withModelOptions,
  withRunningOptions,
} from './model-options.js';
import { print, table, tell } from './output.js';

interface BenchFlags extends ModelFlags, RunningFlags {
  batch?: number[];
  threads: number;
  fc?: string;
  profile?: boolean;
  json?: boolean;
}

const USUAL_BATCHES = [1, 128];

function parseBatches(text: string, earlier: number[] = []): number[] {
  if (/^[1-9]\d{0,8}(,[1-9]\d{0,8})*$/.test(text)) return [...new Set([...earlier, ...text.split(',').map(Number)])];
  throw new InvalidArgumentError('Give whole numbers from 1, with commas between, as in 1,128.');
}

function resultsTable(results: readonly Result[], device?: string): string {
  const row = ({ model, backend, batch, shapes, microseconds, loadMilliseconds, residentBytes }: Result): string[] => {
    const slowest = Math.max(...results.filter((other) => other.batch === batch).map((other) => other.microseconds));
    const figures = [microseconds, microseconds / batch, slowest / microseconds, loadMilliseconds, residentBytes / 1e6];
    const place = backend === 'native' && device ? `native, ${printable(device)}` : backend;
    return [printable(model), place, Object.values(shapes).map(formatShape).join(' '), ...figures.map(threeFigures)];
  };
  const header = ['model', 'back end', 'inputs', 'µs a call', 'µs a row', 'speed', 'load, ms', 'memory, MB'];
  const ordered = results.toSorted((a, b) => a.batch - b.batch);
  return `${table([header, ...ordered.map(row)])}\n\nTimes are medians. Speed is relative to the slowest at that batch.`;
}

function omissionText({ model, backend, batch, reason, wrong }: Omission): string {
  const where = `'${model}' on ${backend}${batch === null ? '' : ` at batch ${batch}`}`;
  return wrong
    ? `${where} is not timed, as its outputs are not its runtime's: ${reason}`
    : `not timed: ${where}: ${reason}`;
}

function profileTable({ model, batch, steps }: Profile): string {
  const total = steps.reduce((sum, { microseconds }) => sum + microseconds, 0);
  const percent = (share: number): string => `${Math.round(100 * share)}%`;
  const rows = steps.map(({ step, layer, work, microseconds, ofPeak }) => [
    `${step}`,
    printable(layer),
    work,
    threeFigures(microseconds),
    percent(microseconds / (total || 1)),
    ofPeak === null ? '' : percent(ofPeak),
  ]);
  const header = ['step', 'layer', 'work', 'µs a call', 'of the call', 'of the peak'];
  return `${printable(model)} at batch ${batch}: ${threeFigures(total)} µs a call\n\n${table([header, ...rows])}`;
}

async function profile(models: string[], flags: BenchFlags): Promise<void> {
  const { seed, batch: batches = USUAL_BATCHES } = flags;
  const files = openFiles(flags.in);
  const { profileModel } = await import('../bench/profile.js');
  const profiles: Profile[] = [];
  for (const model of models) {
    const selection = optionsFor(model, models, selectionFrom(flags));
    profiles.push(...(await profileModel(model, { selection, files, batches, seed })));
  }
  print(flags.json ? JSON.stringify({ profiles }, null, 2) : profiles.map(profileTable).join('\n\n'));
  tellOfFixedBatches(models, flags, profiles);
}

function tellOfFixedBatches(
  models: string[],
  { batch: asked }: BenchFlags,
  results: readonly (Result | Profile)[],
): void {
  for (const model of models) {
    const timed = results.filter((result) => result.model === model).map(({ batch }) => batch);
    if (asked && timed.some((batch) => !asked.includes(batch)))
      tell(`'${model}' has a fixed batch of ${timed[0]}, so --batch does not apply to it.`);
  }
}

async function bench(models: string[], flags: BenchFlags): Promise<void> {
  requireLinux('bench', "Time the calls in your own program, or run 'tensorbridge verify' for the numbers.");
  const { threads, seed, device, batch: batches = USUAL_BATCHES } = flags;
  const [selection, files] = [selectionFrom(flags), openFiles(flags.in)];
  const compiler = fortranCompiler(flags.fc);
  // The other commands start faster without the compiler.
  const { benchModels } = await import('../bench/models.js');
  const options = { selection, files, batches, threads, seed, device, compiler, folder: folderUntilExit('bench') };
  const { results, omitted } = await benchModels(models, options);
  if (flags.json) print(JSON.stringify({ threads, device, results, omitted }, null, 2));
  else if (results.length) print(resultsTable(results, device));
  for (const omission of omitted) tell(omissionText(omission));
  tellOfFixedBatches(models, flags, results);
  const neverRan = models.some((model) => !results.some((result) => result.model === model));
  const deviceUnused = (device ?? 'cpu') !== 'cpu' && !results.some(({ backend }) => backend === 'native');
  if (neverRan || deviceUnused || omitted.some(({ wrong }) => wrong)) process.exitCode = 1;
}

export function addBenchCommand(program: Command): void {
  const batch = new Option('--batch <sizes>', `batches of made-up inputs (default: ${USUAL_BATCHES})`);
  const steps = new Option('--profile', "each step's time on the native engine, by layer");
  const command = program
    .command('bench')
    .summary('time calls from Fortran, on each back end')
    .description('time calls from Fortran, on each back end that can run the model')
    .argument('<models...>')
    .addOption(steps.conflicts(['threads', 'device', 'fc']))
    .option('--json', 'print JSON');
  withRunningOptions(withModelOptions(command))
    .addOption(batch.argParser(parseBatches).conflicts('in'))
    .option('--threads <count>', 'threads, and cores, for each back end; 0 is all cores', parseCount, 1)
    .option('--fc <compiler>', 'the Fortran compiler (default: $FC, or gfortran)')
    .action((models: string[], flags: BenchFlags) => (flags.profile ? profile : bench)(models, flags));
}
