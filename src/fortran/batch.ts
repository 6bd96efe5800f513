// Which tensors carry the batch, and on which axis. Where that is not certain, core/model/find_batch.c decides the
// same at the load, and knows the model's own names too.
import { UsageError } from '../errors.js';
import { shellWord } from '../signature/text.js';
import type { Signature, TensorSpec } from '../signature/types.js';
import type { Argument, ModuleSpec } from './spec.js';

export interface Batch {
  readonly axes: ReadonlyMap<Argument, number>;
  /** The compiler proved it, --input named it, or only one input could have it. */
  readonly isCertain: boolean;
  readonly isFixed: boolean;
}

const isFree = ({ shape }: Argument): boolean => shape.length > 0 && typeof shape[0] !== 'number';

function batchWord({ inputs, outputs }: ModuleSpec, needed: boolean): string | undefined {
  const words = [...new Set(inputs.flatMap(({ shape: [first] }) => (typeof first === 'string' ? [first] : [])))];
  if (inputs.some(({ shape }) => shape.includes('batch'))) return 'batch';
  if (words.length < 2) return words[0];
  const word = outputs.map(({ shape }) => shape[0]).find((each) => words.includes(each as string));
  if (word || !needed) return word as string | undefined;
  throw new UsageError(`the batch could be any of ${words.join(', ')}. In --input, call its extent 'batch'.`);
}

/** Grids and guards need a batch, and for them a fixed one will do. */
export function batchOf(spec: ModuleSpec): Batch {
  const { inputs, outputs, grids, guards } = spec;
  const flag = grids ? '--grid' : guards ? '--guards' : undefined;
  const isProven = inputs.some(({ batchAxis }) => typeof batchAxis === 'number');
  const word = isProven ? undefined : batchWord(spec, flag !== undefined);
  const isFixed = flag !== undefined && !isProven && !word && !inputs.some(isFree);
  const axisOf = (tensor: Argument): number => {
    const { shape, batchAxis } = tensor;
    if (isProven) return batchAxis ?? -1;
    if (isFixed) return typeof shape[0] === 'number' && shape[0] === outputs[0].shape[0] ? 0 : -1;
    if (word) return shape.indexOf(shape.includes(word) || shape[0] !== null ? word : null);
    return inputs.some(isFree) && isFree(tensor) ? 0 : -1;
  };
  const found = [...inputs, ...outputs].map((tensor) => [tensor, axisOf(tensor)] as const);
  const axes = new Map(found.filter(([, axis]) => axis >= 0));
  const batched = inputs.filter((input) => axes.has(input));
  if (flag && !batched.length) {
    throw new UsageError(`${flag} needs a batch, and no input shares its first axis with the outputs. Leave it out.`);
  }
  const rowless = outputs.find((output) => !axes.has(output));
  if (flag && rowless) {
    throw new UsageError(
      `${flag} needs a row of each output for each row of the batch, which '${rowless.name}' lacks. Pick others with --output.`,
    );
  }
  const isNamed = batched.every(({ shape }) => word && shape.includes(word));
  return { axes, isFixed, isCertain: !isFixed && (isProven || isNamed || batched.length === 1) };
}

/** Grids and guards cut the batch into rows, and must never cut a lookup table. `named` has the compiler's extents. */
export function withCertainBatch(spec: ModuleSpec, named?: Signature): ModuleSpec {
  const { axes, isCertain, isFixed } = batchOf(spec);
  if (isCertain || isFixed || !(spec.grids || spec.guards)) return spec;
  const word = named?.outputs[0].shape[0];
  if (named && typeof word === 'string') {
    const place = (tensors: readonly Argument[], own: readonly TensorSpec[]): Argument[] =>
      tensors.map((tensor) => {
        const axis = own.find(({ name }) => name === tensor.name)?.shape.indexOf(word) ?? -1;
        return { ...tensor, batchAxis: axis < 0 ? null : axis };
      });
    return { ...spec, inputs: place(spec.inputs, named.inputs), outputs: place(spec.outputs, named.outputs) };
  }
  const flags = spec.inputs
    .filter((input) => axes.has(input))
    .map(({ name, dtype, shape }) => `${name}=${dtype}:${shape.with(0, 'batch').map((extent) => extent ?? '?')}`);
  throw new UsageError(
    'the model does not say which of its inputs have a row for each row of the batch. If all do, add\n  ' +
      `${flags.map((flag) => `--input ${shellWord(flag)}`).join(' ')}\nFor a lookup table, write another word than 'batch'.`,
  );
}
