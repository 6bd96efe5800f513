import type { Command } from 'commander';
import { UsageError } from '../errors.js';
import { isSameFile, writeFileAtomically } from '../files.js';
import { compilerSource } from '../isolated/loadable.js';
import { type ModelFlags, selectionFrom, withSelectionOptions } from './model-options.js';
import { print } from './output.js';

interface CompileFlags extends ModelFlags {
  out: string;
}

const MODEL_ENDING = /\.(onnx|pb|pt2?|tflite|keras|h5|index|data(-\d+-of-\d+)?)$/i;

async function compile(model: string, flags: CompileFlags): Promise<void> {
  const selection = selectionFrom(flags);
  if (MODEL_ENDING.test(flags.out) || isSameFile(model, flags.out)) {
    throw new UsageError(
      `'${flags.out}' names a model, which the plan would replace. Give -o a name that ends in .tbm.`,
    );
  }
  const { format, path } = await compilerSource(model, selection);
  // The other commands start faster without the compiler.
  const [{ compileToProgram }, { encodePlan }] = await Promise.all([
    import('../compiler/compile.js'),
    import('../compiler/plan/encode.js'),
  ]);
  const program = compileToProgram(format, path, selection);
  const plan = encodePlan(program);
  writeFileAtomically(flags.out, plan);
  const rows =
    program.rowExtent === undefined ? 'A call runs whole.' : 'Rows are independent, so a batch runs in blocks.';
  print(`Wrote ${flags.out} (${plan.length} bytes). ${rows}`);
}

export function addCompileCommand(program: Command): void {
  withSelectionOptions(program.command('compile'))
    .description('make a plan that the native engine runs, with no runtime installed')
    .argument('<model>', 'a SavedModel, a frozen graph or an ONNX file')
    .requiredOption('-o, --out <file>', 'the plan to write, as in net.tbm')
    .action(compile);
}
