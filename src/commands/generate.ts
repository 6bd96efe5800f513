import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { differentiatedInputs } from '../compiler/emit/report/describe.js';
import type { Plan } from '../compiler/emit/tbm/decode.js';
import { TensorbridgeError, UsageError } from '../errors.js';
import { checkReplaceable, type Ownership, writeFileAtomically } from '../files.js';
import { assignArguments, isFortranName, MAX_NAME_LENGTH } from '../fortran/arguments.js';
import { withCertainBatch } from '../fortran/batch.js';
import { isReal } from '../fortran/fields.js';
import { moduleText, omissionText, WRITTEN_BY } from '../fortran/module.js';
import { proceduresOf } from '../fortran/procedures.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { usageText } from '../fortran/usage.js';
import { readSignature } from '../models/signature.js';
import { shellWord } from '../signature/text.js';
import { type FeatureFlags, featuresFrom, withFeatureOptions } from './feature-options.js';
import { selectionFrom } from './model-options.js';
import { type ModuleFlags, renamesFrom, withModuleOptions } from './module-options.js';
import { print, tell } from './output.js';

interface GenerateFlags extends ModuleFlags, FeatureFlags {
  name: string;
  out: string;
  check?: boolean;
  standalone?: boolean;
  mpi?: boolean;
}

const GENERATED: Ownership = {
  kind: 'a module that tensorbridge wrote',
  isOurs: (present) => present.toString('utf8', 0, 100).trimStart().startsWith(`!> ${WRITTEN_BY}`),
};

/** The flags that `compile` must share with `generate`. */
function compileCommand(path: string, plan: string, flags: GenerateFlags): string {
  const shared = (['signature', 'tags', 'input', 'output', 'derivatives', 'wrt', 'trainable'] as const).flatMap(
    (flag) =>
      [flags[flag] ?? []].flat().flatMap((value) => (typeof value === 'string' ? [`--${flag}`, value] : [`--${flag}`])),
  );
  if (flags.keepDropout) shared.push('--keep-dropout');
  if (flags.asserts === false) shared.push('--no-asserts');
  return ['tensorbridge', 'compile', path, '-o', plan, ...shared].map(shellWord).join(' ');
}

/** What the module asks of a plan, and the plan lacks. */
function shortfallOf(plan: Plan, { derivatives, wrt, trainable, inputs }: ModuleSpec): string | undefined {
  const derived = differentiatedInputs(plan);
  if (trainable && !plan.entries.some(({ program }) => program.name === 'train')) return 'without --trainable';
  if (!derivatives) return undefined;
  if (!derived) return 'without --derivatives';
  const wanted = wrt ?? inputs.filter(({ dtype }) => isReal(dtype)).map(({ name }) => name);
  return wanted.every((name) => derived.includes(name)) ? undefined : `with only --wrt ${derived.join(' --wrt ')}`;
}

/** With --check, it fails if the file is stale. True if the file was to be written. */
function deliver(file: string, text: string, { check }: GenerateFlags): boolean {
  checkReplaceable(file, GENERATED);
  const present = existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  if (check) {
    if (present === text) return false;
    throw new TensorbridgeError(
      `${file} is ${present === undefined ? 'missing' : 'stale'}. Run this again without --check.`,
    );
  }
  // An unchanged file keeps its date, so that nothing is rebuilt.
  if (present !== text) writeFileAtomically(file, text);
  return true;
}

const NOT_STANDALONE = ['grid', 'split', 'as', 'guards', 'trainable', 'operators', 'mpi'];

async function generateStandalone(path: string, file: string, flags: GenerateFlags): Promise<void> {
  const { name, axes, derivatives, wrt } = flags;
  const clash = Object.keys(flags).find((flag) => NOT_STANDALONE.includes(flag));
  if (clash) {
    throw new UsageError(
      `--standalone and --${clash} do not combine: standalone source is pure, and takes one row. Leave one out.`,
    );
  }
  if (!isFortranName(`${name}_jacobian`))
    throw new UsageError(`--name '${name}' is too long for --standalone. Shorten it.`);
  const { standaloneSource } = await import('./standalone.js');
  const { text, usage } = await standaloneSource(path, selectionFrom(flags), {
    name,
    axes,
    derivatives,
    wrt,
    renames: renamesFrom(flags),
  });
  if (!deliver(file, text, flags)) return;
  print(`Wrote ${file}. Call it like this, for one row:\n\n${usage}`);
  print(`Build with:\n\n  gfortran -O3 ${shellWord(file)} sim.f90\n`);
  print('With -fopenmp or -fopenacc, add -foffload=disable for the CPU alone, or -foffload-options=-lm for a GPU.');
}

async function generate(path: string, flags: GenerateFlags): Promise<void> {
  const { name, axes, mpi } = flags;
  if (!isFortranName(`${name}_model`)) {
    const most = MAX_NAME_LENGTH - '_model'.length;
    throw new UsageError(
      `--name '${name}' is no Fortran name. Use a letter, then letters, digits and _, up to ${most} in all.`,
    );
  }
  const [selection, renames, features] = [selectionFrom(flags), renamesFrom(flags), featuresFrom(flags)];
  const file = join(flags.out, `${name}_mod.f90`);
  if (flags.standalone) return generateStandalone(path, file, flags);
  const model = await readSignature(path, selection);
  const { stochastic, stateful } = model;
  const { signature, tags } = selection;
  const asked = { name, axes, mpi, signature, tags, ...features, chosenNames: [...renames.values()] };
  const spec = withCertainBatch({ ...asked, ...assignArguments(model, renames), stochastic, stateful }, model.named);
  if (!deliver(file, moduleText(spec), flags)) return;
  const { omitted } = proceduresOf(spec);
  if (omitted.length) tell(omissionText(omitted));
  const shortfall = model.plan && shortfallOf(model.plan, spec);
  if (shortfall) tell(`'${path}' was compiled ${shortfall}, so it cannot serve all of this module.`);
  const asksForPlan = flags.derivatives || flags.trainable || flags.keepDropout || flags.asserts === false;
  const needsPlan = model.plan ? shortfall : model.needsPlan || asksForPlan || stochastic;
  const plan = `${name}.tbm`;
  print(`Wrote ${file}. Call it like this:\n\n${usageText(spec, needsPlan ? plan : path).replace(/^(?=.)/gm, '  ')}`);
  if (needsPlan) print(`Make the plan with:\n\n  ${compileCommand(model.plan ? 'MODEL' : path, plan, flags)}\n`);
  const [compiler, option] = flags.mpi ? ['mpif90', ' --fc mpif90'] : ['gfortran', ''];
  print(`Build with:\n\n  ${compiler} ${shellWord(file)} sim.f90 $(tensorbridge flags${option})`);
}

export function addGenerateCommand(program: Command): void {
  const command = program
    .command('generate')
    .description("write a Fortran module for a model's signature")
    .argument('<model>')
    .requiredOption('--name <name>', 'the module is NAME_mod, and its type NAME_model')
    .option('--out <folder>', 'where to write NAME_mod.f90', '.')
    .option('--standalone', 'write pure source that holds the weights')
    .option('--mpi', 'let load take comm, so that ranks share weights and train as one')
    .option('--check', 'write nothing, and fail if the file is stale');
  withFeatureOptions(withModuleOptions(command)).action(generate);
}
