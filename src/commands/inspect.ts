import type { Command } from 'commander';
import { aboutJson, aboutLines } from '../about/facts.js';
import { describePlan, planSummary, stepRows } from '../compiler/emit/report/describe.js';
import { drawPlan } from '../compiler/emit/report/svg.js';
import { UsageError } from '../errors.js';
import { type Ownership, writeFileAtomically } from '../files.js';
import { assignArguments, type WithArgument } from '../fortran/arguments.js';
import { declarationOf, placeText } from '../fortran/dummies.js';
import { proceduresOf } from '../fortran/procedures.js';
import type { ModuleSpec } from '../fortran/spec.js';
import { type Axes, declaration } from '../fortran/types.js';
import { describeModel, type ModelDescription, missingInputFlags } from '../models/signature.js';
import { formatShape, printable } from '../signature/text.js';
import type { FoundSpec } from '../signature/types.js';
import { type FeatureFlags, featuresFrom, withFeatureOptions } from './feature-options.js';
import { selectionFrom } from './model-options.js';
import { type ModuleFlags, renamesFrom, withModuleOptions } from './module-options.js';
import { print, table, tell } from './output.js';

interface InspectFlags extends ModuleFlags, FeatureFlags {
  json?: boolean;
  svg?: string;
}

const OUR_DRAWING: Ownership = {
  kind: 'a drawing of a plan',
  isOurs: (present) => /^<svg .*font-family="monospace".*>Arena: \d+ bytes/s.test(present.toString('utf8', 0, 1000)),
};

type Tensor = WithArgument<FoundSpec>;

function fortranOf({ shape, ...tensor }: Tensor, axes: Axes): string | null {
  return shape && declaration({ ...tensor, shape }, axes);
}

function toJson(tensor: Tensor, axes: Axes): object {
  const { name, dtype, argument, units } = tensor;
  const shape = tensor.shape?.map((extent) => (typeof extent === 'number' ? extent : null)) ?? null;
  return { name, dtype, shape, units, argument, fortran: fortranOf(tensor, axes) };
}

function toRow(role: string, tensor: Tensor, axes: Axes): string[] {
  const shape = tensor.shape ? formatShape(tensor.shape) : 'unknown rank';
  return [role, printable(tensor.name), tensor.dtype, shape, fortranOf(tensor, axes) ?? ''];
}

/** What `generate` would declare with the same flags: each procedure's arguments, for each grid. */
function argumentsOf(spec: ModuleSpec): { procedure: string; argument: string; fortran: string; holds: string }[] {
  return proceduresOf(spec).procedures.flatMap(({ name, dummies }) =>
    (name === 'set_bounds' ? [undefined] : (spec.grids ?? [undefined])).flatMap((grid) =>
      dummies.map((dummy) => ({
        procedure: name,
        argument: dummy.name,
        fortran: declarationOf(dummy, spec.axes, grid),
        holds: dummy.role === 'value' && dummy.field ? placeText(dummy.field) + printable(dummy.field.tensor.name) : '',
      })),
    ),
  );
}

function heading({ path, format, signature, signatures }: ModelDescription): string {
  const others = signatures.filter((name) => name !== signature).map(printable);
  return [
    `${printable(path)}: ${format}${signature === null ? '' : `, signature ${printable(signature)}`}`,
    ...(others.length ? [`Other signatures (see them with --signature): ${others.join(', ')}`] : []),
  ].join('\n');
}

async function inspect(path: string, flags: InspectFlags): Promise<void> {
  const [selection, renames, features] = [selectionFrom(flags), renamesFrom(flags), featuresFrom(flags)];
  const model = await describeModel(path, selection);
  const { inputs, outputs } = assignArguments(model, renames);
  const missing = missingInputFlags(inputs);
  const isAsked = !missing && Object.values(features).some(Boolean);
  const declared = isAsked
    ? argumentsOf({
        name: 'net',
        axes: flags.axes,
        inputs,
        outputs,
        ...features,
        stochastic: model.stochastic,
        stateful: model.stateful,
        chosenNames: [...renames.values()],
      } as ModuleSpec)
    : undefined;
  const plan = model.plan && describePlan(model.plan);
  if (flags.svg !== undefined) {
    if (!plan) throw new UsageError('--svg draws a .tbm plan. Make one with `tensorbridge compile`.');
    writeFileAtomically(flags.svg, drawPlan(plan), OUR_DRAWING);
  }
  const sha256 = plan ? await (await import('../models/provenance.js')).sha256Of(model.path) : '';
  if (flags.json) {
    const about = model.plan && aboutJson(model.plan, sha256);
    const { format, signature, signatures, stochastic, stateful } = model;
    const jsonOf = (tensor: Tensor): object => toJson(tensor, flags.axes);
    const sides = { inputs: inputs.map(jsonOf), outputs: outputs.map(jsonOf) };
    const found = { format, signature, signatures, ...sides, stochastic, stateful, arguments: declared, about, plan };
    print(JSON.stringify(found, null, 2));
  } else {
    const rows = [
      ['', 'name', 'type', 'Python shape', 'in Fortran'],
      ...inputs.map((tensor) => toRow('input', tensor, flags.axes)),
      ...outputs.map((tensor) => toRow('output', tensor, flags.axes)),
    ];
    print(`${heading(model)}\n\n${table(rows)}`);
    const once = declared?.filter(({ fortran }, i) => declared.findIndex((other) => other.fortran === fortran) === i);
    if (once)
      print(
        `\n${table([['in', 'argument', 'holds'], ...once.map((each) => [each.procedure, each.fortran, each.holds])])}`,
      );
    if (model.plan) print(`\n${aboutLines(model.plan, sha256).join('\n')}`);
    if (plan) print(`\n${table(stepRows(plan))}\n\n${planSummary(plan)}`);
  }
  if (missing) tell(`the file does not give every rank. Add ${missing}, with DIMS such as n,40.`);
}

export function addInspectCommand(program: Command): void {
  const command = program
    .command('inspect')
    .summary("list a model's tensors, as Fortran declares them")
    .description("list a model's signatures and tensors, with their Fortran declarations")
    .argument('<model>')
    .option('--json', 'print JSON')
    .option('--svg <file>', "draw a plan's memory");
  withFeatureOptions(withModuleOptions(command)).action(inspect);
}
