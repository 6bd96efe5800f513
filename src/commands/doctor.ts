import { Argument, type Command } from 'commander';
import { examine } from '../doctor/checks.js';
import { TensorbridgeError } from '../errors.js';
import { RUNTIME_NAMES } from '../toolchain/runtimes.js';
import { print, table } from './output.js';

async function doctor(named: readonly string[]): Promise<void> {
  const findings = await examine(named);
  print(table(findings.map(({ verdict, subject, detail }) => [verdict, subject, detail])));
  const failed = findings.filter(({ verdict }) => verdict === 'failed').map(({ subject }) => subject);
  if (failed.length) throw new TensorbridgeError(`these need attention: ${failed.join(', ')}.`);
}

export function addDoctorCommand(program: Command): void {
  program
    .command('doctor')
    .summary('check compilers, runtimes and devices')
    .description('list compilers and runtimes, load each runtime, and say what to do about clashes')
    .addArgument(new Argument('[plug-in...]', 'build these too, if need be').choices([...RUNTIME_NAMES, 'devices']))
    .action(doctor);
}
