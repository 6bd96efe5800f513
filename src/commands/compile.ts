import { existsSync, readFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { AboutFlags } from '../about/statements.js';
import type { CompileOptions } from '../compiler/compile.js';
import { messageOf, TensorbridgeError, UsageError } from '../errors.js';
import { checkReplaceable, type Ownership, writeFileAtomically } from '../files.js';
import { type DerivativeFlags, withDerivativeOptions, wrtFrom } from './feature-options.js';
import { collect, type ModelFlags, parseAmount, selectionFrom, withSelectionOptions } from './model-options.js';
import { print } from './output.js';

interface CompileFlags extends ModelFlags, DerivativeFlags, AboutFlags {
  out: string;
  trainable?: boolean;
  train?: string[];
  freeze?: string[];
  precision?: CompileOptions['precision'];
  explain?: boolean;
  json?: boolean;
  destination?: string;
  loneInput?: string;
}

const MODEL_ENDING = /\.(onnx|pb|pt2?|jax|tflite|keras|h5|index|data(-\d+-of-\d+)?)$/i;
const NEEDS = Object.entries({ train: 'trainable', freeze: 'trainable', tolerance: 'example', margin: 'bounds-from' });
const A_PLAN: Ownership = { kind: 'a plan', isOurs: (present) => present.toString('latin1', 0, 4) === '\x89TBM' };

/** Fails unless a new plan may be written there. What a simulation has learned is in no other file. */
async function checkPlace(path: string): Promise<void> {
  if (MODEL_ENDING.test(path))
    throw new UsageError(`'${path}' names a model, and no plan. Give -o a name that ends in .tbm.`);
  checkReplaceable(path, A_PLAN);
  if (!existsSync(path)) return;
  const { decodePlan } = await import('../compiler/emit/tbm/decode.js');
  const { factsIn } = await import('../compiler/emit/tbm/about.js');
  let isSaved = false;
  try {
    const plan = decodePlan(readFileSync(path));
    isSaved = factsIn(plan, 'about').has('parent') || plan.sections.has('optimizer');
  } catch {
    // A damaged plan has nothing to lose.
  }
  if (isSaved) {
    throw new TensorbridgeError(
      `'${path}' holds weights or state that a run has saved, and they would be lost. Write to another place, or remove it.`,
    );
  }
}

async function compile(model: string, flags: CompileFlags): Promise<void> {
  const [selection, wrt] = [selectionFrom(flags), wrtFrom(flags)];
  for (const [flag, needed] of NEEDS) {
    if (flag in flags && !(needed.replace('-from', 'From') in flags))
      throw new UsageError(`--${flag} is for --${needed}. Add that, or leave it out.`);
  }
  await checkPlace(flags.out);
  if (flags.destination !== undefined)
    await checkPlace(flags.destination).catch((error) => Promise.reject(new UsageError(messageOf(error))));
  const { describedPlan } = await import('../about/statements.js');
  const { printGraph } = await import('../compiler/graph/print.js');
  const notes: string[] = [];
  let shown = '';
  const observe: CompileOptions['observe'] = (stage, graph) => {
    const text = printGraph(graph);
    print(text === shown ? `== ${stage}: unchanged\n` : `== ${stage}\n${text}\n`);
    shown = text;
  };
  const { bytes, ...traits } = await describedPlan(model, { ...selection, loneInput: flags.loneInput }, flags, {
    ...flags,
    wrt,
    observe: flags.explain ? observe : undefined,
    note: (text) => notes.push(text),
  });
  writeFileAtomically(flags.out, bytes, A_PLAN);
  if (flags.json) return print(JSON.stringify(traits));
  print(`Wrote ${flags.out} (${bytes.length} bytes). ${notes.join('\n')}`);
  if (flags.precision !== 'bfloat16' || flags.example) return;
  const { roundingReport } = await import('../verify/rounding.js');
  print(await roundingReport(model, selection));
}

export function addCompileCommand(program: Command): void {
  const precision = new Option('--precision <type>', 'compute in float64, or multiply in bfloat16');
  const command = program
    .command('compile')
    .summary('make a plan, which runs with no runtime installed')
    .description('make a plan that the native engine runs, with no runtime installed')
    .argument('<model>', 'a file from PyTorch, TensorFlow, Keras, JAX or ONNX')
    .requiredOption('-o, --out <file>', 'the plan to write, as in net.tbm')
    .addOption(precision.choices(['float64', 'bfloat16']))
    .option('--explain', 'print the graph after each stage');
  withDerivativeOptions(withSelectionOptions(command))
    .option('--trainable', 'keep the parameters, and add their gradients')
    .option('--train <pattern>', 'train only these; * is any text (repeatable)', collect)
    .option('--freeze <pattern>', 'do not train these; * is any text (repeatable)', collect)
    .optionsGroup('What the plan says of itself:')
    .option('--example <file>', "an .npz of inputs and the framework's outputs, to check now and at each load")
    .option('--tolerance <error>', "of that check, relative to an output's largest value", parseAmount)
    .option('--bounds-from <file>', 'an .npz of training data, whose range the tensors must keep')
    .option('--margin <share>', 'widen those bounds by this share of their distance (default: 0.1)', parseAmount)
    .option('--units <tensor=text>', "a tensor's units, which a module must share (repeatable)", collect)
    .option('--meta <key=text>', 'a fact of your own (repeatable)', collect)
    // For the Python package, which moves the plan to its destination once it has compared it with the live model.
    .addOption(new Option('--destination <file>').hideHelp())
    .addOption(new Option('--lone-input <name>').hideHelp())
    .addOption(new Option('--source <text>').hideHelp())
    .addOption(new Option('--json').hideHelp())
    .action(compile);
}
