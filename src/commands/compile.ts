import { type Command, Option } from 'commander';
import type { CompileOptions } from '../compiler/compile.js';
import { UsageError } from '../errors.js';
import { checkReplaceable, type Ownership, writeFileAtomically } from '../files.js';
import { planBytes } from '../models/loadable.js';
import { type DerivativeFlags, withDerivativeOptions, wrtFrom } from './feature-options.js';
import { collect, type ModelFlags, selectionFrom, withSelectionOptions } from './model-options.js';
import { print } from './output.js';

interface CompileFlags extends ModelFlags, DerivativeFlags {
  out: string;
  trainable?: boolean;
  train?: string[];
  freeze?: string[];
  precision?: CompileOptions['precision'];
  explain?: boolean;
}

const MODEL_ENDING = /\.(onnx|pb|pt2?|tflite|keras|h5|index|data(-\d+-of-\d+)?)$/i;
const A_PLAN: Ownership = { kind: 'a plan', isOurs: (present) => present.toString('latin1', 0, 4) === '\x89TBM' };

async function compile(model: string, flags: CompileFlags): Promise<void> {
  const [selection, wrt] = [selectionFrom(flags), wrtFrom(flags)];
  if (MODEL_ENDING.test(flags.out)) {
    throw new UsageError(`'${flags.out}' names a model, and no plan. Give -o a name that ends in .tbm.`);
  }
  const pattern = (['train', 'freeze'] as const).find((flag) => flags[flag]);
  if (pattern && !flags.trainable) throw new UsageError(`--${pattern} is for --trainable. Add that, or leave it out.`);
  checkReplaceable(flags.out, A_PLAN);
  const { printGraph } = await import('../compiler/graph/print.js');
  const notes: string[] = [];
  let shown = '';
  const observe: CompileOptions['observe'] = (stage, graph) => {
    const text = printGraph(graph);
    print(text === shown ? `== ${stage}: unchanged\n` : `== ${stage}\n${text}\n`);
    shown = text;
  };
  const plan = await planBytes(model, selection, {
    ...flags,
    wrt,
    observe: flags.explain ? observe : undefined,
    note: (text) => notes.push(text),
  });
  writeFileAtomically(flags.out, plan, A_PLAN);
  print(`Wrote ${flags.out} (${plan.length} bytes). ${notes.join('\n')}`);
  if (flags.precision !== 'bfloat16') return;
  const { roundingReport } = await import('../verify/rounding.js');
  print(await roundingReport(flags.out, model, selection));
}

export function addCompileCommand(program: Command): void {
  const precision = new Option('--precision <type>', 'compute in float64, or multiply in bfloat16');
  const command = program
    .command('compile')
    .summary('make a plan, which runs with no runtime installed')
    .description('make a plan that the native engine runs, with no runtime installed')
    .argument('<model>', 'a file from PyTorch, TensorFlow, Keras or ONNX')
    .requiredOption('-o, --out <file>', 'the plan to write, as in net.tbm')
    .addOption(precision.choices(['float64', 'bfloat16']))
    .option('--explain', 'print the graph after each stage');
  withDerivativeOptions(withSelectionOptions(command))
    .option('--trainable', 'keep the parameters, and add their gradients')
    .option('--train <pattern>', 'train only these; * is any text (repeatable)', collect)
    .option('--freeze <pattern>', 'do not train these; * is any text (repeatable)', collect)
    .action(compile);
}
