// Which tensors carry the batch. core/find_batch.c decides the same at the load, and knows the model's own names too.
import { UsageError } from '../errors.js';
import type { Argument, ModuleSpec } from './spec.js';

export interface Batch {
  readonly tensors: ReadonlySet<Argument>;
  /** What --input calls it, if anything. */
  readonly word?: string;
  readonly isFixed: boolean;
}

const isFree = ({ shape }: Argument): boolean => shape.length > 0 && typeof shape[0] !== 'number';

function batchWord({ inputs, outputs }: ModuleSpec, needed: boolean): string | undefined {
  const words = [...new Set(inputs.flatMap(({ shape: [first] }) => (typeof first === 'string' ? [first] : [])))];
  if (words.length < 2) return words[0];
  const word = ['batch', ...outputs.map(({ shape }) => shape[0])].find((each) => words.includes(each as string));
  if (word || !needed) return word as string | undefined;
  throw new UsageError(`the batch could be any of ${words.join(', ')}. In --input, call its extent 'batch'.`);
}

/** Grids and guards need a batch, and for them a fixed one will do. */
export function batchOf(spec: ModuleSpec): Batch {
  const { inputs, outputs, grids, guards } = spec;
  const flag = grids ? '--grid' : guards ? '--guards' : undefined;
  const word = batchWord(spec, flag !== undefined);
  const isFixed = flag !== undefined && !inputs.some(isFree);
  const size = isFixed ? outputs[0].shape[0] : undefined;
  const isBatched = (tensor: Argument): boolean => {
    const [first] = tensor.shape;
    if (isFixed) return typeof size === 'number' && first === size;
    return inputs.some(isFree) && isFree(tensor) && (!word || first === null || first === word);
  };
  if (flag && !inputs.some(isBatched)) {
    throw new UsageError(`${flag} needs a batch, and no input shares its first axis with the outputs. Leave it out.`);
  }
  const rowless = outputs.find((output) => !isBatched(output));
  if (flag && rowless) {
    throw new UsageError(
      `${flag} needs a row of each output for each row of the batch, which '${rowless.name}' lacks. Pick others with --output.`,
    );
  }
  return { tensors: new Set([...inputs, ...outputs].filter(isBatched)), word, isFixed };
}
