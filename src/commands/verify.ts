import { type Command, Option } from 'commander';
import { UsageError } from '../errors.js';
import { prepareDevice } from '../ffi/session.js';
import { assignArguments } from '../fortran/arguments.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { identifyModel } from '../models/identify.js';
import { optionsFor } from '../models/loadable.js';
import { loadSignature } from '../models/signature.js';
import { namedArrays, openFiles } from '../npy/named-files.js';
import { fortranCompiler } from '../toolchain/programs.js';
import { buildCaller } from '../verify/caller.js';
import { BFLOAT16_TOLERANCE, defaultTolerance } from '../verify/compare.js';
import { derivativeTestsFor } from '../verify/derived-plans.js';
import { expectedOutputs, givenInputs, seededFor, withFiles } from '../verify/inputs.js';
import { hasPassed, type Report, reportJson, reportText } from '../verify/report.js';
import { verifyModels } from '../verify/verify.js';
import { type DerivativeFlags, withDerivativeOptions, wrtFrom } from './feature-options.js';
import {
  collect,
  parseAmount,
  type RunningFlags,
  selectionFrom,
  wholeNumberFrom,
  withRunningOptions,
} from './model-options.js';
import { type ModuleFlags, renamesFrom, withModuleOptions } from './module-options.js';
import { print, tell } from './output.js';

interface VerifyFlags extends ModuleFlags, RunningFlags, DerivativeFlags {
  example?: string;
  expect?: string[];
  batch?: number;
  tolerance?: number;
  fc?: string;
  json?: boolean;
}

const USUAL_BATCH = 8;

async function verify(first: string, others: string[], flags: VerifyFlags): Promise<void> {
  const [selection, renames, wrt] = [selectionFrom(flags), renamesFrom(flags), wrtFrom(flags)];
  const example = flags.example === undefined ? undefined : namedArrays({ path: flags.example });
  const [inputFiles, expectedFiles] = [flags.in, flags.expect].map((texts) => example ?? openFiles(texts));
  const compiler = fortranCompiler(flags.fc);
  const paths = [first, ...others];
  paths.forEach(identifyModel);
  const { keepDropout, asserts } = optionsFor(first, paths, selection);
  const signature = await withFiles(first, { ...selection, keepDropout, asserts }, inputFiles, loadSignature);
  const seeded = !inputFiles.length && signature.inputs.length > 0;
  if (seeded && flags.expect) throw new UsageError('--expect needs the inputs that gave it. Add --in NAME=FILE.');

  const { seed = 0, batch = USUAL_BATCH, device } = flags;
  prepareDevice(device);
  // The other commands start faster without the compiler.
  const { subjectsFor } = await import('../verify/subjects.js');
  const subjects = await subjectsFor(paths, signature, { ...selection, seed, device }, seeded);
  const inputs = seeded ? seededFor(signature, seed, batch) : givenInputs(signature.inputs, inputFiles);
  if (flags.batch !== undefined && !inputs.some(({ shape }) => shape.includes(batch)))
    tell(`--batch does not apply, as ${seeded ? "the model's batch is fixed" : 'the inputs are given'}.`);
  const expected = expectedOutputs(signature, expectedFiles, Boolean(example));
  const isExpected = expected.some(Boolean);
  if (flags.expect && !isExpected) throw new UsageError('the file of --expect holds no output.');
  if (others.length && subjects.every(({ isFirstPlan }) => isFirstPlan) && !isExpected && !flags.derivatives) {
    throw new UsageError(
      `'${first}' and '${others[0]}' run here as the same plan, so the engine would be compared with itself. ` +
        "Save the framework's own numbers in Python, and give them with --in and --expect, or --example.",
    );
  }
  const tolerance = flags.tolerance ?? defaultTolerance([...signature.inputs, ...signature.outputs, ...expected]);
  const bfloat16Tolerance = flags.tolerance ?? BFLOAT16_TOLERANCE;
  const spec: ModuleSpec = { ...selection, name: 'net', axes: flags.axes, ...assignArguments(signature, renames) };
  const caller = buildCaller(spec, compiler);
  const verdicts = await verifyModels({ signature, caller, inputs, expected, tolerance, bfloat16Tolerance }, subjects);
  const options = { ...selection, inputs: signature.loaded.options.inputs, device };
  const order = { spec, inputs, options, wrt, seed, compiler };
  const derivatives = flags.derivatives ? await derivativeTestsFor(subjects, order) : [];
  const report: Report = { spec, tolerance, bfloat16Tolerance, seed: seeded ? seed : null, verdicts, derivatives };
  print(flags.json ? reportJson(report) : reportText(report));
  if (!hasPassed(report)) process.exitCode = 1;
}

export function addVerifyCommand(program: Command): void {
  const command = program
    .command('verify')
    .summary("check that a simulation will get Python's numbers")
    .description("check, with a real Fortran caller, that a simulation will get Python's numbers")
    .argument('<model>', 'any file that generate takes')
    .argument('[others...]', 'the same network in other files, to compare')
    .addOption(new Option('--example <file>', 'an .npz of the inputs and any outputs').conflicts(['in', 'expect']))
    .option('--expect <name=file>', "an output's expected .npy file, or an .npz of several (repeatable)", collect)
    .option(
      '--tolerance <error>',
      "relative to an output's largest value (default: 1e-4; 1e-10 if all is float64)",
      parseAmount,
    )
    .option('--json', 'print JSON');
  withRunningOptions(withModuleOptions(command), "made-up inputs, and the model's random numbers (default: 0)")
    .option('--batch <rows>', `the batch of made-up inputs (default: ${USUAL_BATCH})`, wholeNumberFrom(1))
    .option('--fc <compiler>', 'the Fortran compiler (default: $FC, or gfortran)');
  withDerivativeOptions(command, 'Derivatives:', 'also run the dot-product and Taylor tests').action(verify);
}
