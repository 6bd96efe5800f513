import { type Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../errors.js';
import { identifyModel } from '../ffi/identify.js';
import { inTemporaryFolder } from '../files.js';
import { assignArguments } from '../fortran/arguments.js';
import type { ModuleSpec } from '../fortran/module.js';
import { parseNamedFile } from '../signature/named-files.js';
import type { DType } from '../signature/types.js';
import { fortranCompiler } from '../toolchain/programs.js';
import { buildCaller } from '../verify/caller.js';
import { expectedOutputs, givenInputs, seededInputs, signatureFor } from '../verify/inputs.js';
import { hasPassed, type Report, reportJson, reportText } from '../verify/report.js';
import { verifyModels } from '../verify/verify.js';
import { collect, selectionFrom } from './model-options.js';
import { type ModuleFlags, renamesFrom, withModuleOptions } from './module-options.js';
import { print, tell } from './output.js';

interface VerifyFlags extends ModuleFlags {
  in?: string[];
  expect?: string[];
  seed: number;
  batch: number;
  tolerance?: number;
  fc?: string;
  json?: boolean;
}

function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least}, of up to 9 digits.`);
  };
}

function parseTolerance(text: string): number {
  if (text.trim() && Number.isFinite(Number(text)) && Number(text) >= 0) return Number(text);
  throw new InvalidArgumentError('Give a number that is not negative, such as 1e-4.');
}

function defaultTolerance(tensors: readonly ({ dtype: DType } | undefined)[]): number {
  return tensors.some((tensor) => tensor?.dtype === 'float32' || tensor?.dtype === 'complex64') ? 1e-4 : 1e-10;
}

async function verify(first: string, others: string[], flags: VerifyFlags): Promise<void> {
  const [selection, renames] = [selectionFrom(flags), renamesFrom(flags)];
  const [inputFiles, expectedFiles] = [flags.in, flags.expect].map((texts = []) => texts.map(parseNamedFile));
  const compiler = fortranCompiler(flags.fc);
  const paths = [first, ...others];
  paths.forEach(identifyModel);
  const signature = await signatureFor(first, selection, inputFiles);
  const seeded = !inputFiles.length && signature.inputs.length > 0;
  if (seeded && expectedFiles.length)
    throw new UsageError('--expect needs the inputs that gave it. Add --in NAME=FILE.');

  const inputs = seeded
    ? seededInputs(signature.inputs, flags.seed, flags.batch)
    : givenInputs(signature.inputs, inputFiles);
  const expected = expectedOutputs(signature.outputs, expectedFiles);
  const tolerance = flags.tolerance ?? defaultTolerance([...signature.inputs, ...signature.outputs, ...expected]);
  const tensors = assignArguments(signature, renames);
  const spec: ModuleSpec = {
    name: 'net',
    axes: flags.axes,
    ...tensors,
    signature: selection.signature,
    tags: selection.tags,
  };

  const verdicts = await inTemporaryFolder('verify', (folder) => {
    const caller = buildCaller(spec, compiler, folder, tell);
    return verifyModels({ signature, caller, inputs, expected, tolerance }, paths);
  });
  const report: Report = { spec, tolerance, seed: seeded ? flags.seed : null, verdicts };
  print(flags.json ? reportJson(report) : reportText(report));
  if (!hasPassed(report)) process.exitCode = 1;
}

export function addVerifyCommand(program: Command): void {
  withModuleOptions(program.command('verify'))
    .description("check, with a real Fortran caller, that a simulation will get Python's numbers")
    .argument('<model>')
    .argument('[others...]', 'the same network in other files, each compared with the first')
    .option('--in <name=file>', "an input's .npy file; a lone input needs no name (repeatable)", collect)
    .option('--expect <name=file>', "an output's expected values, as .npy (repeatable)", collect)
    .option('--seed <number>', 'for made-up inputs, without --in', wholeNumberFrom(0), 0)
    .option('--batch <rows>', 'the batch of made-up inputs', wholeNumberFrom(1), 8)
    .option(
      '--tolerance <error>',
      "relative to an output's largest value (default: 1e-4; 1e-10 if all is float64)",
      parseTolerance,
    )
    .option('--fc <compiler>', 'the Fortran compiler (default: $FC, or gfortran)')
    .option('--json', 'print JSON')
    .action(verify);
}
