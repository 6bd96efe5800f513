import { cpus } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { coresFor } from '../../dist/bench/session.js';
import { print, tell } from '../../dist/commands/output.js';
import { messageOf, UsageError } from '../../dist/errors.js';
import { writeFileAtomically } from '../../dist/files.js';
import { chart } from './chart.js';
import { CONTENDERS, type ContenderId, measure, type Row } from './measure.js';
import { NETS } from './nets.js';
import { measurePeaks, type Peaks } from './programs.js';
import { type Results, report } from './report.js';
import { BACKENDS, type Backend } from './targets.js';

interface Flags {
  nets?: string[];
  batches?: string[];
  backends: Backend[];
  launches: number;
  json?: string;
  chart?: string;
}

/** Each back end brings the peer that it is compared with. */
function contendersFor(backends: readonly Backend[], peaks: Peaks): ContenderId[] {
  const hasWiderThanAvx2 = Object.keys(peaks).indexOf('avx2') > 0;
  const wanted = backends.flatMap((backend) =>
    backend === 'native'
      ? [backend, 'onnxruntime-peer', ...(hasWiderThanAvx2 ? ['native-avx2'] : [])]
      : [backend, `${backend}-peer`],
  );
  return CONTENDERS.filter((id) => wanted.includes(id));
}

async function bench(flags: Flags): Promise<void> {
  const nets = NETS.filter(({ name }) => flags.nets?.includes(name) ?? true)
    .map((net) => ({ ...net, batches: net.batches.filter((batch) => flags.batches?.includes(`${batch}`) ?? true) }))
    .filter(({ batches }) => batches.length);
  if (nets.length === 0) throw new UsageError('none of these nets has these batches; see bench/nets.json.');
  let peaks: Peaks = {};
  const rows: Row[] = [];
  for (const net of nets) {
    tell(`timing ${net.name}`);
    if (flags.backends.includes('native')) peaks = measurePeaks(coresFor(1)[0], peaks);
    rows.push(...(await measure(net, contendersFor(flags.backends, peaks), flags.launches)));
  }
  const results: Results = { processor: cpus()[0]?.model.trim() ?? process.arch, peaks, rows };
  print(report(results));
  if (flags.json) writeFileAtomically(flags.json, `${JSON.stringify(results, null, 2)}\n`);
  if (flags.chart) writeFileAtomically(flags.chart, chart(rows));
}

function parseLaunches(text: string): number {
  if (/^[1-9]\d?$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a number from 1 to 99.');
}

const batches = [...new Set(NETS.flatMap((net) => net.batches.map(String)))];
await new Command('make bench ARGS=')
  .description('times Fortran calls on each back end beside plain C calls of the same runtimes')
  .addOption(new Option('--nets <names...>').choices(NETS.map(({ name }) => name)))
  .addOption(new Option('--batches <sizes...>').choices(batches))
  .addOption(new Option('--backends <names...>').choices(BACKENDS).default(BACKENDS, 'all'))
  .option('--launches <count>', 'how often each process is started afresh', parseLaunches, 3)
  .option('--json <file>', 'also write the results as JSON')
  .option('--chart <file>', "also write the README's chart as SVG")
  .action(bench)
  .parseAsync()
  .catch((error) => {
    tell(messageOf(error));
    process.exitCode = 1;
  });
