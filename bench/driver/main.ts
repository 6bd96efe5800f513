import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { print, tell } from '../../dist/commands/output.js';
import { messageOf, UsageError } from '../../dist/errors.js';
import { reportBuildsTo } from '../../dist/ffi/session.js';
import { writeFileAtomically } from '../../dist/files.js';
import { PACKAGE_ROOT } from '../../dist/toolchain/places.js';
import { SOURCE } from './artefacts.js';
import { chart } from './chart.js';
import type { ContenderId } from './contenders.js';
import { type Conditions, entrantOf, measure, type Row } from './measure.js';
import { folderOf } from './nets.js';
import { measurePeaks } from './programs.js';
import { earlierTable, machineText, tableOf, withBlock } from './report.js';
import { contendersOn, SUITES, type Suite } from './suites.js';

interface Flags extends Conditions {
  suites?: string[];
  nets?: string[];
  batches?: number[];
  prepare?: boolean;
  write?: boolean;
  json?: string;
}

/** Each of these folders is a program of its own, which prints its figures beside their targets. */
const PROGRAMS = ['fields', 'standalone'];
const ON_RUNTIMES = ['runtimes', 'loading'];
const [PAGE, CHART] = ['performance.md', 'speed.svg'].map((name) => join(PACKAGE_ROOT, 'docs', name));

function chosenSuites({ suites, nets, batches }: Flags): Suite[] {
  const chosen = SUITES.filter(({ name }) => suites?.includes(name) ?? true)
    .map((suite) => ({
      ...suite,
      heats: suite.heats
        .filter(({ net }) => nets?.includes(net) ?? true)
        .map((heat) => ({ ...heat, batches: batches ?? heat.batches })),
    }))
    .filter(({ heats }) => heats.length);
  // A net alone is one quick table, and not every one that it stands in.
  return nets && !suites
    ? chosen.filter((suite, i) => !chosen.slice(0, i).some((earlier) => covers(earlier, suite)))
    : chosen;
}

function covers(first: Suite, second: Suite): boolean {
  return second.heats.every(({ net }) => first.heats.some((heat) => heat.net === net));
}

function fail(message: string): void {
  tell(message);
  process.exitCode = 1;
}

function writeBlock(name: string, text: string): void {
  writeFileAtomically(PAGE, withBlock(readFileSync(PAGE, 'utf8'), name, text));
}

function entered(suite: Suite, net: string, { against }: Flags): ContenderId[] {
  return contendersOn(suite, net, against !== undefined && !suite.isNew);
}

async function timeSuite(suite: Suite, flags: Flags): Promise<Row[]> {
  const rows: Row[] = [];
  for (const heat of suite.heats) {
    tell(`${Math.round(process.uptime())} s: timing ${heat.net}`);
    rows.push(...(await measure(heat, entered(suite, heat.net, flags), flags)));
  }
  const failures = rows.flatMap(({ net, failures: all }) =>
    Object.entries(all).map(([id, why]) => `${id} failed on ${net}: ${why}`),
  );
  for (const failure of new Set(failures)) fail(failure);
  return rows;
}

function timeProgram(name: string, { prepare, write }: Flags): void {
  const args = ['-s', '--no-print-directory', '-C', join(SOURCE, name), prepare ? 'program' : 'run'];
  const printed = execFileSync('make', args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
  if (prepare) return;
  const text = `\`\`\`text\n${printed}\`\`\``;
  print(`### ${name}\n\n${text}\n`);
  if (write) writeBlock(name, text);
}

async function bench(flags: Flags): Promise<void> {
  const programs = PROGRAMS.filter(
    (name) => flags.suites?.includes(name) ?? !(flags.nets || flags.batches || flags.avx2),
  );
  const suites = chosenSuites(flags).filter(({ name }) => !flags.avx2 || flags.suites || !ON_RUNTIMES.includes(name));
  if (flags.avx2 && suites.some(({ name }) => ON_RUNTIMES.includes(name)))
    throw new UsageError('--avx2 cannot hold a runtime that Fortran calls. Leave out those suites.');
  if (!suites.length && !programs.length)
    throw new UsageError('none of these suites has these nets; see bench/driver/suites.ts.');
  if (suites.length) await (flags.prepare ? prepareSuites : timeSuites)(suites, flags);
  for (const name of programs) timeProgram(name, flags);
}

async function prepareSuites(suites: readonly Suite[], flags: Flags): Promise<void> {
  for (const suite of suites) {
    for (const heat of suite.heats) {
      for (const id of entered(suite, heat.net, flags))
        await entrantOf(id, heat, flags).catch((error) => fail(`${id} failed on ${heat.net}: ${messageOf(error)}`));
      print(await folderOf(heat.net));
    }
  }
}

async function timeSuites(suites: readonly Suite[], flags: Flags): Promise<void> {
  const processor = cpus()[0]?.model.trim() ?? process.arch;
  const [results, verdicts]: [Record<string, Row[]>, boolean[]] = [{}, []];
  let peaks = await measurePeaks({});
  for (const suite of suites) {
    results[suite.name] = await timeSuite(suite, flags);
    peaks = await measurePeaks(peaks);
    const table = tableOf(suite, results[suite.name], { peaks, avx2: flags.avx2 });
    verdicts.push(...table.verdicts);
    print(`### ${suite.name}\n\n${table.text}\n`);
    if (flags.write) writeBlock(suite.name, table.brief);
    if (flags.json) writeFileAtomically(flags.json, `${JSON.stringify({ processor, peaks, results }, null, 2)}\n`);
    if (flags.write && suite.name === 'chains' && results.families)
      writeFileAtomically(CHART, chart(results.chains, results.families));
  }
  if (flags.against) {
    const { text, summary } = earlierTable(Object.values(results).flat());
    print(`### against ${flags.against}\n\n${text}\n`);
    if (flags.write) writeBlock('earlier', summary);
  }
  const summary = machineText(processor, { peaks }, verdicts);
  print(summary);
  if (flags.write && !flags.suites) writeBlock('machine', summary);
}

function parseCount(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1.');
}

reportBuildsTo(tell);
const nets = [...new Set(SUITES.flatMap(({ heats }) => heats.map(({ net }) => net)))];
await new Command('make bench ARGS=')
  .description('times Fortran calls beside C and C++ calls of the peers. A ratio in bold misses the target beside it.')
  .addOption(new Option('--suites <names...>').choices([...SUITES.map(({ name }) => name), ...PROGRAMS]))
  .addOption(new Option('--nets <names...>', 'without --suites, each in the first suite that has it').choices(nets))
  .option('--batches <sizes...>', 'in place of the usual ones', (text, earlier: number[] = []) => [
    ...earlier,
    parseCount(text),
  ])
  .option('--launches <count>', 'how often each process is started afresh', parseCount, 2)
  .option('--rounds <count>', 'the most turns that each has in a launch; at least 3 are run (default: 15)', parseCount)
  .option('--against <folder>', 'also race the plans of another checkout, which is built', (path) => resolve(path))
  .option('--avx2', 'hold the engine and its peers to AVX2')
  .option('--prepare', 'only export, compile and build, and print where the networks are')
  .addOption(
    new Option('--write', 'put the tables in docs/performance.md, and draw the chart').conflicts([
      'nets',
      'batches',
      'avx2',
    ]),
  )
  .option('--json <file>', 'also write the results as JSON')
  .action(bench)
  .parseAsync()
  .catch((error) => fail(messageOf(error)));
