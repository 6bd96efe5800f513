// A call's arguments, from names to the C library's lists.
import { TensorbridgeError } from '../errors.js';
import { quotedList } from '../signature/text.js';
import type { FoundSpec } from '../signature/types.js';
import { type NdArray, toCArray } from './arrays.js';
import { check, checkOptions, INTEGER, RECORD, SWITCH } from './checks.js';
import { shim } from './session.js';
import { addressOf, type CArgument, ENTRIES, type Handle, STRUCT_BYTES } from './shim.js';
import { handleOf, Tensor } from './tensor.js';

/** Arrays or tensors, by the model's names for them. */
export type Arguments = Readonly<Record<string, NdArray | Tensor>>;

/** By an output's name, and then by an input's. */
export type Jacobians = Readonly<Record<string, Arguments>>;

/** Each has the batch's shape, and is of `bool` or of any integer type. */
export interface Masks {
  /** Rows where it is 0 are not read, computed or written. */
  readonly where?: NdArray;
  /** Is set to 1 for a row that is within its bounds and has finite outputs. Other rows' outputs are left alone. */
  readonly valid?: NdArray;
}

export interface CallOptions extends Masks {
  /** These come together. A row's random numbers then depend on the seed, the step and its id, and on nothing else. */
  readonly step?: number;
  /** Integers of the batch's shape. */
  readonly rowIds?: NdArray;
}

const ABSENT: CArgument = {};

/** What was given for each tensor, or undefined. A lone tensor matches whatever it is called. */
function inOrder<T>(role: string, specs: readonly FoundSpec[], given: Readonly<Record<string, T>>): (T | undefined)[] {
  check(`the ${role}s`, given, RECORD);
  const names = Object.keys(given);
  if (specs.length === 1 && names.length === 1) return [given[names[0]]];
  const unknown = names.find((name) => !specs.some((spec) => spec.name === name));
  if (unknown !== undefined)
    throw new TensorbridgeError(`the model has no ${role} '${unknown}'; it has ${listed(specs)}`);
  return specs.map(({ name }) => (names.includes(name) ? given[name] : undefined));
}

function listed(specs: readonly FoundSpec[]): string {
  return quotedList(specs.map(({ name }) => name));
}

function toCArgument(value: NdArray | Tensor, label: string): CArgument {
  return value instanceof Tensor ? { tensor: addressOf(handleOf(value)) } : { array: toCArray(value, label) };
}

function everyArgument(role: string, specs: readonly FoundSpec[], given: Arguments): CArgument[] {
  return inOrder(role, specs, given).map((value, i) => {
    const label = `${role} '${specs[i].name}'`;
    if (value === undefined) throw new TensorbridgeError(`${label} is missing; give ${listed(specs)}`);
    return toCArgument(value, label);
  });
}

export function someArguments(role: string, specs: readonly FoundSpec[], given: Arguments): CArgument[] {
  return inOrder(role, specs, given).map((value, i) =>
    value === undefined ? ABSENT : toCArgument(value, `${role} '${specs[i].name}'`),
  );
}

/** The lists of a tb_call beyond its inputs and outputs: what messages call an item, and whose tensors it follows. */
const LISTS = {
  input_tangents: ['input tangent', 'inputs'],
  output_tangents: ['output tangent', 'outputs'],
  input_adjoints: ['input adjoint', 'inputs'],
  output_adjoints: ['output adjoint', 'outputs'],
  targets: ['target', 'outputs'],
  loss_weights: ['weight', 'outputs'],
} as const;

const CALL_OPTIONS = { where: RECORD, valid: RECORD, step: INTEGER, rowIds: RECORD };
const FURTHER_OPTIONS = {
  predict: {},
  tangent: { outputs: RECORD },
  adjoint: { outputs: RECORD, accumulate: SWITCH },
  jacobian: { outputs: RECORD },
  backward: {},
  train: { weights: RECORD },
};

type Lists = Partial<Record<keyof typeof LISTS | 'outputs', Arguments>> & { jacobians?: Jacobians };
type Options = CallOptions & { readonly outputs?: Arguments; readonly accumulate?: boolean };

/** Makes a call, and gives its loss if it has one. */
export type Call = (entry: (typeof ENTRIES)[number], given: Arguments, lists: Lists, options?: Options) => number;

export function callerOf(model: Handle, specs: Record<'inputs' | 'outputs', readonly FoundSpec[]>): Call {
  const { inputs, outputs } = specs;
  return (entry, given, lists, options = {}) => {
    checkOptions<object>(options, { ...CALL_OPTIONS, ...FURTHER_OPTIONS[entry] });
    const { where, valid, step, rowIds, accumulate } = options;
    if ((typeof step === 'number') !== Boolean(rowIds))
      throw new TensorbridgeError("'step' and 'rowIds' come together. Give both, or neither.");
    const loss = new Float64Array(1);
    const call: Record<string, unknown> = {
      size: STRUCT_BYTES.call,
      input_count: inputs.length,
      output_count: outputs.length,
      inputs: everyArgument('input', inputs, given),
      outputs:
        entry === 'predict'
          ? everyArgument('output', outputs, lists.outputs as Arguments)
          : someArguments('output', outputs, options.outputs ?? {}),
      where: where && toCArray(where, "the mask 'where'"),
      valid: valid && toCArray(valid, "the mask 'valid'"),
      row_ids: rowIds && toCArray(rowIds, "'rowIds'"),
      step: step ?? 0,
      loss: entry === 'train' ? addressOf(loss) : null,
      accumulate: accumulate ?? false,
      output_axes_first: entry === 'jacobian',
    };
    for (const [list, [role, side]] of Object.entries(LISTS))
      if (list in lists) call[list] = someArguments(role, specs[side], lists[list as keyof typeof LISTS] as Arguments);
    if (entry === 'jacobian') {
      const byOutput = inOrder('output', outputs, lists.jacobians as Jacobians);
      call.jacobians = byOutput.flatMap((byInput = {}) => someArguments('input', inputs, byInput));
    }
    shim().call('tb_model_call', model[0], ENTRIES.indexOf(entry), call);
    return loss[0];
  };
}
